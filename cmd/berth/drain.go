package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func drainCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain-check NODE... | -l SELECTOR",
		Short: "Name the pods on some nodes that could not start anywhere else",
		Long: "Name the pods on some nodes that could not start anywhere else, and the PodDisruptionBudgets that\n" +
			"would stop the drain. Exits 1 if there are any. Like a drain, it covers every namespace.",
		Example: "  berth drain-check node-a && kubectl drain node-a --ignore-daemonsets\n  berth drain-check -l topology.kubernetes.io/zone=a",
	}
	selector := cmd.Flags().StringP("selector", "l", "", "label `selector` for the nodes, in place of their names")
	source, output := addCluster(cmd, 0), addFormat(cmd)
	all := cmd.Flags().Bool("all", false, "list every pod, however many")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 == (*selector != "") {
			return errors.New("give either the names of nodes or --selector: " + cmd.UseLine())
		}
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		checked, err := cluster.DrainCheckNodes(args, *selector, *all)
		if err != nil {
			return err
		}
		return output.write(cmd, checked)
	}
	return cmd
}
