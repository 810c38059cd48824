package faultsim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim"
)

// binding has work that is tied to nodes, by volumes, fixed ports and everyNode, and secrets that change.
var binding = mix{
	length: 70, nodes: []int{2, 3, 4}, trouble: []int{0, 3}, leaves: leaves[:3], awkward: 15, limited: 10, largest: 2 * one, bound: 30,
	kinds: []job.Kind{job.Service, job.Service, job.Service, job.Batch},
	odds:  odds{submit: 12, revise: 16, edit: 8, steer: 6, kill: 5, restart: 8, reshare: 2, maintain: 12, breakNode: 16, sicken: 2, failover: 4, deleteVolume: 5, changeSecret: 5},
}

func TestBindingsHold(t *testing.T) {
	t.Parallel()
	if !soak(t, binding.always) {
		runUntilSeen(t, seeds(4), binding.quickWorld,
			"returned to its volume", "deleted a volume", "had a fixed port", "joined an update", "updated for a secret", "covered at rest")
	}
}

const secretName = "key"

// bind gives a new job what ties it to nodes.
func (d dice) bind(spec *job.Spec) {
	config := &spec.Config
	if config.EveryNode = spec.Kind == job.Service && d.chance(d.mix.bound); config.EveryNode {
		spec.Instances = 0
	}
	if d.chance(d.mix.bound) {
		config.Secrets = []job.Secret{{Name: secretName, Env: "KEY"}}
	}
	d.rebind(spec)
}

// rebind changes a job's volumes and fixed ports, and keeps it valid with them.
func (d dice) rebind(spec *job.Spec) {
	config := &spec.Config
	if d.chance(d.mix.bound) {
		data, log := job.Volume{Name: "data", Size: pick(d, gib, 2*gib, 5*gib)}, job.Volume{Name: "log", Size: gib}
		config.Volumes = pick(d, []job.Volume{data}, []job.Volume{data}, []job.Volume{data, log}, []job.Volume{log}, nil)
	}
	if d.chance(d.mix.bound / 2) {
		// One number is among those that nodes hand out.
		config.Ports, config.FixedPorts = []string{"http"}, []job.FixedPort{{Name: "http", Number: pick(d, 80, 80, 20001)}}
	}
	if len(config.Volumes) > 0 || config.EveryNode && len(config.FixedPorts) > 0 {
		spec.Policy.Availability.Surge = 0
	}
}

func (w *world) deleteVolume() {
	if volumes := slices.Collect(w.cluster.View().Volumes("", "")); len(volumes) > 0 {
		v := pick(w.dice, volumes...)
		w.request("delete volume "+v.Name, nil, func(e *engine.Engine) error {
			_, err := e.DeleteVolumes(sim.Caller(v.Role()), v.Name)
			return err
		})
	}
}

// changeSecret does what a server does to the core when a secret gets another value.
func (w *world) changeSecret() {
	role := pick(w.dice, roles...)
	w.request("change the secret of "+role, nil, func(e *engine.Engine) error {
		revision, _ := e.State().SecretRevision(role, secretName)
		return e.Do(state.PutRecord{RecordKind: state.RevisionRecords, Name: role + "/" + secretName, Value: fmt.Append(nil, revision+1)})
	})
}

func volumeNames(c job.Config) (names []string) {
	for _, v := range c.Volumes {
		names = append(names, v.Name)
	}
	return names
}

// volumesOf returns the volumes that an instance has of its own, by their names in a job.
func (c *census) volumesOf(w work) map[string]*state.Volume {
	volumes, prefix := map[string]*state.Volume{}, fmt.Sprintf("%s/%d/", c.view.Job(w.Job).Key, w.Instance)
	for v := range c.view.Volumes("", "") {
		if name, own := strings.CutPrefix(v.Name, prefix); own && !v.Deleted {
			volumes[name] = v
		}
	}
	return volumes
}

