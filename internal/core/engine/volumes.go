package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const maxVolumeAnnotationBytes = 4 << 10

// CreateVolume takes disk on a node for a volume of a role that belongs to no job.
func (e *Engine) CreateVolume(caller access.Caller, role, name, node string, size resource.Amount, annotations map[string]string) error {
	n, err := FindNode(e.state, node)
	if err := cmp.Or(job.CheckName("role", "role", role), caller.RequireMember(e.state, role), job.CheckName("name", "volume name", name), job.CheckVolumeSize("size", size), err); err != nil {
		return err
	}
	v := state.Volume{Name: role + "/" + name, ID: e.state.NewVolumeID(0), Node: n.ID, Size: size, Created: e.Now(), Class: quota.NonProdShared, Annotations: annotations}
	text := job.Config{Scheduling: job.Scheduling{Annotations: annotations}}
	switch free := control.DiskForVolume(e.state, n, role); {
	case text.TextBytes() > maxVolumeAnnotationBytes:
		return refusal.Field("annotations", "the volume's annotations are above the limit of %d KiB; shorten them", maxVolumeAnnotationBytes>>10)
	case e.state.Volume(v.Name) != nil:
		return refusal.New(refusal.Conflict, "volume %s exists already; use another name, or delete it first", v.Name).At("name")
	case !e.mayUse(caller, role, n):
		return refusal.New(refusal.Denied, "no job of user %s and role %s could run on node %s, by its pool or what it is dedicated to; choose another", caller.User, role, node).At("node")
	case !n.Open():
		return refusal.New(refusal.Conflict, "node %s takes no new work now; choose another", node).At("node")
	case size > free:
		return refusal.New(refusal.Exhausted, "node %s has %s of disk free and not booked, and the volume needs %s; ask for less, or choose another node", node, formatDisk(max(free, 0)), formatDisk(size)).At("size")
	}
	if err := e.admitSizes(role, map[string]resource.Amount{v.Name: size}); err != nil {
		return err
	}
	return e.Do(state.SetVolumes{Put: []state.Volume{v}})
}

func formatDisk(size resource.Amount) string { return resource.Format(resource.Disk, size) }

func (e *Engine) mayUse(caller access.Caller, role string, n *state.Node) bool {
	dedicated := n.Values(job.DedicatedAttribute)
	if len(dedicated) > 0 && !slices.ContainsFunc(dedicated, func(value string) bool {
		owner, _, _ := strings.Cut(strings.TrimSpace(value), "/")
		return owner == role || owner == "*"
	}) {
		return false
	}
	return slices.ContainsFunc(e.state.Queues().Queues(), func(q *queue.Queue) bool {
		return q.IsLeaf() && q.CanUsePool(n.Pool) && caller.RequireSubmit(q, int(q.MaxPriority)) == nil
	})
}

// FindVolumes returns the volume of a name, or all those of the job or instance that it names.
func FindVolumes(s *state.State, name string) ([]*state.Volume, error) {
	if v := s.Volume(name); v != nil && !v.Deleted {
		return []*state.Volume{v}, nil
	}
	var found []*state.Volume
	if strings.Count(name, "/") >= 2 {
		found = slices.DeleteFunc(slices.Collect(s.Volumes(name+"/", "")), func(v *state.Volume) bool { return v.Deleted })
	}
	if len(found) == 0 {
		return nil, refusal.New(refusal.NotFound, "there is no volume %.600q, nor a job or instance of that name with any; `stint volume list` shows those that exist", name)
	}
	return found, nil
}

// DeleteVolumes deletes what FindVolumes finds, and returns the names. Their
// instances are free at once; the disk is, when its node has removed the data.
func (e *Engine) DeleteVolumes(caller access.Caller, name string) (names []string, err error) {
	role, _, _ := strings.Cut(name, "/")
	volumes, err := FindVolumes(e.state, name)
	if err := cmp.Or(job.CheckName("volume", "role", role), caller.RequireMember(e.state, role), err); err != nil {
		return nil, err
	}
	var set state.SetVolumes
	for _, v := range volumes {
		if err := cmp.Or(e.requireUnused(v), e.requireUnwanted(v)); err != nil {
			return nil, err
		}
		// No node can have made one that no task was ever given.
		if set.Drop = append(set.Drop, v.Name); v.Exists || v.Task != 0 {
			deleted := v.SetAside()
			deleted.Deleted = true
			set.Put = append(set.Put, deleted)
		}
	}
	return set.Drop, e.Do(set)
}

// requireUnused lets a task that was given up with its node pass. It may run on
// there, but only with the old directory.
func (e *Engine) requireUnused(v *state.Volume) error {
	if task, uses := e.state.UserOf(v); uses && (task.State.Active() || e.state.Node(v.Node).Status == state.NodeUp) {
		key := e.state.Job(task.Job).Key
		return refusal.New(refusal.Conflict, "volume %s is in use by task %s of %s, which is %s; stop it with `stint job kill %[3]s`, and wait until it has ended", v.Name, task.ID, key, task.State)
	}
	return nil
}

