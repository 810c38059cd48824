package engine

import (
	"cmp"
	"errors"
	"math"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// ErrUnfinished is returned by a request that has done a part of its work. It
// is to be made again, after others have had their turn.
var ErrUnfinished = errors.New("the request has more to do")

// killedInOneTurn is above the size of any gang, which stops as a whole.
const killedInOneTurn = 5 * job.MaxGangSize

// Kill stops instances for good, or with none the whole job, which also ends
// its update and its schedule. Killing what has ended changes nothing.
func (e *Engine) Kill(caller access.Caller, key job.Key, instances job.Instances) error {
	return e.kill(caller, key, instances, "", math.MaxInt)
}

// KillInTurns is Kill for an engine that others wait for: of very many instances
// it stops some, and returns ErrUnfinished. The note becomes the tasks' message.
func (e *Engine) KillInTurns(caller access.Caller, key job.Key, instances job.Instances, note string) error {
	return e.kill(caller, key, instances, note, killedInOneTurn)
}

// KillRun is KillInTurns of a cron job's present run. The schedule goes on.
func (e *Engine) KillRun(caller access.Caller, key job.Key, note string) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		if j.Kind != job.Cron || j.OpenInstances() == 0 {
			return refusal.New(refusal.Conflict, "job %s is no cron job with a run going on; `stint cron list` shows those that are", key)
		}
		instances, _ := e.chosen(j, nil)
		return e.KillInTurns(caller, key, instances, cmp.Or(note, "killed by "+caller.User))
	})
}

func (e *Engine) kill(caller access.Caller, key job.Key, named job.Instances, note string, most int) error {
	if err := checkNote(note); err != nil {
		return err
	}
	left := 0
	err := e.onJob(caller, key, func(j *state.Job) error {
		whole, message := len(named) == 0, "killed by "+caller.User
		instances, err := e.openAmong(j, named)
		switch {
		case err != nil || j.Outcome != state.Open:
			return err
		case j.ActiveUpdate() == nil:
		case !whole:
			return refuseDuringUpdate(j)
		default:
			e.must(state.SetUpdateState{Job: j.ID, State: state.UpdateAborted, Message: "the job was " + message})
		}
		// The highest go first: they are the ones that wait, and would take the others' room.
		left, instances = max(instances.Len()-most, 0), instances.Highest(most)
		if whole && left == 0 && j.OpenFiring() != nil {
			e.must(state.SetFiring{Job: j.ID, Status: state.FiringKilled, Message: message})
		}
		e.must(state.CloseInstances{Job: j.ID, Instances: instances, Outcome: state.Killed}, control.Kill(j.ID, instances, job.ReasonKilled, note))
		if whole && left == 0 {
			e.must(state.EndJob{Job: j.ID, Outcome: state.Killed, Message: message})
		}
		return nil
	})
	if err == nil && left > 0 {
		return ErrUnfinished
	}
	return err
}

// openAmong returns those of the chosen instances that are still to run.
func (e *Engine) openAmong(j *state.Job, named job.Instances) (job.Instances, error) {
	if len(named) == 0 {
		return e.state.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Open() }), nil
	}
	named, err := e.chosen(j, named)
	var open job.Instances
	for number := range named.All() {
		if e.state.Instance(state.KeyOf(j.ID, number)).Open() {
			open.Append(number)
		}
	}
	return open, err
}
