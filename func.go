// Package berth is where Knative's func tool looks for the function.
package berth

import "github.com/berth/berth/function"

// New returns the function. It reads its settings from the environment when it is started.
func New() *function.Function {
	return &function.Function{}
}
