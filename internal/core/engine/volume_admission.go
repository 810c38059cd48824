package engine

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// MaxRoleVolumes bounds the volumes that a role has, and that its jobs have yet to make.
	MaxRoleVolumes = 10_000
	// maxNodeVolumes bounds those that are taken on a node's word.
	maxNodeVolumes = 10_000
)

// usesVolume reports whether the submission is charged for one of an instance's volumes.
func (s *submission) usesVolume(key job.Key, instance uint32, name string) bool {
	if key != s.spec.Key || !s.spec.Config.OwnsVolume(name) {
		return false
	}
	if has := s.instances().Contains(instance); has || !s.spec.Config.EveryNode {
		return has
	}
	// Its instance comes back only if its node does.
	v := s.state.Volume(state.VolumeName(key, instance, job.Volume{Name: name}))
	return v != nil && control.WouldCover(s.state, s.draft(), s.state.Node(v.Node))
}

// admitVolumes checks the volumes that a submission would make, enlarge or be given.
func (s *submission) admitVolumes() error {
	c, key := &s.spec.Config, s.spec.Key
	if len(c.Volumes) == 0 {
		return nil
	}
	if s.spec.Instances*len(c.Volumes) > MaxRoleVolumes {
		return refusal.Field("volumes", "%d instances would have %d volumes, and a role may have %d; ask for fewer", s.spec.Instances, s.spec.Instances*len(c.Volumes), MaxRoleVolumes)
	}
	for _, use := range c.Volumes {
		if use.From != "" {
			if err := s.admitGiven(key.Role + "/" + use.From); err != nil {
				return err
			}
		}
	}
	asked := map[string]resource.Amount{}
	addSizes(asked, key, s.instances(), c.Volumes)
	return s.admitSizes(key.Role, asked)
}

// admitGiven keeps a role's volume to one instance of one job, which has one task at a time.
func (s *submission) admitGiven(name string) error {
	v := s.state.Volume(name)
	if v == nil {
		return refusal.Field("volumes", "there is no volume %s; make it with `stint volume create %[1]s`", name)
	}
	// AddInstances comes with no document that could have been validated.
	if s.spec.Instances > 1 {
		return refusal.New(refusal.Conflict, "job %s has volume %s, which serves one task at a time; leave it one instance", s.spec.Key, name)
	}
	users := s.jobsGiven(v)
	if task, uses := s.state.UserOf(v); uses {
		users = append(users, s.state.Job(task.Job))
	}
	if at := slices.IndexFunc(users, func(j *state.Job) bool { return j.Key != s.spec.Key }); at >= 0 {
		return refusal.New(refusal.Conflict, "volume %s is in use by job %s, and serves one job at a time; wait until that has ended", name, users[at].Key).At("volumes")
	}
	return nil
}

func addSizes(sizes map[string]resource.Amount, key job.Key, instances job.Instances, volumes []job.Volume) {
	for _, use := range volumes {
		for number := range instances.All() {
			if name := state.VolumeName(key, number, use); use.From == "" {
				sizes[name] = max(sizes[name], use.Size)
			}
		}
	}
}

// admitSizes checks what a role's volumes would come to, if those named add to them.
func (e *Engine) admitSizes(role string, asked map[string]resource.Amount) error {
	sizes := map[string]resource.Amount{}
	for v := range e.state.Volumes(role+"/", "") {
		if !v.Deleted {
			sizes[v.Name] = v.Size
		}
	}
	for j := range e.state.JobsNamed(role+"/", "") {
		if j.Outcome == state.Open {
			addSizes(sizes, j.Key, j.Instances(), e.state.Config(j.Config()).Volumes)
		}
	}
	var has, more resource.Amount
	for _, size := range sizes {
		has += size
	}
	added := 0
	for name, size := range asked {
		if more += max(size-sizes[name], 0); sizes[name] == 0 {
			added++
		}
	}
	if added > 0 && len(sizes)+added > MaxRoleVolumes {
		return refusal.New(refusal.Exhausted, "role %s has %d volumes, and %d more would pass the limit of %d; delete some with `stint volume delete`", role, len(sizes), added, MaxRoleVolumes).At("volumes")
	}
	if limit, limited := e.state.Role(role).Limit[resource.Disk]; limited && more > 0 && has+more > limit {
		return refusal.New(refusal.Exhausted, "the volumes of role %s take %s of disk, and %s more would pass its limit of %s; delete some with `stint volume delete`, or have the limit raised",
			role, formatDisk(has), formatDisk(more), formatDisk(limit)).At("volumes")
	}
	return nil
}
