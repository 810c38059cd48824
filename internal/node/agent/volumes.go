package agent

// The leader is told all of the node's volumes, in each hello and whenever the
// list changes. That is how it learns that one has been made, deleted, lost or
// copied here. A volume is deleted only on the leader's word.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

const (
	// volumeInterval is the time between looks for what an operator has added or removed.
	volumeInterval = 5 * time.Second
	// volumePoll is how often a volume is looked at that a stopping task still has.
	volumePoll = 100 * time.Millisecond
)

// inventory is the node's volumes as they were last listed.
type inventory struct {
	// listing keeps an older list from replacing a newer one. The rest is guarded by the agent's lock.
	listing sync.Mutex
	volumes []runner.Volume
	version int
	// deleting has the ids of those that are to go.
	deleting map[string]bool
}

func (i *inventory) proto() *stintv1.AgentVolumes {
	message := &stintv1.AgentVolumes{}
	for _, v := range i.volumes {
		message.Volumes = append(message.Volumes, &stintv1.AgentVolume{Id: v.ID, Name: plainText(v.Name), Size: int64(v.Size)})
	}
	return message
}

// listVolumes reads the node's volumes, and has them sent if they have changed, or in any case.
func (a *Agent) listVolumes(send bool) error {
	a.inventory.listing.Lock()
	defer a.inventory.listing.Unlock()
	volumes, err := a.runner.Volumes()
	if err != nil {
		return fmt.Errorf("list the node's volumes: %w", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if send || !slices.Equal(volumes, a.inventory.volumes) {
		a.inventory.volumes = volumes
		a.inventory.version++
		a.unsent.raise()
	}
	return nil
}

func (a *Agent) watchVolumes(ctx context.Context) {
	for sleep(ctx, volumeInterval) {
		if err := a.listVolumes(false); err != nil {
			a.log.Warn("cannot list volumes", "error", err)
		}
	}
}

// userOf returns a task that has a volume and has not ended, or nil. Of tasks that
// are still being prepared it counts only those older than the one that asks, if any.
func (a *Agent) userOf(id string, asker *launch) (user *task, stopping bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.tasks {
		counts := t.phase == started || t.phase == preparing && (asker == nil || t.id < asker.id)
		if counts && slices.ContainsFunc(t.Volumes, func(v runner.Volume) bool { return v.ID == id }) {
			return t, t.stopping
		}
	}
	return nil, false
}

// openVolumes readies a task's volumes. The leader places no task on a volume that
// another has, but after a restore or a node's removal it does not know of them all.
func (a *Agent) openVolumes(ctx context.Context, l launch, account *runner.Account) error {
	if len(l.Volumes) != len(l.Config.Volumes) {
		return errors.New("the server did not say which volumes the task has")
	}
	for i, v := range l.Volumes {
		for user, stopping := a.userOf(v.ID, &l); user != nil; user, stopping = a.userOf(v.ID, &l) {
			if !stopping {
				return fmt.Errorf("volume %s is in use by task %s, which the cluster does not know; see `stint node strays`", v.Name, user.id)
			} else if !sleep(ctx, volumePoll) {
				return ctx.Err()
			}
		}
		err := a.runner.OpenVolume(v, l.volumeExists[i], account, l.Config.Image != "")
		if errors.Is(err, runner.ErrNoVolume) {
			err = fmt.Errorf("volume %s is missing from node %s; put %s back, or start empty after `stint volume delete %[1]s`", v.Name, a.config.Name, a.runner.VolumeData(v.ID))
		}
		if err := errors.Join(err, a.listVolumes(false)); err != nil {
			return err
		}
	}
	return nil
}

// volumeVariables returns where a task finds its volumes, as NAME=value.
func (a *Agent) volumeVariables(l launch) (env []string) {
	for i, use := range l.Config.Volumes[:min(len(l.Config.Volumes), len(l.Volumes))] {
		path := use.ContainerPath()
		if l.Config.Image == "" {
			path = a.runner.VolumeData(l.Volumes[i].ID)
		}
		env = append(env, use.Variable()+"="+path)
	}
	return env
}

// deleteVolume removes a volume in the background, once no task has it. The caller holds the lock.
func (a *Agent) deleteVolume(ctx context.Context, id string) {
	if a.inventory.deleting[id] {
		return
	} else if a.inventory.deleting == nil {
		a.inventory.deleting = map[string]bool{}
	}
	a.inventory.deleting[id] = true
	a.workers.Go(func() {
		for wait := time.Duration(0); sleep(ctx, wait); {
			if user, _ := a.userOf(id, nil); user != nil {
				wait = volumePoll
			} else if err := errors.Join(a.runner.RemoveVolume(id), a.listVolumes(true)); err != nil {
				a.log.Warn("cannot delete a volume", "id", id, "error", err)
				wait = time.Minute
			} else {
				break
			}
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.inventory.deleting, id)
	})
}

// watchVolumeSizes stops a task when one of its volumes holds more than its size. The data stays.
func (a *Agent) watchVolumeSizes(ctx context.Context, t *task) {
	for wait := diskInterval; sleep(ctx, wait); {
		began := time.Now()
		for _, v := range t.Volumes {
			used, err := a.runner.VolumeUse(v.ID)
			if err != nil {
				a.log.Debug("cannot measure a volume", "task", t.id, "error", err)
			}
			if used > v.Size.Bytes() {
				message := fmt.Sprintf("volume %s holds %s, over its size of %s; raise the size",
					v.Name, resource.Format(resource.Disk, resource.FromBytes(used)), resource.Format(resource.Disk, v.Size))
				a.runner.Stop(t.ID, t.Config.KillGrace, job.ReasonDiskLimit, message)
				return
			}
		}
		wait = max(diskInterval, diskDuty*time.Since(began))
	}
}
