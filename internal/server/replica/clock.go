package replica

// The state's time must go on evenly from one leader to the next, whatever their
// wall clocks say. Each server counts it on its machine's uptime, and followers
// keep asking the leader for it. Only when no server that is up has been told,
// as after an outage of all, do wall clocks say how much time has passed.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// lookEvery is how soon an idle leader notices that its clock has been set.
	lookEvery = time.Second
	// compareEvery is how often servers compare their clocks.
	compareEvery = 5 * time.Second
	// notableSkew is the difference between two clocks that users are warned of.
	notableSkew = 2 * time.Second
)

// Clock reads a machine's wall clock and its uptime, which nobody can set, at one moment.
type Clock func() (wall time.Time, up time.Duration)

func machineClock() (time.Time, time.Duration) {
	for {
		// A pause between the two readings would look like a clock that was set.
		if wall, up := time.Now(), uptime(); time.Since(wall) < state.ClockTolerance/10 {
			return wall, up
		}
	}
}

// Reading is what a server knows of the time.
type Reading struct {
	Wall state.Time
	// Elapsed is the state's time, or 0 if the server has neither led nor been told.
	Elapsed state.Time
}

type timekeeper struct {
	clock Clock

	mu sync.Mutex
	// boot is the state's time at an uptime of 0, if known.
	boot  state.Time
	known bool
	// skews has how far other servers' wall clocks are ahead of this one's.
	skews map[string]time.Duration
}

func (k *timekeeper) read() Reading {
	k.mu.Lock()
	defer k.mu.Unlock()
	wall, up := k.clock()
	if !k.known {
		return Reading{Wall: state.TimeOf(wall)}
	}
	return Reading{state.TimeOf(wall), k.boot + state.Time(up.Milliseconds())}
}

func (k *timekeeper) set(now state.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, up := k.clock()
	k.boot, k.known = now-state.Time(up.Milliseconds()), true
}

// ReadClock returns this server's reading.
func (r *Replica) ReadClock() Reading { return r.time.read() }

// Now returns the state's time.
func (r *Replica) Now() state.Time { return r.ReadClock().estimate(r.View()) }

func (r Reading) estimate(view *state.State) state.Time {
	if r.Elapsed == 0 {
		return max(r.Wall-view.Clock().Offset(), view.Now())
	}
	return max(r.Elapsed, view.Now())
}

// Now returns the state's time.
func (t *Term) Now() state.Time { return t.replica.Now() }

// keepTime gives an engine the time, and logs it if the wall clock has been set.
func (r *Replica) keepTime(e *engine.Engine) error {
	reading := r.time.read()
	e.SetTime(reading.Elapsed)
	jump := func() time.Duration { return reading.Wall.Sub(reading.Elapsed + e.State().Clock().Offset()) }
	if by := jump(); by.Abs() > state.ClockTolerance {
		r.config.Logger.Warn("the cluster's clock jumps; cron follows it, and durations do not", "by", by)
		if err := e.Do(state.SetClock{Offset: reading.Wall - reading.Elapsed}); err != nil {
			return err
		}
	}
	// What is too little to log goes into the elapsed time, so that cron is never early.
	if by := jump(); by.Abs() > time.Millisecond {
		r.time.set(reading.Elapsed.Add(by))
	}
	return nil
}

// answer is another server's reading, which it took between sent and received.
type answer struct {
	from                 string
	read, sent, received Reading
}

// askClocks yields the answers that come within a time.
func (r *Replica) askClocks(servers []Member, patience time.Duration) func(func(answer) bool) {
	return func(yield func(answer) bool) {
		ctx, cancel := context.WithTimeout(r.ctx, patience)
		defer cancel()
		answers := make(chan *answer, len(servers))
		for _, server := range servers {
			go func() {
				sent := r.time.read()
				if read, err := r.config.AskClock(ctx, server); err == nil && read.Wall != 0 {
					answers <- &answer{server.Name, read, sent, r.time.read()}
				} else {
					answers <- nil
				}
			}()
		}
		for range servers {
			if a := <-answers; a != nil && !yield(*a) {
				return
			}
		}
	}
}

// adopt takes another server's elapsed time, as far as it disproves this one's.
func (r *Replica) adopt(a answer) {
	latest := a.read.Elapsed + max(a.received.Wall-a.sent.Wall, 0)
	r.time.set(min(max(r.time.read().estimate(r.View()), a.read.Elapsed), latest))
}

func (a answer) skew() time.Duration {
	return a.read.Wall.Sub(min(max(a.read.Wall, a.sent.Wall), a.received.Wall))
}

func (r *Replica) others(status Status) []Member {
	if r.config.AskClock == nil {
		return nil
	}
	return slices.DeleteFunc(status.Servers, func(m Member) bool { return m.Name == r.config.Name })
}

// takeUpTime settles the time with which a new leader starts.
func (r *Replica) takeUpTime() {
	if own := r.time.read(); own.Elapsed == 0 {
		// The shortest outage that any clock allows hastens nothing.
		var behind time.Duration
		for a := range r.askClocks(r.others(r.Status()), r.config.ElectionTimeout) {
			if behind = min(behind, a.skew()); a.read.Elapsed != 0 {
				r.adopt(a)
				break
			}
		}
		own = r.time.read()
		own.Wall = own.Wall.Add(behind)
		r.time.set(own.estimate(r.View()))
	}
	r.time.set(r.Now())
}

// compareClocks has the leader ask every server for the time, and the others ask the leader.
func (r *Replica) compareClocks() {
	for r.ctx.Err() == nil {
		status := r.Status()
		asked := slices.DeleteFunc(r.others(status), func(m Member) bool { return !status.Leading && m.Name != status.Leader })
		skews, pause := map[string]time.Duration{}, compareEvery
		for a := range r.askClocks(asked, askTimeout) {
			if skews[a.from] = a.skew(); a.from == status.Leader && a.read.Elapsed != 0 && !r.Leading() {
				r.adopt(a)
			}
		}
		r.time.mu.Lock()
		r.time.skews = skews
		if !r.time.known {
			pause = r.config.ElectionTimeout / 5
		}
		r.time.mu.Unlock()
		ctx, cancel := context.WithTimeout(r.ctx, pause)
		_, _ = r.Await(ctx, func(now Status) bool { return now.Leader != status.Leader || now.Leading != status.Leading })
		cancel()
	}
}

// Skews returns how far other servers' wall clocks were lately ahead of this
// one's. The leader knows it of all that answer, and the others of the leader.
func (r *Replica) Skews() map[string]time.Duration {
	r.time.mu.Lock()
	defer r.time.mu.Unlock()
	return r.time.skews
}

// SkewWarning tells the leader's users of clocks that differ from its own, or is "".
func (r *Replica) SkewWarning() string {
	var parts []string
	skews := r.Skews()
	for _, name := range slices.Sorted(maps.Keys(skews)) {
		if skew := skews[name].Round(time.Second); skew >= notableSkew {
			parts = append(parts, fmt.Sprintf("%s is %s ahead", name, skew))
		} else if skew <= -notableSkew {
			parts = append(parts, fmt.Sprintf("%s is %s behind", name, -skew))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("the servers' clocks differ, and cron follows that of %s: %s; synchronise them", r.config.Name, strings.Join(parts, ", "))
}
