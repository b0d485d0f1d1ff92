package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	. "github.com/berth/berth/tests/internal/cluster"
)

// writeDump writes what kubectl get -o json prints for a cluster with 30 pods a node, of which a third have a volume.
func writeDump(b *testing.B, nodes int) (path string, size int64) {
	content, err := os.ReadFile("testdata/dump.yaml")
	Must(b, err)
	var templates map[string]json.RawMessage
	Must(b, yaml.Unmarshal(content, &templates))
	file, err := os.Create(filepath.Join(b.TempDir(), "cluster.json"))
	Must(b, err)
	out := bufio.NewWriterSize(file, 1<<20)
	const indent = "        "
	separator := "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n"
	write := func(name string, count, step int) {
		var indented bytes.Buffer
		Must(b, json.Indent(&indented, templates[name], indent, "    "))
		parts := strings.Split(strings.ReplaceAll(indented.String(), "@sha256", `\u0040sha256`), "@")
		for i := 0; i < count; i += step {
			words := map[string]string{
				"serial": fmt.Sprintf("%012d", i), "node": fmt.Sprintf("node-%d", i%nodes), "namespace": fmt.Sprintf("team-%d", i%200), "source": "emptyDir",
			}
			if i%3 == 0 {
				words["source"] = "persistentVolumeClaim"
			}
			_, _ = out.WriteString(separator + indent)
			for n, part := range parts {
				if n%2 == 1 {
					part = words[part]
				}
				_, _ = out.WriteString(part)
			}
			separator = ",\n"
		}
	}
	write("node", nodes, 1)
	write("pod", 30*nodes, 1)
	write("pending", 1, 1)
	write("claim", 30*nodes, 3)
	write("pendingClaim", 1, 1)
	write("volume", 30*nodes, 3)
	write("class", 1, 1)
	_, _ = out.WriteString("\n    ],\n    \"kind\": \"List\"\n}\n")
	Must(b, out.Flush())
	info, err := file.Stat()
	Must(b, err)
	Must(b, file.Close())
	return file.Name(), info.Size()
}

// BenchmarkDump runs each command on a large dump, and on one a tenth of its size.
func BenchmarkDump(b *testing.B) {
	const mostMemory = 500
	berth := Binary(b)
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			path, size := writeDump(b, nodes)
			fmt.Printf("%d nodes, %d pods, %d claims and their volumes: %d MB\n", nodes, 30*nodes, 10*nodes, size/1e6)
			for _, command := range []struct{ line, want string }{
				{"nodes", fmt.Sprintf("%d nodes", nodes)},
				{"explain default/db-0", fmt.Sprintf("%d nodes", nodes)},
				{"fit --size 200Gi --storage-class ssd -o json", fmt.Sprintf(`"fits": %d,`, 2*nodes)},
				{"drain-check node-0", "checkout-000000000000"},
				{"audit", "prevents over-commits"},
				{"usage", "team-0"},
				{"doctor", "capacity.topolvm.io"},
			} {
				args := strings.Fields(command.line)
				b.Run(args[0], func(b *testing.B) {
					cmd, started := exec.CommandContext(b.Context(), berth, append(args, "--snapshot", path)...), time.Now()
					output, err := cmd.CombinedOutput()
					if status := cmd.ProcessState.ExitCode(); status < 0 || status > 1 || !strings.Contains(string(output), command.want) {
						b.Fatalf("%v: the output lacks %q:\n%.2000s", err, command.want, output)
					}
					memory := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
					fmt.Printf("  %-12s %5.2f s, %5.2f s of CPU, %3d MiB\n",
						args[0], time.Since(started).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), memory)
					if memory > mostMemory {
						b.Errorf("it took more than %d MiB", mostMemory)
					}
				})
			}
		})
	}
}
