package cli

import (
	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/node/runner/keeper"
)

func init() { register(sectionOther, newKeeperCommand) }

func newKeeperCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:                keeper.Command,
		Short:              "Keep a node's tasks running; the agent starts this by itself",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return keeper.Run(args) },
	}
}
