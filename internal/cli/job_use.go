package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// tasksInUse bounds the ended tasks that a status sums up.
const tasksInUse = 1000

// useText sets the most that any of a job's ended tasks has used beside what each asks for.
func useText(ctx context.Context, c *client.Client, j *stintv1.Job) string {
	request := &stintv1.ListTasksRequest{Job: j.Job, PageSize: tasksInUse}
	for state := job.Finished; state.Ended(); state++ {
		request.States = append(request.States, state.String())
	}
	page, _ := c.ListTasks(ctx, request) // without it, the status is still worth having
	var parts []string
	describe := func(group string, asked map[string]float64) {
		tasks := slices.DeleteFunc(slices.Clone(page.GetTasks()), func(task *stintv1.Task) bool { return task.PeakMem == nil || task.Group != group })
		if len(tasks) == 0 {
			return
		}
		var mem, cpus float64
		for _, task := range tasks {
			// The times are when the leader heard of them, and too coarse for a shorter task.
			seconds := max(task.Changed.AsTime().Sub(task.Placed.AsTime()).Seconds(), 1)
			mem, cpus = max(mem, float64(task.GetPeakMem())), max(cpus, task.GetCpuSeconds()/seconds)
		}
		parts = append(parts, joinText(": ", group, fmt.Sprintf("mem %s of %s at peak, cpus %.2f of %s on average (the most of %s)",
			amountText(resource.Mem, mem), amountText(resource.Mem, asked[resource.Mem]), cpus, amountText(resource.CPUs, asked[resource.CPUs]), count(len(tasks), "ended task"))))
	}
	if len(j.Groups) == 0 {
		describe("", j.Resources)
	}
	for _, g := range j.Groups {
		describe(g.Name, g.Resources)
	}
	return strings.Join(parts, "; ")
}
