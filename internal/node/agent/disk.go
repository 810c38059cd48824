package agent

// A task that states a disk is held to it. The others share whatever is free, down
// to a reserve that keeps the node working. When less than that is left, the sandboxes
// of ended tasks are emptied, and then a task that states no disk is stopped. Each
// time it is the largest of the role that has most, so one role's flood costs only itself.
// A role that has little is not the cause, and loses nothing however full the disk is.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// A sandbox is measured again after diskInterval, or diskDuty times as long as
// the last measurement took if that is longer.
const (
	diskInterval = 2 * time.Second
	diskDuty     = 50
)

// diskReserve returns how much of a disk is kept free.
func diskReserve(size int64) int64 { return min(size/20, 10<<30) }

// A role keeps one such part of the reserve of its ended tasks' files.
const triflesInReserve = 10

// disk returns the limit that the task's job states, if any.
func (t *task) disk() resource.Amount { return t.Config.Resources[resource.Disk] }

func (a *Agent) watchDisk(ctx context.Context, t *task) {
	for wait := diskInterval / 4; sleep(ctx, wait); {
		began := time.Now()
		used, err := a.runner.DiskUse(t.ID)
		wait = max(diskInterval, diskDuty*time.Since(began))
		if err != nil {
			a.log.Debug("cannot measure a sandbox", "task", t.id, "error", err)
		}
		if used > t.disk().Bytes() {
			message := fmt.Sprintf("its sandbox holds %s, over its disk of %s; raise resources.disk or write less",
				resource.Format(resource.Disk, resource.FromBytes(used)), resource.Format(resource.Disk, t.disk()))
			// A task that is filling the disk is not given long to go on.
			a.runner.Stop(t.ID, min(t.Config.KillGrace, diskInterval), job.ReasonDiskLimit, message)
			return
		}
	}
}

// sandboxUse is the space that one sandbox takes.
type sandboxUse struct {
	id, role string
	bytes    int64
}

// heaviest returns the place of the largest sandbox of the role that has most,
// or -1 if no role has more than the floor.
func heaviest(uses []sandboxUse, floor int64) int {
	byRole := map[string]int64{}
	for _, use := range uses {
		byRole[use.role] += use.bytes
	}
	found := -1
	for i, use := range uses {
		if byRole[use.role] > floor && (found < 0 || cmp.Or(cmp.Compare(byRole[use.role], byRole[uses[found].role]), cmp.Compare(use.bytes, uses[found].bytes)) > 0) {
			found = i
		}
	}
	return found
}

// guardDisk keeps the reserve free. While it is, no sandbox is measured for that.
func (a *Agent) guardDisk(ctx context.Context) {
	size, _ := a.config.space(a.config.DataDir)
	reserve := diskReserve(size)
	short := func() bool {
		_, free := a.config.space(a.config.DataDir)
		return free < reserve && ctx.Err() == nil
	}
	for wait := diskInterval / 4; sleep(ctx, wait); {
		if wait = diskInterval; !short() {
			continue
		}
		began := time.Now()
		ended, unbounded := a.measureSandboxes()
		measuring, acted := time.Since(began), false
		for i := heaviest(ended, reserve/triflesInReserve); i >= 0 && short(); i = heaviest(ended, reserve/triflesInReserve) {
			a.log.Warn("the disk is nearly full; deleting an ended task's sandbox", "task", ended[i].id, "bytes", ended[i].bytes)
			if err := a.runner.Empty(ended[i].id); err != nil {
				a.log.Warn("cannot delete a sandbox", "task", ended[i].id, "error", err)
			}
			ended = slices.Delete(ended, i, i+1)
		}
		// One that is being stopped stays the heaviest until it has ended, so no other follows it in haste.
		if i := heaviest(unbounded, reserve); i >= 0 && short() {
			a.runner.Stop(unbounded[i].id, 0, job.ReasonDiskLimit, fmt.Sprintf(
				"the node's disk is nearly full, and its sandbox holds %s though it states no disk; state resources.disk or write less",
				resource.Format(resource.Disk, resource.FromBytes(unbounded[i].bytes))))
			acted = true
		}
		if !acted && short() {
			wait = max(diskInterval, diskDuty*measuring) // something else has filled it, perhaps for long
		}
	}
}

// measureSandboxes returns those of the ended tasks, and of the running ones that state no disk.
func (a *Agent) measureSandboxes() (ofEnded, unbounded []sandboxUse) {
	a.mu.Lock()
	known := make(map[string]bool, len(a.tasks))
	for _, t := range a.tasks {
		if known[t.ID] = true; t.phase == ended {
			ofEnded = append(ofEnded, sandboxUse{id: t.ID, role: t.Role()})
		} else if t.phase == started && t.disk() == 0 {
			unbounded = append(unbounded, sandboxUse{id: t.ID, role: t.Role()})
		}
	}
	a.mu.Unlock()
	remains, _ := a.runner.Ended()
	for _, remain := range remains {
		// One without a role has not started, and may be about to.
		if remain.Role != "" && !known[remain.ID] {
			ofEnded = append(ofEnded, sandboxUse{id: remain.ID, role: remain.Role})
		}
	}
	for _, uses := range [][]sandboxUse{ofEnded, unbounded} {
		for i := range uses {
			uses[i].bytes, _ = a.runner.DiskUse(uses[i].id)
		}
	}
	return ofEnded, unbounded
}
