package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/replay"
	"github.com/berth/berth/pkg/settings"
)

const allUsage = "list every node, however many"

func nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodes",
		Short:   "Show the room and score of each node",
		Long:    "Show the room and score of each node. Exits 1 if a node's free space is unreadable or absurd.",
		Example: "  berth nodes\n  berth nodes --snapshot cluster.json --default-divisor 12",
		Args:    cobra.NoArgs,
	}
	source, output := addCluster(cmd, settings.Caller), addFormat(cmd)
	source.addLedger(cmd)
	all := cmd.Flags().Bool("all", false, allUsage)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		return output.write(cmd, cluster.Nodes(*all))
	}
	return cmd
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain [NAMESPACE/]POD",
		Short:   "Say why a pod is Pending, and what to do",
		Long:    "Say why a pod is Pending, and what to do. Exits 1 if it cannot start as things stand.",
		Example: "  berth explain default/db-0\n  berth explain db-0 --snapshot cluster.json -o json",
		Args:    oneArgument,
	}
	source, output := addCluster(cmd, settings.Caller), addFormat(cmd)
	source.addLedger(cmd)
	all := cmd.Flags().Bool("all", false, allUsage)
	cmd.Flags().DurationVar(&source.options.StuckAfter, "stuck-after", inspect.DefaultStuckAfter, "how long a provisioner or a scheduler may take before it counts as stuck")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if source.options.StuckAfter <= 0 {
			return fmt.Errorf("--stuck-after: %v is not above 0", source.options.StuckAfter)
		}
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		explanation, err := cluster.Explain(args[0], *all)
		if err != nil {
			return err
		}
		return output.write(cmd, explanation)
	}
	return cmd
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Run a recording and report where decisions differ",
		Long: "Run a recording, and report how many pods would be refused, admitted or placed elsewhere.\n" +
			"The decisions that differ follow, as recorded -> replayed. Exits 1 if there are any.\n" +
			"Settings given here override the recorded ones. FILE may be - for standard input.",
		Example: "  berth replay burst.jsonl\n  berth replay burst.jsonl --scoring binpack\n  berth replay burst.jsonl --to http://127.0.0.1:8000",
		Args:    oneArgument,
	}
	sources, output := settings.AddFlags(cmd.Flags(), settings.Rules|settings.Sender|settings.Caller), addFormat(cmd)
	to := cmd.Flags().String("to", "", "`URL` of a running berth to ask; its events go to --sink")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run := replay.Command{Settings: sources, To: *to, JSON: *output == "json", Out: cmd.OutOrStdout(), Status: cmd.ErrOrStderr()}
		same, err := run.Run(cmd.Context(), args[0])
		if err == nil && !same {
			return errFound
		}
		return err
	}
	return cmd
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one argument, not %d: %s", len(args), cmd.UseLine())
	}
	return nil
}
