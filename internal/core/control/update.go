package control

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// rollout is the order of an active update's waiting steps. Its lists may hold
// steps that no longer wait.
type rollout struct {
	number int
	state  state.UpdateState
	// todo is in the order of the plan, or retraces it.
	todo []uint32
	// down are instances that may be down, and so cost no availability to replace.
	down []uint32
	// removals are the instances that it takes away.
	removals []uint32
	// stay remembers nodes and counts tasks, and so is good only at the time stayAt.
	stay   *fit.Stay
	stayAt state.Time
	// lacksRoom is set while the last step to ask for room has none. The new version
	// may fit nowhere, so an instance that loses its task starts the old one again.
	lacksRoom bool
	// stepEnded and failure tell settleUpdate what settleStep found.
	stepEnded bool
	failure   string
}

func (c *Controller) newRollout(j *state.Job, u *state.Update) *rollout {
	r := &rollout{number: u.Number, state: u.State}
	type ranked struct {
		number uint32
		rank   int64
	}
	var waiting []ranked
	for number, step := range c.state.Steps(j.ID, 0) {
		if step.Status == state.StepWaiting && step.Target(u.State) == 0 {
			r.removals = append(r.removals, number)
		}
		switch {
		case step.Status == state.StepInFlight:
			c.instances = append(c.instances, state.KeyOf(j.ID, number))
		case step.Status != state.StepWaiting:
		case u.State.Backward():
			waiting = append(waiting, ranked{number, -int64(step.Taken)})
		default:
			waiting = append(waiting, ranked{number, int64(step.Rank)})
		}
	}
	slices.SortFunc(waiting, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for _, w := range waiting {
		r.todo = append(r.todo, w.number)
		if task, active := c.state.ActiveTask(state.KeyOf(j.ID, w.number)); active && !isUp(j, task, c.now()) {
			r.down = append(r.down, w.number)
		}
	}
	return r
}

func (c *Controller) settleUpdate(j *state.Job, d *disruption) {
	u := j.ActiveUpdate()
	if d.rollout == nil || d.rollout.number != u.Number || d.rollout.state != u.State {
		d.rollout = c.newRollout(j, u)
	}
	r := d.rollout
	if r.stay == nil || r.stayAt != c.now() {
		r.stay, r.stayAt = fit.NewStay(c.state, j.ID), c.now()
	}
	stepEnded := r.stepEnded
	r.stepEnded = false
	finished := u.Steps[state.StepDone] + u.Steps[state.StepFailed]
	batch, batchEnd := u.Batch(max(finished, 1))
	moveTo := func(next state.UpdateState, message string) {
		c.do(state.SetUpdateState{Job: j.ID, State: next, Message: message})
	}
	switch {
	case u.State == u.State.Paused():
	case u.Steps[state.StepFailed] > u.Policy.MaxFailedInstances:
		c.failUpdate(j, cmp.Or(r.failure, "too many instances failed"))
	case u.Steps[state.StepWaiting]+u.Steps[state.StepInFlight] == 0:
		c.finishUpdate(j)
	case stepEnded && u.Policy.PauseAfterBatch && !u.State.Backward() && finished == batchEnd:
		moveTo(u.State.Paused(), fmt.Sprintf("paused after batch %d", batch+1))
	case u.Policy.Pulse > 0 && c.reached(jobTimer, uint64(j.ID), u.PulsedUntil):
		if u.State != u.State.AwaitingPulse() {
			moveTo(u.State.AwaitingPulse(), "")
		}
	case u.State == u.State.AwaitingPulse():
		moveTo(u.State.Rolling(), "")
	case c.mayBeginUpdate(j):
		c.takeSteps(j.ID, d)
	}
}

func (c *Controller) finishUpdate(j *state.Job) {
	u := *j.ActiveUpdate()
	if u.State.Backward() {
		c.do(state.SetUpdateState{Job: j.ID, State: state.RolledBack})
		return
	}
	message := "all instances are updated"
	if failed := u.Steps[state.StepFailed]; failed > 0 {
		message = fmt.Sprintf("%d instances failed, which the update allows", failed)
	} else if u.Partial {
		message = "the chosen instances are updated; the others, and new ones, stay as they were"
	}
	c.do(state.SetUpdateState{Job: j.ID, State: state.RolledForward, Message: message})
	if u.Partial {
		c.do(state.UseVersion{Job: j.ID, Version: u.From})
	}
}

func (c *Controller) failUpdate(j *state.Job, cause string) {
	switch u := j.ActiveUpdate(); {
	case u.State.Backward():
		c.do(state.SetUpdateState{Job: j.ID, State: state.UpdateFailed, Message: u.Message + "; the rollback failed too: " + cause})
	case u.Policy.Rollback:
		c.do(RollBack(j, cause)...)
	default:
		c.do(state.SetUpdateState{Job: j.ID, State: state.UpdateFailed, Message: cause})
	}
}

// RollBack returns the commands that turn a job's active update back.
func RollBack(j *state.Job, cause string) []state.Command {
	return []state.Command{
		state.SetUpdateState{Job: j.ID, State: state.RollingBack, Message: cause},
		state.UseVersion{Job: j.ID, Version: j.ActiveUpdate().From},
	}
}

// openSlots returns how many more steps the strategy lets an update begin.
func openSlots(u *state.Update) int {
	waiting, inFlight := u.Steps[state.StepWaiting], u.Steps[state.StepInFlight]
	switch {
	case !u.Policy.InBatches():
		return min(max(u.BatchSize(), u.Surge)-inFlight, waiting)
	case u.State.Backward():
		_, batchEnd := u.Batch(waiting + inFlight)
		return waiting - (batchEnd - u.BatchSize())
	}
	_, batchEnd := u.Batch(u.Steps[state.StepDone] + u.Steps[state.StepFailed] + 1)
	return min(batchEnd-int(u.Taken), waiting)
}

func (c *Controller) takeSteps(id state.JobID, d *disruption) {
	for left := openSlots(c.state.Job(id).ActiveUpdate()); left > 0 && c.takeNextStep(c.state.Job(id), d); {
		// A step may bring removals with it.
		left = min(left-1, openSlots(c.state.Job(id).ActiveUpdate()))
	}
	j := c.state.Job(id)
	// With nothing in flight no step's deadline runs, so the wait has its own.
	if u := j.ActiveUpdate(); u.Steps[state.StepInFlight] == 0 && len(d.rollout.todo) > 0 &&
		c.reached(jobTimer, uint64(id), max(u.Progressed, u.Changed).Add(u.Policy.Deadline)) {
		c.failUpdate(j, c.explainStandstill(j, d))
	}
}

func (c *Controller) explainStandstill(j *state.Job, d *disruption) string {
	deadline, key := j.ActiveUpdate().Policy.Deadline, state.KeyOf(j.ID, d.rollout.todo[0])
	if d.asked[key] != 0 {
		return fmt.Sprintf("for %s the new task of instance %d found no room, so the old one was not stopped: %s", deadline, key.Number(), c.scheduler.WhyNoRoom(key))
	}
	return fmt.Sprintf("for %s its availability allowed no instance to be replaced (%d down, at most %d allowed)", deadline, c.down(j, d), j.AllowedDown())
}

// takeNextStep takes the next step in order if availability allows it, or else
// that of an instance which is down anyway, or was when it evicted for its step.
func (c *Controller) takeNextStep(j *state.Job, d *disruption) bool {
	r := d.rollout
	waits := func(number uint32) bool {
		step, ok := c.state.Step(state.KeyOf(j.ID, number))
		return ok && step.Status == state.StepWaiting
	}
	for len(r.todo) > 0 && !waits(r.todo[0]) {
		r.todo = r.todo[1:]
	}
	if len(r.todo) > 0 && c.takeStep(j, d, r.todo[0]) {
		return true
	}
	for ; len(r.down) > 0; r.down = r.down[1:] {
		key := state.KeyOf(j.ID, r.down[0])
		if task, _ := c.state.ActiveTask(key); waits(r.down[0]) && (!isUp(j, task, c.now()) || c.hasEvictedForStep(key)) {
			if taken := c.takeStep(c.state.Job(j.ID), d, r.down[0]); taken || r.lacksRoom {
				return taken
			}
		}
	}
	return false
}

// takeStep begins an instance's step in the gentlest way that there is: in
// place, beside the old task, or after it. It reports whether it could.
func (c *Controller) takeStep(j *state.Job, d *disruption, number uint32) bool {
	key, one := state.KeyOf(j.ID, number), job.OneInstance(number)
	step, _ := c.state.Step(key)
	begin := state.SetSteps{Job: j.ID, Instances: one, Status: state.StepInFlight}
	set := state.SetInstances{Job: j.ID, Instances: one, Config: step.Target(j.ActiveUpdate().State)}
	target := c.state.Config(set.Config)
	if old, active := c.state.OutgoingTask(c.state.Instance(key)); active && !old.State.Stopping() && target != nil && c.state.Config(old.Config).Digest == target.Digest {
		// One that fails its check cannot take over from one that serves.
		if current, _ := c.state.ActiveTask(key); old.Unhealthy() && current.State == job.Running {
			c.fail(old, job.ReasonUnhealthy, c.state.Detail(old.ID).Message)
		} else {
			c.reinstate(old, job.ReasonUpdated)
		}
		j = c.state.Job(j.ID)
	}
	switch task, active := c.state.ActiveTask(key); {
	case active && !task.State.Stopping() && target != nil && c.state.Config(task.Config).Digest.Template == target.Digest.Template && len(d.rollout.stay.Among(one, target)) > 0:
		set.KeepFailures = true
		c.do(begin, set, state.Reconfigure{Job: j.ID, Instances: one, Config: target.ID}, state.SetSteps{Job: j.ID, Instances: one, Status: state.StepDone})
		d.rollout.stepEnded = true
	case target != nil && c.startsFirst(j, task):
		if !c.maySurge(j, key, target) {
			return false
		}
		c.do(begin, set, launchBeside(task))
		c.removeWhatIsInTheWay(d, key, target.ID)
	case !c.mayStop(j, d, task):
		return false
	case target == nil:
		c.remove(key)
	case d.rollout.lacksRoom && active && !task.State.Placed():
		return false
	case !c.hasRoom(d, task, target.ID) && !c.removeWhatIsInTheWay(d, key, target.ID):
		d.rollout.lacksRoom = true
		return false
	case !c.mayStop(c.state.Job(j.ID), d, task): // with fewer instances, a percentage may allow less
		return false
	default:
		d.rollout.lacksRoom = false
		delete(d.unhealthy, task.ID)
		c.do(begin, set, Replace(j.ID, one, job.ReasonUpdated))
	}
	mark(&c.instances, key)
	return true
}

// remove begins the step of an instance that an update takes away.
func (c *Controller) remove(key state.InstanceKey) {
	id, one := key.Job(), job.OneInstance(key.Number())
	c.do(state.SetSteps{Job: id, Instances: one, Status: state.StepInFlight}, state.SetInstances{Job: id, Instances: one}, Kill(id, one, job.ReasonUpdated, ""))
	mark(&c.instances, key)
}

// settleStep ends an instance's step once it has succeeded or failed.
func (c *Controller) settleStep(j *state.Job, key state.InstanceKey, task state.Task) {
	u, d := j.ActiveUpdate(), c.disruptions[j.ID]
	if u == nil || u.State != u.State.Rolling() || d == nil || d.rollout == nil {
		return
	}
	step, _ := c.state.Step(key)
	if step.Status != state.StepInFlight {
		return
	}
	end := state.SetSteps{Job: j.ID, Instances: job.OneInstance(key.Number()), Status: state.StepFailed}
	switch target := step.Target(u.State); {
	case target == 0 && task.State.Active():
		return
	case int(step.Failures) > u.Policy.MaxInstanceFailures:
		failed := c.lastFailed(key)
		end.FailedTask = failed.ID
		d.rollout.failure = fmt.Sprintf("instance %d failed: %s", key.Number(), DescribeEnd(c.state, failed))
	case target == 0, task.State == job.Running && task.Config == target && c.reached(instanceTimer, uint64(key), task.Changed.Add(u.Policy.Watch)):
		end.Status = state.StepDone
	case c.reached(instanceTimer, uint64(key), max(step.Since, u.Changed).Add(u.Policy.Deadline)):
		end.FailedTask = task.ID
		d.rollout.failure = fmt.Sprintf("instance %d was not up within the deadline of %s; its task is %s", key.Number(), u.Policy.Deadline, task.State)
	default:
		return
	}
	c.do(end)
	d.rollout.stepEnded = true
}

func (c *Controller) lastFailed(key state.InstanceKey) state.Task {
	for task := range c.state.History(c.state.Instance(key)) {
		if endedByItself(task) {
			return task
		}
	}
	return state.Task{State: job.Failed}
}
