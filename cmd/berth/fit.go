package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/placement"
)

func fitCommand() *cobra.Command {
	cmd := onClusterAndLedger(&cobra.Command{
		Use:     "fit [statefulset/NAME | pod/NAME | pvc/NAME]",
		Short:   "Count how many more pods of a kind fit",
		Long:    "Count how many more pods of a kind fit, and say where and what runs out first.\nWith pvc/NAME and --size, say whether that claim can grow to the size on its node.",
		Example: "  berth fit --size 200Gi --storage-class fast\n  berth fit statefulset/db -n shop\n  berth fit pvc/data-db-0 --size 200Gi",
		Args:    cobra.MaximumNArgs(1),
	})
	all := cmd.Flags().Bool("all", false, allUsage)
	written := cmd.Flags().StringArray("size", nil, "`size` of the pod's claim; repeat it for a pod with several")
	class := cmd.Flags().String("storage-class", "", "`name` of the claim's StorageClass (default the cluster's default)")
	var sizes []uint64
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		byName := len(args) == 1
		expands := byName && inspect.NamesAClaim(args[0])
		switch {
		case expands && (len(*written) != 1 || *class != ""):
			return errors.New("give pvc/NAME one --size, and no --storage-class")
		case !expands && (byName == (len(*written) > 0) || byName && *class != ""):
			return errors.New("give either --size and --storage-class, or statefulset/NAME or pod/NAME")
		}
		sizes, err = parseSizes(*written)
		return err
	}
	return cmd.reporting(func(cluster *inspect.Cluster, args []string) (report, error) {
		switch {
		case len(args) == 0:
			return cluster.FitClaims(sizes, *class, *all)
		case inspect.NamesAClaim(args[0]):
			return cluster.FitExpansion(args[0], sizes[0])
		}
		return cluster.FitLike(args[0], *all)
	})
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
