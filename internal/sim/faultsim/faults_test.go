package faultsim

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	runFor    = flag.Duration("for", 0, "run fresh seeds for this long")
	firstSeed = flag.Uint64("from", 0, "with -for, the first seed; unset, it follows from the time")
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and print its story if it fails")
	full      = flag.Bool("full", false, "run five times as many of the fixed seeds")
	copyEvery = flag.Int("copy-every", 1, "with -for or -seed, compare a snapshot and a follower with the leader at every nth commit")
)

// seeds returns how many of the fixed seeds a test runs.
func seeds(quick uint64) uint64 {
	if *full {
		return 5 * quick
	}
	return quick
}

// quickWorld compares copies seldom.
func quickWorld(seed uint64, m mix, planted bug) *world {
	w := newWorld(seed, m, planted)
	w.checker.copyEvery = 200
	return w
}

func runWorld(t *testing.T, w *world) *world {
	seed := w.seed
	if err := w.run(); err != nil {
		if *onlySeed != 0 {
			fmt.Println(strings.Join(w.story, "\n"))
			fmt.Print(describeCluster(takeCensus(w.checker.judged, w.checker.truth)))
		}
		t.Errorf("seed %d: %v\nrepeat it with: go test ./internal/sim/faultsim -run %s -seed %d", seed, err, t.Name(), seed)
	}
	return w
}

// soak runs the seeds that -seed or -for ask for, and reports whether one of them did ask.
func soak(t *testing.T, mixOf func(seed uint64) mix) bool {
	switch {
	case *onlySeed != 0:
		runWorld(t, newWorld(*onlySeed, mixOf(*onlySeed), bug{}))
	case *runFor > 0:
		first := cmp.Or(*firstSeed, uint64(time.Now().Unix())*1000)
		seed, commits, seen := first, 0, map[string]int{}
		for end := time.Now().Add(*runFor); time.Now().Before(end); seed++ {
			checker := runWorld(t, newWorld(seed, mixOf(seed), bug{})).checker
			commits += checker.commits
			for kind, times := range checker.seen {
				seen[kind] += times
			}
		}
		t.Logf("%d seeds from %d: %d commits checked, with %v", seed-first, first, commits, seen)
	}
	return *onlySeed != 0 || *runFor > 0
}

func (m mix) always(uint64) mix { return m }

// runUntilSeen runs the first few seeds, and further ones until they have reached all that matters.
func runUntilSeen(t *testing.T, fewest uint64, start func(seed uint64) *world, unseen ...string) {
	for seed := uint64(1); seed <= fewest || len(unseen) > 0 && !t.Failed(); seed++ {
		if seed > 100 {
			t.Fatalf("no run reached %q, so nothing checked it", unseen)
		}
		seen := runWorld(t, start(seed)).checker.seen
		unseen = slices.DeleteFunc(unseen, func(kind string) bool { return seen[kind] > 0 })
	}
}

func (m mix) quickWorld(seed uint64) *world { return quickWorld(seed, m, bug{}) }

func TestRulesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	if soak(t, mixOf) {
		return
	}
	start := func(seed uint64) *world {
		w := mixOf(seed).quickWorld(seed)
		if seed == 1 {
			w.checker.copyFirst = 150
		}
		return w
	}
	runUntilSeen(t, seeds(12), start,
		"lost message", "late message", "repeated message", "lost commit", "unheard commit",
		"PREEMPTING", "DRAINING", "RESTARTING", "PARTITIONED", "LOST", "gang", "time-limit", "back-off",
		"ROLLED_FORWARD", "ROLLED_BACK", "judged at rest",
		"gang of groups", "edited in place", "handed over", "went ahead of a hold", "took back a guarantee", "placed beside kept room",
		"replaced as unhealthy", "stopped for a replacement", "misplaced", "overlap")
}

// shortRuns yields so many runs of a mix, which end without coming to rest.
func shortRuns(t *testing.T, m mix, runs uint64) iter.Seq[*world] {
	return func(yield func(*world) bool) {
		for seed := uint64(1); seed <= runs; seed++ {
			if *onlySeed != 0 && seed != *onlySeed {
				continue
			}
			w := quickWorld(seed, m, bug{})
			w.end = func() error {
				w.calm = true
				return w.pass(3 * time.Minute)
			}
			if !yield(runWorld(t, w)) {
				return
			}
		}
	}
}

func TestASeedFixesTheRun(t *testing.T) {
	t.Parallel()
	first, second := runWorld(t, quickWorld(7, mixOf(7), bug{})), runWorld(t, quickWorld(7, mixOf(7), bug{}))
	if !slices.Equal(first.story, second.story) {
		t.Error("two runs of one seed differ")
	}
}
