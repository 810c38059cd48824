package usage

import (
	"slices"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	recentSpan  = time.Hour
	samplePause = 5 * time.Second
)

// Subject is a queue in a pool, or else a role.
type Subject struct{ Queue, Pool, Role string }

// Sample is how a subject stood from some time on. Its vectors belong to a view.
type Sample struct {
	At                      state.Time
	Used, Demand, Guarantee resource.Vector
}

func (s Sample) same(other Sample) bool {
	return s.Used.Equal(other.Used) && s.Demand.Equal(other.Demand) && s.Guarantee.Equal(other.Guarantee)
}

func (s Subject) sample(view *state.State, at state.Time) Sample {
	if s.Role != "" {
		account := view.RoleAccount(s.Role)
		return Sample{At: at, Used: account.Used, Demand: account.Waiting}
	}
	q := view.Queues().Get(s.Queue)
	if q == nil {
		return Sample{At: at}
	}
	account := view.QueueAccount(s.Queue, s.Pool)
	return Sample{at, account.Used, account.Waiting, view.Shares(s.Pool)[q.Index].Guarantee}
}

// Recent remembers the last hour of use, in memory. Followers keep it too, so
// that a plot outlives a leader.
type Recent struct {
	mu     sync.Mutex
	series map[Subject][]Sample
}

// Watch samples a replica's views, as they change, until it is closed.
func Watch(r *replica.Replica) *Recent {
	recent := &Recent{series: map[Subject][]Sample{}}
	go func() {
		for {
			view, newer := r.Watch()
			recent.record(view, r.Now())
			pause := time.After(samplePause)
			select {
			case <-newer:
				<-pause
			case <-r.Done():
				return
			}
		}
	}()
	return recent
}

func (r *Recent) record(view *state.State, now state.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	track := func(subject Subject) {
		if r.series[subject] == nil {
			r.series[subject] = []Sample{}
		}
	}
	for _, pool := range view.Pools() {
		for _, q := range view.Queues().Queues() {
			track(Subject{Queue: q.Path, Pool: pool})
		}
	}
	for role := range view.RoleAccounts() {
		track(Subject{Role: role})
	}
	for subject, series := range r.series {
		if sample := subject.sample(view, now); len(series) == 0 || !sample.same(series[len(series)-1]) {
			series = append(series, sample)
		}
		if r.series[subject] = lastHour(series, now); len(r.series[subject]) == 1 && series[len(series)-1].same(Sample{}) {
			delete(r.series, subject)
		}
	}
}

// lastHour keeps the sample that held an hour ago, and those after it.
func lastHour(series []Sample, now state.Time) []Sample {
	for len(series) > 1 && series[1].At <= now.Add(-recentSpan) {
		series = series[1:]
	}
	return series
}

// Samples returns a subject's last hour, ending with how it stands in a view.
func (r *Recent) Samples(subject Subject, view *state.State, now state.Time) []Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	samples := append(slices.Clone(lastHour(r.series[subject], now)), subject.sample(view, now))
	samples[0].At = max(samples[0].At, now.Add(-recentSpan))
	return samples
}

// Thin keeps the first sample, and the last in each of some equal parts of the
// time that they span. With no parts it keeps all.
func Thin(samples []Sample, parts uint32) []Sample {
	if parts == 0 {
		return samples
	}
	first, last := samples[0].At, samples[len(samples)-1].At
	part := func(s Sample) state.Time { return state.Time(parts) * (s.At - first) / (max(last-first, 0) + 1) }
	kept := []Sample{samples[0]}
	for i := 1; i < len(samples); i++ {
		if i == len(samples)-1 || part(samples[i]) != part(samples[i+1]) {
			kept = append(kept, samples[i])
		}
	}
	return kept
}
