package faultsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
	"github.com/stint-scheduler/stint/internal/sim/virtual"
)

// maxCommitsAtOnce is far more than so small a cluster needs to settle.
const maxCommitsAtOnce = 500

// checker judges each commit. Its own checks count tasks afresh, and read no ledger.
type checker struct {
	previous *state.State
	// follower has applied every entry from its encoded form.
	follower *state.State
	commits  int
	// atOnce counts the commits since the time last moved.
	atOnce int
	// Comparing copies costs ten times all other checks, so it may be done only at
	// the first commits and at every nth after them.
	copyFirst, copyEvery int
	// hardware is what machines really have, where that is not what their agents claim.
	hardware map[string]resource.Resources
	err      error
}

func newChecker() *checker {
	return &checker{copyEvery: *copyEvery, previous: state.New().Freeze(), follower: state.New(), hardware: map[string]resource.Resources{}}
}

func (c *checker) check(batch engine.Batch) error {
	view := batch.View
	defer func() { c.previous = view }()
	if c.err != nil {
		return c.err
	}
	if c.atOnce++; view.Now() != c.previous.Now() {
		c.atOnce = 1
	} else if c.atOnce > maxCommitsAtOnce {
		return fmt.Errorf("loop: %d commits at one instant, and no end", maxCommitsAtOnce)
	}
	if err := view.Check(); err != nil {
		return fmt.Errorf("recount: %w", err)
	}
	var placed []state.Task
	for _, change := range batch.Changes {
		if change.Kind == state.TaskChanged && change.From == job.Pending && change.Task.State == job.Assigned {
			placed = append(placed, change.Task)
		}
	}
	count := takeCensus(view, c.hardware)
	for i, task := range placed {
		if err := cmp.Or(checkNode(count, task, placed[i+1:]), checkCeilings(count, task), checkGang(count, task, placed)); err != nil {
			return fmt.Errorf("%s of %s: %w", task.ID, view.Job(task.Job).Key, err)
		}
	}
	return cmp.Or(checkQuota(count), c.checkAvailability(batch), c.checkEvictions(batch, count), c.checkCopies(batch))
}

func (c *checker) checkRefusal(what string, err error, versionBefore, versionAfter uint64) {
	switch {
	case c.err != nil:
	case refusal.CodeOf(err) == 0:
		c.err = fmt.Errorf("refusal: %s failed, and not with a refusal: %w", what, err)
	case versionAfter != versionBefore:
		c.err = fmt.Errorf("refusal: %s was refused and still changed the state: %w", what, err)
	}
}

// checkCopies holds that a follower, and a snapshot, have the leader's state.
func (c *checker) checkCopies(batch engine.Batch) error {
	if err := virtual.Replay(c.follower, batch.Entry); err != nil {
		return fmt.Errorf("follower: %w", err)
	}
	if c.commits++; c.commits > c.copyFirst && c.commits%c.copyEvery != 0 {
		return nil
	}
	restored, err := virtual.Rebuild(batch.View, nil)
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	want, err := codec.Hash(batch.View)
	if err != nil {
		return err
	}
	for name, copied := range []*state.State{c.follower.Freeze(), restored.Freeze()} {
		got, err := codec.Hash(copied)
		if err == nil && got != want {
			err = errors.New("its state differs from the leader's")
		}
		if err = cmp.Or(err, copied.Check()); err != nil {
			return fmt.Errorf("%s: %w", []string{"follower", "snapshot"}[name], err)
		}
	}
	return nil
}

func checkNode(count *census, task state.Task, later []state.Task) error {
	view := count.view
	node, config := view.Node(task.Node), view.Config(task.Config)
	if node.Status != state.NodeUp || node.Mode > state.Scheduled {
		return fmt.Errorf("node: %s is %s and %s", node.Name, node.Status, node.Mode)
	}
	// A limit binds a task as it is placed. Later ones may be of a configuration that has none.
	then := *count
	then.placed = slices.DeleteFunc(slices.Clone(count.placed), func(other state.Task) bool {
		return slices.ContainsFunc(later, func(t state.Task) bool { return t.ID == other.ID })
	})
	if !then.accepts(node, task, 0) {
		return fmt.Errorf("constraint: it may not run on %s", node.Name)
	}
	if short := count.overfull(node, count.onNode[node.ID], config); short != "" {
		return fmt.Errorf("node: %s has too few %s", node.Name, short)
	}
	devices, share := devicesOf(config)
	for device := range state.MaxDevices {
		if task.GPUs&(1<<device) == 0 {
			continue
		}
		devices--
		if used := count.deviceUse(count.onNode[node.ID], device); used > one || resource.Amount(device)*one >= count.hardware(node).Quantities()[resource.GPUs] {
			return fmt.Errorf("device: GPU %d of %s is absent, or %v of it is taken with this share of %v", device, node.Name, used, share)
		}
	}
	if devices != 0 {
		return fmt.Errorf("device: it has GPUs %b for a demand of %v", task.GPUs, config.Demand())
	}
	ports := view.Detail(task.ID).Ports
	for _, other := range count.onNode[node.ID] {
		if other.ID != task.ID && slices.ContainsFunc(view.Detail(other.ID).Ports, func(port uint16) bool { return slices.Contains(ports, port) }) {
			return fmt.Errorf("port: it shares one of %v with %s", ports, other.ID)
		}
	}
	return nil
}

func checkCeilings(count *census, task state.Task) error {
	config := count.view.Config(task.Config)
	if ceiling := count.ceiling(config, 0); ceiling != "" {
		return fmt.Errorf("maximum: it goes past %s", ceiling)
	}
	return nil
}