// unsuited says how a node fails a task's binding, fixed ports or volumes, or returns "".
func (c *census) unsuited(node *state.Node, w work) string {
	if bound := c.view.Instance(w.Key()).Node; w.config.EveryNode && bound != node.ID {
		return "binding: its instance is for " + c.view.NodeName(bound)
	}
	for _, fixed := range w.config.FixedPorts {
		if slices.ContainsFunc(c.on(node.ID), func(other work) bool {
			return other.config.Fixes(fixed.Number) || slices.Contains(c.view.Detail(other.ID).Ports, uint16(fixed.Number))
		}) {
			return fmt.Sprintf("port: %d is taken on %s", fixed.Number, node.Name)
		}
	}
	if len(w.config.Volumes) == 0 {
		return ""
	}
	own, used, more := c.volumesOf(w), resource.Amount(0), resource.Amount(0)
	for _, v := range own {
		if v.Node != node.ID {
			return fmt.Sprintf("volume: %s is on %s", v.Name, c.view.NodeName(v.Node))
		}
	}
	for _, use := range w.config.Volumes {
		if v := own[use.Name]; v == nil {
			more += use.Size
		} else if more += max(use.Size-v.Size, 0); slices.ContainsFunc(c.on(node.ID), func(other work) bool { return other.ID == v.Task }) {
			return fmt.Sprintf("volume: %s is in use by %s", v.Name, v.Task)
		}
	}
	for v := range c.view.Volumes("", "") {
		if v.Node == node.ID {
			used += v.Size
		}
	}
	// A gang's earlier members are only supposed to be here, and so are their volumes.
	for _, member := range those(c.on(node.ID), func(other work) bool { return other.State == job.Pending }) {
		used += member.config.VolumeDisk()
	}
	if more > 0 && used+more > amountOf(c.hardware(node), "", resource.Disk) {
		return "volume: too little disk is left on " + node.Name
	}
	return ""
}

// volumesMayNotFit reports whether the volumes of a task or gang are above what its queues are sure to let it make.
func (c *census) volumesMayNotFit(tasks []work) bool {
	own := tasks[0].config
	size := own.VolumeDisk() * resource.Amount(len(tasks))
	for q := c.queue(own.Queue); size > 0 && q != nil; q = q.Parent {
		if has := c.share(q, own.Pool, resource.Disk); size > has.most || q.NoPreemption && size > has.guarantee {
			return true
		}
	}
	return false
}

// takesTasksOf reports whether a node is in a state to take a task.
func takesTasksOf(node *state.Node, c *config) bool {
	return node.Status == state.NodeUp && (node.Mode <= state.Scheduled || c.EveryNode && node.Mode != state.Drained)
}

// checkBindings holds that a volume stays where and what it is until it is deleted,
// and that a task gets the numbers that it has fixed.
func (s *step) checkBindings() error {
	set, _ := s.command.(state.SetVolumes)
	for v := range s.then.Volumes("", "") {
		switch now := s.now.Volume(v.Name); {
		case v.Deleted:
		case slices.Contains(set.Drop, v.Name):
			s.seen["deleted a volume"]++
			if task, _ := s.then.Task(v.Task); task.State.Placed() {
				return fmt.Errorf("volume: %s is deleted under %s", v.Name, task.ID)
			}
		case now == nil || now.ID != v.ID || now.Node != v.Node:
			return fmt.Errorf("volume: %s is not the one that it was", v.Name)
		}
	}
	for _, w := range s.tasks(isStart) {
		for _, use := range w.config.Volumes {
			v := s.after().volumesOf(w)[use.Name]
			if v == nil || v.Node != w.Node {
				return fmt.Errorf("volume: %s starts without %s", s.after().name(w), use.Name)
			}
			if s.given[w.ID] = append(s.given[w.ID], v.ID); s.then.Volume(v.Name) != nil {
				s.seen["returned to its volume"]++
			}
		}
		for _, fixed := range w.config.FixedPorts {
			if s.seen["had a fixed port"]++; !slices.Contains(s.now.Detail(w.ID).Ports, uint16(fixed.Number)) {
				return fmt.Errorf("port: %s does not get %d", s.after().name(w), fixed.Number)
			}
		}
	}
	switch c := s.command.(type) {
	case state.SetNodeStatus:
		// The leader forgets what ran on a node that is removed. If that comes back, its agent keeps tasks apart.
		for id := range s.given {
			if task, known := s.now.Task(id); c.Status == state.NodeRemoved && (!known || task.Node == c.Node) {
				delete(s.given, id)
			}
		}
	case state.Cover:
		if slices.ContainsFunc(c.Add, func(p state.Posting) bool { return p.Then != 0 }) {
			s.seen["joined an update"]++
		}
	case state.StartUpdate:
		if strings.Contains(c.User, "secret") {
			s.seen["updated for a secret"]++
		}
	}
	return s.checkLastToLeave()
}

