package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/token"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/settings"
)

// A clusterCommand reads a cluster, and prints a report on it.
type clusterCommand struct {
	*cobra.Command
	sources settings.Sources
	options inspect.Options
	// ledgerURL is that of a running berth, or empty.
	ledgerURL string
	// settings is what the sources came to, once the cluster has been read.
	settings *settings.Settings
}

// onCluster gives a command -n, --context, and the flags of the rules, the cluster and any more groups of settings.
func onCluster(more settings.Scope, cmd *cobra.Command) *clusterCommand {
	c := &clusterCommand{Command: cmd, sources: settings.AddFlags(cmd.Flags(), settings.Rules|settings.Cluster|more)}
	c.options.Sources = &c.sources
	c.Flags().StringVarP(&c.options.Namespace, "namespace", "n", "", "`namespace` of a name given without one (default the context's)")
	c.Flags().StringVar(&c.options.Context, "context", "", "`name` of the kubeconfig's context to use")
	return c
}

// onClusterAndLedger adds --url to those.
func onClusterAndLedger(cmd *cobra.Command) *clusterCommand {
	c := onCluster(settings.Caller, cmd)
	c.Flags().StringVar(&c.ledgerURL, "url", "", "`URL` of a running berth, to include the space that it has set aside")
	return c
}

// reporting finishes the command. Its PreRunE is the place to check flags before the cluster is read.
func (c *clusterCommand) reporting(ask func(cluster *inspect.Cluster, args []string) (report, error)) *cobra.Command {
	c.addCompletion()
	output := addFormat(c.Command)
	c.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, err := c.read()
		if err != nil {
			return err
		}
		warn(cluster.Warnings)
		answer, err := ask(cluster, args)
		if err != nil {
			return err
		}
		return output.write(cmd, answer)
	}
	return c.Command
}

func (c *clusterCommand) read() (_ *inspect.Cluster, err error) {
	if c.settings, err = load(c.sources); err != nil {
		return nil, err
	}
	if c.ledgerURL != "" {
		if c.ledgerURL, err = settings.ParseURL(c.ledgerURL); err != nil {
			return nil, fmt.Errorf("--url: %w", err)
		}
	}
	collectSeldom()
	c.options.Progress = c.ErrOrStderr()
	cluster, err := inspect.Open(c.Context(), c.settings, c.options)
	if err != nil || c.ledgerURL == "" {
		return cluster, err
	}
	// The ledger is read last, since it changes fastest.
	bearer, err := token.Open(c.settings.ExtenderTokenFile)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Adopt(bearer.Attach(c.Context()), c.ledgerURL)
}
