package state

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Head is the part of an Image that there is one of.
type Head struct {
	Counters Counters       `cbor:"1,keyasint"`
	Names    resource.Names `cbor:"2,keyasint"`
	Queues   queue.Config   `cbor:"3,keyasint"`
	Clock    Clock          `cbor:"4,keyasint,omitempty"`
	Dropped  DroppedEvents  `cbor:"5,keyasint,omitzero"`
}

// Image is all that must be stored of a State; its indexes and ledgers follow
// from it. Each sequence is in ascending order, and Restore reads each once,
// in the order of the fields.
type Image struct {
	Head         Head
	Configs      iter.Seq[*Config]
	Roles        iter.Seq[*Role]
	Nodes        iter.Seq[*Node]
	Jobs         iter.Seq[*Job]
	Instances    iter.Seq2[InstanceKey, Instance]
	Steps        iter.Seq2[InstanceKey, Step]
	Details      iter.Seq2[TaskID, Detail]
	Tasks        iter.Seq[Task]
	Records      iter.Seq[Record]
	Replies      iter.Seq[Reply]
	Events       iter.Seq[Event]
	Audit        iter.Seq[AuditLine]
	Allocations  iter.Seq[Allocation]
	Pruned       iter.Seq[*PrunedJob]
	Reservations iter.Seq[*Reservation]
	Volumes      iter.Seq[*Volume]
}

// Image returns the content of a frozen state.
func (s *State) Image() Image {
	return Image{
		Head:    Head{s.counters, s.names, s.queues.Config(), s.clock, s.dropped},
		Configs: s.Configs(), Roles: s.Roles(), Nodes: s.Nodes(), Jobs: s.Jobs(),
		Instances: s.instances.from(0), Steps: s.steps.from(0), Details: s.details.from(0), Tasks: s.Tasks(0),
		Records: s.records.values(""), Replies: s.replies.newest(KeptReplies), Events: s.Events(0), Audit: s.AuditLines(),
		Allocations: s.Allocations(), Pruned: s.PrunedJobs(), Reservations: s.ReservationsAfter(""), Volumes: s.volumes.values(""),
	}
}

// Restore builds a state from an image, or says what is wrong with it.
func Restore(image Image) (*State, error) {
	s := New()
	known := len(s.names)
	if names := image.Head.Names; len(names) < known || len(names) > resource.MaxNames+1 || !slices.Equal(names[:known], s.names) {
		return nil, fmt.Errorf("its resource names %q are not valid", names)
	}
	tree, err := queue.Build(image.Head.Queues)
	if err != nil {
		return nil, fmt.Errorf("its queue tree is not valid: %w", err)
	}
	s.counters, s.names, s.queues, s.clock = image.Head.Counters, image.Head.Names, tree, image.Head.Clock
	for _, restore := range []func(Image) error{s.restoreConfigs, s.restoreNodes, s.restoreJobs, s.restoreInstances, s.restoreTasks} {
		if err := restore(image); err != nil {
			return nil, err
		}
	}
	for record := range image.Records {
		s.records.Set(recordKey(record.Kind, record.Name), record)
	}
	for reply := range image.Replies {
		if _, repeated := s.Reply(reply.Request); repeated || s.replies.len() == KeptReplies {
			return nil, errors.New("a reply is repeated, or there are too many")
		}
		s.addReply(reply)
	}
	if err := s.restoreEvents(image); err != nil {
		return nil, err
	}
	for line := range image.Audit {
		s.audit.append(line, KeptAuditLines)
	}
	for a := range image.Allocations {
		if err := s.checkAllocation(a); err != nil || !s.allocations.add(a.Instance, a) {
			return nil, errors.New("an allocation is repeated, or without its instance, node or configuration")
		}
		s.retain(a.Config, 1)
	}
	for pruned := range image.Pruned {
		if pruned == nil {
			return nil, errors.New("a pruned job is empty")
		}
		s.putPruned(pruned)
	}
	for r := range image.Reservations {
		if r == nil || (PutReservation{*r}).apply(s) != nil {
			return nil, errors.New("a reservation is empty, or its slots are not valid")
		}
	}
	for v := range image.Volumes {
		if err := s.checkVolume(v); err != nil {
			return nil, err
		}
		s.putVolume(v.Name, v)
	}
	return s, nil
}

func (s *State) restoreConfigs(image Image) error {
	for c := range image.Configs {
		if c == nil || c.ID == 0 || c.ID > s.counters.LastConfig || s.Config(c.ID) != nil || c.Queue == "" {
			return errors.New("a configuration is empty, repeated or out of range")
		}
		s.addConfig(c.ID, s.Draft(c.Role, c.User, c.Config))
	}
	for role := range image.Roles {
		if role == nil {
			return errors.New("a role is empty")
		}
		s.roles.Set(role.Name, role)
	}
	return nil
}