// requireUnwanted refuses a volume that a task is about to get, as between two tries.
func (e *Engine) requireUnwanted(v *state.Volume) error {
	users := e.jobsGiven(v)
	if key, number, name, own := v.Owner(); own && !v.Missing && e.state.Node(v.Node).Open() && e.state.JobByKey(key) != nil {
		j := e.state.JobByKey(key)
		if instance := e.state.Instance(state.KeyOf(j.ID, number)); instance.Open() && e.state.Config(instance.Config).OwnsVolume(name) {
			users = append(users, j)
		}
	}
	if len(users) > 0 {
		return refusal.New(refusal.Conflict, "volume %s is in use by job %s; take it out of the job, or stop that with `stint job kill %[2]s`", v.Name, users[0].Key)
	}
	return nil
}

// jobsGiven returns the jobs that name a volume in from.
func (e *Engine) jobsGiven(v *state.Volume) []*state.Job {
	role, name, _ := strings.Cut(v.Name, "/")
	if strings.Contains(name, "/") {
		return nil
	}
	return e.state.JobsUsing(role, func(c *state.Config) bool {
		return slices.ContainsFunc(c.Volumes, func(use job.Volume) bool { return use.From == name })
	})
}

// MoveVolumes gives an instance, or a role, the copies of its volumes that a node
// has in place of the originals, which stay as second copies. It returns the names.
func (e *Engine) MoveVolumes(caller access.Caller, name, node string) (names []string, err error) {
	volumes, err := FindVolumes(e.state, name)
	n, errNode := FindNode(e.state, node)
	if err := cmp.Or(caller.RequireAdmin("move volumes"), err, errNode); err != nil {
		return nil, err
	}
	if key, number, _, own := volumes[0].Owner(); own && strings.Count(name, "/") > 3 {
		if volumes, err = FindVolumes(e.state, state.InstanceName(key, number)); err != nil {
			return nil, err
		}
	}
	var set state.SetVolumes
	for _, v := range volumes {
		if !v.Usable() || v.Node == n.ID {
			continue
		}
		if err := e.requireUnused(v); err != nil {
			return nil, err
		}
		moved := *v
		moved.Node, moved.Task, moved.Missing = n.ID, 0, false
		if copied := e.state.Volume(moved.SetAside().Name); v.Exists && (copied == nil || copied.Deleted || copied.Missing) {
			return nil, refusal.New(refusal.Conflict, "node %s has no copy of volume %s; copy volumes/%s from the agent's data directory on %s to that on %[1]s, with its owners, and try again once `stint volume list` shows it",
				node, v.Name, v.ID, e.state.NodeName(v.Node))
		}
		if set.Drop, set.Put = append(set.Drop, moved.SetAside().Name), append(set.Put, moved); v.Exists && !v.Missing {
			original := v.SetAside()
			original.Class = quota.NonProdShared
			set.Put = append(set.Put, original)
		}
		names = append(names, v.Name)
	}
	return names, e.Do(set)
}

// VolumeReport is a volume as its node knows it.
type VolumeReport struct {
	ID, Name string
	Size     resource.Amount
}

// ReportVolumes takes in all the volumes that a node has.
func (e *Engine) ReportVolumes(node state.NodeID, epoch uint64, reports []VolumeReport) error {
	if !e.isCurrent(node, epoch) {
		return ErrStaleEpoch
	}
	e.reconcileVolumes(node, reports)
	return e.settle()
}

func (e *Engine) reconcileVolumes(node state.NodeID, reports []VolumeReport) {
	if len(reports)+len(e.state.NodeVolumes(node)) == 0 {
		return
	}
	unknown := make(map[string]VolumeReport, len(reports))
	for _, r := range reports {
		unknown[r.ID] = r
	}
	var set state.SetVolumes
	for _, known := range e.state.NodeVolumes(node) {
		v := *known
		_, there := unknown[v.ID]
		delete(unknown, v.ID)
		if v.Exists, v.Missing = v.Exists || there, v.Exists && !there; !there && !v.Usable() {
			set.Drop = append(set.Drop, v.Name)
		} else if v.Exists != known.Exists || v.Missing != known.Missing {
			set.Put = append(set.Put, v)
		}
	}
	if len(set.Drop)+len(set.Put) > 0 {
		e.must(set)
	}
	for _, id := range slices.Sorted(maps.Keys(unknown)) {
		e.adopt(node, unknown[id])
	}
}

// adopt records a volume that is newer than the backup which was restored, or a
// copy. It gets its name only if that takes no instance from the data that it has.
func (e *Engine) adopt(node state.NodeID, r VolumeReport) {
	v := state.Volume{Name: r.Name, ID: r.ID, Node: node, Size: r.Size, Created: e.Now(), Class: quota.NonProdShared, Exists: true}
	key, number, _, own := v.Owner()
	parts := strings.Split(r.Name, "/")
	if !own && len(parts) != 2 || job.CheckVolumeSize("", r.Size) != nil || len(e.state.NodeVolumes(node)) >= maxNodeVolumes ||
		slices.ContainsFunc(append(parts, r.ID), func(part string) bool { return job.CheckName("", "", part) != nil }) {
		return
	}
	taken := e.state.Volume(v.Name) != nil
	if own {
		for other := range e.state.Volumes(state.InstanceName(key, number)+"/", "") {
			taken = taken || other.Usable() && other.Node != node
		}
	}
	if taken {
		v = v.SetAside()
	}
	e.must(state.SetVolumes{Put: []state.Volume{v}})
}
