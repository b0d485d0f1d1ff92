package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/settings"
)

// A clusterSource is the flags by which a command is told which cluster to read.
type clusterSource struct {
	settings settings.Sources
	options  inspect.Options
}

// addCluster gives a command -n, --context, and the flags of the rules, the cluster and any more groups of settings.
func addCluster(cmd *cobra.Command, more settings.Scope) *clusterSource {
	flags := cmd.Flags()
	source := &clusterSource{settings: settings.AddFlags(flags, settings.Rules|settings.Cluster|more)}
	flags.StringVarP(&source.options.Namespace, "namespace", "n", "", "`namespace` of a name given without one (default the context's)")
	flags.StringVar(&source.options.Context, "context", "", "`name` of the kubeconfig's context to use")
	return source
}

func (source *clusterSource) load(cmd *cobra.Command) (*settings.Settings, *inspect.Cluster, error) {
	s, err := load(source.settings)
	if err != nil {
		return nil, nil, err
	}
	source.options.Progress = cmd.ErrOrStderr()
	cluster, err := inspect.Open(cmd.Context(), s, source.options)
	if err == nil {
		warn(cluster.Warnings)
	}
	return s, cluster, err
}
