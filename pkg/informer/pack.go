package informer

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

// phrasesByStart finds the few phrases that a byte can begin.
var phrasesByStart = func() (starts [256][]byte) {
	for code, phrase := range phrases {
		starts[phrase[0]] = append(starts[phrase[0]], byte(code))
	}
	return starts
}()

// pack overwrites its argument.
func pack(data []byte) []byte {
	packed := data[:0]
	for len(data) > 0 {
		next, length := data[0], 1
		for _, code := range phrasesByStart[next] {
			if phrase := phrases[code]; len(phrase) <= len(data) && string(data[:len(phrase)]) == phrase {
				next, length = code, len(phrase)
				break
			}
		}
		packed, data = append(packed, next), data[length:]
	}
	return packed
}

// unpack leaves JSON that is not packed as it is.
func unpack(packed string) []byte {
	if packed == "" {
		return nil
	}
	data := make([]byte, 0, 3*len(packed))
	for _, b := range []byte(packed) {
		if int(b) < len(phrases) {
			data = append(data, phrases[b]...)
		} else {
			data = append(data, b)
		}
	}
	return data
}
