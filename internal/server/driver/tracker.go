package driver

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// firstAttachment is the least time that a driver is given to attach, when it
// registers and when a server begins to lead.
const firstAttachment = 2 * time.Minute

// Tracker follows the commits for all drivers at once, so that one with nothing
// to hear costs nothing. It does not even do that until the cluster has a driver.
type Tracker struct {
	replica *replica.Replica
	logger  *slog.Logger
	begin   sync.Once

	mu      sync.Mutex
	term    *replica.Term
	watches map[string][]*Watch
	// timers has one for each driver that is detached.
	timers map[string]*time.Timer
}

// Track returns the tracker of a server.
func Track(r *replica.Replica, logger *slog.Logger) *Tracker {
	t := &Tracker{replica: r, logger: logger}
	r.Lead(func(term *replica.Term) {
		term.Unsubscribe()
		for range term.First().Records(liveKind, "") {
			t.Begin()
			break
		}
	})
	return t
}

// Begin must be called before a driver is registered.
func (t *Tracker) Begin() {
	t.begin.Do(func() {
		t.mu.Lock()
		t.watches, t.timers = map[string][]*Watch{}, map[string]*time.Timer{}
		t.mu.Unlock()
		t.replica.Lead(t.follow)
	})
}

func (t *Tracker) follow(term *replica.Term) {
	t.mu.Lock()
	t.term = term
	for record := range term.First().Records(liveKind, "") {
		t.await(decode(record), firstAttachment)
	}
	for record := range term.First().Records(tieKind, "") {
		t.untieSoon(term.First(), keyOf(record.Name))
	}
	t.mu.Unlock()
	// modes has the maintenance in which each node was last seen.
	modes := map[state.NodeID]state.Mode{}
	for batches, leads := term.Next(); leads; batches, leads = term.Next() {
		t.mu.Lock()
		for _, batch := range batches {
			t.note(batch, modes)
		}
		t.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range t.timers {
		t.stopTimer(id)
	}
	t.term = nil
}

func (t *Tracker) note(batch engine.Batch, modes map[state.NodeID]state.Mode) {
	view := batch.View
	var last state.JobID
	noteJob := func(id state.JobID) {
		if id == last || len(t.watches) == 0 {
			return
		}
		if last = id; view.Job(id) != nil {
			t.markJob(view, view.Job(id).Key)
		}
	}
	for i := range batch.Changes {
		switch change := &batch.Changes[i]; change.Kind {
		case state.JobChanged:
			if j := view.Job(change.Job); j != nil && j.Outcome != state.Open {
				t.untieSoon(view, j.Key)
			}
			noteJob(change.Job)
		case state.TaskChanged, state.AllocationChanged:
			noteJob(change.Job)
		case state.RecordChanged:
			t.noteRecord(view, change.Name)
		case state.NodeChanged:
			n := view.Node(change.Node)
			if mode, seen := modes[change.Node]; n != nil && (!seen || mode != n.Mode) {
				modes[n.ID] = n.Mode
				for task := range view.NodeTasks(n.ID) {
					noteJob(task.Job)
				}
			}
		}
	}
}

func (t *Tracker) markJob(view *state.State, key job.Key) {
	if watches := t.watches[key.Env]; len(watches) > 0 {
		mark(watches, view, NameOf(key))
	}
}

func (t *Tracker) noteRecord(view *state.State, key string) {
	switch kind, name, _ := strings.Cut(key, "/"); kind {
	case entryKind:
		id, name, _ := strings.Cut(name, "/")
		mark(t.watches[id], view, name)
	case liveKind:
		t.stopTimer(name)
		if d, err := Find(view, name); err == nil {
			t.await(d, firstAttachment)
		}
		for _, w := range t.watches[name] {
			w.wake(view)
		}
	}
}

func (t *Tracker) stopTimer(id string) {
	if timer := t.timers[id]; timer != nil {
		timer.Stop()
		delete(t.timers, id)
	}
}

// await ends a driver unless it is attached, or attaches in time.
func (t *Tracker) await(d Driver, atLeast time.Duration) {
	term := t.term
	if term == nil || t.attached(d) {
		return
	}
	t.stopTimer(d.ID)
	t.timers[d.ID] = time.AfterFunc(max(d.Timeout, atLeast), func() {
		err := engine.ErrUnfinished
		for errors.Is(err, engine.ErrUnfinished) {
			err = term.Do(term.Context(), func(e *engine.Engine) error {
				now, gone := Find(e.State(), d.ID)
				if gone != nil || now.Holder != d.Holder || t.Attached(now) {
					return nil
				}
				return End(e, now, "its driver stayed away for longer than its timeout of "+now.Timeout.String())
			})
		}
		if err != nil && term.Context().Err() == nil {
			t.logger.Error("cannot end a driver that has timed out", "driver", d.ID, "error", err)
		}
	})
}

// Attached reports whether a driver's holder is watching it.
func (t *Tracker) Attached(d Driver) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.attached(d)
}

func (t *Tracker) attached(d Driver) bool {
	return d.Holder != "" && slices.ContainsFunc(t.watches[d.ID], func(w *Watch) bool { return w.holder == d.Holder })
}

// Watch gathers the names of a driver's entries that may have changed.
type Watch struct {
	// Ready is sent on when Take may have something.
	Ready chan struct{}

	tracker            *Tracker
	id, holder, prefix string
	changed            map[string]struct{}
	view               *state.State
}

// Watch follows the entries that start with a prefix, and with a holder attaches
// the driver. It misses no change after the view that is current when it returns.
func (t *Tracker) Watch(id, holder, prefix string) *Watch {
	t.Begin()
	w := &Watch{Ready: make(chan struct{}, 1), tracker: t, id: id, holder: holder, prefix: prefix}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches[id] = append(t.watches[id], w)
	return w
}

func mark(watches []*Watch, view *state.State, name string) {
	for _, w := range watches {
		if strings.HasPrefix(name, w.prefix) {
			if w.changed == nil {
				w.changed = map[string]struct{}{}
			}
			w.changed[name] = struct{}{}
			w.wake(view)
		}
	}
}

func (w *Watch) wake(view *state.State) {
	w.view = view
	select {
	case w.Ready <- struct{}{}:
	default:
	}
}

// Take returns the names since the last call, and a view that has those changes; or nil.
func (w *Watch) Take() (map[string]struct{}, *state.State) {
	w.tracker.mu.Lock()
	defer w.tracker.mu.Unlock()
	changed, view := w.changed, w.view
	w.changed, w.view = nil, nil
	return changed, view
}

// Close ends the watch. If its reader has left, the driver's timeout begins; if
// this server has ceased to lead, that is for the next leader to count.
func (w *Watch) Close(readerLeft bool) {
	t := w.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watches[w.id] = slices.DeleteFunc(t.watches[w.id], func(other *Watch) bool { return other == w }); len(t.watches[w.id]) == 0 {
		delete(t.watches, w.id)
	}
	if d, err := Find(t.replica.View(), w.id); err == nil && d.Holder == w.holder {
		if readerLeft {
			t.await(d, 0)
		} else {
			t.await(d, firstAttachment)
		}
	}
}
