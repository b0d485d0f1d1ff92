// Package hooks recognises the pods that GitHub's runner container hooks create.
package hooks

import (
	"regexp"
	"strings"

	"github.com/berth/berth/pkg/placement"
)

// WorkVolume is the name under which hooks 0.7 mount the runner's work volume.
const WorkVolume = "work"

// keptOfRunner is how much of the runner's name fits into the name of a step's Job.
const keptOfRunner = 49

var stepJob = regexp.MustCompile(`^(.+)-step-[0-9a-f]{8}$`)

// Runner names the runner of a job or step pod, and is empty for any other pod. workClaim is the claim behind the pod's WorkVolume.
//
// Hooks 0.7 run a container action as a Job, and do not label its pod. Only the claim then has the runner's whole name.
func Runner(labels map[string]string, workClaim string) string {
	if runner := labels[placement.RunnerLabel]; runner != "" || workClaim == "" {
		return runner
	}
	runner, isWork := strings.CutSuffix(workClaim, "-work")
	if step := stepJob.FindStringSubmatch(labels["job-name"]); isWork && step != nil && step[1] == runner[:min(len(runner), keptOfRunner)] {
		return runner
	}
	return ""
}
