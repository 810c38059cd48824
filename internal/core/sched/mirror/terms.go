package mirror

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// A few tasks start on special terms: credit has paid for them, or they are in room
// that a hold has lent. A new leader that did not know would evict the first kind, and
// wait for the second to end. So each such task has a record in the state while it
// runs, named by its number. It is unsigned varints: PaidUntil, and then the Lenders.
const termsKind = "terms"

// Terms are those on which a task was started.
type Terms struct {
	// PaidUntil is until when other queues may not evict it, or 0.
	PaidUntil state.Time
	// Lenders are the jobs whose held room it has.
	Lenders []state.JobID
}

// TermsBook has the terms of all tasks that have any.
type TermsBook struct {
	byTask  map[state.TaskID]Terms
	unsaved []state.TaskID
}

// NewTermsBook reads the records of a state.
func NewTermsBook(s *state.State) *TermsBook {
	b := &TermsBook{byTask: map[state.TaskID]Terms{}}
	for record := range s.Records(termsKind, "") {
		if id, err := strconv.ParseUint(record.Name, 10, 64); err == nil {
			b.byTask[state.TaskID(id)] = decodeTerms(record.Value)
		}
	}
	return b
}

// Empty reports whether no task has terms.
func (b *TermsBook) Empty() bool { return len(b.byTask) == 0 }

// Grant sets the terms of a task that is about to be added to the mirror.
func (b *TermsBook) Grant(task state.TaskID, terms Terms) {
	if terms.PaidUntil != 0 || len(terms.Lenders) > 0 {
		b.byTask[task], b.unsaved = terms, append(b.unsaved, task)
	}
}

// End forgets the terms of a task that has ended, or is not to start after all.
func (b *TermsBook) End(task state.TaskID) {
	if _, has := b.byTask[task]; has {
		delete(b.byTask, task)
		b.unsaved = append(b.unsaved, task)
	}
}

// Save logs what has changed.
func (b *TermsBook) Save(w *state.Writer) error {
	for _, task := range b.unsaved {
		name := strconv.FormatUint(uint64(task), 10)
		var command state.Command = state.DeleteRecord{RecordKind: termsKind, Name: name}
		if terms, has := b.byTask[task]; has {
			command = state.PutRecord{RecordKind: termsKind, Name: name, Value: terms.encode()}
		}
		if err := w.Do(command); err != nil {
			return fmt.Errorf("recording a task's terms: %w", err)
		}
	}
	b.unsaved = b.unsaved[:0]
	return nil
}

func (t Terms) encode() []byte {
	value := binary.AppendUvarint(nil, uint64(t.PaidUntil))
	for _, lender := range t.Lenders {
		value = binary.AppendUvarint(value, uint64(lender))
	}
	return value
}

// decodeTerms returns what comes before anything that cannot be read.
func decodeTerms(value []byte) (t Terms) {
	for first := true; ; first = false {
		number, length := binary.Uvarint(value)
		if length <= 0 {
			return t
		}
		if value = value[length:]; first {
			t.PaidUntil = state.Time(number)
		} else {
			t.Lenders = append(t.Lenders, state.JobID(number))
		}
	}
}

func (o *Occupant) terms() Terms {
	if !o.hasTerms {
		return Terms{}
	}
	return o.Node.Pool.Cluster.options.Terms.byTask[o.Task]
}

// PaidUntil returns until when credit has paid for a task, or 0.
func (o *Occupant) PaidUntil() state.Time { return o.terms().PaidUntil }

// LentBy reports whether a task started in room that was held for a job.
func (o *Occupant) LentBy(j *Job) bool { return o.hasTerms && slices.Contains(o.terms().Lenders, j.ID) }
