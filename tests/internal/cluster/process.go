package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A Process is a program that a test has started. It ends with the test.
type Process struct {
	t    testing.TB
	args []string
	env  []string
	log  string
	cmd  *exec.Cmd
	done chan struct{}
}

// Spawn starts a program with the given variables added to a clean environment.
func Spawn(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, args: args, env: env, log: filepath.Join(t.TempDir(), "log")}
	p.Start()
	t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic serving") {
			t.Errorf("%s:\n%s", args[0], log)
		} else if t.Failed() {
			t.Logf("the end of the log of %s %s:\n%s", filepath.Base(args[0]), args[min(1, len(args)-1)], log[max(0, len(log)-1500):])
		}
	})
	return p
}

// command keeps the caller's own settings and kubeconfig from reaching the program.
func command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + os.DevNull}, env)
	endWithParent(cmd)
	return cmd
}

// Start starts the process again after it has ended.
func (p *Process) Start() {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(p.t, err)
	defer log.Close()
	cmd, done := command(p.env, p.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	Must(p.t, cmd.Start())
	p.cmd, p.done = cmd, done
	go func() {
		_ = cmd.Wait() // Stop reads the outcome.
		close(done)
	}()
}

// StartIfEnded leaves a running process alone.
func (p *Process) StartIfEnded() {
	p.t.Helper()
	select {
	case <-p.done:
		p.Start()
	default:
	}
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Restart kills the process and starts it again.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.WaitSuccess()
}

// terminate stops the processes of one pod, whatever state they are in.
func terminate(processes ...*Process) {
	for _, p := range processes {
		p.Signal(syscall.SIGTERM)
		p.Signal(syscall.SIGCONT)
	}
	for _, p := range processes {
		<-p.done
	}
}

// WaitSuccess fails the test unless the process exits with 0.
func (p *Process) WaitSuccess() {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end", p.args[0])
	}
	if !p.cmd.ProcessState.Success() {
		p.t.Errorf("%s ended with %v", p.args[0], p.cmd.ProcessState)
	}
}

// Log is all that the process has printed.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.log)
	return string(log)
}

// Memory reads a line of the process's status in Linux's /proc, such as VmHWM, in MiB.
func (p *Process) Memory(field string) float64 {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	Must(p.t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	Must(p.t, err)
	return kib / 1024
}

// CPU is the processor time that the process has used since it last started, from Linux's /proc.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	Must(p.t, err)
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.Atoi(afterName[11])
	system, systemErr := strconv.Atoi(afterName[12])
	Must(p.t, errors.Join(userErr, systemErr))
	return time.Duration(user+system) * 10 * time.Millisecond
}

// An Outcome is what a command printed, and its exit status.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

func (o Outcome) String() string { return fmt.Sprintf("exit %d\n%s%s", o.Status, o.Stdout, o.Stderr) }

// A Command is a program to be run to its end.
type Command struct {
	Args  []string
	Env   []string
	Dir   string
	Stdin io.Reader
}

// Run ends the program if it takes longer than a few minutes.
func (c Command) Run(t testing.TB) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(c.Env, c.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, c.Stdin, &stdout, &stderr
	Must(t, cmd.Start())
	defer time.AfterFunc(5*Patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		Must(t, err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs berth with the arguments.
func Run(t testing.TB, args ...string) Outcome {
	t.Helper()
	return Command{Args: append([]string{Binary(t)}, args...)}.Run(t)
}

// Expect fails the test unless the status is as given and every phrase was printed, however wrapped.
func (o Outcome) Expect(t testing.TB, status int, phrases ...string) Outcome {
	t.Helper()
	printed := strings.Join(strings.Fields(o.Stdout+" "+o.Stderr), " ")
	if o.Status != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(printed, phrase) }) {
		t.Fatalf("want exit %d and %q, got %v", status, phrases, o)
	}
	return o
}

var portsTried atomic.Int32

// FreeAddress is a loopback address for a server. Its port is below those that the
// kernel gives to clients, so that it stays free while the server restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 12000+(os.Getpid()*1000+int(portsTried.Add(1)))%20000)
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}
