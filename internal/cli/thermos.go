package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/compat/thermos"
)

func init() { register(sectionOther, newThermosCommand) }

func newThermosCommand(*app) *cobra.Command {
	var check, stop bool
	cmd := &cobra.Command{
		Use:    thermos.Command,
		Short:  "Probe or stop a task that came through Aurora's API; such tasks start this by themselves",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case check:
				return thermos.Check(cmd.Context())
			case stop:
				return thermos.AskToStop(cmd.Context())
			}
			return errors.New("this node's agent is older than its stint binary, and cannot run a Thermos payload with it; restart the agent")
		},
	}
	cmd.Flags().BoolVar(&check, thermos.CheckFlag, false, "probe the task's health once")
	cmd.Flags().BoolVar(&stop, thermos.StopFlag, false, "post to the task's lifecycle endpoints")
	return cmd
}
