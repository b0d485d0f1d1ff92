package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth/berth/function"
	"github.com/berth/berth/internal/relay"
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
		collectOften()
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
	cmd.RunE = withTelemetry("berth-sidecar", sources, func(ctx context.Context, s *settings.Settings, t *telemetry.Telemetry) error {
		collectOften()
		sink, err := events.NewSender(s.Sink, s.EventsTokenFile)
		if err != nil {
			return err
		}
		in, err := informer.New(s, sink, t)
		if err == nil {
			in.Run(ctx)
		}
		return err
	})
	return cmd
}

func relayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay --upstream URL",
		Short: "Pass kube-scheduler's calls on to berth, and answer them in an outage",
		Long: "Pass kube-scheduler's calls on to berth. While berth is out of reach, plain pods pass at once,\n" +
			"and pods with claims wait for up to --outage-grace. Run it beside kube-scheduler, and give\n" +
			"that the configuration which berth scheduler-config --relay prints.",
		Example: "  berth relay --upstream http://berth.berth-system.svc --extender-token-file /etc/berth-token/token",
		Args:    cobra.NoArgs,
	}
	sources := settings.AddFlags(cmd.Flags(), settings.Relay|settings.Caller)
	sources.Variables = map[string]string{"LISTEN_ADDRESS": relay.DefaultListen} // This is the default of listen.
	listen := cmd.Flags().Lookup("listen")
	listen.DefValue, listen.Usage = relay.DefaultListen, "`address` for kube-scheduler's calls"
	cmd.Flags().Lookup("metrics-listen").Usage = "a second `address` for health, /metrics and " + relay.StatusRoute
	cmd.RunE = withTelemetry("berth-relay", sources, relay.Run)
	return cmd
}

// withTelemetry runs a command that goes on until it is stopped.
func withTelemetry(
	service string, sources settings.Sources, run func(context.Context, *settings.Settings, *telemetry.Telemetry) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		s, err := sources.Load()
		if err != nil {
			return err
		}
		t, err := telemetry.Start(cmd.Context(), service, s.LogLevel)
		if err != nil {
			return err
		}
		defer t.Stop(cmd.Context())
		for _, warning := range s.Warnings {
			t.Log.Warn(warning)
		}
		return run(cmd.Context(), s, t)
	}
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
