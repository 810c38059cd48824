package cli

import (
	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/node/agent/fetch"
)

func init() { register(sectionOther, newFetchCommand) }

func newFetchCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:    fetch.Command,
		Short:  "Download one of a task's inputs; agents run this as the task's account",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return fetch.Main(cmd.Context(), app.stdin) },
	}
}
