package main

import "github.com/spf13/cobra"

func drainCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain-check NODE",
		Short:   "Name a node's pods that could not start anywhere else",
		Long:    "Name a node's pods that could not start anywhere else. Exits 1 if there are any.\nLike a drain, it covers every namespace.",
		Example: "  berth drain-check node-a && kubectl drain node-a --ignore-daemonsets",
		Args:    oneArgument,
	}
	source, output := addCluster(cmd, 0), addFormat(cmd)
	all := cmd.Flags().Bool("all", false, "list every pod, however many")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		checked, err := cluster.DrainCheck(args[0], *all)
		if err != nil {
			return err
		}
		return output.write(cmd, checked)
	}
	return cmd
}
