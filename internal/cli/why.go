package cli

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func init() { register(sectionWork, newWhyCommand) }

func newWhyCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "why JOB",
		Short: "Tell why a job waits, and what would free it",
		Long: `Tell why a job waits: the limit that holds it back, with its numbers, what would
free it, and when it should start by time limits and past run times.`,
		Example:           "  stint why ml/dev/train",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.ExplainJob(ctx, &stintv1.ExplainJobRequest{Job: args[0]})
			if err != nil {
				return err
			}
			return app.print(plain{reply.Explanation}, func(w io.Writer) { writeExplanation(w, reply.Explanation) })
		}),
	}
}

func writeExplanation(w io.Writer, why *stintv1.Explanation) {
	if len(why.Causes) == 0 {
		linef(w, "%s: %s", why.Job, why.Summary)
		return
	}
	linef(w, "%s: %s waiting, %d placed", why.Job, count(why.Waiting, "task"), why.Placed)
	for _, cause := range why.Causes {
		linef(w, "")
		linef(w, "  %s (%s): %s", cause.Kind, count(cause.Tasks, "task"), cause.Message)
		if len(cause.Shortfalls) > 0 {
			t := newTable("RESOURCE", "ASKS", "IN USE", "ALLOWED")
			for _, s := range cause.Shortfalls {
				t.row(s.Resource, amountText(s.Resource, s.Asked), amountText(s.Resource, s.Used), amountText(s.Resource, s.Allowed))
			}
			t.indent = "    "
			t.write(w)
		}
		for _, nodes := range cause.Nodes {
			if !strings.Contains(cause.Message, nodes.Reason) {
				linef(w, "    %s: %s", count(nodes.Count, "node"), nodes.Reason)
			}
		}
		if cause.Remedy != "" {
			linef(w, "  To free it: %s", cause.Remedy)
		}
	}
	if why.ExpectedStart != nil {
		linef(w, "")
		linef(w, "Expected start: %s", startTime(why.ExpectedStart))
		if earliest := why.EarliestStart; why.LatestStart != nil && startTime(why.LatestStart) != startTime(earliest) {
			linef(w, "  between %s and %s", startTime(earliest), startTime(why.LatestStart))
		}
	}
}

// startTime writes a start that is still to come, and so never as in the past.
func startTime(t *timestamppb.Timestamp) string {
	if time.Until(t.AsTime()) < 2*time.Second {
		return "now"
	}
	return fullTime(t)
}

// whyWaiting returns one line on why a job's tasks wait. It is an aside, so it
// is empty if the cluster cannot tell.
func whyWaiting(ctx context.Context, c *client.Client, j *stintv1.Job) string {
	if tasksIn(j, job.State.Waiting) == 0 {
		return ""
	}
	reply, _ := c.ExplainJob(ctx, &stintv1.ExplainJobRequest{Job: j.Job})
	if causes := reply.GetExplanation().GetCauses(); len(causes) > 0 {
		return causes[0].Message
	}
	return ""
}

// tasksIn counts a job's tasks whose state passes the test.
func tasksIn(j *stintv1.Job, test func(job.State) bool) int32 {
	var n int32
	for name, tasks := range j.GetTasks() {
		if state, _ := job.ParseState(name); test(state) {
			n += tasks
		}
	}
	return n
}
