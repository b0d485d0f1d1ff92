package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/replay"
	"github.com/berth/berth/pkg/telemetry"
)

// commit is set by the linker in release builds.
var commit string

type versionReport struct {
	Version         string `json:"version"`
	Commit          string `json:"commit"`
	RecordingFormat int    `json:"recordingFormat"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version, the commit and the recording format", Example: "  berth version", Args: cobra.NoArgs}
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return output.write(cmd, versionReport{telemetry.Version(), cmp.Or(commit, stampedCommit(), "unknown"), replay.FormatVersion})
	}
	return cmd
}

func stampedCommit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}

func (versionReport) OK() bool { return true }

func (r versionReport) Print(w io.Writer) error {
	_, err := fmt.Fprintf(w, "berth %s\ncommit %s\nrecording format %d\n", r.Version, r.Commit, r.RecordingFormat)
	return err
}
