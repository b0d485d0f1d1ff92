package informer

import "strings"

// The mirror is most of the sidecar's memory, and most of its JSON is the same few phrases. So each is kept as
// one control character, which encoding/json never writes. A phrase that no longer occurs only costs memory.
// BenchmarkRatioMemory needs this: with 150,000 pods and plain JSON, the sidecar peaks at 220 to 235 MiB.
var phrases = [...]string{
	`{"kind":"Pod","metadata":{"namespace":"`,
	`{"kind":"PersistentVolumeClaim","metadata":{"namespace":"`,
	`{"kind":"PersistentVolume","metadata":{"name":"`,
	`","name":"`,
	`","uid":"`,
	`","creationTimestamp":"`,
	`"},"spec":{"nodeName":"`,
	`","annotations":{"volume.kubernetes.io/selected-node":"`,
	`"}},"spec":{"storageClassName":"`,
	`"},"spec":{"storageClassName":"`,
	`","resources":{"requests":{"storage":"`,
	`"}},"volumeName":"`,
	`"},"status":{"capacity":{"storage":"`,
	`","capacity":{"storage":"`,
	`"},"claimRef":{"namespace":"`,
	`"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"`,
	`topology.topolvm.io/node","operator":"In","values":["`,
	`","operator":"In","values":["`,
	`"]}]}]}}}}`,
	`","containers":[{"resources":{"requests":{"cpu":"`,
	`m","memory":"`,
	`"}}}]}}`,
}

// unpacker leaves JSON that is not packed as it is.
var packer, unpacker = func() (_, _ *strings.Replacer) {
	var packing, unpacking []string
	for code, phrase := range phrases {
		packing = append(packing, phrase, string(rune(code)))
		unpacking = append(unpacking, string(rune(code)), phrase)
	}
	return strings.NewReplacer(packing...), strings.NewReplacer(unpacking...)
}()
