package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/step"
)

func init() { register(sectionOther, newRshCommand) }

// rshPatience is long, since a caller within the job goes only when that does.
const rshPatience = 7 * 24 * time.Hour

func newRshCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rsh INSTANCE COMMAND...",
		Short: "From within a task, run a shell command in another task of its job",
		Long: `From within a task, run a shell command in another task of its job, and exit with
its code. It stands in for rsh or ssh under launchers such as mpirun. The command
has the caller's variables, but for those that tell a task's own place and devices,
and no input. It goes on if a server or an agent restarts.
The job needs api: submit.`,
		Example: "  stint rsh 1 nvidia-smi",
		Args:    cobra.MinimumNArgs(2),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if os.Getenv("STINT_JOB") == "" {
				return errors.New("rsh works only within a task; from elsewhere, use `stint exec`")
			}
			key, _, err := findOneInstance(ctx, c, os.Getenv("STINT_JOB")+"/"+args[0])
			if err != nil {
				return err
			}
			tasks, err := client.Collect(c.Tasks(ctx, &stintv1.ListTasksRequest{Job: key, Instances: args[0], Active: true}))
			if err != nil {
				return err
			} else if len(tasks) == 0 {
				return failuref("instance %s of %s has no task that runs; it must wait for the command, as with `sleep infinity`", args[0], key)
			}
			signals := make(chan os.Signal, 4)
			signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer signal.Stop(signals)
			env := slices.DeleteFunc(step.Environ(), func(pair string) bool {
				name, _, _ := strings.Cut(pair, "=")
				return slices.Contains([]string{"RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "PET_NODE_RANK", "PET_NPROC_PER_NODE"}, name)
			})
			exits, err := step.Run(ctx, c, step.Step{
				Command: job.Command{Shell: strings.Join(args[1:], " ")}.Argv(), Env: env, Signals: signals, Patience: rshPatience,
				Ranks: []step.Rank{{Task: tasks[len(tasks)-1], Stdout: app.stdout, Stderr: app.stderr}},
			})
			if err == nil && exits[0].Err == nil && exits[0].Code != 0 {
				return exitCode(exits[0].Code)
			} else if err == nil {
				return exits[0].Err
			}
			return err
		}),
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
