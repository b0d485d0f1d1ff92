package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/doctor"
	"github.com/berth/berth/pkg/settings"
)

func schedulerConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scheduler-config --url URL",
		Short: "Print a KubeSchedulerConfiguration",
		Example: "  berth scheduler-config --url http://127.0.0.1:9254 --relay --every-pod\n" +
			"  berth scheduler-config --url http://10.96.0.50 --every-pod\n" +
			"  berth scheduler-config --url http://127.0.0.1:9251 --same-node\n" +
			"  berth scheduler-config --url http://berth.berth-system.svc --scheduler-name berth",
		Args: cobra.NoArgs,
	}
	var options doctor.SchedulerOptions
	flags := cmd.Flags()
	flags.StringVar(&options.URL, "url", "", "`URL` at which kube-scheduler reaches berth")
	flags.BoolVar(&options.EveryPod, "every-pod", false, "show berth every pod; without --relay, go on without it when a call fails")
	flags.BoolVar(&options.Relay, "relay", false, "the URL is a relay's, which decides what happens while berth is down")
	flags.BoolVar(&options.SameNode, "same-node", false, "add the entry that keeps CI jobs beside their runners")
	flags.StringVar(&options.Name, "scheduler-name", "", "`name` of a second scheduler, which shows berth every pod")
	flags.StringVar(&options.Kubeconfig, "scheduler-kubeconfig", "", "`path` of the kubeconfig that kube-scheduler uses")
	flags.BoolVar(&options.JobsProfile, "jobs-profile", false,
		"sample nodes, and add a profile NAME-jobs that looks at them all (default true with --relay and --scheduler-name)")
	flags.BoolVar(&options.Packing, "packing", false, "fill nodes rather than spread pods")
	flags.BoolVar(&options.Compat, "compat", false, "send whole Nodes, as topolvm-scheduler needs")
	cobra.CheckErr(cmd.MarkFlagRequired("url"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := load(settings.Sources{})
		if err != nil {
			return err
		}
		options.Domain = s.Domain()
		if !flags.Changed("jobs-profile") {
			options.JobsProfile = options.Relay && options.Name != ""
		}
		config, err := doctor.SchedulerConfig(options)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(config)
		}
		return err
	}
	return cmd
}

func configCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check",
		Short: "Show each effective setting and its source",
		Long: "Show each effective setting and its source. Exits 2 if a value is bad, and 1 if a key is\n" +
			"unknown or, with --snapshot, a class name matches no node.",
		Example: "  berth config check --config berth.yaml --snapshot cluster.json",
		Args:    cobra.NoArgs,
	}
	sources, output := settings.AddFlags(check.Flags(), settings.Function), addFormat(check)
	check.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := sources.Load()
		if err != nil {
			return err
		}
		report, err := doctor.CheckSettings(s)
		if err != nil {
			return err
		}
		return output.write(cmd, report)
	}
	config := &cobra.Command{
		Use: "config", Short: "Work with settings", Example: check.Example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	config.AddCommand(check)
	return config
}
