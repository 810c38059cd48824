package replica

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/spec"
)

var (
	admin  = access.Caller{User: "root", Admin: true}
	poison = job.Key{Role: "ann", Env: "dev", Name: "poison"}
)

func apply(t *testing.T, text string) func(*engine.Engine) error {
	set, err := spec.Read([]string{"-"}, strings.NewReader(text))
	check(t, err)
	return func(e *engine.Engine) error {
		_, err := e.Apply(admin, set.Documents)
		return err
	}
}

func poisoned(view *state.State) bool {
	j := view.JobByKey(poison)
	return j != nil && j.ActiveTasks() > 0
}

func sound(config Config) Config {
	config.newEngine, config.step, config.apply = engine.New, (*engine.Engine).Step, (*state.State).ApplyEntry
	return config
}

func TestAJobThatBreaksEveryEngineCanBeKilled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		plant func(config *Config, armed *atomic.Bool)
		want  engine.Pause
	}{
		"a panic in the scheduler's step": {func(config *Config, armed *atomic.Bool) {
			config.step = func(e *engine.Engine) error {
				if armed.Load() && e.Paused() < engine.PauseScheduler && poisoned(e.State()) {
					panic("bug")
				}
				return e.Step()
			}
		}, engine.PauseScheduler},
		"an error in the controllers' step": {func(config *Config, armed *atomic.Bool) {
			config.step = func(e *engine.Engine) error {
				if armed.Load() && e.Paused() < engine.PauseAll && poisoned(e.State()) {
					return errors.New("bug")
				}
				return e.Step()
			}
		}, engine.PauseAll},
		"a panic in building the controllers": {func(config *Config, armed *atomic.Bool) {
			config.newEngine = func(view *state.State, now state.Time, options engine.Options) *engine.Engine {
				if armed.Load() && options.Pause < engine.PauseAll && poisoned(view) {
					panic("bug")
				}
				return engine.New(view, now, options)
			}
		}, engine.PauseAll},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var armed atomic.Bool
			config := sound(loneConfig(t.TempDir()))
			c.plant(&config, &armed)
			r := openLeading(t, config)
			check(t, r.Do(t.Context(), apply(t, "[{kind: batch, job: ann/dev/poison, command: x}, {kind: batch, job: bo/dev/sound, command: x}]")))
			check(t, r.Close())

			armed.Store(true)
			r = open(t, config)
			eventually(t, "the part at fault is paused", func() bool {
				faults := r.Status().Faults
				return faults.Pause == c.want && strings.Contains(faults.Cause.Error(), "bug")
			})
			trio{r}.onLeader(t, func(r *Replica) error {
				view, err := r.Current(t.Context())
				if err == nil && !poisoned(view) {
					t.Error("the job cannot be read")
				}
				return err
			})
			trio{r}.onLeader(t, func(r *Replica) error {
				return r.Do(t.Context(), func(e *engine.Engine) error { return e.Kill(admin, poison, nil) })
			})
			eventually(t, "a whole engine runs again", func() bool {
				status := r.Status()
				return status.Leading && status.Faults.Pause == engine.PauseNothing
			})
			view := trio{r}.converge(t)
			check(t, view.Check())
			if j := view.JobByKey(poison); !j.Ended || view.TaskCounts()[job.Pending] != 1 {
				t.Errorf("the job ended as %+v, and the tasks are %v", j, view.TaskCounts())
			}
		})
	}
}

func TestAFaultThatRecursIsTriedEverLessOften(t *testing.T) {
	var b breaker
	var rests []time.Duration
	for range 9 {
		b.trip(errors.New("bug"), false, 2*time.Second)
		rests = append(rests, b.rest/time.Second)
		b.faults.Retry = time.Time{}
		b.next()
	}
	if want := []time.Duration{0, 2, 4, 8, 16, 32, 60, 60, 60}; !slices.Equal(rests, want) {
		t.Errorf("it rests for %d seconds", rests)
	}
}

func TestARequestThatPanicsCostsOnlyItselfHoweverOftenItIsMade(t *testing.T) {
	t.Parallel()
	r := openLeading(t, loneConfig(t.TempDir()))
	for range 4 {
		trio{r}.write(t, "between")
		err := r.Do(t.Context(), func(e *engine.Engine) error {
			_ = note("half", 1)(e)
			panic("bug")
		})
		if err == nil || !strings.Contains(err.Error(), "nothing changed: panic: bug") {
			t.Errorf("got %v", err)
		}
	}
	view, faults := trio{r}.converge(t), r.Status().Faults
	if hasNote(view, "half") || faults.Count != 4 || faults.Pause != engine.PauseNothing {
		t.Errorf("got %+v, and half a request: %v", faults, hasNote(view, "half"))
	}
}

// An agent sends its report again to each new engine.
func TestTheServersOwnRequestThatPanicsIsTurnedAway(t *testing.T) {
	t.Parallel()
	r := openLeading(t, loneConfig(t.TempDir()))
	var refused atomic.Bool
	r.Lead(func(term *Term) {
		if errors.Is(term.Do(term.Context(), func(*engine.Engine) error { panic("bug") }), ErrAllPaused) {
			refused.Store(true)
		}
	})
	eventually(t, "it is refused", refused.Load)
	trio{r}.write(t, "a user's")
}

func TestPausedControllersLetNoTaskEndUnjudged(t *testing.T) {
	t.Parallel()
	r := openLeading(t, loneConfig(t.TempDir()))
	check(t, r.Do(t.Context(), apply(t, "{kind: batch, job: ann/dev/poison, command: x}")))
	options := engine.DefaultOptions()
	options.Pause = engine.PauseAll
	e := engine.New(r.View(), state.TimeOf(time.Now()), options)
	err := e.Do(control.Kill(r.View().JobByKey(poison).ID, job.FirstInstances(1), job.ReasonKilled, ""))
	if _, flushed := e.Flush(); err == nil || flushed {
		t.Errorf("got %v, and an entry: %v", err, flushed)
	}
}

func TestFollowersThatCannotApplyAnEntryKeepTheMajority(t *testing.T) {
	t.Parallel()
	replicas := startTrio(t, 0, func(config *Config) {
		*config = sound(*config)
		config.apply = func(s *state.State, entry state.Entry) error {
			if err := s.ApplyEntry(entry); !hasNote(s, "poison") {
				return err
			}
			panic("bug")
		}
	})
	author := replicas.write(t, "poison")
	for _, r := range replicas.without(author) {
		eventually(t, "it says that it is stuck", func() bool { return r.Status().Stuck != nil })
		if _, err := r.Snapshot(t.Context()); err == nil || r.Err() != nil || hasNote(r.View(), "poison") {
			t.Errorf("a stuck server took a snapshot (%v), halted (%v) or shows half an entry", err, r.Err())
		}
	}
	replicas.onLeader(t, func(r *Replica) error { return r.StepDown(t.Context()) })
	if leader := replicas.write(t, "after"); leader != author || !hasNote(leader.View(), "poison") {
		t.Errorf("%s leads", leader.config.Name)
	}
}
