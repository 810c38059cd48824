package aurora

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func millis(t *timestamppb.Timestamp) int64 { return t.GetSeconds()*1000 + int64(t.GetNanos())/1e6 }

func statusOf(s job.State) schema.ScheduleStatus {
	return schema.Named[schema.ScheduleStatus](s.String())
}

func stateOf(status schema.ScheduleStatus) job.State {
	s, _ := job.ParseState(schema.Name(status))
	return s
}

func (c *call) getTasksStatus(args *schema.QueryArgs) (*schema.Result, error) {
	return c.getTasks(&args.Query, true)
}

// getTasksWithoutConfigs leaves out only the executor's, as Aurora does.
func (c *call) getTasksWithoutConfigs(args *schema.QueryArgs) (*schema.Result, error) {
	return c.getTasks(&args.Query, false)
}

func (c *call) getTasks(query *schema.TaskQuery, withExecutor bool) (*schema.Result, error) {
	found, err := c.findTasks(query, true)
	if err != nil {
		return nil, err
	}
	configs := map[*stintv1.JobSpec]*schema.TaskConfig{}
	tasks, assigned := make([]schema.ScheduledTask, len(found)), make([]schema.AssignedTask, len(found))
	for i, task := range found {
		config := configs[task.spec]
		if config == nil {
			if config = taskConfig(task.spec); !withExecutor {
				config.ExecutorConfig = nil
			}
			configs[task.spec] = config
		}
		assigned[i] = schema.AssignedTask{TaskID: task.Id, SlaveID: task.Node, SlaveHost: task.Node, Task: config, InstanceID: int32(task.Instance)}
		if len(task.Ports) > 0 {
			assigned[i].AssignedPorts = make(map[string]int32, len(task.Ports))
			for name, port := range task.Ports {
				assigned[i].AssignedPorts[name] = int32(port)
			}
		}
		events := taskEvents(task)
		tasks[i] = schema.ScheduledTask{
			AssignedTask: &assigned[i], Status: events[len(events)-1].Status, FailureCount: int32(task.Failures), TaskEvents: events, AncestorID: task.Previous,
		}
	}
	return &schema.Result{ScheduleStatusResult: &schema.ScheduleStatusResult{Tasks: tasks}}, nil
}

// taskEvents are those whose times a task keeps: its creation, placement and start, and its present state.
func taskEvents(task foundTask) []schema.TaskEvent {
	now, _ := job.ParseState(task.State)
	events := make([]schema.TaskEvent, 0, 4)
	passed := func(s job.State, at *timestamppb.Timestamp) {
		if at != nil && s < now {
			events = append(events, schema.TaskEvent{Timestamp: millis(at), Status: statusOf(s)})
		}
	}
	passed(job.Pending, task.Created)
	passed(job.Assigned, task.Placed)
	if task.spec.Health != nil {
		passed(job.Starting, task.Started)
	} else {
		passed(job.Running, task.Started)
	}
	message := cmp.Or(task.Message, task.Reason)
	if task.Message == "" && task.ExitCode != nil && task.Reason == job.ReasonExited.String() {
		message = fmt.Sprint("exit code ", *task.ExitCode)
	}
	return append(events, schema.TaskEvent{Timestamp: millis(task.Changed), Status: statusOf(now), Message: unlessZero(message)})
}

func (c *call) getPendingReason(args *schema.QueryArgs) (*schema.Result, error) {
	query, pending := &args.Query, statusOf(job.Pending)
	result := &schema.Result{GetPendingReasonResult: new(schema.GetPendingReasonResult)}
	if len(query.Statuses) > 0 && !slices.Contains(query.Statuses, pending) {
		return result, nil
	}
	query.Statuses = []schema.ScheduleStatus{pending}
	found, err := c.findTasks(query, false)
	if err != nil {
		return nil, err
	}
	byJob, reasons := map[string]string{}, &result.GetPendingReasonResult.Reasons
	for _, task := range found {
		if byJob[task.Job] == "" {
			why, err := c.Jobs.ExplainJob(c.ctx, &stintv1.ExplainJobRequest{Job: task.Job})
			if err != nil {
				return nil, err
			}
			var causes []string
			for _, cause := range why.Explanation.Causes {
				causes = append(causes, cause.Message)
			}
			byJob[task.Job] = cmp.Or(strings.Join(causes, "; "), why.Explanation.Summary)
		}
		*reasons = append(*reasons, schema.PendingReason{TaskID: task.Id, Reason: byJob[task.Job]})
	}
	return result, nil
}

// forceTaskState does what operators force a state for: it replaces the task, or stops its instance.
func (c *call) forceTaskState(args *schema.ForceArgs) error {
	found, err := c.Tasks.GetTask(c.ctx, &stintv1.GetTaskRequest{Id: args.TaskID})
	if err != nil {
		return err
	}
	task, instance := found.Task, strconv.Itoa(int(found.Task.Instance))
	if now, _ := job.ParseState(task.State); !now.Active() || now == job.Killing {
		return invalid("task %s is %s already, which nothing can change", task.Id, task.State)
	}
	switch stateOf(args.Status) {
	case job.Lost, job.Killed, job.Restarting:
		_, err = c.Jobs.RestartJob(c.ctx, &stintv1.RestartJobRequest{Job: task.Job, Instances: instance})
	case job.Killing:
		_, err = c.Jobs.KillJob(c.ctx, &stintv1.KillJobRequest{Job: task.Job, Instances: instance})
	default:
		return invalid("status %s cannot be forced; use LOST, KILLED or RESTARTING to replace the task, or KILLING to stop it for good", schema.Name(args.Status))
	}
	return c.unlessUpdating(task.Job, err)
}

func (c *call) pruneTasks(args *schema.QueryArgs) error {
	query := &args.Query
	if i := slices.IndexFunc(query.Statuses, func(status schema.ScheduleStatus) bool { return !stateOf(status).Ended() }); i >= 0 {
		return invalid("query.statuses has %s; only tasks that have ended can be pruned", schema.Name(query.Statuses[i]))
	} else if len(query.Statuses) == 0 {
		query.Statuses = []schema.ScheduleStatus{statusOf(job.Finished), statusOf(job.Failed), statusOf(job.Killed), statusOf(job.Lost)}
	}
	found, err := c.findTasks(query, false)
	if err != nil {
		return err
	}
	request := new(stintv1.ForgetTasksRequest)
	for _, task := range found {
		request.Ids = append(request.Ids, task.Id)
	}
	_, err = c.Tasks.ForgetTasks(c.ctx, request)
	return err
}