// checkLastToLeave holds that a drain stops a task with everyNode only once all others have gone.
func (s *step) checkLastToLeave() error {
	for _, w := range s.tasks(func(change state.Change) bool {
		return change.Task.State.Stopping() && change.Task.Reason == job.ReasonDrained
	}) {
		if others := those(s.after().placed, func(other work) bool { return other.Node == w.Node && !other.config.EveryNode }); w.config.EveryNode && len(others) > 0 {
			return fmt.Errorf("every node: %s leaves before %s", s.after().name(w), s.after().name(others[0]))
		}
	}
	return nil
}

// checkVolumeUsers holds, of the processes that really run, that no two have one volume.
func (w *world) checkVolumeUsers() error {
	if len(w.checker.given) == 0 {
		return nil
	}
	users := map[string]state.TaskID{}
	for _, id := range w.cluster.Running() {
		for _, volume := range w.checker.given[id] {
			if users[volume] != 0 {
				return fmt.Errorf("volume: %s and %s both run on %s", users[volume], id, volume)
			}
			users[volume] = id
		}
	}
	return nil
}

// checkCover holds that a job with everyNode has one instance on each node that it is for,
// and that a service has its secret's newest value unless an update to that has turned back.
func (w *world) checkCover(count *census) error {
	for j := range count.view.Jobs() {
		if j.Kind != job.Service || j.Outcome != state.Open {
			continue
		}
		wanted := count.config(j.Config())
		newest, _ := count.view.SecretRevision(j.Key.Role, secretName)
		if len(wanted.Secrets) > 0 && wanted.RevisionOf(secretName) != newest && !slices.ContainsFunc(j.Updates, func(u state.Update) bool {
			return j.VersionNumbered(u.To) != nil && count.config(j.VersionNumbered(u.To).Config()).RevisionOf(secretName) == newest && u.State != state.RolledForward
		}) {
			return fmt.Errorf("secret: %s was never given revision %d", j.Key, newest)
		}
		for node := range count.view.Nodes() {
			if !wanted.EveryNode {
				break
			}
			w.checker.seen["covered at rest"]++
			has := count.view.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Config != 0 && instance.Node == node.ID })
			if isFor := node.Status == state.NodeUp && node.Mode != state.Drained && accepts(node, wanted); has.Len() > 1 || (has.Len() == 1) != isFor {
				return fmt.Errorf("every node: %s has the instances [%s] on %s", j.Key, has, node.Name)
			}
		}
	}
	return nil
}

// keepsForEveryNode reports whether room on a node is kept for a task with everyNode, which all else waits for.
func (c *census) keepsForEveryNode(node *state.Node) bool {
	return slices.ContainsFunc(c.kept, func(w work) bool { return w.config.EveryNode && w.Node == node.ID })
}

// loseVolumeUsers gives up tasks with volumes, and makes the leader forget that they have them.
func loseVolumeUsers(w *world, e *engine.Engine) {
	for v := range e.State().Freeze().Volumes("", "") {
		if task, _ := e.State().Task(v.Task); task.State == job.Running && !w.calm {
			free := *v
			free.Task = 0
			_ = e.Do(state.SetVolumes{Put: []state.Volume{free}}, state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Lost, Linger: true}}})
		}
	}
}
