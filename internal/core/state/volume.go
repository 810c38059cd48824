package state

// A volume is a record of its own, under a name that follows from a job's key and
// an instance's number, so it outlasts the tasks, the job and the job's history.
// It takes its node's disk for as long as it exists, and no task's demand includes it.
//
// Place makes the volumes that a task lacks, in the command that gives the task
// its node. From then on they bind the instance: nothing else records the binding,
// so it cannot be lost while they exist, and ends when they are deleted.

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Volume is a directory on a node that belongs to a role. It is replaced, never changed.
type Volume struct {
	// Name is role/environment/job/instance/name, or role/name. One that no task can
	// use, being a second copy or deleted, has a suffix after a tilde.
	Name string `cbor:"1,keyasint"`
	// ID names its directory. A volume that is made again has another.
	ID      string          `cbor:"2,keyasint"`
	Node    NodeID          `cbor:"3,keyasint"`
	Size    resource.Amount `cbor:"4,keyasint"`
	Created Time            `cbor:"5,keyasint,omitempty"`
	// Task is the last that was given it, and Class the quota that this was counted in.
	Task  TaskID      `cbor:"6,keyasint,omitempty"`
	Class quota.Class `cbor:"7,keyasint,omitempty"`
	// Exists is set once its node has said that it has it, and Missing while it says otherwise.
	Exists  bool `cbor:"8,keyasint,omitempty"`
	Missing bool `cbor:"9,keyasint,omitempty"`
	// Deleted is set until its node says that the directory is gone.
	Deleted     bool              `cbor:"10,keyasint,omitempty"`
	Annotations map[string]string `cbor:"11,keyasint,omitempty"`
	// Booked is the part of Size that was made in the room of Reservation. It counts
	// there while that is in force, as it did when its task was placed.
	Reservation string          `cbor:"12,keyasint,omitempty"`
	Booked      resource.Amount `cbor:"13,keyasint,omitempty"`
}

// Role returns the role that owns the volume.
func (v *Volume) Role() string {
	role, _, _ := strings.Cut(v.Name, "/")
	return role
}

// Usable reports whether the volume has the name by which tasks get it.
func (v *Volume) Usable() bool { return !strings.Contains(v.Name, "~") }

// SetAside returns the volume under a name of its own, by which no task gets it.
func (v Volume) SetAside() Volume {
	name, _, _ := strings.Cut(v.Name, "~")
	v.Name = fmt.Sprintf("%s~%s.%d", name, v.ID, v.Node)
	return v
}

// InstanceName returns what the names of an instance's own volumes begin with, before a slash.
func InstanceName(key job.Key, instance uint32) string {
	return key.String() + "/" + strconv.FormatUint(uint64(instance), 10)
}

// VolumeName returns the name of the volume that an instance gets for an entry of its configuration.
func VolumeName(key job.Key, instance uint32, use job.Volume) string {
	if use.From != "" {
		return key.Role + "/" + use.From
	}
	return InstanceName(key, instance) + "/" + use.Name
}

// Volume returns a volume, or nil.
func (s *State) Volume(name string) *Volume { return s.volumes.at(name) }

// HasVolumes reports whether the cluster has any volume.
func (s *State) HasVolumes() bool { return s.volumes.Len() > 0 }

// Volumes yields the volumes whose name starts with prefix and sorts after the one given, in order of name.
func (s *State) Volumes(prefix, after string) iter.Seq[*Volume] {
	return func(yield func(*Volume) bool) {
		for v := range s.volumes.values(max(prefix, after+"\x00")) {
			if !strings.HasPrefix(v.Name, prefix) || !yield(v) {
				return
			}
		}
	}
}

// NodeVolumes returns the volumes on a node, in order of name.
func (s *State) NodeVolumes(id NodeID) []*Volume {
	if n := s.Node(id); n != nil {
		return n.volumes
	}
	return nil
}

// UserOf returns the task that was last given a volume, and whether its processes may still exist.
func (s *State) UserOf(v *Volume) (Task, bool) {
	task, _ := s.Task(v.Task)
	return task, task.HoldsNode()
}

// NewVolumeID returns an id that no volume has had, for the nth that one command
// makes. The time keeps it apart from those that a restored backup has never heard of.
func (s *State) NewVolumeID(nth int) string {
	return strconv.FormatInt(int64(s.Wall(s.Now())), 36) + "-" + strconv.FormatUint(s.Version(), 36) + "-" + strconv.Itoa(nth)
}

