package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// tasksInStatus is how many tasks a status shows before it points to `task list`.
const tasksInStatus = 20

func newJobStatusCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "status JOB",
		Short:             "Show a job and its tasks",
		Long:              "Show a job and its tasks. The JSON form has the job's whole specification as spec.",
		Example:           "  stint job status shop/prod/frontend\n  stint job status shop/prod/frontend -o json | jq .spec",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			found, err := c.GetJob(ctx, &stintv1.GetJobRequest{Job: args[0]})
			if err != nil {
				return err
			}
			j := found.Job
			if app.format == formatJSON {
				more := map[string]any{"spec": plain{found.Spec}, "redacted": found.Redacted}
				if len(found.ImageDigests) > 0 {
					more["imageDigests"] = found.ImageDigests
				}
				return app.print(plainWith{j, more}, nil)
			}
			tasks, more, err := tellingTasks(ctx, c, j, found.Spec.GetIndices())
			if err != nil {
				return err
			}
			waiting, volumes := whyWaiting(ctx, c, j), volumesText(ctx, c, &stintv1.ListVolumesRequest{Within: j.Job})
			used := useText(ctx, c, j)
			return app.print(nil, func(w io.Writer) {
				writeJob(w, found, waiting, volumes, used)
				writeSomeTasks(w, tasks, more, "stint task list "+j.Job)
			})
		}),
	}
}

// imagesText names a job's images, with their digests once those are known.
func imagesText(found *stintv1.GetJobResponse) string {
	var images []string
	for _, image := range slices.Sorted(maps.Keys(found.ImageDigests)) {
		if digest := found.ImageDigests[image]; !strings.HasSuffix(image, digest) {
			image += "@" + digest
		}
		images = append(images, image)
	}
	return cmp.Or(strings.Join(images, ", "), found.Spec.GetImage())
}

func writeJob(w io.Writer, found *stintv1.GetJobResponse, waiting, volumes, used string) {
	j, spec := found.Job, found.Spec
	update := ""
	if j.Update != 0 {
		update = fmt.Sprintf("under way; see `stint update status %s`", j.Job)
	}
	each := amountsText(j.Resources)
	var groups []string
	for _, g := range j.Groups {
		each, groups = "", append(groups, fmt.Sprintf("%s is %s, each with %s", g.Name, g.Instances, amountsText(g.Resources)))
	}
	instances := fmt.Sprint(j.Instances)
	if spec.GetEveryNode() {
		instances += ", one on every node"
	}
	writeFacts(w,
		"Job", fmt.Sprintf("%s (%s, version %d)", j.Job, j.Kind, j.Version),
		"State", joinText(": ", j.State, j.Message),
		"Instances", joinText(": ", instances, instanceCounts(j)),
		"Indices", spec.GetIndices(),
		"Waiting", waiting,
		"Update", update,
		"Schedule", joinText(" in ", spec.GetSchedule(), spec.GetTimeZone()),
		"Queue", fmt.Sprintf("%s, %s, priority %d", j.Queue, j.Tier, j.Priority),
		"Each task", each,
		"Groups", strings.Join(groups, "; "),
		"Used", used,
		"Workdir", spec.GetWorkdir(),
		"Output", joinText(" and ", spec.GetOutput().GetStdout(), spec.GetOutput().GetStderr()),
		"Volumes", volumes,
		"Image", imagesText(found),
		"Submitted", joinText(" by ", fullTime(j.Created), j.User),
		"Ended", fullTime(j.Ended),
	)
}

// tellingTasks returns each instance's newest task, with any older one that is active
// and the one before if that went wrong. Of a large job it returns the first few, live ones if it has any.
func tellingTasks(ctx context.Context, c *client.Client, j *stintv1.Job, indices string) (tasks []*stintv1.Task, more bool, err error) {
	if j.Instances > tasksInStatus {
		return firstTasks(ctx, c, &stintv1.ListTasksRequest{Job: j.Job, Active: len(j.Tasks) > 0})
	}
	all, err := client.Collect(c.Tasks(ctx, &stintv1.ListTasksRequest{Job: j.Job, Instances: cmp.Or(indices, job.FirstInstances(tasksInStatus).String())}))
	set := taskSet{}
	set.update(&stintv1.WatchTasksResponse{Tasks: all})
	for _, history := range set.byInstance() {
		tasks = append(tasks, history[0])
		for i, task := range history[1:] {
			if s := taskState(task); s.Active() || i == 0 && (s == job.Failed || s == job.Lost) {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks, len(tasks) < len(all), err
}

func firstTasks(ctx context.Context, c *client.Client, request *stintv1.ListTasksRequest) (tasks []*stintv1.Task, more bool, err error) {
	for task, err := range c.Tasks(ctx, request) {
		if err != nil || len(tasks) == tasksInStatus {
			return tasks, true, err
		}
		tasks = append(tasks, task)
	}
	return tasks, false, nil
}

func writeSomeTasks(w io.Writer, tasks []*stintv1.Task, more bool, listCommand string) {
	if len(tasks) == 0 {
		return
	}
	t := newTaskTable()
	for _, task := range sortTasks(tasks) {
		t.row(taskRow(task)...)
	}
	writeSection(w, t)
	if more {
		linef(w, "and more; see `%s`", listCommand)
	}
}
