// Package driver keeps the records of programs that start jobs and answer for
// them, such as Mesos frameworks: who they are, and the entries in which they
// note what they must not forget. It ends those that stay away too long.
//
// All of it lies in the state's records, so it commits together with the jobs
// that it is about, and a new leader has it.
package driver

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Limits.
const (
	MaxInfoBytes   = 64 << 10
	MaxRoles       = 64
	MaxPerRole     = 1000
	maxHolderBytes = 256
	// keptEnded is how many drivers that have ended are remembered.
	keptEnded = 1000
	// endedInOneTurn bounds the entries that End deletes while others wait.
	endedInOneTurn = 2000
)

// The kinds of record.
const (
	liveKind   = "driver"
	endedKind  = "driver-ended"
	entryKind  = "driver-entry" // named ID/ROLE/KEY
	useKind    = "driver-use"   // named ROLE
	tieKind    = "driver-tie"   // named after a job, with the name of its tie as value
	memberKind = "driver-tied"  // named TIE/JOB
)

// Driver is the value of a record.
type Driver struct {
	ID      string        `cbor:"-"`
	Kind    string        `cbor:"1,keyasint,omitempty"`
	User    string        `cbor:"2,keyasint"`
	Roles   []string      `cbor:"3,keyasint"`
	Timeout time.Duration `cbor:"4,keyasint,omitempty"`
	Info    []byte        `cbor:"5,keyasint,omitempty"`
	Holder  string        `cbor:"6,keyasint,omitempty"`
	Created state.Time    `cbor:"7,keyasint,omitempty"`
	Ended   state.Time    `cbor:"8,keyasint,omitempty"`
	Title   string        `cbor:"9,keyasint,omitempty"`
}

// Validate checks what its user states.
func (d Driver) Validate() error {
	err := cmp.Or(job.CheckName("id", "driver's id", d.ID), job.CheckName("kind", "driver's kind", d.Kind))
	for _, role := range d.Roles {
		err = cmp.Or(err, job.CheckName("roles", "role", role))
	}
	switch {
	case err != nil:
		return err
	case len(d.Roles) == 0 || len(d.Roles) > MaxRoles:
		return refusal.Field("roles", "the driver has %d roles; give it 1 to %d", len(d.Roles), MaxRoles)
	case len(d.Info) > MaxInfoBytes:
		return refusal.Field("info", "the driver's info is %d KiB; shorten it to %d KiB", len(d.Info)>>10, MaxInfoBytes>>10)
	case len(d.Title) > job.MaxTitleBytes:
		return refusal.Field("title", "the driver's title is %d bytes long; shorten it to %d", len(d.Title), job.MaxTitleBytes)
	case d.Timeout < 0 || d.Timeout > job.MaxDuration:
		return refusal.Field("timeout", "the driver's timeout is %s; give one from 0s to 10 years", d.Timeout)
	case d.Holder == "" || len(d.Holder) > maxHolderBytes:
		return refusal.Field("holder", "the holder is %d bytes long; give one of 1 to %d", len(d.Holder), maxHolderBytes)
	}
	return nil
}

func decode(record state.Record) (d Driver) {
	_ = cbor.Unmarshal(record.Value, &d) // only put writes it
	d.ID = record.Name
	return d
}

func put(kind, name string, value any) state.Command {
	encoded, _ := cbor.Marshal(value) // its types are plain
	return state.PutRecord{RecordKind: kind, Name: name, Value: encoded}
}

// Find returns a driver that has not ended.
func Find(s *state.State, id string) (Driver, error) {
	if record, live := s.Record(liveKind, id); live {
		return decode(record), nil
	}
	if _, ended := s.Record(endedKind, id); ended {
		return Driver{}, refusal.New(refusal.NotFound, "driver %s has ended; register another", id)
	}
	return Driver{}, refusal.New(refusal.NotFound, "there is no driver %.200q; register it first", id)
}

// Known reports whether there is a driver with an id, or was lately.
func Known(s *state.State, id string) bool {
	_, live := s.Record(liveKind, id)
	_, ended := s.Record(endedKind, id)
	return live || ended
}

// All yields the drivers that have not ended, and then those that have, each in order of id.
func All(s *state.State) iter.Seq[Driver] {
	return func(yield func(Driver) bool) {
		for _, kind := range []string{liveKind, endedKind} {
			for record := range s.Records(kind, "") {
				if !yield(decode(record)) {
					return
				}
			}
		}
	}
}

// RequireOwner refuses anyone but administrators and the driver's user, while that is a member of its roles.
func (d Driver) RequireOwner(s *state.State, caller access.Caller) error {
	if !caller.Admin && caller.User != d.User {
		return refusal.New(refusal.Denied, "driver %s belongs to user %s, not to %s; use a token of theirs", d.ID, d.User, caller.User)
	}
	for _, role := range d.Roles {
		if err := caller.RequireMember(s, role); err != nil {
			return err
		}
	}
	return nil
}

// RequireHolder refuses a copy of the program that another has taken over from.
func (d Driver) RequireHolder(holder string) error {
	if holder != d.Holder {
		return refusal.New(refusal.Conflict, "another holder has taken over driver %s; stop this one", d.ID)
	}
	return nil
}

// Put registers or changes a valid driver for a member of its roles.
func Put(e *engine.Engine, caller access.Caller, d Driver) error {
	s, use := e.State(), uses{}
	old, err := Find(s, d.ID)
	if _, ended := s.Record(endedKind, d.ID); ended {
		return err
	}
	if d.User, d.Created = caller.User, e.Now(); err == nil {
		if !caller.Admin && caller.User != old.User {
			return old.RequireOwner(s, caller)
		}
		d.User, d.Created = old.User, old.Created
		use.postDriver(old, -1)
	}
	use.postDriver(d, 1)
	if err := use.admit(s, MaxRoleBytes); err != nil {
		return err
	}
	return e.Do(append(use.commands(s), put(liveKind, d.ID, d))...)
}

// End kills a driver's jobs and deletes its entries. Of very many it does a part,
// and returns engine.ErrUnfinished. The note becomes the tasks' message.
func End(e *engine.Engine, d Driver, note string) error {
	s := e.State()
	var names []string
	for name := range Entries(s, d.ID, "") {
		if names = append(names, name); len(names) == endedInOneTurn {
			break
		}
	}
	if err := (Change{Delete: names, Note: note}).write(e, d); err != nil || len(names) == endedInOneTurn {
		return cmp.Or(err, engine.ErrUnfinished)
	}
	use := uses{}
	use.postDriver(d, -1)
	d.Ended, d.Holder = e.Now(), ""
	commands := append(use.commands(s), state.DeleteRecord{RecordKind: liveKind, Name: d.ID}, put(endedKind, d.ID, d))
	if ended := slices.Collect(s.Records(endedKind, "")); len(ended) >= keptEnded {
		oldest := slices.MinFunc(ended, func(a, b state.Record) int { return cmp.Compare(a.Changed, b.Changed) })
		commands = append(commands, state.DeleteRecord{RecordKind: endedKind, Name: oldest.Name})
	}
	return e.Do(commands...)
}
