package faultsim

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// checkBatchWork holds that batch work is not thrown away, and waits for what it must.
func (s *step) checkBatchWork() error {
	for _, w := range s.tasks(func(change state.Change) bool { return change.Task.State == job.Draining }) {
		if count := s.after(); !count.moves(w) && !isForced(s.now, w.Node) {
			return fmt.Errorf("drain: %s is batch work, and is not left to finish", count.name(w))
		}
	}
	return s.checkGates()
}

// moves reports whether a task is replaced when it should not be where it is.
func (c *census) moves(w work) bool { return c.isService(w) || c.policy(w.Job).Availability.Bounded() }

// successes returns the instances whose success only their own job's user can undo.
// A gang runs again as one, and a job that comes after another runs again with it.
func successes(view *state.State) (keys []state.InstanceKey) {
	for j := range view.Jobs() {
		if j.Kind != job.Batch || j.Policy.Gang || len(j.Policy.After) > 0 {
			continue
		}
		for number, instance := range view.Instances(j.ID, 0) {
			if instance.Config != 0 && instance.Outcome == state.Succeeded {
				keys = append(keys, state.KeyOf(j.ID, number))
			}
		}
	}
	return keys
}

// checkSuccesses holds that a request which asked for no rerun has made none.
func (c *checker) checkSuccesses(what string, before []state.InstanceKey, view *state.State) {
	for _, key := range before {
		if c.err == nil && view.Instance(key).Open() {
			c.err = fmt.Errorf("rerun: instance %d of %s had succeeded, and runs again for: %s", key.Number(), view.Job(key.Job()).Key, what)
		}
	}
}

// changesWork reports whether a file says to run something else than its job does.
func changesWork(view *state.State, spec *job.Spec) bool {
	j := view.JobByKey(spec.Key)
	if j == nil || j.Kind != spec.Kind || spec.Policy.Gang || len(spec.Policy.After) > 0 {
		return true
	}
	had := view.Spec(j, j.Definition)
	return !slices.EqualFunc(had.Members(), spec.Members(), func(a, b job.Members) bool {
		x, y := a.Config, b.Config
		return reflect.DeepEqual([]any{x.Group, x.Command, x.Env, x.Secrets, x.Ports, x.FixedPorts, volumeNames(x)}, []any{y.Group, y.Command, y.Env, y.Secrets, y.Ports, y.FixedPorts, volumeNames(y)})
	})
}
