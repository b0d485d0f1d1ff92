//go:build !linux

package cluster

import "os/exec"

func endWithParent(*exec.Cmd) {}
