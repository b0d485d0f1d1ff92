package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/function"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/settings"
	"github.com/berth/berth/pkg/telemetry"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Answer kube-scheduler",
		Long:    "Answer kube-scheduler. Each flag is also a key of the settings file, and a BERTH_ variable.",
		Example: "  berth serve --feed sidecar --divisors ssd:5,hdd:10",
		Args:    cobra.NoArgs,
	}
	sources := settings.AddFlags(cmd.Flags(), settings.Function)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return function.Serve(cmd.Context(), function.Options{Settings: sources})
	}
	return cmd
}

func sidecarCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sidecar",
		Short:   "Watch the cluster and feed one function",
		Example: "  berth sidecar --lease berth-system/berth --wake-object berth-system/berth-wake",
		Args:    cobra.NoArgs,
	}
	sources := settings.AddFlags(cmd.Flags(), settings.Sidecar|settings.Sender|settings.Rights)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := sources.Load()
		if err != nil {
			return err
		}
		sink, err := events.NewSender(s.Sink, s.EventsTokenFile)
		if err != nil {
			return err
		}
		t, err := telemetry.Start(cmd.Context(), "berth-sidecar", s.LogLevel)
		if err != nil {
			return err
		}
		defer t.Stop(cmd.Context())
		for _, warning := range s.Warnings {
			t.Log.Warn(warning)
		}
		in, err := informer.New(s, sink, t)
		if err == nil {
			in.Run(cmd.Context())
		}
		return err
	}
	return cmd
}

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Show decisions on a sample cluster",
		Example: "  berth demo\n  berth demo --scoring binpack --listen 127.0.0.1:8000",
		Args:    cobra.NoArgs,
	}
	sources := settings.AddFlags(cmd.Flags(), settings.Rules)
	listen := cmd.Flags().String("listen", "", "`address` at which to go on serving the sample cluster")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := load(sources)
		if err != nil {
			return err
		}
		sample, err := inspect.Demo(cmd.OutOrStdout(), s.Policy)
		if err != nil || *listen == "" {
			return err
		}
		return function.Serve(cmd.Context(), function.Options{Settings: sources, Snapshot: sample})
	}
	return cmd
}
