package agent

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// owner feeds an estimator the use of one task that has reserved 10 cpus.
type owner struct {
	estimator
	now time.Time
	cpu time.Duration
}

func newOwner() *owner {
	return &owner{estimator: estimator{names: []string{resource.CPUs}}, now: time.Unix(0, 0)}
}

// uses passes a second, and reports whether the offer changed.
func (o *owner) uses(cpus float64, lending bool) bool {
	o.now, o.cpu = o.now.Add(time.Second), o.cpu+time.Duration(cpus*float64(time.Second))
	changed, _ := o.observe(sample{o.now, map[string]runner.Usage{"t": {CPU: o.cpu}}},
		map[string]resource.Quantities{"t": {resource.CPUs: 10 * resource.One}}, lending)
	return changed
}

func TestSlackIsTakenBackAtOnceAndLentAgainSlowly(t *testing.T) {
	o := newOwner()
	expect := func(when string, from, to resource.Amount) {
		t.Helper()
		if got := o.offered[resource.CPUs]; got < from*resource.One || got > to*resource.One {
			t.Errorf("%s: %v cpus are offered, want %d to %d", when, got, from, to)
		}
	}
	o.uses(2, false)
	expect("before it is measured", 0, 0)
	o.uses(2, false)
	expect("while it uses a fifth", 8, 8)
	o.uses(12, true)
	expect("once it is busy", 0, 0)
	o.uses(2, true)
	expect("after a moment's lull", 0, 0)
	for range 60 {
		o.uses(2, true)
	}
	expect("after a quiet minute", 7, 8)
}

func TestNoisyUseDoesNotFillTheLog(t *testing.T) {
	for _, lending := range []bool{false, true} {
		o, random, offers := newOwner(), rand.New(rand.NewPCG(1, 2)), 0
		for range 3600 {
			if o.uses(2+4*random.Float64(), lending) {
				offers++
			}
		}
		if offers == 0 || offers > 240 {
			t.Errorf("%d offers in an hour (lending: %v), want at most four a minute", offers, lending)
		}
	}
}

func TestSamplesStayFrequentUntilAFallInUseHasBeenFollowed(t *testing.T) {
	o := newOwner()
	o.uses(10, false)
	o.uses(10, false)
	for samples := 1; samples <= 20; samples++ {
		o.now = o.now.Add(time.Second)
		_, unsettled := o.observe(sample{o.now, map[string]runner.Usage{"t": {CPU: o.cpu}}},
			map[string]resource.Quantities{"t": {resource.CPUs: 10 * resource.One}}, false)
		if use := o.use["t"][resource.CPUs]; !unsettled {
			if use > resource.One {
				t.Errorf("it settled after %d samples, with %v cpus still counted as used", samples, use)
			}
			return
		}
	}
	t.Error("it never settled")
}
