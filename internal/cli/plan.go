package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionWork, newPlanCommand) }

func newPlanCommand(app *app) *cobra.Command {
	var started startedFlags
	cmd := &cobra.Command{
		Use:   "plan FILE|DIR|-...",
		Short: "Show what apply would do, and change nothing",
		Long: `Show what apply would do: the difference, the quota that it takes, where tasks
would start and who would be preempted. The real scheduler runs on a copy of the
cluster, so nothing changes. What apply would refuse, plan refuses too.`,
		Example: "  stint plan web.yaml\n  stint plan queues.yaml",
		Args:    arguments,
		RunE: app.withDocuments(func(ctx context.Context, c *client.Client, documents []*stintv1.Document) error {
			plan, err := c.Plan(ctx, &stintv1.PlanRequest{Documents: documents, IfStarted: started.choice()})
			if err != nil {
				return err
			}
			app.warn(plan.Warnings)
			return app.print(plain{plan}, func(w io.Writer) { writePlan(w, plan) })
		}),
	}
	started.addTo(cmd)
	return cmd
}

func writePlan(w io.Writer, plan *stintv1.PlanResponse) {
	for _, change := range plan.Changes {
		linef(w, "%s: %s", joinText(" ", change.Kind, change.Name), change.Action)
		for _, field := range change.Fields {
			switch {
			case field.Old != "" && field.New != "" && strings.Contains(strings.TrimSpace(field.Old)+strings.TrimSpace(field.New), "\n"):
				writeChangedLines(w, field.Path, field.Old, field.New)
			case field.Old == "":
				linef(w, "  + %s: %s", field.Path, field.New)
			case field.New == "":
				linef(w, "  - %s: %s", field.Path, field.Old)
			default:
				linef(w, "  ~ %s: %s -> %s", field.Path, field.Old, field.New)
			}
		}
	}
	if len(plan.Quotas) > 0 {
		t := newTable("ROLE", "PRODUCTION USE NOW", "AFTERWARDS", "QUOTA")
		for _, quota := range plan.Quotas {
			t.row(quota.Role, amountsText(quota.Before), amountsText(quota.After), amountsText(quota.Quota))
		}
		writeSection(w, t)
	}
	if len(plan.Placements) > 0 {
		t := newTable("WOULD START", "TASKS", "NODE", "WHEN")
		for _, placement := range plan.Placements {
			when := "at once"
			if placement.AfterEviction {
				when = "after preemption"
			}
			t.row(placement.Job, placement.Tasks, placement.Node, when)
		}
		writeSection(w, t)
	}
	if len(plan.Victims) > 0 {
		t := newTable("WOULD BE PREEMPTED", "TASK", "NODE", "WHY")
		for _, victim := range plan.Victims {
			t.row(fmt.Sprintf("%s/%d", victim.Job, victim.Instance), victim.Task, victim.Node, victim.Message)
		}
		writeSection(w, t)
	}
	for _, why := range plan.Waiting {
		fmt.Fprintln(w)
		writeExplanation(w, why)
	}
}

// writeChangedLines shows a change to a script or a file as the hunks of a unified diff.
func writeChangedLines(w io.Writer, path, before, after string) {
	linef(w, "  ~ %s:", path)
	_, hunks, _ := strings.Cut(string(diff.Diff("old", []byte(before), "new", []byte(after))), "+++ new\n")
	for line := range strings.Lines(hunks) {
		linef(w, "      %s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}
