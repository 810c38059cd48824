package cli

import (
	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
)

func init() { register(sectionOther, newMesosCommand) }

func newMesosCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    inside.Command + " PART",
		Short:  "Run a part of a task that came through Mesos's API; such tasks start this by themselves",
		Hidden: true,
		Args:   cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			switch args[0] {
			case inside.FetchCommand:
				return inside.Fetch(ctx)
			case inside.ProbeCommand:
				return inside.Probe(ctx, args[len(args)-1])
			case inside.TaskCommand:
				return inside.StandIn(ctx)
			case inside.ExecutorCommand, inside.CheckCommand:
				config, err := client.LoadConfig()
				if err != nil {
					return err
				}
				c, err := client.New(config)
				if err != nil {
					return err
				}
				if args[0] == inside.CheckCommand {
					return inside.Check(ctx, c)
				}
				code, err := inside.Host(ctx, c)
				if err == nil && code != 0 {
					return exitCode(code)
				}
				return err
			}
			return usagef("%q is no part of a task", args[0])
		},
	}
}
