package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/object"
)

// completionTimeout bounds how long a shell waits for a cluster that does not answer.
const completionTimeout = 5 * time.Second

// argumentKinds says, by a command's name, what its argument names.
var argumentKinds = map[string]object.Kind{"explain": object.KindPod, "drain-check": object.KindNode, "fit": object.KindStatefulSet}

var flagKinds = map[string]object.Kind{"namespace": inspect.Namespaces, "context": inspect.Contexts, "storage-class": object.KindStorageClass}

// addCompletion has a shell offer the cluster's names for the argument and flags of the command.
func (c *clusterCommand) addCompletion() {
	names := func(kind object.Kind) cobra.CompletionFunc {
		return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			s, err := c.sources.Load()
			if err != nil {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
			defer cancel()
			return inspect.Complete(ctx, s, c.options, kind, typed), cobra.ShellCompDirectiveNoFileComp
		}
	}
	c.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if kind, takesName := argumentKinds[cmd.Name()]; takesName && (len(args) == 0 || kind == object.KindNode) {
			return names(kind)(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	for flag, kind := range flagKinds {
		_ = c.RegisterFlagCompletionFunc(flag, names(kind)) // It fails only for a flag that the command lacks.
	}
}

// addCompletionCommand adds cobra's command that prints a shell's script.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Short, cmd.Example = "Print the script that completes names in a shell", "  berth completion bash > ~/.local/share/bash-completion/completions/berth"
	}
}
