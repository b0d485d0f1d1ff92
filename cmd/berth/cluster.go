package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/settings"
)

// A clusterSource is the flags by which a command is told which cluster to read.
type clusterSource struct {
	settings settings.Sources
	options  inspect.Options
	// ledgerURL is that of a running berth, or empty.
	ledgerURL string
}

// addCluster gives a command -n, --context, and the flags of the rules, the cluster and any more groups of settings.
func addCluster(cmd *cobra.Command, more settings.Scope) *clusterSource {
	flags := cmd.Flags()
	source := &clusterSource{settings: settings.AddFlags(flags, settings.Rules|settings.Cluster|more)}
	source.options.Sources = &source.settings
	flags.StringVarP(&source.options.Namespace, "namespace", "n", "", "`namespace` of a name given without one (default the context's)")
	flags.StringVar(&source.options.Context, "context", "", "`name` of the kubeconfig's context to use")
	return source
}

// addLedger gives a command --url. The command's settings must include those of a Caller.
func (source *clusterSource) addLedger(cmd *cobra.Command) {
	cmd.Flags().StringVar(&source.ledgerURL, "url", "", "`URL` of a running berth, to include the space that it has set aside")
}

func (source *clusterSource) load(cmd *cobra.Command) (*settings.Settings, *inspect.Cluster, error) {
	s, err := load(source.settings)
	if err != nil {
		return nil, nil, err
	}
	if source.ledgerURL != "" {
		if source.ledgerURL, err = settings.ParseURL(source.ledgerURL); err != nil {
			return nil, nil, fmt.Errorf("--url: %w", err)
		}
	}
	collectSeldom()
	source.options.Progress = cmd.ErrOrStderr()
	cluster, err := inspect.Open(cmd.Context(), s, source.options)
	if err == nil && source.ledgerURL != "" { // The ledger is read last, since it changes fastest.
		err = source.adoptLedger(cmd.Context(), s, cluster)
	}
	if err == nil {
		warn(cluster.Warnings)
	}
	return s, cluster, err
}

func (source *clusterSource) adoptLedger(ctx context.Context, s *settings.Settings, cluster *inspect.Cluster) error {
	bearer, err := token.Open(s.ExtenderTokenFile)
	if err != nil {
		return err
	}
	return cluster.Adopt(bearer.Attach(ctx), source.ledgerURL)
}