func checkGang(count *census, task state.Task, placed []state.Task) error {
	if !count.view.Job(task.Job).Policy.Gang {
		return nil
	}
	for number, instance := range count.view.Instances(task.Job, 0) {
		if instance.Open() && !slices.ContainsFunc(placed, func(t state.Task) bool { return t.ID == instance.Task }) {
			return fmt.Errorf("gang: it was placed without instance %d", number)
		}
	}
	return nil
}

// checkQuota holds that a role's production tasks, which are the least that it
// can be charged, are within its quota.
func checkQuota(count *census) error {
	used := map[string]resource.Quantities{}
	for _, task := range count.active {
		if config := count.view.Config(task.Config); config.Tier == job.Production && !config.Dedicated() {
			used[config.Role] = used[config.Role].Add(count.demand(config))
		}
	}
	for _, role := range roles {
		quota := count.view.Role(role).Quota
		for _, name := range []string{resource.CPUs, resource.Mem} {
			if used[role][name] > quota[name] {
				return fmt.Errorf("quota: role %s has production tasks of %v %s, and a quota of %v", role, used[role][name], name, quota[name])
			}
		}
	}
	return nil
}

// checkAvailability holds that updates, restarts and drains take a task that is
// up only while its job can spare one.
func (c *checker) checkAvailability(batch engine.Batch) error {
	running := map[state.TaskID]state.Task{}
	for task := range c.previous.Tasks(0) {
		if task.State == job.Running {
			running[task.ID] = task
		}
	}
	for _, change := range batch.Changes {
		task, was := change.Task, running[change.Task.ID]
		if change.Kind != state.TaskChanged {
			continue
		}
		if delete(running, task.ID); task.State == job.Running {
			running[task.ID] = task
		}
		j, before := batch.View.Job(task.Job), c.previous.Job(task.Job)
		if change.From != job.Running || before == nil || !c.guarded(batch.View, j, task) {
			continue
		}
		// The job may have changed in this commit, before the eviction or after.
		upFor := []time.Duration{before.Policy.Availability.UpFor, j.Policy.Availability.UpFor}
		up := 0
		for _, other := range running {
			if other.Job == j.ID && task.Changed.Sub(other.Changed) >= slices.Min(upFor) {
				up++
			}
		}
		update := j.ActiveUpdate()
		if task.Reason == job.ReasonUpdated {
			update = j.LastUpdate() // which this very commit may have begun and aborted
		}
		openBefore, downBefore := mayBeDown(c.previous, before, before.ActiveUpdate())
		open, down := mayBeDown(batch.View, j, update)
		down = max(down, mayBeDownInPassing(batch, j))
		if least := min(openBefore-scaledDown(batch, j.ID), open-c.added(batch.View, j.ID)) - max(downBefore, down); up < least && task.Changed.Sub(was.Changed) >= slices.Max(upFor) {
			return fmt.Errorf("availability: %s of %s is %s, which leaves %d up of the %d that must be", task.ID, j.Key, task.State, up, least)
		}
	}
	return nil
}

// mayBeDownInPassing goes by the versions that a commit put back in force, and may then have replaced.
func mayBeDownInPassing(batch engine.Batch, j *state.Job) (most int) {
	for _, command := range batch.Entry.Commands {
		if use, ok := command.(state.UseVersion); ok && use.Job == j.ID && j.VersionNumbered(use.Version) != nil {
			then := *j
			then.Definition = j.VersionNumbered(use.Version)
			_, down := mayBeDown(batch.View, &then, nil)
			most = max(most, down)
		}
	}
	return most
}

// added counts the instances that a commit gave a job, perhaps only after it had taken others.
func (c *checker) added(view *state.State, id state.JobID) int {
	return view.InstancesWhere(id, func(number uint32, instance state.Instance) bool {
		return instance.Open() && !c.previous.Instance(state.KeyOf(id, number)).Open()
	}).Len()
}

// scaledDown counts the tasks that a commit took from a job, which it may then have grown again.
func scaledDown(batch engine.Batch, id state.JobID) (tasks int) {
	for _, change := range batch.Changes {
		if change.Kind == state.TaskChanged && change.Task.Job == id && change.Task.Reason == job.ReasonScaledDown && !change.From.Stopping() {
			tasks++
		}
	}
	return tasks
}

// guarded reports whether availability has a say in a task's leaving RUNNING.
func (c *checker) guarded(view *state.State, j *state.Job, task state.Task) bool {
	switch {
	case j.Policy.Gang:
		return false
	case task.State == job.Draining:
		// One commit may force a drain at its timeout, and then begin it again with a later one.
		before := c.previous.Node(task.Node)
		return task.Changed < view.Node(task.Node).DrainBy && (before.Mode != state.Draining || task.Changed < before.DrainBy)
	case task.State != job.Restarting:
		return false
	case task.Reason == job.ReasonUpdated:
		// A rollback takes back at once an instance on which the new version has not proved itself.
		step, _ := c.previous.Step(task.Key())
		return !j.LastUpdate().State.Backward() || task.Config != step.To || step.Status != state.StepInFlight && step.Status != state.StepFailed
	}
	// A batch job serves nobody, and is guarded from restarts only if it asks to be.
	return j.Kind == job.Service || j.Policy.Availability != job.Availability{}
}

// mayBeDown returns how many instances are to run, and how many of those may be down.
func mayBeDown(view *state.State, j *state.Job, update *state.Update) (open, down int) {
	for _, instance := range view.Instances(j.ID, 0) {
		if instance.Open() {
			open++
		}
	}
	down = 1
	switch availability := j.Policy.Availability; {
	case availability.MaxDown > 0:
		down = availability.MaxDown
	case availability.MinUpPercent > 0:
		down = max(open*(10000-availability.MinUpPercent)/10000, 1)
	case update != nil:
		down = slices.Max(update.Policy.Batch) + update.Steps[state.StepFailed]
	}
	return open, down
}