// Footing is what an instance's binding and volumes ask of the place of its next task.
type Footing struct {
	// Node is the only node that it can run on, or 0.
	Node NodeID
	// Disk is what its volumes have yet to take there.
	Disk resource.Amount
	// Obstacle, if set, keeps it from starting at all.
	Obstacle Obstacle
}

// Obstacle is why a task cannot have its volumes.
type Obstacle uint8

// The obstacles.
const (
	VolumeInUse   Obstacle = iota + 1 // the processes of an earlier task may still exist
	VolumeMissing                     // its node does not have it
	VolumesApart                      // they are not all on the instance's node
)

// Footing returns the footing of a task that an instance's current one is, or is to be replaced by.
func (s *State) Footing(key InstanceKey, config ConfigID) Footing {
	instance := s.Instance(key)
	c := s.Config(config)
	if c == nil || len(c.Volumes) == 0 || s.Job(key.Job()) == nil {
		return Footing{Node: instance.Node}
	}
	f := Footing{Node: instance.Node} // on the heap, so not before it is needed
	bind := func(v *Volume) {
		if f.Node = cmp.Or(f.Node, v.Node); f.Node != v.Node {
			f.Obstacle = VolumesApart
		}
	}
	owner := s.Job(key.Job()).Key
	if c.VolumeDisk() > 0 {
		// Those that it has ceased to name bind it too, so that a rollback finds all in one place.
		for v := range s.Volumes(InstanceName(owner, key.Number())+"/", "") {
			if v.Usable() {
				bind(v)
			}
		}
	}
	for _, use := range c.Volumes {
		v := s.Volume(VolumeName(owner, key.Number(), use))
		if v == nil && use.From == "" {
			f.Disk += use.Size
			continue
		}
		if v == nil || v.Missing {
			f.Obstacle = VolumeMissing
		}
		if v != nil {
			bind(v)
			if user, uses := s.UserOf(v); uses && user.ID != instance.Task {
				f.Obstacle = VolumeInUse
			}
			f.Disk += max(use.Size-v.Size, 0)
		}
	}
	return f
}

// WithDisk returns a configuration that takes more disk, to ask for a task and its new volumes at once.
func (c *Config) WithDisk(disk resource.Amount) *Config {
	if disk == 0 {
		return c
	}
	larger := *c
	larger.Vector = plusDisk(c.Vector, disk)
	return &larger
}

func plusDisk(v resource.Vector, disk resource.Amount) resource.Vector {
	if disk != 0 {
		v = v.Clone()
		v.Set(resource.DiskAt, v.At(resource.DiskAt)+disk)
	}
	return v
}

// ChargeOf returns what quota counts for a task: its demand, and the volumes that its instance has of its own.
func ChargeOf(c *job.Config, demand resource.Vector) resource.Vector {
	return plusDisk(demand, c.VolumeDisk())
}

// IdleVolumes returns what a role's volumes take beyond what its jobs are charged
// for them. It leaves out those for which skip, if given, is true.
func (s *State) IdleVolumes(role string, skip func(key job.Key, instance uint32, name string) bool) (use quota.Use) {
	if !s.HasVolumes() {
		return use
	}
	for v := range s.Volumes(role+"/", "") {
		key, number, name, own := v.Owner()
		if v.Deleted || own && (s.isCharged(key, number, name) || skip != nil && skip(key, number, name)) {
			continue
		}
		use[v.Class].Set(resource.DiskAt, use[v.Class].At(resource.DiskAt)+v.Size)
	}
	return use
}

// QuotaUsed returns what counts against a role's quota, with skip as in IdleVolumes.
func (s *State) QuotaUsed(role string, skip func(key job.Key, instance uint32, name string) bool) resource.Vector {
	return plusDisk(s.RoleAccount(role).Charged[quota.ProdShared], s.IdleVolumes(role, skip)[quota.ProdShared].At(resource.DiskAt))
}

// Owner returns the instance that a volume is of and its name there, or false if it is only its role's.
func (v *Volume) Owner() (key job.Key, instance uint32, name string, own bool) {
	parts := strings.Split(v.Name, "/")
	if len(parts) != 5 {
		return key, 0, "", false
	}
	number, err := strconv.ParseUint(parts[3], 10, 32)
	return job.Key{Role: parts[0], Env: parts[1], Name: parts[2]}, uint32(number), parts[4], err == nil && number < job.MaxInstances
}

