package driver

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Limits.
const (
	MaxValueBytes = 1 << 20
	// MaxRoleBytes bounds a role's drivers and entries together, each of which counts overheadBytes more.
	MaxRoleBytes = 128 << 20
	// maxOthersBytes is how far others than holders may fill that. Else tasks that write while
	// their driver is away would keep it from coming back, and the role's other drivers from working.
	maxOthersBytes = MaxRoleBytes / 4 * 3
	overheadBytes  = 256
	maxNameBytes   = 512
	// MaxLaunched and MaxChanged bound the jobs and the entries of one Change.
	MaxLaunched = 256
	MaxChanged  = 4096
)

// RequireEntry refuses a caller who may not read and write an entry of a driver, or all that start so.
func RequireEntry(s *state.State, caller access.Caller, id, name string) error {
	role, key, found := strings.Cut(name, "/")
	if !found || len(name) > maxNameBytes {
		return refusal.Field("name", "%.80q cannot name an entry; write ROLE/KEY in up to %d bytes", name, maxNameBytes)
	} else if err := job.CheckName("name", "role", role); err != nil {
		return err
	} else if caller.Task == nil || caller.Task.EntriesOf == nil {
		return caller.RequireMember(s, role)
	}
	own := caller.Task.EntriesOf
	if _, rest, _ := strings.Cut(key, "/"); id != own.Env || role != own.Role || !strings.HasPrefix(rest, own.Name+"/") {
		return refusal.New(refusal.Denied, "the token of task %s is only for the entries %s/KIND/%s/KEY of driver %s; name one of those", caller.Task.ID, own.Role, own.Name, own.Env)
	}
	return nil
}

// JobOf returns the job that an entry of a driver stands for, if it stands for one.
func JobOf(id, name string) (job.Key, bool) {
	role, key, _ := strings.Cut(name, "/")
	return job.Key{Role: role, Env: id, Name: key}, !strings.Contains(key, "/")
}

// NameOf returns the name of a job's entry.
func NameOf(key job.Key) string { return key.Role + "/" + key.Name }

// Entry returns the value of an entry.
func Entry(s *state.State, id, name string) ([]byte, bool) {
	record, found := s.Record(entryKind, id+"/"+name)
	return record.Value, found
}

// Entries yields the names of a driver's entries that start with a prefix, in order.
func Entries(s *state.State, id, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for record := range s.Records(entryKind, id+"/"+prefix) {
			if !yield(record.Name[len(id)+1:]) {
				return
			}
		}
	}
}

// Change is what a driver does in one commit, in the order of these fields.
type Change struct {
	Kill, Delete []string
	Put          map[string][]byte
	Launches     []Launch
	// Note becomes the message of the tasks that are killed.
	Note string
	// ByOthers is set unless it comes from the driver's holder.
	ByOthers bool
}

// Launch is jobs to start, with the value of each one's entry.
type Launch struct {
	engine.Launch
	Values [][]byte
	// Tied jobs are all killed once one of them fails or is killed.
	Tied bool
	// Refused is set once it is known that they do not start.
	Refused error
}

// Apply makes a change for a member of its entries' roles. If a launch is refused the rest goes ahead.
func (c Change) Apply(e *engine.Engine, caller access.Caller, d Driver) error {
	s, use := e.State(), uses{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.Delete))) {
		if _, again := c.Put[name]; !again {
			use.postRemoval(s, d, name)
		}
	}
	for name, value := range c.Put {
		// Else a driver could claim, and so kill with its end, a job that it has not started.
		_, exists := Entry(s, d.ID, name)
		if _, ofJob := JobOf(d.ID, name); ofJob && !exists {
			delete(c.Put, name)
			continue
		}
		use.postEntry(s, d, name, value)
	}
	most := int64(MaxRoleBytes)
	if c.ByOthers {
		most = maxOthersBytes
	}
	if err := use.admit(s, most); err != nil {
		return err
	}
	if err := c.write(e, d); err != nil {
		return err
	}
	return c.launch(e, caller, d)
}

func (c Change) write(e *engine.Engine, d Driver) error {
	s, use := e.State(), uses{}
	for _, name := range slices.Concat(c.Kill, c.Delete) {
		key, ofJob := JobOf(d.ID, name)
		if _, exists := Entry(s, d.ID, name); ofJob && exists {
			if err := cmp.Or(kill(e, key, c.Note), untie(e, key, c.Note)); err != nil {
				return err
			}
		}
	}
	for _, name := range c.Delete {
		use.postRemoval(s, d, name)
		if err := e.Do(state.DeleteRecord{RecordKind: entryKind, Name: d.ID + "/" + name}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Put)) {
		use.postEntry(s, d, name, c.Put[name])
		if err := e.Do(state.PutRecord{RecordKind: entryKind, Name: d.ID + "/" + name, Value: c.Put[name]}); err != nil {
			return err
		}
	}
	return e.Do(use.commands(s)...)
}

