package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/settings"
)

// A report is a command's result. It marshals to the JSON that scripts read.
type report interface {
	Print(w io.Writer) error
	OK() bool
}

// A format is the value of --output.
type format string

func addFormat(cmd *cobra.Command) *format {
	f := new(format("text"))
	cmd.Flags().VarP(f, "output", "o", "text or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return f
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("write text or json")
	}
	*f = format(value)
	return nil
}

func (f *format) write(cmd *cobra.Command, r report) (err error) {
	if *f == "json" {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		err = encoder.Encode(r)
	} else {
		err = r.Print(cmd.OutOrStdout())
	}
	if err == nil && !r.OK() {
		return errFound
	}
	return err
}

func warn(warnings []string) {
	for _, warning := range warnings {
		complain("warning: " + warning)
	}
}

// load reads the settings of a command that has no log.
func load(sources settings.Sources) (*settings.Settings, error) {
	s, err := sources.Load()
	if err == nil {
		warn(s.Warnings)
	}
	return s, err
}