func (s *State) isCharged(key job.Key, number uint32, name string) bool {
	j := s.JobByKey(key)
	if j == nil {
		return false
	}
	// An open instance is about to have a task, if it is between two.
	task, active := s.ActiveTask(KeyOf(j.ID, number))
	config := task.Config
	switch instance := s.Instance(KeyOf(j.ID, number)); {
	case active:
	case instance.Open():
		config = instance.Config
	case j.Kind == job.Cron && j.Outcome == Open && j.ConfigOf(number) != 0:
		config = j.ConfigOf(number)
	default:
		return false
	}
	return s.Config(config).OwnsVolume(name)
}

// giveVolumes makes or resizes the volumes of a task that is being placed.
func (s *State) giveVolumes(task Task, c *Config, nth int) {
	for i, use := range c.Volumes {
		v := Volume{Name: VolumeName(s.Job(task.Job).Key, task.Instance, use), ID: s.NewVolumeID(nth*job.MaxVolumes + i), Node: task.Node, Created: s.Now()}
		if had := s.Volume(v.Name); had != nil {
			v = *had
		}
		if v.Task = task.ID; use.From == "" {
			if more := use.Size - v.Size; more > 0 && s.ReservationOf(c) != nil {
				if v.Reservation != c.Reservation {
					v.Reservation, v.Booked = c.Reservation, 0
				}
				v.Booked += more
			}
			v.Size, v.Booked, v.Class = use.Size, min(v.Booked, use.Size), c.Class
		}
		s.putVolume(v.Name, &v)
	}
}

// putVolume stores a volume in place of any of that name, or with nil drops that.
func (s *State) putVolume(name string, v *Volume) {
	old, had := s.volumes.Delete(name)
	alike := had && v != nil && old.Node == v.Node && old.Size == v.Size && old.Missing == v.Missing && old.Deleted == v.Deleted
	if had {
		n := edit(&s.nodes, old.Node)
		n.volumes = slices.DeleteFunc(slices.Clone(n.volumes), func(other *Volume) bool { return other == old })
		n.postVolume(old, -1)
		if !alike {
			s.note(Change{Kind: VolumeChanged, Node: old.Node})
		}
	}
	if v != nil {
		s.volumes.Set(name, v)
		n := edit(&s.nodes, v.Node)
		at, _ := slices.BinarySearchFunc(n.volumes, name, func(other *Volume, name string) int { return strings.Compare(other.Name, name) })
		n.volumes = slices.Insert(slices.Clone(n.volumes), at, v)
		n.postVolume(v, 1)
		if !alike {
			s.note(Change{Kind: VolumeChanged, Node: v.Node})
		}
	}
}

// JustDisk returns a configuration that takes nothing else, for a role and perhaps in its reservation.
func JustDisk(role, reservation string, disk resource.Amount) *Config {
	c := &Config{Role: role, Vector: resource.Vector{resource.DiskAt: disk}}
	c.Reservation = reservation
	return c
}

func (v *Volume) bookedPart() *Config { return JustDisk(v.Role(), v.Reservation, v.Booked) }

func (r *Room) postVolume(v *Volume, sign resource.Amount) {
	r.post(JustDisk(v.Role(), "", v.Size-v.Booked), 0, sign)
	r.post(v.bookedPart(), 0, sign)
}

func (s *State) checkVolume(v *Volume) error {
	if v == nil || v.ID == "" || s.Node(v.Node) == nil || v.Booked < 0 || v.Size < v.Booked || v.Size > resource.MaxPerHolder || int(v.Class) >= len(quota.Use{}) {
		return errors.New("a volume is empty, out of range or without its node")
	}
	return nil
}

// SetVolumes drops the records of some volumes, and then stores others. It does not ask whether their nodes have room.
type SetVolumes struct {
	Drop []string `cbor:"1,keyasint,omitempty"`
	Put  []Volume `cbor:"2,keyasint,omitempty"`
}

func (SetVolumes) Kind() Kind { return kindSetVolumes }

func (c SetVolumes) apply(s *State) error {
	for i := range c.Put {
		if err := s.checkVolume(&c.Put[i]); err != nil {
			return err
		}
	}
	for _, name := range c.Drop {
		s.putVolume(name, nil)
	}
	for _, v := range c.Put {
		s.putVolume(v.Name, &v)
	}
	return nil
}
