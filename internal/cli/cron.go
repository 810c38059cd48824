package cli

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func init() { register(sectionWork, newCronCommand) }

func newCronCommand(app *app) *cobra.Command {
	return noun("cron", "Show when cron jobs fire, and run them out of turn", newCronListCommand(app), newCronRunCommand(app))
}

func newCronListCommand(app *app) *cobra.Command {
	request := &stintv1.ListCronJobsRequest{}
	cmd := &cobra.Command{
		Use:     "list [JOB]",
		Aliases: []string{"ls"},
		Short:   "List cron jobs with their next and past firings",
		Long: `List cron jobs with their next and last firing, or all the coming and past firings
of one job. Times are in your own zone.`,
		Example:           "  stint cron list\n  stint cron list ml/prod/report --next 10",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames(string(job.Cron))),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Job = optional(args)
			jobs, err := client.Collect(c.CronJobs(ctx, request))
			if err != nil {
				return err
			}
			if request.Job != "" && len(jobs) == 1 {
				return app.print(plainList(jobs), func(w io.Writer) { writeFirings(w, jobs[0]) })
			}
			return printList(app, jobs, "No cron jobs.", newTable("JOB", "SCHEDULE", "ZONE", "RUNNING", "NEXT", "LAST"), func(j *stintv1.CronJob) []any {
				next, last := "", ""
				if len(j.Next) > 0 {
					next = fullTime(j.Next[0])
				}
				if len(j.Firings) > 0 {
					last = relativeTime(j.Firings[0].Due) + ", " + firingOutcome(j.Firings[0])
				}
				return []any{j.Job, j.Schedule, j.TimeZone, yesNo(j.Running), next, last}
			})
		}),
	}
	cmd.Flags().StringVar(&request.Role, "role", "", "only this role's jobs")
	cmd.Flags().Int32Var(&request.Next, "next", 3, "how many coming `firings` to give")
	return app.completeNames(cmd)
}

func writeFirings(w io.Writer, j *stintv1.CronJob) {
	writeFacts(w, "Job", j.Job, "Schedule", j.Schedule+" in "+j.TimeZone, "On overlap", j.OnOverlap, "Running", yesNo(j.Running))
	t := newTable("DUE", "OUTCOME")
	for _, firing := range slices.Backward(j.Firings) {
		t.row(fullTime(firing.Due), firingOutcome(firing))
	}
	for _, due := range j.Next {
		t.row(fullTime(due), "to come")
	}
	writeSection(w, t)
}

func firingOutcome(firing *stintv1.Firing) string {
	outcome := firing.Outcome
	if firing.Manual {
		outcome += " (by hand)"
	}
	return joinText(": ", outcome, firing.Message)
}

func newCronRunCommand(app *app) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:               "run JOB",
		Short:             "Fire a cron job now, under its overlap policy",
		Example:           "  stint cron run ml/prod/report --wait",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames(string(job.Cron))),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if _, err := c.RunCronJob(ctx, &stintv1.RunCronJobRequest{Job: args[0]}); err != nil {
				return err
			}
			reply, err := c.ListCronJobs(ctx, &stintv1.ListCronJobsRequest{Job: args[0]})
			if err != nil {
				return err
			}
			for _, j := range reply.CronJobs {
				err = app.print(plain{j}, func(w io.Writer) {
					if len(j.Firings) > 0 {
						linef(w, "%s: %s", j.Job, firingOutcome(j.Firings[0]))
					}
				})
			}
			if err != nil || !wait {
				return err
			}
			return app.follow(ctx, c, 0, func(ctx context.Context, f *follower) error { return f.batch(ctx, args[0]) })
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return when the run has ended; exit 1 if it failed")
	return cmd
}
