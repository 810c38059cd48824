package control

// A restored state does not know what happened after its backup. A task that
// waits in it may have run since, and one that runs in it may have ended or been
// replaced. Other work simply runs again, but at-most-once work must not.
//
// So an at-most-once instance goes on only if its node says that the very task
// of the backup still runs. Any other is closed, for its owner to restart.

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// doubtRecords name the tasks that no node has vouched for since a restore.
	doubtRecords = "task-in-doubt"

	// DoubtMessage is the message of a task that is not replaced for that.
	DoubtMessage = "it is at most once, and may have run since the backup that was restored; check `stint node strays`, and then use `stint job restart`"
)

// AfterRestore returns the commands that keep a backup's at-most-once work from
// running twice, and the jobs that they concern.
func AfterRestore(s *state.State, wall state.Time) (commands []state.Command, jobs []job.Key) {
	now := wall - s.Clock().Offset()
	for j := range s.Jobs() {
		if j.Outcome != state.Open {
			continue
		}
		own, atMostOnce := doubtInstances(s, j)
		for _, g := range j.Groups {
			atMostOnce = atMostOnce || s.Config(g.Config).AtMostOnce
		}
		if !atMostOnce {
			continue
		}
		if j.ActiveUpdate() != nil {
			commands = append(commands, state.SetUpdateState{Job: j.ID, State: state.UpdateAborted, Message: "a backup was restored"})
		}
		if f := j.OpenFiring(); f != nil && f.Status == state.FiringWaiting {
			commands = append(commands, state.SetFiring{Job: j.ID, Status: state.FiringSkipped, Message: DoubtMessage})
		}
		if j.Kind == job.Cron && now > j.FiredUpTo {
			commands = append(commands, state.Fire{Job: j.ID, Due: now, Skip: true, Message: "runs that were due before a backup was restored are not made up for"})
		}
		commands, jobs = append(commands, own...), append(jobs, j.Key)
	}
	return commands, jobs
}

func doubtInstances(s *state.State, j *state.Job) (commands []state.Command, found bool) {
	var unplaced job.Instances
	for number, instance := range s.Instances(j.ID, 0) {
		if !instance.Open() || !s.Config(instance.Config).AtMostOnce {
			continue
		}
		task, _ := s.Task(instance.Task)
		if !task.State.Placed() {
			unplaced.Append(number)
			continue
		}
		commands = append(commands, state.PutRecord{RecordKind: doubtRecords, Name: task.ID.String()})
		// Otherwise a node that has run and forgotten it would be sent it again.
		if task.State == job.Assigned || task.State == job.Partitioned && task.Before == job.Assigned {
			commands = append(commands, state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Starting}}})
		}
	}
	if len(unplaced) > 0 {
		commands = append(commands, closeInDoubt(j, unplaced), Kill(j.ID, unplaced, job.ReasonKilled, DoubtMessage))
	}
	return commands, len(commands) > 0
}

func closeInDoubt(j *state.Job, instances job.Instances) state.Command {
	outcome := state.Failed
	if j.Kind == job.Service {
		outcome = state.Killed
	}
	return state.CloseInstances{Job: j.ID, Instances: instances, Outcome: outcome}
}

// InDoubt reports whether no node has vouched for a task since a restore.
func InDoubt(s *state.State, task state.Task) bool {
	if config := s.Config(task.Config); config == nil || !config.AtMostOnce {
		return false
	}
	_, found := s.Record(doubtRecords, task.ID.String())
	return found
}

// EndDoubt returns the command by which a task is in doubt no more.
func EndDoubt(task state.TaskID) state.Command {
	return state.DeleteRecord{RecordKind: doubtRecords, Name: task.String()}
}

// judgeDoubt closes the instance of a task that has ended while in doubt, unless it succeeded.
func (c *Controller) judgeDoubt(task state.Task) {
	if !InDoubt(c.state, task) {
		return
	}
	c.do(EndDoubt(task.ID))
	if j := c.state.Job(task.Job); c.state.Instance(task.Key()).Open() && (task.State != job.Finished || j.Kind == job.Service) {
		c.do(closeInDoubt(j, job.OneInstance(task.Instance)))
	}
}
