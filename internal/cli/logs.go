package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
)

func init() { register(sectionWork, newLogsCommand) }

func newLogsCommand(app *app) *cobra.Command {
	request := &stintv1.StreamLogsRequest{}
	var tail int32
	var all, failed bool
	cmd := &cobra.Command{
		Use:   "logs [JOB[/INSTANCES]]",
		Short: "Print what a task wrote",
		Long: `Print what the newest task of an instance wrote, both streams together. Without
an instance, the lowest is meant. On a terminal, control sequences other than
colours are shown instead of obeyed; into a pipe or file the bytes go unchanged.
The JSON form is one line of {task, stream, text} for each piece.

With --all, --failed or several instances, each line begins with its instance.`,
		Example: `  stint logs ml/dev/train
  stint logs --failed --tail 5 ml/dev/sweep
  stint logs -f --tail 20 shop/prod/frontend/1
  stint logs --process migrate shop/prod/frontend
  stint logs --task t42 --stream stderr`,
		Args: cobra.MatchAll(arguments, func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) == (request.Task == "") {
				return usagef("name either a job or, with --task, a task")
			}
			return nil
		}),
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if tail >= 0 {
				request.Tail = &tail
			}
			if len(args) > 0 {
				key, instances, err := parseTarget(args[0])
				if err != nil {
					return err
				}
				if request.Process == "" {
					app.noteOutputFiles(ctx, c, key)
				}
				if all || failed || instances.Len() > 1 {
					return app.logsOfMany(ctx, c, key, instances, failed, request)
				}
				request.Job, request.Instance = key, instanceMeant(ctx, c, key, instances)
			}
			if request.Job != "" && !request.Follow {
				request.Task = app.newestStarted(ctx, c, request.Job, request.Instance)
			}
			if request.Task != "" {
				request.Job, request.Instance = "", 0
			}
			if app.format == formatJSON {
				return app.copyLogs(ctx, c, request, jsonLogs(app.stdout))
			}
			return app.copyLogs(ctx, c, request, textLogs(app.stdout, app.stdout))
		}),
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "wait for the task to start, and go on until it ends")
	cmd.Flags().Int32VarP(&tail, "tail", "n", -1, "start this many `lines` from the end; -1 is all that is kept")
	cmd.Flags().StringVar(&request.Stream, "stream", "", "only stdout or stderr")
	cmd.Flags().StringVar(&request.Task, "task", "", "the task with this `id`, such as an earlier attempt")
	cmd.Flags().StringVar(&request.Process, "process", "", "the init step or sidecar with this `name`, in place of the main process")
	cmd.Flags().BoolVar(&all, "all", false, "show every instance")
	cmd.Flags().BoolVar(&failed, "failed", false, "show the instances that have failed, each by its last failure")
	cmd.MarkFlagsMutuallyExclusive("task", "all")
	cmd.MarkFlagsMutuallyExclusive("task", "failed")
	completeFlag(cmd, "stream", "stdout", "stderr")
	return cmd
}

// noteOutputFiles explains logs that will be empty.
func (a *app) noteOutputFiles(ctx context.Context, c *client.Client, key string) {
	found, _ := c.GetJob(ctx, &stintv1.GetJobRequest{Job: key}) // the call for the logs tells of any error
	if output := found.GetSpec().GetOutput(); output.GetStdout() != "" {
		a.notef("the job writes its output to %s; see `stint job status %s`", output.GetStdout(), key)
	}
}

// newestStarted looks past a task that has not started, as during a back-off,
// to the attempt before it. It returns "" to leave the choice to the server.
func (a *app) newestStarted(ctx context.Context, c *client.Client, key string, instance uint32) string {
	tasks, _ := client.Collect(c.Tasks(ctx, &stintv1.ListTasksRequest{Job: key, Instances: fmt.Sprint(instance)}))
	slices.Reverse(sortTasks(tasks))
	if len(tasks) == 0 || tasks[0].Node != "" {
		return ""
	}
	i := slices.IndexFunc(tasks, func(task *stintv1.Task) bool { return task.Node != "" })
	if i < 0 {
		a.notef("task %s has not started: it is %s", tasks[0].Id, tasks[0].State)
		return ""
	}
	a.notef("task %s is %s; showing %s, the attempt before it", tasks[0].Id, tasks[0].State, tasks[i].Id)
	return tasks[i].Id
}

// copyLogs passes on a task's output, and warns of any that was rotated away unread.
func (a *app) copyLogs(ctx context.Context, c *client.Client, request *stintv1.StreamLogsRequest, write func(*stintv1.StreamLogsResponse) error) error {
	ends := map[bool]int64{}
	for chunk, err := range c.Logs(ctx, request) {
		if err == nil && len(chunk.Data) > 0 {
			end, begun := ends[chunk.Stderr]
			gap := chunk.End - end
			// A node's mark stands in the last bytes of its gap, and is not output.
			if !bytes.Equal(bytes.TrimSpace(chunk.Data), bytes.TrimSpace(logfile.Gap(gap, logfile.Dropped))) {
				gap -= int64(len(chunk.Data))
			}
			if gap > 0 && (begun || request.Tail == nil) {
				a.notef("warning: %d bytes of output are missing here: the task wrote more than its logs keep", gap)
			}
			ends[chunk.Stderr] = chunk.End
			err = write(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func textLogs(stdout, stderr io.Writer) func(*stintv1.StreamLogsResponse) error {
	streams := map[bool]io.Writer{false: guardTerminal(stdout), true: guardTerminal(stderr)}
	return func(chunk *stintv1.StreamLogsResponse) error {
		_, err := streams[chunk.Stderr].Write(chunk.Data)
		return err
	}
}

func jsonLogs(w io.Writer) func(*stintv1.StreamLogsResponse) error {
	encoder := json.NewEncoder(w)
	unfinished := map[string][]byte{}
	return func(chunk *stintv1.StreamLogsResponse) error {
		stream := "stdout"
		if chunk.Stderr {
			stream = "stderr"
		}
		var text []byte
		text, unfinished[stream] = cutUnfinishedRune(append(unfinished[stream], chunk.Data...))
		return encoder.Encode(map[string]string{"task": chunk.Task, "stream": stream, "text": string(text)})
	}
}
