package tests

import (
	"fmt"
	"slices"
	"testing"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
	. "github.com/berth/berth/tests/internal/cluster"
)

// The API server fills in a pod's defaults, but not a template's, so fit has to.
func TestTemplateTakesWhatItsPodsDo(t *testing.T) {
	c := start(t)
	const main, other = "name: main, image: none", "name: other, image: none"
	specs := map[string]string{
		"container-limits": `containers: [{` + main + `, resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi, example.com/gpu: 1}}}]`,
		"sidecar-limits":   `containers: [{` + main + `, resources: {limits: {cpu: 1}}}], initContainers: [{` + other + `, restartPolicy: Always, resources: {limits: {cpu: 2}}}]`,
		"host-network":     `hostNetwork: true, containers: [{` + main + `, ports: [{containerPort: 80}]}]`,
		"pod-limits":       `resources: {limits: {cpu: 3, memory: 2Gi}}, containers: [{` + main + `}]`,
		"pod-requests":     `resources: {requests: {cpu: 2}, limits: {cpu: 3, memory: 2Gi}}, containers: [{` + main + `}]`,
		"both-levels":      `resources: {limits: {cpu: 3, memory: 2Gi}}, containers: [{` + main + `, resources: {limits: {cpu: 1}}}]`,
		"init-level":       `resources: {limits: {cpu: 3}}, containers: [{` + main + `}], initContainers: [{` + other + `, resources: {requests: {cpu: 1}}}]`,
		"huge-pages":       `resources: {limits: {memory: 2Gi, hugepages-2Mi: 8Mi}}, containers: [{` + main + `, resources: {limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}}]`,
	}
	for name, spec := range specs {
		c.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %s},
  spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%s}}}}`, name, spec))
	}
	c.StartController("statefulset-controller")
	var cluster *inspect.Cluster
	var pods []*object.Pod
	Eventually(t, func() error {
		cluster = inspected(t, c)
		if pods = inspect.All[*object.Pod](cluster); len(pods) < len(specs) {
			return fmt.Errorf("%d of %d StatefulSets have a pod", len(pods), len(specs))
		}
		return nil
	})
	sets := inspect.All[*object.StatefulSet](cluster)
	for _, pod := range pods {
		template := sets[slices.IndexFunc(sets, func(set *object.StatefulSet) bool { return set.Name+"-0" == pod.Name })].Pod
		equal(t, "CPU and memory of "+pod.Name, template.Requests, pod.Requests)
		equal(t, "other requests of "+pod.Name, template.Details().Other, pod.Details().Other)
		equal(t, "host ports of "+pod.Name, template.Details().Ports, pod.Details().Ports)
	}
}
