package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// targetCommand makes a command that acts on JOB[/INSTANCES], and then says that it has.
func targetCommand(app *app, done string, act func(ctx context.Context, c *client.Client, key, instances string) error, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments, app.completeFirst(jobNames(""))
	cmd.RunE = app.online(func(ctx context.Context, c *client.Client, args []string) error {
		key, instances, err := parseTarget(args[0])
		if err != nil {
			return err
		}
		if err := act(ctx, c, key, instances.String()); err != nil {
			return err
		}
		return app.printJobChange(ctx, c, key, done+" "+args[0])
	})
	return cmd
}

func newJobHoldCommand(app *app) *cobra.Command {
	return targetCommand(app, "held", func(ctx context.Context, c *client.Client, key, instances string) error {
		_, err := c.HoldJob(ctx, &stintv1.HoldJobRequest{Job: key, Instances: instances})
		return err
	}, &cobra.Command{
		Use:        "hold JOB[/INSTANCES]",
		SuggestFor: []string{"pause", "suspend"},
		Short:      "Keep a batch or cron job's tasks from starting",
		Long:       "Keep a batch or cron job's tasks from starting, until they are released. Those that\nhave started go on, and those that wait keep their places in line.",
		Example:    "  stint job hold ml/dev/sweep\n  stint job hold ml/dev/sweep/50-99",
	})
}

func newJobReleaseCommand(app *app) *cobra.Command {
	return targetCommand(app, "released", func(ctx context.Context, c *client.Client, key, instances string) error {
		_, err := c.ReleaseJob(ctx, &stintv1.ReleaseJobRequest{Job: key, Instances: instances})
		return err
	}, &cobra.Command{
		Use:        "release JOB[/INSTANCES]",
		SuggestFor: []string{"resume", "unhold"},
		Short:      "Let a held job's tasks start",
		Example:    "  stint job release ml/dev/sweep\n  stint job release ml/dev/sweep/0",
	})
}

func newJobEditCommand(app *app) *cobra.Command {
	var (
		queue, begin               string
		priority, nice, maxRunning int32
		timeLimit                  durationFlag
	)
	cmd := &cobra.Command{
		Use:   "edit JOB",
		Short: "Change a job's time limit, cap, queue or priority in place",
		Long: `Change scheduling attributes of a job that has not ended. Running tasks take the
change where they are, and waiting ones keep their places in line. Applying the job's
old document undoes it; "job export" prints the new one.`,
		Example:           "  stint job edit ml/dev/train --time-limit 12h\n  stint job edit ml/dev/sweep --max-running 20",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
	}
	set := cmd.Flags()
	cmd.RunE = app.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
		request := &stintv1.EditJobRequest{
			Queue: ifSet(set.Changed("queue"), &queue), Priority: ifSet(set.Changed("priority"), &priority), Nice: ifSet(set.Changed("nice"), &nice),
			MaxRunning: ifSet(set.Changed("max-running"), &maxRunning), TimeLimit: ifSet(set.Changed("time-limit"), durationpb.New(time.Duration(timeLimit))),
		}
		if set.Changed("begin") {
			if request.Begin, err = parseBegin(begin); err != nil {
				return usagef("--begin: %w", err)
			}
		}
		if proto.Size(request) == 0 {
			return usagef("say what to change, as with --time-limit 2h; for any other field, apply the job's document")
		}
		request.Job = args[0]
		reply, err := c.EditJob(ctx, request)
		if err != nil {
			return err
		}
		app.warn(reply.Warnings)
		return app.printJobChange(ctx, c, args[0], "edited "+args[0])
	})
	set.StringVarP(&queue, "queue", "q", "", "move it to this leaf queue")
	set.Int32Var(&priority, "priority", 0, "higher goes first within the queue")
	set.Int32Var(&nice, "nice", 0, "higher goes last among equal priorities")
	set.Int32Var(&maxRunning, "max-running", 0, "the most instances that run at once; 0 is no cap")
	set.Var(&timeLimit, "time-limit", "counted from each task's start; 0 is none")
	set.StringVar(&begin, "begin", "", "start nothing before this `time`: now, 2h from now, or 2030-01-31T18:00:00+01:00")
	return app.completeNames(cmd)
}

func ifSet[T any](set bool, value *T) *T {
	if set {
		return value
	}
	return nil
}

// parseBegin gives "now" as no time at all, which no difference between clocks can delay.
func parseBegin(text string) (*timestamppb.Timestamp, error) {
	if text == "now" {
		return &timestamppb.Timestamp{}, nil
	}
	if wait, err := strict.ParseDuration(text); err == nil {
		return timestamppb.New(time.Now().Add(wait)), nil
	}
	moment, err := job.ParseMoment(text)
	return &timestamppb.Timestamp{Seconds: int64(moment)}, err
}

func newJobSignalCommand(app *app) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:               "signal JOB[/INSTANCES] SIGNAL",
		Short:             "Send a signal to a job's running tasks",
		Long:              "Send a signal to a job's running tasks. A task that it ends has failed, like any that\nexits with an error. The exit code is 1 if no task got it, or a node could not be asked.",
		Example:           "  stint job signal ml/dev/train USR1\n  stint job signal shop/prod/frontend/0 HUP --to all",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			key, instances, err := parseTarget(args[0])
			if err != nil {
				return err
			}
			reply, err := c.SignalJob(ctx, &stintv1.SignalJobRequest{Job: key, Instances: instances.String(), Signal: args[1], To: to})
			switch {
			case err != nil:
				return err
			case len(reply.SilentNodes) > 0:
				return failuref("signalled %s, but not all of those on %s; see `stint node status`", count(reply.Signalled, "task"), strings.Join(reply.SilentNodes, ", "))
			case reply.Signalled == 0:
				return failuref("no task of %s is known to have got the signal; see `stint task list %s`", args[0], key)
			}
			return app.print(plain{reply}, func(w io.Writer) { linef(w, "signalled %s of %s", count(reply.Signalled, "task"), key) })
		}),
	}
	cmd.Flags().StringVar(&to, "to", string(job.ToMain), "who gets it: the command's program (main), the task's steps, or all")
	completeFlag(cmd, "to", string(job.ToMain), string(job.ToSteps), string(job.ToAll))
	return cmd
}

func newJobExportCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export JOB",
		Short: "Print a job's document",
		Long: `Print a document that applies as unchanged: the job as it now stands, edits included,
with what its queue has filled in. Fields at their defaults are left out.`,
		Example:           "  stint job export ml/dev/train > train.yaml",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			found, err := c.GetJob(ctx, &stintv1.GetJobRequest{Job: args[0]})
			if err != nil {
				return err
			}
			if found.Redacted {
				return fmt.Errorf("only members of the role of %s see all of it; ask one of them, or an administrator", args[0])
			}
			stated, err := wire.ToJobSpec(found.Spec)
			if err != nil {
				return err
			}
			write := spec.WriteJob
			if app.format == formatJSON {
				write = spec.WriteJobJSON
			}
			text, err := write(stated)
			if err != nil {
				return err
			}
			_, err = app.stdout.Write(text)
			return err
		}),
	}
}
