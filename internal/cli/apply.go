package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func init() { register(sectionWork, newApplyCommand) }

// glanceTime bounds how long apply looks at all its new jobs together.
const glanceTime = 3 * time.Second

// actionUnchanged is the outcome of a document that was applied before.
const actionUnchanged = "unchanged"

func newApplyCommand(app *app) *cobra.Command {
	var flags followFlags
	var started startedFlags
	cmd := &cobra.Command{
		Use:   "apply FILE|DIR|-...",
		Short: "Submit documents, all or none",
		Long: `Submit documents, all or none. Applying the same again changes nothing.

A changed service is followed through its rolling update, and the exit code is 0
only if the update succeeded or reached a pause that the document asks for. New
jobs are watched for a few seconds at most, to show whether they start or why they
wait; if one fails in that time, the exit code is 1. Interrupting the command
leaves the work going on.`,
		Example: `  stint apply web.yaml
  stint apply --wait jobs/
  generate-jobs | stint apply --detach -`,
		Args: arguments,
		RunE: app.withDocuments(func(ctx context.Context, c *client.Client, documents []*stintv1.Document) error {
			reply, err := c.Apply(ctx, &stintv1.ApplyRequest{Documents: documents, IfStarted: started.choice()})
			if err != nil {
				return err
			}
			app.warn(reply.Warnings)
			return app.followOutcomes(ctx, c, flags, reply.Outcomes, precedenceOf(documents))
		}),
	}
	flags.addTo(cmd)
	started.addTo(cmd)
	return cmd
}

// startedFlags say what becomes of a batch job that has started, if what it runs changes.
type startedFlags struct{ rerun, keep bool }

func (f *startedFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.rerun, string(job.Rerun), false, "if this changes what a started batch job runs, run all of it again")
	cmd.Flags().BoolVar(&f.keep, string(job.KeepStarted), false, "if this changes what a started batch job runs, leave what has started as it is")
	cmd.MarkFlagsMutuallyExclusive(string(job.Rerun), string(job.KeepStarted))
}

func (f *startedFlags) choice() string {
	switch {
	case f.rerun:
		return string(job.Rerun)
	case f.keep:
		return string(job.KeepStarted)
	}
	return ""
}

// withDocuments makes the RunE of a command that sends the documents in its
// arguments to the cluster. A refusal of one of them gets its file and line.
func (a *app) withDocuments(run func(context.Context, *client.Client, []*stintv1.Document) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, paths []string) error {
		set, err := spec.Read(paths, a.stdin)
		if err != nil {
			return err
		}
		a.warn(set.Warnings)
		return set.Locate(a.withClient(func(c *client.Client) error {
			return run(cmd.Context(), c, wire.FromDocuments(set.Documents))
		}))
	}
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.notef("warning: %s", warning)
	}
}

// followFlags say how long a command stays with the work that it submits.
type followFlags struct {
	detach, wait bool
	timeout      durationFlag
}

func (f *followFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.detach, "detach", "d", false, "return as soon as the change is committed")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "return when batch jobs have ended and services are up; exit 1 if any failed")
	cmd.Flags().Var(&f.timeout, "timeout", "stop following after this long, with exit code 1")
	cmd.MarkFlagsMutuallyExclusive("detach", "wait")
}

// followOutcomes prints what became of each document, and follows the jobs in the order in which they can start.
func (a *app) followOutcomes(ctx context.Context, c *client.Client, flags followFlags, outcomes []*stintv1.Outcome, after precedence) error {
	err := a.print(plainList(outcomes), func(w io.Writer) {
		for _, outcome := range outcomes {
			version := ""
			if outcome.Version > 1 {
				version = fmt.Sprintf("(version %d)", outcome.Version)
			}
			linef(w, "%s", joinText(" ", outcome.Kind, outcome.Name, outcome.Action, version))
		}
	})
	if err != nil || flags.detach {
		return err
	}
	return a.follow(ctx, c, flags.timeout, func(ctx context.Context, f *follower) error {
		brief, cancel := context.WithTimeout(ctx, glanceTime)
		defer cancel()
		var failures []error
		stuck := map[string]bool{}
		for _, outcome := range after.order(outcomes) {
			if i := slices.IndexFunc(after[outcome.Name], func(key string) bool { return stuck[key] }); i >= 0 {
				a.notef("not waiting for %s, which comes after %s", outcome.Name, after[outcome.Name][i])
				stuck[outcome.Name] = true
				continue
			}
			err := f.outcome(ctx, brief, outcome, flags.wait)
			if _, failed := errors.AsType[failure](err); err != nil && !failed {
				return err
			}
			stuck[outcome.Name] = errors.Is(err, errNotStayingUp)
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
}

func (f *follower) outcome(ctx, brief context.Context, outcome *stintv1.Outcome, wait bool) error {
	key, kind := outcome.Name, job.Kind(outcome.Kind)
	if kind != job.Service && kind != job.Batch {
		return nil
	}
	if outcome.Version == 0 {
		if wait && outcome.Ended != jobSucceeded {
			return failuref("%s ended as %s", key, outcome.Ended)
		}
		return nil
	}
	if outcome.Update != 0 {
		found, err := f.c.GetVersion(ctx, &stintv1.GetVersionRequest{Job: key, Version: outcome.Version})
		if err != nil {
			return err
		}
		if err := f.update(ctx, key, outcome.Update, !wait && found.Spec.GetUpdate().GetPauseAfterBatch()); err != nil || !wait {
			return err
		}
	}
	if wait {
		return f.job(ctx, key)
	}
	if outcome.Action != actionUnchanged && brief.Err() == nil {
		return f.glance(ctx, brief, key)
	}
	return nil
}
