package keeper

import (
	"errors"
	"log/slog"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// reapersTurn is the time for the reaper to take hold of a fuse first. One that
// only the keeper held would blow at the keeper's death.
const reapersTurn = 100 * time.Millisecond

var errLeaseExpired = errors.New("its lease ran out while the node was cut off from the servers")

func (k *keeper) leaseLeft(t *task) time.Duration {
	lease := t.Launch.Lease()
	if lease == 0 {
		return never
	}
	// A keeper that is new, or was stalled, has not heard of the last renewal.
	if k.leasesFrom == 0 || proc.Uptime()-k.leasesFrom >= lease {
		k.leasesFrom = max(k.leasesFrom, k.leases.From())
	}
	if k.leasesFrom == 0 {
		return 0
	}
	return lease - (proc.Uptime() - k.leasesFrom)
}

// addFuses makes sure that a task's lease holds without the keeper; see reaper.Leases.
func (k *keeper) addFuses(t *task) {
	if t.Launch.Lease() == 0 {
		return
	}
	for _, leader := range t.leaders() {
		if !leader.Alive() {
			continue
		} else if err := k.leases.Add(leader, t.Launch.Lease()+protocol.LeaseGrace); err != nil {
			slog.Error("only the keeper will enforce a task's lease", "task", t.Launch.ID, "error", err)
		}
	}
	if !k.holdDue {
		k.holdDue = true
		time.AfterFunc(reapersTurn, func() {
			k.post(func() {
				k.holdDue = false
				k.leases.Hold()
			})
		})
	}
}
