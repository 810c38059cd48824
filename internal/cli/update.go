package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func init() { register(sectionWork, newUpdateCommand) }

func newUpdateCommand(app *app) *cobra.Command {
	return noun("update", "Watch and steer the rolling updates that apply starts",
		newUpdateListCommand(app), newUpdateStatusCommand(app), newUpdateHistoryCommand(app), newUpdateRestoreCommand(app),
		newSteerCommand(app, "pause", "Pause a service's update", func(ctx context.Context, c *client.Client, key string) (any, error) {
			return c.PauseUpdate(ctx, &stintv1.PauseUpdateRequest{Job: key})
		}),
		newSteerCommand(app, "resume", "Go on with a paused update", func(ctx context.Context, c *client.Client, key string) (any, error) {
			return c.ResumeUpdate(ctx, &stintv1.ResumeUpdateRequest{Job: key})
		}),
		newSteerCommand(app, "abort", "End an update and leave each instance as it stands", func(ctx context.Context, c *client.Client, key string) (any, error) {
			return c.AbortUpdate(ctx, &stintv1.AbortUpdateRequest{Job: key})
		}),
		newSteerCommand(app, "rollback", "Make an active update retrace its steps", func(ctx context.Context, c *client.Client, key string) (any, error) {
			return c.RollBackUpdate(ctx, &stintv1.RollBackUpdateRequest{Job: key})
		}),
		newSteerCommand(app, "pulse", "Tell an update that needs a pulse that all is well", func(ctx context.Context, c *client.Client, key string) (any, error) {
			return c.PulseUpdate(ctx, &stintv1.PulseUpdateRequest{Job: key})
		}),
	)
}

var serviceNames = jobNames(string(job.Service))

// newSteerCommand makes a verb that acts on a job's update and shows how it then stands.
func newSteerCommand(app *app, verb, short string, steer func(ctx context.Context, c *client.Client, key string) (any, error)) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " JOB",
		Short:             short,
		Example:           "  stint update " + verb + " shop/prod/frontend",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(serviceNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if _, err := steer(ctx, c, args[0]); err != nil {
				return err
			}
			reply, err := c.GetUpdate(ctx, &stintv1.GetUpdateRequest{Job: args[0]})
			if err != nil {
				return err
			}
			return app.print(plain{reply.Update}, func(w io.Writer) { linef(w, "%s", updateHeading(reply.Update)) })
		}),
	}
}

func newUpdateListCommand(app *app) *cobra.Command {
	request := &stintv1.ListUpdatesRequest{}
	cmd := &cobra.Command{
		Use:               "list [JOB]",
		Aliases:           []string{"ls"},
		Short:             "List updates, each job's newest first",
		Example:           "  stint update list --active\n  stint update list shop/prod/frontend",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(serviceNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Job = optional(args)
			updates, err := client.Collect(c.Updates(ctx, request))
			if err != nil {
				return err
			}
			return printList(app, updates, "No updates.", newTable("JOB", "ID", "FROM", "TO", "STATE", "DONE", "STARTED", "BY"), func(u *stintv1.Update) []any {
				return []any{u.Job, u.Id, u.FromVersion, u.ToVersion, u.State, fmt.Sprintf("%d/%d", u.Done, u.Total), relativeTime(u.Started), u.User}
			})
		}),
	}
	cmd.Flags().BoolVar(&request.Active, "active", false, "leave out updates that have ended")
	return cmd
}

func newUpdateStatusCommand(app *app) *cobra.Command {
	request := &stintv1.GetUpdateRequest{}
	var follow bool
	cmd := &cobra.Command{
		Use:               "status JOB",
		Short:             "Show a service's newest update, instance by instance",
		Example:           "  stint update status shop/prod/frontend\n  stint update status -f shop/prod/frontend",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(serviceNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Job = args[0]
			var outcome error
			if follow {
				outcome = app.follow(ctx, c, 0, func(ctx context.Context, f *follower) error { return f.update(ctx, request.Job, request.Id, false) })
				if app.format == formatText {
					return outcome
				}
			}
			reply, err := c.GetUpdate(ctx, request)
			if err != nil {
				return err
			}
			return cmp.Or(app.print(plain{reply.Update}, func(w io.Writer) { writeUpdate(w, reply.Update) }), outcome)
		}),
	}
	cmd.Flags().Uint64Var(&request.Id, "id", 0, "show the update with this `id` instead")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "follow it to its end; exit 0 only if it succeeded")
	return cmd
}

func writeUpdate(w io.Writer, u *stintv1.Update) {
	failedTask := ""
	if u.FailedTask != "" {
		failedTask = fmt.Sprintf("%s; see `stint logs --task %[1]s`", u.FailedTask)
	}
	writeFacts(w,
		"Update", fmt.Sprintf("%d of %s, from version %d to %d", u.Id, u.Job, u.FromVersion, u.ToVersion),
		"State", joinText(": ", u.State, u.Message),
		"Progress", fmt.Sprintf("%s %d of %d done", bar(float64(u.Done), float64(u.Total)), u.Done, u.Total),
		"Failed task", failedTask,
		"Started", joinText(" by ", fullTime(u.Started), u.User),
		"Ended", fullTime(u.Ended),
	)
	if len(u.Progress) > 0 {
		t := newTable("PROGRESS", "INSTANCES")
		for _, group := range u.Progress {
			t.row(progressWord(u, group.State), group.Instances)
		}
		writeSection(w, t)
	}
}

func newUpdateHistoryCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "history JOB",
		Short:             "List the versions of a job that can be restored",
		Example:           "  stint update history shop/prod/frontend",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.ListVersions(ctx, &stintv1.ListVersionsRequest{Job: args[0]})
			if err != nil {
				return err
			}
			return printList(app, reply.Versions, "No versions.", newTable("VERSION", "CURRENT", "INSTANCES", "CREATED", "BY"), func(v *stintv1.Version) []any {
				return []any{v.Version, yesNo(v.Current), v.Instances, clockTime(v.Created), v.User}
			})
		}),
	}
}

func newUpdateRestoreCommand(app *app) *cobra.Command {
	var flags followFlags
	cmd := &cobra.Command{
		Use:               "restore JOB [VERSION]",
		Short:             "Apply an earlier version of a job again",
		Long:              "Apply an earlier version of a job again, as a new version, and follow it as apply does.\nWithout a version, the one before the present one is meant.",
		Example:           "  stint update restore shop/prod/frontend 3",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			var version uint64
			if len(args) > 1 {
				var err error
				if version, err = strconv.ParseUint(args[1], 10, 32); err != nil || version == 0 {
					return usagef("%.40q is not a version; `stint update history %s` lists them", args[1], args[0])
				}
			}
			reply, err := c.RestoreVersion(ctx, &stintv1.RestoreVersionRequest{Job: args[0], Version: uint32(version)})
			if err != nil {
				return err
			}
			return app.followOutcomes(ctx, c, flags, []*stintv1.Outcome{reply.Outcome}, nil)
		}),
	}
	flags.addTo(cmd)
	return cmd
}
