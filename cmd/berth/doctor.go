package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/doctor"
	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/settings"
)

func doctorCommand() *cobra.Command {
	cmd := onCluster(settings.Rights|settings.Caller, &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation",
		Long: "Check an installation, and that new pods with local claims reach berth. Pods are created only\n" +
			"in server-side dry runs, so nothing changes. Exits 1 if there is a problem.",
		Example: "  berth doctor\n  berth doctor --scheduler-config scheduler.yaml --url http://127.0.0.1:8000",
		Args:    cobra.NoArgs,
	})
	flags, options := cmd.Flags(), doctor.Options{Sources: &cmd.sources}
	cmd.options.Sources = nil // doctor reads the installed settings itself, and reports on them.
	flags.StringVar(&options.SchedulerConfig, "scheduler-config", "", "`file` with kube-scheduler's configuration, unless it is berth's second scheduler")
	flags.StringVar(&options.URL, "url", "", "`URL` of berth as seen from here, if not the entry's")
	flags.StringVar(&options.ServiceAccount, "service-account", "", "`namespace/name` of the sidecar's (default the chart's, or berth-system/berth)")
	flags.Lookup("namespace").Usage = "`namespace` for the dry runs (default the context's)"
	flags.BoolVar(&options.AllowBypass, "allow-bypass", false, "make it a note that pods with local claims can pass berth by")
	return cmd.reporting(func(cluster *inspect.Cluster, _ []string) (report, error) {
		options.Settings, options.Cluster, options.Namespace = cmd.settings, cluster, cmd.options.Namespace
		return doctor.Examine(cmd.Context(), options)
	})
}
