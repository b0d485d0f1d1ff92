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

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Run a recording and report where decisions differ",
		Long: "Run a recording, and report how many pods would be refused, admitted or placed elsewhere.\n" +
			"The decisions that differ follow, as recorded -> replayed. Exits 1 if there are any.\n" +
			"Settings given here override the recorded ones. FILE may be - for standard input.",
		Example: "  berth replay burst.jsonl\n  berth replay burst.jsonl --scoring binpack\n  berth replay burst.jsonl --to http://127.0.0.1:8000",
		Args:    oneArgument,
	}
	sources, output := settings.AddFlags(cmd.Flags(), settings.Rules|settings.Sender|settings.Caller), addFormat(cmd)
	to := cmd.Flags().String("to", "", "`URL` of a running berth to ask; its events go to --sink")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run := replay.Command{Settings: sources, To: *to, JSON: *output == "json", Out: cmd.OutOrStdout(), Status: cmd.ErrOrStderr()}
		same, err := run.Run(cmd.Context(), args[0])
		if err == nil && !same {
			return errFound
		}
		return err
	}
	return cmd
}
