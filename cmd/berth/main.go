// Command berth is a kube-scheduler extender that puts a pod where its local disk
// fits and, for CI jobs, beside its runner.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"knative.dev/pkg/signals"

	"github.com/berth/berth/pkg/telemetry"
)

// errFound ends a command that ran and has reported a difference or a problem.
var errFound = errors.New("found a difference or a problem")

func main() {
	err := commandFor(os.Args).ExecuteContext(signals.NewContext())
	if errors.Is(err, errFound) {
		os.Exit(1)
	} else if err != nil {
		complain(err.Error())
		os.Exit(2)
	}
}

func newRoot() *cobra.Command {
	// With flags only, berth is serve, so that it takes topolvm-scheduler's command line.
	root := serveCommand()
	root.Use, root.Args = "berth", nil
	root.Short = "A kube-scheduler extender for local disks and CI jobs"
	root.Long = "berth puts a pod where its local disk fits and, for CI jobs, beside its runner.\n" +
		"With flags only it is berth serve, whose help lists them."
	root.Example = "  berth demo\n  berth --config=/etc/topolvm/scheduler-options.yaml"
	root.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "config" })
	root.Version = telemetry.Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "Flags.FlagUsages", "Flags.FlagUsagesWrapped 100"))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		serveCommand(), sidecarCommand(), relayCommand(), demoCommand(), replayCommand(), recordingCommand(), nodesCommand(),
		explainCommand(), fitCommand(), drainCheckCommand(), usageCommand(),
		schedulerConfigCommand(), configCommand(), doctorCommand(), auditCommand(), versionCommand(),
	)
	return root
}

// complain keeps what a terminal would obey out of a message, which may quote a user's text.
func complain(message string) {
	fmt.Fprintln(os.Stderr, "berth:", strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, message))
}