// kill stops a job of a driver's, unless that has ended.
func kill(e *engine.Engine, key job.Key, note string) error {
	if !isOpen(e.State(), key) {
		return nil
	}
	d, err := Find(e.State(), key.Env)
	if err != nil {
		return err
	}
	return e.KillInTurns(access.Caller{User: d.User, Admin: true}, key, nil, note)
}

func isOpen(s *state.State, key job.Key) bool {
	j := s.JobByKey(key)
	return j != nil && j.Outcome == state.Open
}

func (c Change) launch(e *engine.Engine, caller access.Caller, d Driver) error {
	var admitted []*Launch
	var launches []engine.Launch
	use := uses{}
	for i := range c.Launches {
		l := &c.Launches[i]
		for at, spec := range l.Jobs {
			if spec.Key.Env != d.ID || !slices.Contains(d.Roles, spec.Key.Role) {
				l.Refused = cmp.Or[error](l.Refused, refusal.Field("job", "job %s is not one of driver %s; name it ROLE/%[2]s/NAME with one of the driver's roles", spec.Key, d.ID))
			}
			use.postEntry(e.State(), d, NameOf(spec.Key), l.Values[at])
		}
		if l.Refused = cmp.Or(l.Refused, use.admit(e.State(), MaxRoleBytes)); l.Refused == nil {
			admitted, launches = append(admitted, l), append(launches, l.Launch)
		}
	}
	if len(launches) == 0 {
		return nil
	}
	entries := Change{Put: map[string][]byte{}}
	for i, refused := range e.Launch(caller, launches) {
		l := admitted[i]
		if l.Refused = refused; refused != nil {
			continue
		}
		for at, spec := range l.Jobs {
			entries.Put[NameOf(spec.Key)] = l.Values[at]
		}
		if l.Tied {
			if err := tie(e, l.Jobs); err != nil {
				return err
			}
		}
	}
	return entries.write(e, d)
}

// use is what a role's drivers take. A driver counts for the first of its roles.
type use struct {
	Drivers int   `cbor:"1,keyasint,omitempty"`
	Bytes   int64 `cbor:"2,keyasint,omitempty"`
}

// uses is changes to that, by role.
type uses map[string]use

func (u uses) post(role string, drivers, bytes int) {
	u[role] = use{u[role].Drivers + drivers, u[role].Bytes + int64(bytes)}
}

func (u uses) postDriver(d Driver, sign int) {
	u.post(d.Roles[0], sign, sign*(overheadBytes+len(d.Info)))
}

func (u uses) postRemoval(s *state.State, d Driver, name string) {
	if value, exists := Entry(s, d.ID, name); exists {
		role, _, _ := strings.Cut(name, "/")
		u.post(role, 0, -(overheadBytes + len(name) + len(value)))
	}
}

func (u uses) postEntry(s *state.State, d Driver, name string, value []byte) {
	u.postRemoval(s, d, name)
	role, _, _ := strings.Cut(name, "/")
	u.post(role, 0, overheadBytes+len(name)+len(value))
}

func (u uses) after(s *state.State, role string) (total use) {
	if record, found := s.Record(useKind, role); found {
		_ = cbor.Unmarshal(record.Value, &total) // only commands writes it
	}
	return use{total.Drivers + u[role].Drivers, total.Bytes + u[role].Bytes}
}

// admit refuses only growth, so that a role at its limit can shrink.
func (u uses) admit(s *state.State, mostBytes int64) error {
	for role, change := range u {
		switch total := u.after(s, role); {
		case change.Drivers > 0 && total.Drivers > MaxPerRole:
			return refusal.New(refusal.Exhausted, "role %s has reached its limit of %d drivers; end one", role, MaxPerRole)
		case change.Bytes > 0 && total.Bytes > mostBytes:
			return refusal.New(refusal.Exhausted, "the drivers of role %s would keep more than their limit of %d MiB; delete entries, or end a driver", role, mostBytes>>20)
		}
	}
	return nil
}

func (u uses) commands(s *state.State) (commands []state.Command) {
	for _, role := range slices.Sorted(maps.Keys(u)) {
		if total := u.after(s, role); total == (use{}) {
			commands = append(commands, state.DeleteRecord{RecordKind: useKind, Name: role})
		} else if u[role] != (use{}) {
			commands = append(commands, put(useKind, role, total))
		}
	}
	return commands
}
