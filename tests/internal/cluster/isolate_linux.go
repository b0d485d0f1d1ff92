package cluster

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Isolated runs the rest of a test in a process and a network namespace of its own, which has only loopback, with PodIP on it too.
// It is true in that process. In the caller's it is false, once the other has ended, and the test has nothing left to do.
func Isolated(t *testing.T) bool {
	t.Helper()
	Program(t, "helm") // No program can be installed from inside.
	Program(t, "etcd")
	if isolated() {
		Must(t, bringUpLoopback())
		return true
	}
	var pattern []string
	for part := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(part)+"$")
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run="+strings.Join(pattern, "/"))
	cmd.Env = append(os.Environ(), isolatedVariable+"="+Binary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Pdeathsig: syscall.SIGKILL, Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Errorf("the test did not pass in its own user and network namespace: %v", err)
	}
	return false
}

func bringUpLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer os.NewFile(uintptr(socket), "socket").Close()
	up, _ := unix.NewIfreq("lo") // Only a long name fails.
	up.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, up); err != nil {
		return err
	}
	alias, _ := unix.NewIfreq("lo:pod")
	if err := alias.SetInet4Addr(net.ParseIP(PodIP).To4()); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias)
}
