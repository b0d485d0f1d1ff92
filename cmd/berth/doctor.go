package main

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/doctor"
	"github.com/berth/berth/pkg/settings"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation",
		Long: "Check an installation, and that new pods with local claims reach berth. Pods are created only\n" +
			"in server-side dry runs, so nothing changes. Exits 1 if there is a problem.",
		Example: "  berth doctor\n  berth doctor --scheduler-config scheduler.yaml --url http://127.0.0.1:8000",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	source, output := addCluster(cmd, settings.Rights|settings.Caller), addFormat(cmd)
	options := doctor.Options{Sources: &source.settings}
	source.options.Sources = nil // doctor reads the installed settings itself, and reports on them.
	flags.StringVar(&options.SchedulerConfig, "scheduler-config", "", "`file` with kube-scheduler's configuration, unless it is berth's second scheduler")
	flags.StringVar(&options.URL, "url", "", "`URL` of berth as seen from here, if not the entry's")
	flags.StringVar(&options.ServiceAccount, "service-account", "", "`namespace/name` of the sidecar's (default the chart's, or berth-system/berth)")
	flags.Lookup("namespace").Usage = "`namespace` for the dry runs (default the context's)"
	flags.BoolVar(&options.AllowBypass, "allow-bypass", false, "make it a note that pods with local claims can pass berth by")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		options.Namespace = source.options.Namespace
		if options.Settings, options.Cluster, err = source.load(cmd); err != nil {
			return err
		}
		report, err := doctor.Examine(cmd.Context(), options)
		if err != nil {
			return err
		}
		return output.write(cmd, report)
	}
	return cmd
}
