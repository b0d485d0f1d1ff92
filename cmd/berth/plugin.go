package main

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// commandFor builds the command for the name under which the binary was started.
func commandFor(args []string) *cobra.Command {
	root := newRoot()
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-berth": // kubectl runs this to complete a plugin's arguments.
		asPlugin(root)
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	case "kubectl-berth":
		asPlugin(root)
	default:
		addCompletionCommand(root)
	}
	return root
}

// asPlugin makes the help say kubectl berth, and keeps a bare kubectl berth from starting a server.
func asPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
	root.RunE, root.Long = nil, "Find out why a pod is Pending, how many more fit, and whether a node can be drained."
	root.Example = "  berth explain pod/db-0 -n shop\n  berth nodes --context staging"
	root.ResetFlags()
	root.CompletionOptions.DisableDefaultCmd = true // kubectl's own script completes its plugins.
	invocation := regexp.MustCompile(`(?m)(^ +|\| )berth `)
	visit(root, func(cmd *cobra.Command) { cmd.Example = invocation.ReplaceAllString(cmd.Example, "${1}kubectl berth ") })
}

func visit(cmd *cobra.Command, do func(*cobra.Command)) {
	do(cmd)
	for _, child := range cmd.Commands() {
		visit(child, do)
	}
}
