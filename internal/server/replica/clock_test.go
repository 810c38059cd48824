package replica

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const day = 24 * time.Hour

// setClock is the machine's clock as it would be if set, or after a suspend.
type setClock struct{ ahead, slept atomic.Int64 }

func (c *setClock) read() (time.Time, time.Duration) {
	wall, up := machineClock()
	slept := time.Duration(c.slept.Load())
	return wall.Add(time.Duration(c.ahead.Load()) + slept), up + slept
}

// awaitTime waits until the elapsed time and the wall clock are so far ahead of the true time.
func awaitTime(t *testing.T, replicas trio, elapsed, wall time.Duration) {
	t.Helper()
	replicas.write(t, "time")
	replicas.onLeader(t, func(r *Replica) error {
		return r.Do(t.Context(), func(e *engine.Engine) error {
			got, gotWall := time.Until(e.Now().UTC()), time.Until(e.State().Wall(e.Now()).UTC())
			if (got-elapsed).Abs() > patience || (gotWall-wall).Abs() > patience {
				t.Errorf("the elapsed time is %v ahead and the wall clock %v; want %v and %v", got, gotWall, elapsed, wall)
			}
			return nil
		})
	})
}

func TestALoneServerCountsSuspendsAndOutagesButNoJumps(t *testing.T) {
	t.Parallel()
	var clock setClock
	config := loneConfig(t.TempDir())
	config.Clock = clock.read
	r := openLeading(t, config)
	for _, ahead := range []time.Duration{day, 0, -day, 0} {
		clock.ahead.Store(int64(ahead))
		awaitTime(t, trio{r}, 0, ahead)
	}
	clock.slept.Store(int64(time.Hour))
	awaitTime(t, trio{r}, time.Hour, time.Hour)

	check(t, r.Close())
	clock.slept.Store(int64(3 * time.Hour))
	r = openLeading(t, config)
	awaitTime(t, trio{r}, 3*time.Hour, 3*time.Hour)

	// Nobody asks anything, and the leader still notices.
	clock.ahead.Store(int64(day))
	eventually(t, "the jump is logged", func() bool { return r.View().Clock().Offset() != 0 })
	check(t, r.Close())
	clock.ahead.Store(0)
	awaitTime(t, trio{openLeading(t, config)}, 3*time.Hour, 3*time.Hour)
}

func TestALeaderWithAWrongClockCarriesOnTheElapsedTime(t *testing.T) {
	t.Parallel()
	var byName sync.Map
	clocks := map[string]*setClock{"s0": {}, "s1": {}, "s2": {}}
	clocks["s1"].ahead.Store(int64(day))
	clocks["s2"].ahead.Store(int64(-day))
	replicas := startTrio(t, 0, func(config *Config) {
		config.Clock = clocks[config.Name].read
		config.AskClock = func(_ context.Context, server Member) (Reading, error) {
			if r, ok := byName.Load(server.Name); ok {
				return r.(*Replica).ReadClock(), nil
			}
			return Reading{}, nil
		}
	})
	for _, r := range replicas {
		byName.Store(r.config.Name, r)
	}
	for _, next := range []*Replica{replicas[1], replicas[2], replicas[0]} {
		eventually(t, "the next server leads", func() bool {
			if leader := replicas.write(t, "x"); leader != next {
				member, _ := leader.Status().Member(next.config.Name)
				leader.handOver([]Member{member})
			}
			return next.Leading()
		})
		awaitTime(t, trio{next}, 0, time.Duration(clocks[next.config.Name].ahead.Load()))
	}
	eventually(t, "the skew is reported", func() bool {
		return strings.Contains(replicas[0].SkewWarning(), "s1 is 24h0m0s ahead, s2 is 24h0m0s behind") &&
			replicas[1].Skews()["s0"].Round(time.Minute) == -day
	})
}

// The last release had one time, which a fast clock left ahead until the true one caught up.
func TestAStateWhoseTimeIsADayAheadRecovers(t *testing.T) {
	t.Parallel()
	key, began := job.Key{Role: "ann", Env: "dev", Name: "tick"}, state.TimeOf(time.Now().Add(-time.Hour))
	e := engine.New(state.New().Freeze(), began, engine.DefaultOptions())
	check(t, apply(t, `{kind: cron, job: ann/dev/tick, schedule: "* * * * *", command: x}`)(e))
	ahead := state.NewWriter(e.State().Freeze(), state.TimeOf(time.Now().Add(day).Truncate(time.Minute)))
	check(t, ahead.Do(state.Fire{Job: e.State().JobByKey(key).ID, Due: ahead.Now(), Skip: true}))

	var clock setClock
	config := loneConfig(filepath.Join(t.TempDir(), "raft"))
	config.Clock = clock.read
	check(t, Seed(config.Dir, config.Name, 1, ahead.State().Freeze()))
	r := openLeading(t, config)
	awaitTime(t, trio{r}, day, 0)
	clock.slept.Store(int64(time.Minute))
	eventually(t, "the next minute fires", func() bool { return r.View().JobByKey(key).ActiveTasks() > 0 })
	if shown := r.View().Wall(r.View().JobByKey(key).Versions[0].At); shown != began {
		t.Errorf("what happened at %v is shown at %v", began.UTC(), shown.UTC())
	}
}
