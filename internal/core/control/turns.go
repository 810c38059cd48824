package control

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// instancesInOneTurn is above the size of any gang, which is settled as a whole.
const instancesInOneTurn = 5 * job.MaxGangSize

// inTurn returns the marked instances to settle now, in order. Of a very large
// job the rest wait for the next step, so that other users' requests come in
// between. Nothing is lost by that: what an instance needs is read from the state.
func (c *Controller) inTurn() []state.InstanceKey {
	keys := takeSorted(&c.instances)
	if len(keys) <= instancesInOneTurn {
		return keys
	}
	now := keys[:0]
	for len(keys) > 0 {
		ofJob, _ := slices.BinarySearch(keys, state.KeyOf(keys[0].Job()+1, 0))
		some := min(ofJob, instancesInOneTurn)
		c.postponed = append(c.postponed, keys[some:ofJob]...)
		now, keys = append(now, keys[:some]...), keys[ofJob:]
	}
	return now
}
