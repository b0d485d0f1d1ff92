package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/replay"
	"github.com/berth/berth/pkg/settings"
)

func recordingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recording [FILE]",
		Short: "Write a recording and its rotated files to standard output",
		Long: "Write a recording to standard output, after its rotated files, so that it replays as one.\n" +
			"It is for kubectl exec: the image has no tar for kubectl cp. FILE is the setting record by default.",
		Example: "  berth recording /recordings/berth.jsonl > burst.jsonl\n  kubectl exec -n berth-system POD -c function -- /berth recording > burst.jsonl",
		Args:    cobra.MaximumNArgs(1),
	}
	sources := settings.AddFlags(cmd.Flags(), 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			return replay.Export(cmd.OutOrStdout(), args[0])
		}
		s, err := load(sources)
		if err != nil {
			return err
		}
		if s.Record == "" {
			return errors.New("record is not set in the environment or the settings file: name the recording, as in berth recording FILE")
		}
		return replay.Export(cmd.OutOrStdout(), s.Record)
	}
	return cmd
}
