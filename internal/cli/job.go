package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func init() { register(sectionWork, newJobCommand) }

func newJobCommand(app *app) *cobra.Command {
	return noun("job", "List, inspect and steer jobs",
		newJobListCommand(app), newJobStatusCommand(app), newJobKillCommand(app),
		newJobRestartCommand(app), newJobScaleCommand(app), newJobWaitCommand(app),
		newJobHoldCommand(app), newJobReleaseCommand(app), newJobEditCommand(app), newJobSignalCommand(app), newJobExportCommand(app))
}

func newJobListCommand(app *app) *cobra.Command {
	request := &stintv1.ListJobsRequest{}
	cmd := &cobra.Command{
		Use:     "list [TEXT]",
		Aliases: []string{"ls"},
		Short:   "List jobs, or those whose name contains some text",
		Example: "  stint job list\n  stint job list --role shop --state running",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Search, request.States = optional(args), upper(request.States)
			jobs, err := client.Collect(c.Jobs(ctx, request))
			if err != nil {
				return err
			}
			return printList(app, jobs, "No jobs.", newTable("JOB", "KIND", "STATE", "QUEUE", "TIER", "CREATED", "INSTANCES"), func(j *stintv1.Job) []any {
				return []any{j.Job, j.Kind, j.State, j.Queue, j.Tier, relativeTime(j.Created), instanceCounts(j)}
			})
		}),
	}
	cmd.Flags().StringVar(&request.Role, "role", "", "only this role's jobs")
	cmd.Flags().StringVar(&request.Queue, "queue", "", "only jobs in this queue or below it")
	cmd.Flags().StringVar(&request.User, "user", "", "only jobs that this user submitted")
	cmd.Flags().StringVar(&request.Kind, "kind", "", "only service, batch or cron jobs")
	cmd.Flags().StringSliceVar(&request.States, "state", nil, "only jobs in these `states`: pending, running, scheduled, stopping, succeeded, failed, killed, cancelled")
	completeFlag(cmd, "kind", string(job.Service), string(job.Batch), string(job.Cron))
	completeFlag(cmd, "state", "pending", "running", "scheduled", "stopping", "succeeded", "failed", "killed", "cancelled")
	return app.completeNames(cmd)
}

// optional returns a command's only argument, or "" if it was left out.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// instanceCounts writes "2 pending, 3 running, 5 succeeded".
func instanceCounts(j *stintv1.Job) string {
	text := taskCounts(j.Tasks)
	if j.Succeeded > 0 {
		text = joinText(", ", text, fmt.Sprintf("%d succeeded", j.Succeeded))
	}
	if j.Failed > 0 {
		text = joinText(", ", text, fmt.Sprintf("%d failed", j.Failed))
	}
	return text
}

func newJobKillCommand(app *app) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:        "kill JOB[/INSTANCES]",
		SuggestFor: []string{"stop", "cancel", "delete", "remove", "rm"},
		Short:      "Stop a job, or some of its instances, for good",
		Long: `Stop a job, or some of its instances, for good. Each task gets SIGTERM, and
SIGKILL after the job's killGrace. A cron job also loses its schedule.`,
		Example:           "  stint job kill ml/dev/train\n  stint job kill ml/dev/train/0-2,7 --wait",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			key, instances, err := parseTarget(args[0])
			if err != nil {
				return err
			}
			if _, err := c.KillJob(ctx, &stintv1.KillJobRequest{Job: key, Instances: instances.String()}); err != nil {
				return err
			}
			if wait {
				if err := awaitGone(ctx, c, key, instances); err != nil {
					return err
				}
				return app.printJobChange(ctx, c, key, "killed "+args[0])
			}
			return app.printJobChange(ctx, c, key, "killing "+args[0])
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return only when the tasks have ended")
	return cmd
}

func awaitGone(ctx context.Context, c *client.Client, key string, instances job.Instances) error {
	tasks := taskSet{}
	for change, err := range c.FollowTasks(ctx, key) {
		if err != nil {
			return err
		}
		tasks.update(change)
		gone := !change.More
		for _, task := range tasks {
			gone = gone && (taskState(task) != job.Killing || instances != nil && !instances.Contains(task.Instance))
		}
		if gone {
			break
		}
	}
	return nil
}

