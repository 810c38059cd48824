package estimate

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Each user's runs are a record in the state, so they outlast both a leader and the
// tasks' own history. A record is the runs, newest first, each as four unsigned
// varints: its length and its limit in milliseconds (0 for none), its size and its name.
const recordKind = "runs"

// samples is about how many of a large job's tasks are learned from, so that one
// job does not push out all others, and the rest cost nothing.
const samples = 8

// Book has the history of each user that has been asked for.
type Book struct {
	state    *state.State
	users    map[string]*History
	unsaved  []*History
	everyone Runs
}

// History is what has ended of one user's work.
type History struct {
	// Count rises with each run.
	Count   int
	user    string
	newest  []run
	weighed Runs
	unsaved bool
}

// NewBook reads from a state as it needs to.
func NewBook(s *state.State) *Book { return &Book{state: s, users: map[string]*History{}} }

// Of returns a user's history.
func (b *Book) Of(user string) *History {
	h := b.users[user]
	if h == nil {
		record, _ := b.state.Record(recordKind, user)
		h = &History{user: user, newest: decode(record.Value)}
		b.users[user] = h
	}
	return h
}

// Runs returns the runs so far.
func (h *History) Runs() Runs {
	if h.weighed == nil && len(h.newest) > 0 {
		h.weighed = weigh(h.newest)
	}
	return h.weighed
}

// Everyone returns the runs of the users whose work ended last, for a user who has
// none. It reads every record, once.
func (b *Book) Everyone() Runs {
	if b.everyone != nil {
		return b.everyone
	}
	records := slices.SortedStableFunc(b.state.Records(recordKind, ""), func(a, b state.Record) int { return int(b.Changed - a.Changed) })
	records = records[:min(len(records), kept)]
	var all []run
	for _, record := range records {
		runs := decode(record.Value)
		all = append(all, runs[:min(len(runs), kept/len(records))]...)
	}
	b.everyone = weigh(all)
	return b.everyone
}

// WorkOf describes a job's tasks of one configuration. A name counts up to its
// first digit, so that train-1 and train-2 are alike.
func WorkOf(j *state.Job, c *state.Config) Work {
	const basis, prime = 2166136261, 16777619 // FNV-1a
	size, name := uint32(basis), uint32(basis)
	for i, amount := range c.Vector {
		if amount > 0 {
			size = (size ^ uint32(i) ^ uint32(amount)<<4) * prime
		}
	}
	if j.Policy.Gang {
		size = (size ^ uint32(j.Size())) * prime
	}
	for _, letter := range j.Key.Name {
		if '0' <= letter && letter <= '9' {
			break
		}
		name = (name ^ uint32(letter)) * prime
	}
	return Work{limitOf(c.TimeLimit), uint16(size ^ size>>16), uint16(name ^ name>>16)}
}

func limitOf(stated time.Duration) time.Duration {
	if stated <= 0 {
		return Unbounded
	}
	return max(stated.Truncate(time.Millisecond), time.Millisecond)
}

// Note learns from a change, if it is the end of a task that ran for as long as
// its user wanted: not one that was evicted, moved or lost.
func (b *Book) Note(change *state.Change) {
	task := &change.Task
	if change.Kind != state.TaskChanged || !task.State.Ended() || !change.From.Placed() || !task.Started ||
		task.State == job.Lost || change.From.Stopping() && change.From != job.Killing {
		return
	}
	j, c := b.state.Job(task.Job), b.state.Config(task.Config)
	if j == nil || c == nil || j.Kind == job.Service {
		return
	}
	every := max(j.Size()/samples, 1)
	if j.Policy.Gang {
		every = max(j.Size(), 1)
	}
	if uint64(task.ID)%uint64(every) != 0 {
		return
	}
	h := b.Of(c.User)
	h.newest = slices.Insert(h.newest[:min(len(h.newest), kept-1)], 0, run{WorkOf(j, c), max(task.Changed.Sub(task.PlacedAt), time.Millisecond)})
	if h.Count, h.weighed = h.Count+1, nil; !h.unsaved {
		h.unsaved, b.unsaved = true, append(b.unsaved, h)
	}
}

// Save logs the histories that have changed.
func (b *Book) Save(w *state.Writer) error {
	for _, h := range b.unsaved {
		h.unsaved = false
		if err := w.Do(state.PutRecord{RecordKind: recordKind, Name: h.user, Value: encode(h.newest)}); err != nil {
			return fmt.Errorf("recording run times: %w", err)
		}
	}
	b.unsaved = b.unsaved[:0]
	return nil
}

func encode(runs []run) []byte {
	value := make([]byte, 0, 14*len(runs))
	for _, r := range runs {
		for _, number := range [...]int64{r.took.Milliseconds(), (r.Limit % Unbounded).Milliseconds(), int64(r.Size), int64(r.Name)} {
			value = binary.AppendUvarint(value, uint64(number))
		}
	}
	return value
}

// decode returns the runs before any that cannot be read.
func decode(value []byte) (runs []run) {
	const most = uint64(10 * job.MaxDuration / time.Millisecond)
	for len(runs) < kept {
		var numbers [4]uint64
		for i := range numbers {
			number, length := binary.Uvarint(value)
			if length <= 0 || number > most {
				return runs
			}
			numbers[i], value = number, value[length:]
		}
		work := Work{limitOf(time.Duration(numbers[1]) * time.Millisecond), uint16(numbers[2]), uint16(numbers[3])}
		runs = append(runs, run{work, time.Duration(numbers[0]) * time.Millisecond})
	}
	return runs
}
