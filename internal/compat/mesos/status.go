package mesos

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func timestampNow() float64 { return timestampOf(time.Now()) }

func timestampOf(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// derive returns the update that a task's job calls for, or nil. It is lasting if the job will always bear it out.
func (s *session) derive(t *task) (status *schema.TaskStatus, lasting bool) {
	task := t.job.GetTask()
	say := func(status schema.TaskStatus) *schema.TaskStatus {
		if status.Source == "" {
			status.Source = "SOURCE_EXECUTOR"
		}
		if task != nil {
			status.Timestamp = timestampOf(task.GetChanged().AsTime())
		}
		return s.completed(t, status)
	}
	switch state, own := task.GetState(), t.Host == ""; {
	case own && t.Told == "" && hasRun(t):
		return say(schema.TaskStatus{State: schema.Running}), true
	case t.ended():
		return say(s.ending(t)), true
	case state == "PARTITIONED" && t.Told != schema.Unreachable && has(&s.info, "PARTITION_AWARE"):
		return say(schema.TaskStatus{
			State: schema.Unreachable, Source: "SOURCE_MASTER", Reason: "REASON_AGENT_REMOVED", Message: "its node is silent", UnreachableTime: new(nanosecondsOf(task.GetChanged().AsTime())),
		}), false
	case t.Told == schema.Unreachable && (state == "RUNNING" || state == "STARTING"):
		return say(schema.TaskStatus{State: schema.Running, Healthy: t.Healthy, Source: "SOURCE_MASTER", Reason: "REASON_AGENT_REREGISTERED"}), false
	case !own || t.Told != schema.Running:
	case isStopping(state) && has(&s.info, "TASK_KILLING_STATE"):
		return say(schema.TaskStatus{State: schema.Killing, Message: task.GetMessage()}), true
	case t.Checked && (state == "RUNNING" || state == "STARTING" && task.GetReason() == "unhealthy") && (t.Healthy == nil || *t.Healthy != (state == "RUNNING")):
		return say(schema.TaskStatus{State: schema.Running, Healthy: new(state == "RUNNING"), Reason: "REASON_TASK_HEALTH_CHECK_STATUS_UPDATED", Message: task.GetMessage()}), false
	case t.result != nil && !reflect.DeepEqual(t.result, t.Check):
		return s.completed(t, schema.TaskStatus{
			State: schema.Running, Source: "SOURCE_EXECUTOR", Reason: "REASON_TASK_CHECK_STATUS_UPDATED", Healthy: t.Healthy, CheckStatus: t.result,
		}), false
	}
	return nil, false
}

func isStopping(state string) bool {
	return state == "PREEMPTING" || state == "RESTARTING" || state == "DRAINING" || state == "KILLING"
}

// hasRun reports whether a task's command has started, however briefly.
func hasRun(t *task) bool {
	switch task := t.job.GetTask(); {
	case task == nil:
		return t.job.GetOutcome() == "SUCCEEDED"
	case failedToStart(task):
		return false
	case task.GetState() == "STARTING":
		return t.Checked && !t.Prepares || task.GetReason() == "unhealthy"
	case t.Prepares:
		return task.GetState() == "RUNNING" || task.GetReason() == "exited"
	default:
		return task.GetStarted() != nil || task.ExitCode != nil
	}
}

func failedToStart(task *stintv1.Task) bool {
	return task.GetReason() == "start-failed" || task.GetReason() == "exited" && strings.HasPrefix(task.GetMessage(), job.FailedInitStep)
}

// completed adds what every status of a task has.
func (s *session) completed(t *task, status schema.TaskStatus) *schema.TaskStatus {
	status.TaskID, status.AgentID, status.ExecutorID = t.TaskID, schema.ID(t.Node), t.ExecutorID
	status.CheckStatus = cmp.Or(status.CheckStatus, t.Check)
	if status.Timestamp == 0 {
		status.Timestamp = timestampNow()
	}
	if task := t.job.GetTask(); task.GetNode() != "" {
		status.ContainerStatus = containerStatus(task.GetId(), t.job.GetAddress())
		if task.GetReason() == "preempted" && status.State == schema.Killed {
			status.Reason = "REASON_CONTAINER_PREEMPTED"
		}
	}
	return &status
}

func containerStatus(task, address string) *schema.ContainerStatus {
	return &schema.ContainerStatus{ContainerID: schema.ID(task), NetworkInfos: []schema.NetworkInfo{{IpAddresses: []schema.IPAddress{{IpAddress: address}}}}}
}

func (s *session) ending(t *task) schema.TaskStatus {
	status := endingOf(t.job.GetTask(), t.job.GetOutcome())
	status.Message = describeEnd(t.job)
	switch lostItsExecutor := t.Host != "" && (t.executorEnd != "" || status.State == schema.Failed && status.Reason == "REASON_COMMAND_EXECUTOR_FAILED"); {
	case lostItsExecutor && status.State != schema.Gone:
		status = schema.TaskStatus{State: schema.Failed, Source: "SOURCE_AGENT", Reason: "REASON_EXECUTOR_TERMINATED", Message: "its executor has ended: " + cmp.Or(t.executorEnd, "see the executor's log")}
	case status.State == schema.Killed && t.job.GetTask().GetNode() == "" && t.stranded:
		status = schema.TaskStatus{State: schema.Dropped, Source: "SOURCE_MASTER", Reason: "REASON_INVALID_OFFERS", Message: "its room was gone before it could start"}
	}
	if status.State == schema.Gone || status.State == schema.Dropped {
		status.State = s.aware(status.State)
	}
	return status
}

// endingOf returns the state and reason for a task that has ended, which may be nil if history has dropped it.
func endingOf(task *stintv1.Task, outcome string) schema.TaskStatus {
	byAgent := func(state schema.TaskState, reason schema.Reason) schema.TaskStatus {
		return schema.TaskStatus{State: state, Source: "SOURCE_AGENT", Reason: reason}
	}
	switch task.GetReason() {
	case "preempted", "revoked":
		return byAgent(schema.Gone, "REASON_CONTAINER_PREEMPTED")
	case "drained":
		return byAgent(schema.Killed, "REASON_AGENT_DRAINING")
	case "node-lost":
		return schema.TaskStatus{State: schema.Gone, Source: "SOURCE_MASTER", Reason: "REASON_AGENT_REMOVED"}
	case "out-of-memory":
		return byAgent(schema.Failed, "REASON_CONTAINER_LIMITATION_MEMORY")
	case "disk-limit":
		return byAgent(schema.Failed, "REASON_CONTAINER_LIMITATION_DISK")
	case "time-limit":
		return byAgent(schema.Failed, "REASON_MAX_COMPLETION_TIME_REACHED")
	case "unhealthy":
		return schema.TaskStatus{State: schema.Killed, Healthy: new(false)}
	}
	if failedToStart(task) {
		return byAgent(schema.Failed, "REASON_CONTAINER_LAUNCH_FAILED")
	}
	switch cmp.Or(task.GetState(), outcome) {
	case "FINISHED", "SUCCEEDED":
		return schema.TaskStatus{State: schema.Finished}
	case "FAILED":
		return schema.TaskStatus{State: schema.Failed, Reason: "REASON_COMMAND_EXECUTOR_FAILED"}
	case "KILLED":
		if task != nil && task.GetStarted() == nil {
			return byAgent(schema.Killed, "REASON_TASK_KILLED_DURING_LAUNCH")
		}
		return schema.TaskStatus{State: schema.Killed}
	}
	return byAgent(schema.Gone, "REASON_AGENT_RESTARTED")
}

func describeEnd(j *stintv1.DriverJob) string {
	switch task := j.GetTask(); {
	case task == nil:
		return "history no longer has its details"
	case task.GetMessage() != "":
		return task.GetMessage()
	case task.ExitCode != nil:
		return fmt.Sprint("Command exited with status ", task.GetExitCode())
	default:
		return task.GetReason()
	}
}
