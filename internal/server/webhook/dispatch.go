package webhook

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// Timing says how patient deliveries are.
type Timing struct {
	// Timeout bounds one attempt, and Attempts how many a delivery gets.
	Timeout  time.Duration
	Attempts int
	// The pause between attempts doubles from FirstPause up to LongestPause.
	FirstPause, LongestPause time.Duration
	// SaveAfter is how long progress gathers before it is logged, and so about
	// how much a new leader repeats.
	SaveAfter time.Duration
}

// DefaultTiming rides out a receiver that is away for about ten minutes.
func DefaultTiming() Timing {
	return Timing{Timeout: 10 * time.Second, Attempts: 16, FirstPause: time.Second, LongestPause: time.Minute, SaveAfter: 5 * time.Second}
}

// Config is what a Dispatcher is made of.
type Config struct {
	Replica *replica.Replica
	// ClusterKey is called only while the replica leads.
	ClusterKey func() ([]byte, error)
	// Describe returns an event as a hook is sent it, or nil if its filters leave it out.
	Describe func(*state.State, *Hook, state.Event) *stintv1.Event
	Logger   *slog.Logger
	// Timing defaults to DefaultTiming.
	Timing Timing
}

// Dispatcher runs a courier for each hook while its replica leads.
type Dispatcher struct {
	config Config

	mu       sync.Mutex
	couriers map[string]*courier
}

// Start returns a dispatcher, which lasts as long as its replica.
func Start(config Config) *Dispatcher {
	config.Timing = cmp.Or(config.Timing, DefaultTiming())
	d := &Dispatcher{config: config, couriers: map[string]*courier{}}
	config.Replica.Lead(d.lead)
	return d
}

// Status is a hook and its progress.
type Status struct {
	Hook
	Progress
}

// List returns a view's hooks in order of name, with progress that is not yet logged.
func (d *Dispatcher) List(view *state.State) []Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	var list []Status
	for record := range view.Records(hookKind, "") {
		hook, progress, err := load(view, record.Name)
		if c := d.couriers[hook.Name]; err != nil {
			progress.Error = err.Error()
		} else if c != nil && c.hook.ID == hook.ID {
			progress = c.progressNow()
		}
		list = append(list, Status{hook, progress})
	}
	return list
}

func (d *Dispatcher) lead(term *replica.Term) {
	var running sync.WaitGroup
	defer running.Wait()
	defer d.staff(term, state.New(), &running) // no hooks, so no couriers
	d.staff(term, term.First(), &running)
	for batches, ok := term.Next(); ok; batches, ok = term.Next() {
		if slices.ContainsFunc(batches, changesHooks) {
			d.staff(term, batches[len(batches)-1].View, &running)
		}
	}
}

func changesHooks(batch engine.Batch) bool {
	for i := range batch.Changes {
		if change := &batch.Changes[i]; change.Kind == state.RecordChanged && strings.HasPrefix(change.Name, hookKind+"/") {
			return true
		}
	}
	return false
}

// staff gives each of a view's hooks a courier, and dismisses the rest.
func (d *Dispatcher) staff(term *replica.Term, view *state.State, running *sync.WaitGroup) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, c := range d.couriers {
		if !c.servesIn(view) {
			c.dismiss()
			delete(d.couriers, name)
		}
	}
	for record := range view.Records(hookKind, "") {
		if d.couriers[record.Name] != nil {
			continue
		}
		hook, progress, err := load(view, record.Name)
		if err != nil {
			d.config.Logger.Error("webhook is not delivered", "error", err)
			continue
		}
		ctx, dismiss := context.WithCancel(term.Context())
		c := &courier{Config: &d.config, term: term, hook: hook, dismiss: dismiss, progress: progress, saved: progress}
		d.couriers[hook.Name] = c
		running.Go(func() { c.run(ctx) })
	}
}
