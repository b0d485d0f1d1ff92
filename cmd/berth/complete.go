package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

// completionTimeout bounds how long a shell waits for a cluster that does not answer.
const completionTimeout = 5 * time.Second

// argumentKinds says, by a command's name, what its argument names.
var argumentKinds = map[string]object.Kind{"explain": object.KindPod, "drain-check": object.KindNode, "fit": object.KindStatefulSet}

var flagKinds = map[string]object.Kind{"namespace": inspect.Namespaces, "context": inspect.Contexts, "storage-class": object.KindStorageClass}

// addCompletion has a shell offer the cluster's names for the argument and flags of a command that reads a cluster.
func addCompletion(cmd *cobra.Command) {
	if cmd.Flags().Lookup("context") == nil {
		return
	}
	names := func(kind object.Kind) cobra.CompletionFunc {
		return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			s, err := settings.Sources{Flags: cmd.Flags()}.Load()
			if err != nil {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
			defer cancel()
			options := inspect.Options{Context: cmd.Flag("context").Value.String(), Namespace: cmd.Flag("namespace").Value.String()}
			return inspect.Complete(ctx, s, options, kind, typed), cobra.ShellCompDirectiveNoFileComp
		}
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if kind, takesName := argumentKinds[cmd.Name()]; takesName && (len(args) == 0 || kind == object.KindNode) {
			return names(kind)(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	for flag, kind := range flagKinds {
		_ = cmd.RegisterFlagCompletionFunc(flag, names(kind)) // It fails only for a flag that the command lacks.
	}
}

// addCompletionCommand adds cobra's command that prints a shell's script.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Short, cmd.Example = "Print the script that completes names in a shell", "  berth completion bash > ~/.local/share/bash-completion/completions/berth"
	}
}
