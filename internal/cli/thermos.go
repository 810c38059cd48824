package cli

import (
	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/compat/thermos"
)

func init() { register(sectionOther, newThermosCommand) }

func newThermosCommand(*app) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:    thermos.Command,
		Short:  "Run the processes of a task that came through Aurora's API; such tasks start this by themselves",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if check {
				return thermos.Check(cmd.Context())
			}
			code, err := thermos.Run()
			if err != nil {
				return err
			}
			return exitCode(code)
		},
	}
	cmd.Flags().BoolVar(&check, thermos.CheckFlag, false, "probe the task's health once instead")
	return cmd
}
