package state

import (
	"math"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// ChangeKind is what a Change is about.
type ChangeKind uint8

// The kinds of change.
const (
	TaskChanged     ChangeKind = iota + 1 // created, placed or moved: Task and From
	TaskReleased                          // a lingering task gave up its node: Task
	InstanceChanged                       // Instance and Following
	JobChanged                            // its definition, run, update or firings, or forgotten: Job
	NodeChanged                           // anything but its tasks: Node
	RoleChanged                           // Name
	QueuesChanged
	RecordChanged      // Name is kind/name
	TaskReconfigured   // it took another configuration in place: Task and Was
	ReservationChanged // Name
	AllocationChanged  // made or ended: Instance and Node
	VolumeChanged      // one on Node was made, resized, missed, deleted or dropped
	TaskLeaving        // it stays RUNNING, but is out of discovery: Task
)

// Change is one line of a Writer's journal, so that indexes and agents can
// follow the state at a cost that follows change.
type Change struct {
	Kind ChangeKind
	// From is the state that the task left, or 0 if it is new.
	From job.State
	// Following is how many instances right after Instance have changed with it.
	Following uint16
	Node      NodeID
	// Task is the task right after the change.
	Task Task
	// Was is the configuration that a reconfigured task had.
	Was      ConfigID
	Job      JobID
	Instance InstanceKey
	Name     string
}

func (s *State) note(change Change) {
	if s.journal != nil {
		s.expectChanges(1)
		*s.journal = append(*s.journal, change)
	}
}

// expectChanges makes room in the journal. Left to append, a long one would
// grow by quarters and be copied five times over. A little is left for what follows a large command.
func (s *State) expectChanges(n int) {
	if s.journal != nil && len(*s.journal)+n > cap(*s.journal) {
		*s.journal = slices.Grow(*s.journal, max(n, len(*s.journal))+max(n/16, 16))
	}
}

// noteInstances notes a change to instances, in one line for a run of them.
func (s *State) noteInstances(id JobID, numbers job.Instances) {
	for _, span := range numbers {
		for first := span.First; first <= span.Last; first += math.MaxUint16 + 1 {
			s.note(Change{Kind: InstanceChanged, Instance: KeyOf(id, first), Following: uint16(min(span.Last-first, math.MaxUint16))})
		}
	}
}

// Writer applies commands to a state of its own at once, and keeps them for
// the log. The leader's decisions thus see all those still in flight.
type Writer struct {
	state     *State
	now       Time
	after     uint64
	commands  []Command
	changes   []Change
	followers []*Follower
}

// NewWriter starts from a fork of base.
func NewWriter(base *State, now Time) *Writer {
	w := &Writer{now: max(now, base.Now()), after: base.Version()}
	w.adopt(base)
	return w
}

func (w *Writer) adopt(base *State) {
	fork := base.Fork()
	fork.journal = &w.changes
	if w.state == nil {
		w.state = fork
	} else {
		*w.state = *fork
	}
}

// State returns the state with every command so far applied. The pointer
// stays the same for the Writer's life.
func (w *Writer) State() *State { return w.state }

// Now returns the time that the next command will have.
func (w *Writer) Now() Time { return w.now }

// SetTime moves the time forward; an earlier time is ignored.
func (w *Writer) SetTime(now Time) { w.now = max(w.now, now) }

// Do applies a command, or returns why it cannot be and changes nothing. The
// command must not be written to afterwards.
func (w *Writer) Do(command Command) error {
	counters := w.state.counters
	if w.now > counters.Now {
		if err := w.state.apply(Tick{w.now}); err != nil {
			return err
		}
	}
	if err := w.state.apply(command); err != nil {
		w.state.counters = counters
		return err
	}
	if w.now > counters.Now {
		w.commands = append(w.commands, Tick{w.now})
	}
	w.commands = append(w.commands, command)
	return nil
}

// Expect makes room for so many more commands, of one change each.
func (w *Writer) Expect(commands int) {
	w.commands = slices.Grow(w.commands, commands)
	w.state.expectChanges(commands)
}

// Atomically takes back all that do did if it fails. No Follower may be read
// meanwhile.
func (w *Writer) Atomically(do func() error) error {
	before, commands, changes := w.state.Freeze(), len(w.commands), len(w.changes)
	err := do()
	if err != nil {
		w.adopt(before)
		w.commands, w.changes = w.commands[:commands], w.changes[:changes]
	}
	return err
}

// Buffered returns the number of commands and of changes since the last Flush.
func (w *Writer) Buffered() (commands, changes int) { return len(w.commands), len(w.changes) }

// Flush hands over what was done since the last Flush. Every Follower must
// have read all changes.
func (w *Writer) Flush() (Entry, []Change) {
	for _, f := range w.followers {
		if f.read != len(w.changes) {
			panic("state: flush with unread changes")
		}
		f.read = 0
	}
	entry, changes := Entry{After: w.after, Commands: w.commands}, w.changes
	w.after, w.commands, w.changes = w.state.Version(), make([]Command, 0, min(len(w.commands), 256)), nil
	return entry, changes
}

// Recycle gives back the changes of the last Flush, to be written over.
func (w *Writer) Recycle(changes []Change) {
	if len(w.changes) == 0 {
		w.changes = changes[:0]
	}
}

// Follower reads a Writer's journal from the moment it was made.
type Follower struct {
	writer *Writer
	read   int
}

// Follow returns a new reader of the journal.
func (w *Writer) Follow() *Follower {
	f := &Follower{writer: w, read: len(w.changes)}
	w.followers = append(w.followers, f)
	return f
}

// Next returns the changes since the last call, oldest first. The state may
// already be past them, and the job or configuration that one names gone.
func (f *Follower) Next() []Change {
	changes := f.writer.changes[f.read:]
	f.read = len(f.writer.changes)
	return changes
}

// Behind reports whether Next would return anything.
func (f *Follower) Behind() bool { return f.read < len(f.writer.changes) }
