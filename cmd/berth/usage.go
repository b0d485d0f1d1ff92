package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/settings"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Show who has the local disk, by namespace and StorageClass",
		Long:    "Show who has the local disk, by namespace and StorageClass. Without -n it covers every namespace.",
		Example: "  berth usage\n  berth usage -n shop -o json",
		Args:    cobra.NoArgs,
	}
	source, output := addCluster(cmd, settings.Caller), addFormat(cmd)
	source.addLedger(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		usage, err := cluster.Usage()
		if err != nil {
			return err
		}
		return output.write(cmd, usage)
	}
	return cmd
}
