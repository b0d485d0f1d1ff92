package cluster

import (
	"os/exec"
	"syscall"
)

// endWithParent covers a test binary that is killed or times out.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