func (s *State) restoreNodes(image Image) error {
	for stored := range image.Nodes {
		if stored == nil || stored.ID == 0 || stored.ID > min(s.counters.LastNode, maxNodeID) || s.Node(stored.ID) != nil || s.nodeByName.at(stored.Name) != 0 {
			return errors.New("a node is empty, repeated or out of range")
		}
		if err := stored.Resources.Validate(); err != nil {
			return fmt.Errorf("node %s: %w", stored.Name, err)
		}
		n := *stored
		n.Room, n.tasks, n.ActiveTasks, n.LingeringTasks, n.Bookings, n.volumes = unbookedRoom(s.names, &n), nil, 0, 0, nil, nil
		insert(&s.nodes, n.ID, &n)
		s.nodeByName.Set(n.Name, n.ID)
		s.postCapacity(&n, 1)
	}
	return nil
}

// restoreUse counts one user of a configuration, which must exist.
func (s *State) restoreUse(id ConfigID, j *Job) error {
	if c := s.Config(id); c == nil || c.Role != j.Key.Role {
		return fmt.Errorf("job %s refers to configuration %d, which is not among the %d stored", j.Key, id, s.configs.size)
	}
	s.retain(id, 1)
	return nil
}

func (s *State) restoreJobs(image Image) error {
	for stored := range image.Jobs {
		if stored == nil || stored.ID == 0 || stored.ID > s.counters.LastJob || s.Job(stored.ID) != nil || s.JobByKey(stored.Key) != nil ||
			slices.Contains(stored.Versions, nil) || stored.VersionNumbered(stored.Current) == nil {
			return errors.New("a job is empty, repeated or out of range")
		}
		j := *stored
		j.Definition, j.tally = j.VersionNumbered(j.Current), tally{}
		j.unshare()
		for _, d := range j.Versions {
			if err := s.checkGroups(j.Key, d.Groups); err != nil {
				return err
			}
			s.retainGroups(d.Groups, 1)
		}
		insert(&s.jobs, j.ID, &j)
		s.jobByKey.Set(j.Key.String(), j.ID)
	}
	return nil
}

func (s *State) restoreInstances(image Image) error {
	for key, instance := range image.Instances {
		j := s.Job(key.Job())
		if j == nil || !s.instances.add(key, instance) || instance.Outcome >= numOutcomes {
			return fmt.Errorf("instance %d of job %d is repeated, invalid or without its job", key.Number(), key.Job())
		}
		if instance.Config != 0 {
			if err := s.restoreUse(instance.Config, j); err != nil {
				return err
			}
		}
		j.postInstance(instance, 1)
	}
	for key, step := range image.Steps {
		j := s.Job(key.Job())
		if j == nil || !s.steps.add(key, step) || step.Status >= numStepStatuses {
			return fmt.Errorf("a step of job %d is repeated, invalid or without its job", key.Job())
		}
		for _, id := range []ConfigID{step.From, step.To} {
			if id != 0 {
				if err := s.restoreUse(id, j); err != nil {
					return err
				}
			}
		}
	}
	for j := range s.Jobs() {
		if j.ActiveUpdate() != nil {
			j.editClaim().update = s.sidesOf(j)
		}
		s.postJob(j, 1)
	}
	return nil
}

func (s *State) restoreTasks(image Image) error {
	for id, detail := range image.Details {
		s.details.set(id, detail)
	}
	for task := range image.Tasks {
		j := s.Job(task.Job)
		if j == nil || !s.tasks.add(task.ID, task) || task.ID == 0 || task.ID > min(s.counters.LastTask, MaxTaskID) || task.Previous >= task.ID ||
			!task.State.Valid() || task.Instance >= job.MaxInstances || task.Lingering && !task.State.Ended() {
			return fmt.Errorf("task %s is repeated, invalid or without its job", task.ID)
		}
		if err := s.restoreUse(task.Config, j); err != nil {
			return err
		}
		if task.State.Active() {
			instance := s.Instance(task.Key())
			if j.Ended || (instance.Task == task.ID) == (instance.Outgoing == task.ID) {
				return fmt.Errorf("task %s is active but is not its instance's task", task.ID)
			}
			j.Outgoing += int32(count(instance.Outgoing == task.ID))
		}
		c := s.Config(task.Config)
		if task.HoldsNode() {
			n := s.Node(task.Node)
			if n == nil {
				return fmt.Errorf("task %s is on node %d, which is not stored", task.ID, task.Node)
			}
			n.occupy(c, task, s.Detail(task.ID).Ports)
		}
		s.postTask(j, c, task, 0)
	}
	for instance := range s.instances.values(0) {
		if s.postDue(instance, 1) != instance.Due {
			return errors.New("an instance is due, and has the task that it is to have")
		}
	}
	return nil
}
