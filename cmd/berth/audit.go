package main

import (
	"github.com/spf13/cobra"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Say what berth would change in a cluster, with nothing installed",
		Long: "Say what berth would change in a cluster, and print the chart's values for it. It only reads.\n" +
			"Exits 1 if the cluster has a fault that berth is made to prevent.",
		Example: "  berth audit\n  berth audit --snapshot cluster.json -o json",
		Args:    cobra.NoArgs,
	}
	source, output := addCluster(cmd, 0), addFormat(cmd)
	source.options.Partial = true
	all := cmd.Flags().Bool("all", false, "list every finding, however many")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		return output.write(cmd, cluster.Audit(*all))
	}
	return cmd
}
