package agent

import (
	"context"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

const (
	// Use is sampled every minSampleInterval while revocable tasks run or the
	// estimate moves, and ever less often, down to maxSampleInterval, otherwise.
	minSampleInterval = time.Second
	maxSampleInterval = 16 * time.Second
	// offerInterval spaces the offers that nothing makes urgent, since each is
	// a command in the log.
	offerInterval = 30 * time.Second
	// An estimate of use rises at once, and falls by 1/useDecay of the gap at
	// each sample.
	useDecay = 4
	// An offer is changed only by more than 1/offerBand of what is reserved.
	offerBand = 10
)

// offer is the slack that the node lends to revocable tasks.
type offer struct {
	amounts resource.Quantities
	version int
}

func (o offer) proto() *stintv1.AgentSlack {
	slack := &stintv1.AgentSlack{Amounts: map[string]int64{}}
	for name, amount := range o.amounts {
		slack.Amounts[name] = int64(amount)
	}
	return slack
}

// sample is the use of all running tasks at one time.
type sample struct {
	at  time.Time
	use map[string]runner.Usage
}

func (a *Agent) sample() sample { return sample{time.Now(), a.runner.Usage()} }

// cpusSince returns a task's mean use of cpus, if it is in both samples.
func (s sample) cpusSince(earlier sample, task string) (resource.Amount, bool) {
	before, was := earlier.use[task]
	after, is := s.use[task]
	if !was || !is || !s.at.After(earlier.at) {
		return 0, false
	}
	return resource.Amount(float64(max(after.CPU-before.CPU, 0)) / float64(s.at.Sub(earlier.at)) * float64(resource.One)), true
}

// estimator turns samples into offers.
type estimator struct {
	names []string // the resources that are lent

	last      sample
	use       map[string]resource.Quantities // by task
	offered   resource.Quantities
	offeredAt time.Time
	// reserved is what the measured tasks had reserved at the last offer.
	reserved resource.Quantities
}

// observe takes a sample and what each task that is not revocable has reserved.
// It reports whether the offer has changed, and whether it is likely to soon.
func (e *estimator) observe(now sample, owners map[string]resource.Quantities, lending bool) (changed, unsettled bool) {
	use := make(map[string]resource.Quantities, len(owners))
	slack, reserved := resource.Quantities{}, resource.Quantities{}
	fading := resource.Quantities{} // use that has ceased and is still in the estimate
	for task, reservation := range owners {
		cpus, measured := now.cpusSince(e.last, task)
		if !measured {
			unsettled = true // a task lends nothing until it has been measured
			continue
		}
		use[task] = resource.Quantities{resource.CPUs: cpus, resource.Mem: resource.FromBytes(now.use[task].MemoryBytes)}
		for _, name := range e.names {
			if before := e.use[task][name]; before > use[task][name] {
				kept := (before - use[task][name]) * (useDecay - 1) / useDecay
				use[task][name] += kept
				fading[name] += kept
			}
			slack[name] += reservation[name] - use[task][name]
			reserved[name] += reservation[name]
		}
	}
	e.last, e.use = now, use

	var differs, urgent, falling bool
	for _, name := range e.names {
		// One owner may use what another has reserved, so only the sum is slack.
		slack[name] = max(slack[name], 0)
		gap, band := slack[name]-e.offered[name], reserved[name]/offerBand
		falling = falling || fading[name] > band
		if gap > band || -gap > band {
			differs = true
			urgent = urgent || lending && gap < 0 || reserved[name] != e.reserved[name] && (e.offered[name] == 0 || reserved[name] == 0) || gap > 3*band
		}
	}
	// The first estimate replaces whatever an earlier agent offered.
	if e.offered == nil && !unsettled || differs && (urgent || now.at.Sub(e.offeredAt) >= offerInterval) {
		e.offered, e.offeredAt, e.reserved = slack, now.at, reserved
		return true, true
	}
	return false, unsettled || falling
}

// measureSlack keeps the node's offer up to date. With no tasks, it sleeps.
func (a *Agent) measureSlack(ctx context.Context) {
	e := estimator{names: []string{resource.CPUs}}
	if a.config.RevocableMem {
		e.names = append(e.names, resource.Mem)
	}
	for interval := minSampleInterval; ; {
		var due <-chan time.Time
		if interval > 0 {
			due = time.After(interval - minSampleInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-a.tasksChanged:
			interval = minSampleInterval
		}
		if !sleep(ctx, minSampleInterval) {
			return
		}
		owners, lending := a.owners()
		now := sample{at: time.Now()}
		if len(owners) > 0 {
			now = a.sample()
		}
		changed, unsettled := e.observe(now, owners, lending)
		if changed {
			a.mu.Lock()
			a.slack = offer{e.offered, a.slack.version + 1}
			a.mu.Unlock()
			a.unsent.raise()
		}
		switch {
		case len(owners) == 0 && !changed:
			interval = 0
		case lending || unsettled:
			interval = minSampleInterval
		default:
			interval = min(2*interval, maxSampleInterval)
		}
	}
}

// owners returns the reservations of the running tasks that are not revocable,
// and whether any other runs.
func (a *Agent) owners() (owners map[string]resource.Quantities, lending bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	owners = map[string]resource.Quantities{}
	for _, t := range a.tasks {
		switch {
		case t.phase != started || a.isStray(t):
		case t.Config.Tier == job.Revocable:
			lending = true
		default:
			owners[t.ID] = t.Config.Demand()
		}
	}
	return owners, lending
}
