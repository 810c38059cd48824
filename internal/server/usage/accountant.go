package usage

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// While tasks run, usage is booked this often; and this soon after a task
	// has come or gone.
	bookEvery = time.Hour
	bookSoon  = time.Minute
	// A booking reads all tasks, so even urgent ones are this far apart.
	bookingPause = time.Second
	// A new leader waits this long at most to hear what ended while none led.
	agentsWait = 30 * time.Second
)

// Accountant books usage and reports it, while its replica leads.
type Accountant struct {
	log *slog.Logger

	mu sync.Mutex
	// unbooked has no view while the replica does not lead.
	unbooked   unbooked
	unreadable error
	// followed is closed and replaced when the above change.
	followed chan struct{}
}

// Start has an accountant follow each term of a replica's.
func Start(r *replica.Replica, log *slog.Logger) *Accountant {
	a := &Accountant{log: log, followed: make(chan struct{})}
	r.Lead(a.lead)
	return a
}

// Report answers a query with all that a view holds, and perhaps more.
func (a *Accountant) Report(ctx context.Context, view *state.State, q Query, now state.Time) (Report, error) {
	patience := time.NewTimer(5 * time.Second)
	defer patience.Stop()
	for {
		u, followed, err := a.current()
		if err != nil {
			return Report{}, err
		}
		if u.view != nil && u.view.Version() >= view.Version() {
			return u.report(q, now)
		}
		select {
		case <-followed:
		case <-patience.C:
			return Report{}, replica.ErrNotLeader
		case <-ctx.Done():
			return Report{}, ctx.Err()
		}
	}
}

func (a *Accountant) current() (unbooked, <-chan struct{}, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unbooked, a.followed, a.unreadable
}

func (a *Accountant) publish(u unbooked, unreadable error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.followed)
	a.unbooked, a.unreadable, a.followed = u, unreadable, make(chan struct{})
}

func (a *Accountant) lead(term *replica.Term) {
	u, err := resume(term.First())
	if a.publish(u, err); err != nil {
		a.log.Error("usage is not accounted", "error", err)
		return
	}
	defer a.publish(unbooked{}, nil)
	needs := [...]chan struct{}{soon: make(chan struct{}, 1), atOnce: make(chan struct{}, 1)}
	var booking sync.WaitGroup
	defer booking.Wait()
	booking.Go(func() { a.bookWhenDue(term, needs[soon], needs[atOnce]) })
	for batches, ok := term.Next(); ok; batches, ok = term.Next() {
		need := noHurry
		for _, batch := range batches {
			need = max(need, u.follow(batch.Entry, batch.Changes, batch.View))
		}
		a.publish(u, nil)
		select {
		case needs[need] <- struct{}{}:
		default:
		}
	}
}

// awaitAgents keeps the time without a leader from being booked to tasks that
// had ended, since a booking is final.
func (a *Accountant) awaitAgents(term *replica.Term) {
	ctx, cancel := context.WithTimeout(term.Context(), agentsWait)
	defer cancel()
	for node := range term.First().Nodes() {
		for node.ActiveTasks > 0 && node.Status == state.NodeUp {
			u, followed, _ := a.current()
			if now := u.view.Node(node.ID); now == nil || now.Epoch != node.Epoch {
				break
			}
			select {
			case <-followed:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (a *Accountant) bookWhenDue(term *replica.Term, neededSoon, neededAtOnce <-chan struct{}) {
	a.awaitAgents(term)
	ended := term.Context().Done()
	for {
		due, hurried := time.After(bookEvery), neededSoon
		for waiting := true; waiting; {
			select {
			case <-ended:
				return
			case <-hurried:
				due, hurried = time.After(bookSoon), nil
			case <-neededAtOnce:
				waiting = false
			case <-due:
				waiting = false
			}
		}
		if err := a.book(term); err != nil && term.Context().Err() == nil {
			a.log.Error("usage was not booked", "error", err)
		}
		select {
		case <-ended:
			return
		case <-time.After(bookingPause):
		}
	}
}

// book writes whole sheets, so it does no harm if it has not yet seen the last
// booking.
func (a *Accountant) book(term *replica.Term) error {
	u, _, _ := a.current()
	commands, err := u.booking()
	if err != nil || len(commands) == 0 {
		return err
	}
	return term.Do(term.Context(), func(e *engine.Engine) error { return e.Do(commands...) })
}

// booking returns the commands that book all usage up to the view's time. A
// later time would not do, as entries in flight may be stamped before it.
func (u unbooked) booking() ([]state.Command, error) {
	if !u.any() {
		return nil, nil
	}
	return commandsToBook(u.view, u.tally(u.view.Now()), u.view.Now())
}
