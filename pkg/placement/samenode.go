package placement

import "fmt"

// The names by which a job pod finds its runner and asks to be near it.
const (
	RunnerLabel        = "runner-pod"
	SameNodeAnnotation = "berth.local/same-node"
	SameNodeVariable   = "ACTIONS_RUNNER_SAME_NODE_PREFERENCE"
)

// Affinity is how much a job pod wants its runner's node.
type Affinity string

// The values of SameNodeAnnotation.
const (
	Off       Affinity = "off"
	Preferred Affinity = "preferred"
	Required  Affinity = "required"
)

// ParseSwitch reads a value of SameNodeVariable. Only "true" turns it on; a
// value that may have been meant to comes with a warning.
func ParseSwitch(value string) (on bool, warning string) {
	if value == "true" || value == "false" || value == "" {
		return value == "true", ""
	}
	return false, fmt.Sprintf(`%s is %.32q, which leaves it off: only "true" turns it on`, SameNodeVariable, value)
}

// SameNode settles a job pod's affinity. Its annotation beats the runner's
// variable (nil if it has none), which beats berth's own.
func SameNode(annotation string, runner *string, fallback bool) (affinity Affinity, warnings []string) {
	switch stated := Affinity(annotation); stated {
	case Off, Preferred, Required:
		return stated, nil
	case "":
	default:
		warnings = append(warnings, fmt.Sprintf("%s is %.32q and is ignored: write preferred, required or off", SameNodeAnnotation, annotation))
	}
	on := fallback
	if runner != nil {
		var warning string
		if on, warning = ParseSwitch(*runner); warning != "" {
			warnings = append(warnings, "the runner's "+warning)
		}
	}
	if on {
		return Preferred, warnings
	}
	return Off, warnings
}
