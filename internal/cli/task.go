package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func init() { register(sectionWork, newTaskCommand) }

func newTaskCommand(app *app) *cobra.Command {
	request := &stintv1.ListTasksRequest{}
	list := &cobra.Command{
		Use:               "list [JOB[/INSTANCES]]",
		Aliases:           []string{"ls"},
		Short:             "List tasks, ended ones too as far as history keeps them",
		Example:           "  stint task list\n  stint task list shop/prod/frontend --active\n  stint task list --state failed,lost",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) > 0 {
				key, instances, err := parseTarget(args[0])
				if err != nil {
					return err
				}
				request.Job, request.Instances = key, instances.String()
			}
			request.States = upper(request.States)
			tasks, err := client.Collect(c.Tasks(ctx, request))
			if err != nil {
				return err
			}
			return printList(app, sortTasks(tasks), "No tasks.", newTaskTable(), taskRow)
		}),
	}
	list.Flags().StringVar(&request.Node, "node", "", "only tasks on this node")
	list.Flags().StringVar(&request.Role, "role", "", "only this role's tasks")
	list.Flags().StringSliceVar(&request.States, "state", nil, "only tasks in these `states`, such as running or failed")
	list.Flags().BoolVar(&request.Active, "active", false, "leave out tasks that have ended")
	var states []string
	for state := job.Throttled; state.Valid(); state++ {
		states = append(states, strings.ToLower(state.String()))
	}
	completeFlag(list, "state", states...)
	return noun("task", "List tasks: each is one attempt at one instance of a job", app.completeNames(list))
}

func newTaskTable() *table {
	return newTable("TASK", "INSTANCE", "VERSION", "STATE", "SINCE", "NODE", "DETAIL")
}

func taskRow(task *stintv1.Task) []any {
	detail := taskCause(task)
	if taskState(task).Placed() {
		detail = joinText("; ", pairs(task.Ports), detail)
		if len(task.Gpus) > 0 {
			detail = joinText("; ", fmt.Sprint("gpus ", task.Gpus), detail)
		}
	}
	if task.Lingering {
		detail = joinText("; ", "still holds its node", detail)
	}
	return []any{task.Id, instanceName(task), task.Version, task.State, relativeTime(task.Changed), task.Node, detail}
}

func instanceName(task *stintv1.Task) string { return fmt.Sprintf("%s/%d", task.Job, task.Instance) }

func taskState(task *stintv1.Task) job.State {
	state, _ := job.ParseState(task.GetState())
	return state
}

// taskCause tells why a task is in its state, if there is anything to tell.
func taskCause(task *stintv1.Task) string { return causeText(task.Reason, task.Message, task.ExitCode) }

func causeText(reason, message string, exitCode *int32) string {
	if reason == job.ReasonExited.String() && exitCode != nil {
		return cmp.Or(message, fmt.Sprintf("exit code %d", *exitCode))
	}
	if strings.HasPrefix(message, strings.ReplaceAll(reason, "-", " ")+":") {
		return message // which says it already
	}
	return joinText(": ", reason, message)
}

// sortTasks orders tasks by job and instance, and an instance's oldest first.
func sortTasks(tasks []*stintv1.Task) []*stintv1.Task {
	slices.SortFunc(tasks, func(a, b *stintv1.Task) int {
		return cmp.Or(strings.Compare(a.Job, b.Job), cmp.Compare(a.Instance, b.Instance), compareAge(a, b))
	})
	return tasks
}

// compareAge puts older tasks first. Ids are numbers that only rise.
func compareAge(a, b *stintv1.Task) int {
	return cmp.Or(cmp.Compare(len(a.Id), len(b.Id)), strings.Compare(a.Id, b.Id))
}

// taskSet is a job's tasks by id, kept current from a watch.
type taskSet map[string]*stintv1.Task

func (s taskSet) update(change *stintv1.WatchTasksResponse) {
	if change.First {
		clear(s)
	}
	for _, task := range change.Tasks {
		s[task.Id] = task
	}
	for _, id := range change.Removed {
		delete(s, id)
	}
}

// byInstance returns each instance's tasks, newest first.
func (s taskSet) byInstance() map[uint32][]*stintv1.Task {
	instances := map[uint32][]*stintv1.Task{}
	for _, task := range s {
		instances[task.Instance] = append(instances[task.Instance], task)
	}
	for _, tasks := range instances {
		slices.SortFunc(tasks, func(a, b *stintv1.Task) int { return compareAge(b, a) })
	}
	return instances
}