func newJobRestartCommand(app *app) *cobra.Command {
	var all, wait bool
	var timeout durationFlag
	cmd := &cobra.Command{
		Use:   "restart JOB[/INSTANCES]",
		Short: "Replace a job's tasks, or run again what has not succeeded",
		Long: `Replace a job's running tasks with new ones, as fast as its availability allows.
Instances that failed or were killed run again. Those that succeeded do only if
they are named, or with --all.`,
		Example:           "  stint job restart shop/prod/frontend\n  stint job restart shop/prod/frontend/1\n  stint job restart --all ml/dev/sweep",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			key, instances, err := parseTarget(args[0])
			if err != nil {
				return err
			}
			var replaced map[string]bool
			if wait {
				if replaced, err = activeTasks(ctx, c, key, instances); err != nil {
					return err
				}
			}
			if _, err := c.RestartJob(ctx, &stintv1.RestartJobRequest{Job: key, Instances: instances.String(), All: &all}); err != nil {
				return err
			}
			if err := app.printJobChange(ctx, c, key, "restarting "+args[0]); err != nil || !wait {
				return err
			}
			return app.follow(ctx, c, timeout, func(ctx context.Context, f *follower) error {
				f.replaced = replaced
				return f.job(ctx, key)
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "also run again the instances that succeeded")
	cmd.Flags().BoolVar(&wait, "wait", false, "return when a service's new tasks are up, or a batch job has ended; exit 1 if it failed")
	cmd.Flags().Var(&timeout, "timeout", "stop waiting after this long, with exit code 1")
	return cmd
}

// activeTasks returns the ids of the instances' tasks that have not ended; of all, if none is named.
func activeTasks(ctx context.Context, c *client.Client, key string, instances job.Instances) (map[string]bool, error) {
	ids := map[string]bool{}
	for task, err := range c.Tasks(ctx, &stintv1.ListTasksRequest{Job: key}) {
		if err != nil {
			return nil, err
		}
		if !taskState(task).Ended() && (len(instances) == 0 || instances.Contains(task.Instance)) {
			ids[task.Id] = true
		}
	}
	return ids, nil
}

func newJobScaleCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "scale JOB COUNT",
		Short:             "Set a job's number of instances",
		Long:              "Set a job's number of instances. The highest-numbered ones are removed first;\nin a service, one that is up stays for as long as one of the rest is not.",
		Example:           "  stint job scale shop/prod/frontend 5",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			n, err := strconv.ParseUint(args[1], 10, 31)
			if err != nil {
				return usagef("%.40q is not a number of instances; give one from 0 to %d", args[1], job.MaxInstances)
			}
			if _, err := c.ScaleJob(ctx, &stintv1.ScaleJobRequest{Job: args[0], Instances: new(int32(n))}); err != nil {
				return err
			}
			return app.printJobChange(ctx, c, args[0], fmt.Sprintf("scaled %s to %s", args[0], count(n, "instance")))
		}),
	}
}

func newJobWaitCommand(app *app) *cobra.Command {
	var timeout durationFlag
	cmd := &cobra.Command{
		Use:   "wait JOB",
		Short: "Wait until a batch job has ended or a service is up",
		Long: `Wait until a batch job, or a cron job's present run, has ended, or until a service
has finished its update and is up. The exit code is 0 only if it went well.`,
		Example:           "  stint job wait ml/dev/train --timeout 2h && echo trained",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			err := app.follow(ctx, c, timeout, func(ctx context.Context, f *follower) error { return f.job(ctx, args[0]) })
			if app.format == formatJSON {
				return cmp.Or(app.printJobChange(ctx, c, args[0], ""), err)
			}
			return err
		}),
	}
	cmd.Flags().Var(&timeout, "timeout", "give up after this long")
	return cmd
}

// printJobChange prints what was done, or in JSON the job as it now stands.
func (a *app) printJobChange(ctx context.Context, c *client.Client, key, done string) error {
	var now *stintv1.GetJobResponse
	if a.format == formatJSON {
		var err error
		if now, err = c.GetJob(ctx, &stintv1.GetJobRequest{Job: key}); err != nil {
			return err
		}
	}
	return a.print(plain{now.GetJob()}, func(w io.Writer) { linef(w, "%s", done) })
}

// parseTarget reads JOB or JOB/INSTANCES.
func parseTarget(text string) (key string, instances job.Instances, err error) {
	if parts := strings.Split(text, "/"); len(parts) == 4 {
		if instances, err = job.ParseInstances(parts[3]); err != nil {
			return "", nil, fmt.Errorf("a job is role/environment/name, and a fourth part names its instances: %w", err)
		}
		text = strings.Join(parts[:3], "/")
	}
	_, err = job.ParseKey(text)
	return text, instances, err
}
