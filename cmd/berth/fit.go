package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

func fitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fit [statefulset/NAME | pod/NAME]",
		Short:   "Count how many more pods of a kind fit",
		Long:    "Count how many more pods of a kind fit, and say where and what runs out first.",
		Example: "  berth fit --size 200Gi --storage-class fast\n  berth fit statefulset/db -n shop",
		Args:    cobra.MaximumNArgs(1),
	}
	source, output := addCluster(cmd, settings.Caller), addFormat(cmd)
	source.addLedger(cmd)
	all := cmd.Flags().Bool("all", false, allUsage)
	written := cmd.Flags().StringArray("size", nil, "`size` of the pod's claim; repeat it for a pod with several")
	class := cmd.Flags().String("storage-class", "", "`name` of the claim's StorageClass (default the cluster's default)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if byName := len(args) == 1; byName == (len(*written) > 0) || byName && *class != "" {
			return errors.New("give either --size and --storage-class, or statefulset/NAME or pod/NAME")
		}
		sizes, err := parseSizes(*written)
		if err != nil {
			return err
		}
		_, cluster, err := source.load(cmd)
		if err != nil {
			return err
		}
		var counted *inspect.FitReport
		if len(args) == 1 {
			counted, err = cluster.FitLike(args[0], *all)
		} else {
			counted, err = cluster.FitClaims(sizes, *class, *all)
		}
		if err != nil {
			return err
		}
		return output.write(cmd, counted)
	}
	return cmd
}

func parseSizes(written []string) (sizes []uint64, _ error) {
	for _, text := range written {
		size, err := placement.ParseSize(text)
		switch {
		case err != nil:
			return nil, fmt.Errorf("--size: %q: %w", text, err)
		case size == 0:
			return nil, fmt.Errorf("--size: %q is not above 0", text)
		case size < 1<<20:
			return nil, fmt.Errorf("--size: %q is less than a megabyte: write a unit, as in 50Gi", text)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}
