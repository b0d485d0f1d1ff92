package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
)

const allUsage = "list every node, however many"

func nodesCommand() *cobra.Command {
	cmd := onClusterAndLedger(&cobra.Command{
		Use:     "nodes",
		Short:   "Show the room and score of each node",
		Long:    "Show the room and score of each node. Exits 1 if a node's free space is unreadable or absurd.",
		Example: "  berth nodes\n  berth nodes --snapshot cluster.json --default-divisor 12",
		Args:    cobra.NoArgs,
	})
	all := cmd.Flags().Bool("all", false, allUsage)
	return cmd.reporting(func(cluster *inspect.Cluster, _ []string) (report, error) {
		return cluster.Nodes(*all), nil
	})
}

func explainCommand() *cobra.Command {
	cmd := onClusterAndLedger(&cobra.Command{
		Use:     "explain [NAMESPACE/]POD",
		Short:   "Say why a pod is Pending, and what to do",
		Long:    "Say why a pod is Pending, and what to do. Exits 1 if it cannot start as things stand.",
		Example: "  berth explain default/db-0\n  berth explain db-0 --snapshot cluster.json -o json",
		Args:    oneArgument,
	})
	all := cmd.Flags().Bool("all", false, allUsage)
	cmd.Flags().DurationVar(&cmd.options.StuckAfter, "stuck-after", inspect.DefaultStuckAfter, "how long a provisioner or a scheduler may take before it counts as stuck")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if cmd.options.StuckAfter <= 0 {
			return fmt.Errorf("--stuck-after: %v is not above 0", cmd.options.StuckAfter)
		}
		return nil
	}
	return cmd.reporting(func(cluster *inspect.Cluster, args []string) (report, error) {
		return cluster.Explain(args[0], *all)
	})
}

func drainCheckCommand() *cobra.Command {
	cmd := onCluster(0, &cobra.Command{
		Use:   "drain-check NODE... | -l SELECTOR",
		Short: "Name the pods on some nodes that could not start anywhere else",
		Long: "Name the pods on some nodes that could not start anywhere else, and the PodDisruptionBudgets that\n" +
			"would stop the drain. Exits 1 if there are any. Like a drain, it covers every namespace.",
		Example: "  berth drain-check node-a && kubectl drain node-a --ignore-daemonsets\n  berth drain-check -l topology.kubernetes.io/zone=a",
	})
	selector := cmd.Flags().StringP("selector", "l", "", "label `selector` for the nodes, in place of their names")
	all := cmd.Flags().Bool("all", false, "list every pod, however many")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 == (*selector != "") {
			return errors.New("give either the names of nodes or --selector: " + cmd.UseLine())
		}
		return nil
	}
	return cmd.reporting(func(cluster *inspect.Cluster, args []string) (report, error) {
		return cluster.DrainCheckNodes(args, *selector, *all)
	})
}

func usageCommand() *cobra.Command {
	cmd := onClusterAndLedger(&cobra.Command{
		Use:     "usage",
		Short:   "Show who has the local disk, by namespace and StorageClass",
		Long:    "Show who has the local disk, by namespace and StorageClass. Without -n it covers every namespace.",
		Example: "  berth usage\n  berth usage -n shop -o json",
		Args:    cobra.NoArgs,
	})
	return cmd.reporting(func(cluster *inspect.Cluster, _ []string) (report, error) {
		return cluster.Usage()
	})
}

func auditCommand() *cobra.Command {
	cmd := onCluster(0, &cobra.Command{
		Use:   "audit",
		Short: "Say what berth would change in a cluster, with nothing installed",
		Long: "Say what berth would change in a cluster, and print the chart's values for it. It only reads.\n" +
			"Exits 1 if the cluster has a fault that berth is made to prevent.",
		Example: "  berth audit\n  berth audit --snapshot cluster.json -o json",
		Args:    cobra.NoArgs,
	})
	cmd.options.Partial = true
	all := cmd.Flags().Bool("all", false, "list every finding, however many")
	return cmd.reporting(func(cluster *inspect.Cluster, _ []string) (report, error) {
		return cluster.Audit(*all), nil
	})
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one argument, not %d: %s", len(args), cmd.UseLine())
	}
	return nil
}
