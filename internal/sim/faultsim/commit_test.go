package faultsim

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
	"github.com/stint-scheduler/stint/internal/sim/virtual"
)

// maxCommitsAtOnce is far more than so small a cluster needs to settle.
const maxCommitsAtOnce = 500

// checker is a follower that judges the log. It applies each entry from its encoded
// form, a command at a time, so a decision is judged on the very state it was made on.
type checker struct {
	follower *state.Writer
	truth    *truth
	// seen counts kinds of happening, to show that a run reaches them.
	seen      map[string]int
	evictions []*eviction
	// owed has the tasks whose instances are to keep their room.
	owed  []debt
	fired map[firing]bool
	// given has the ids of the volumes that tasks were started with.
	given     map[state.TaskID][]string
	lastStart map[state.JobID]state.Time
	// missedEdit has the configuration that a task's node last kept it from taking.
	missedEdit map[state.TaskID]state.ConfigID
	// judged is the state on which the latest command was decided.
	judged  *state.State
	commits int
	// atOnce counts the commits since the time last moved.
	atOnce int
	// Comparing copies costs ten times all other checks, so it may be done only at
	// the first commits and at every nth after them.
	copyFirst, copyEvery int
	err                  error
}

func newChecker(known truth) *checker {
	known.configs = map[state.ConfigID]*config{}
	return &checker{
		follower: state.NewWriter(state.New(), 0), truth: &known, copyEvery: *copyEvery,
		seen: map[string]int{}, given: map[state.TaskID][]string{}, fired: map[firing]bool{}, lastStart: map[state.JobID]state.Time{},
		missedEdit: map[state.TaskID]state.ConfigID{},
	}
}

// step is one command of a commit.
type step struct {
	*checker
	command state.Command
	changes []state.Change
	// then is the state before it, and now the state after.
	then, now     *state.State
	before, after func() *census
	// pass is the steps, this one among them, that the scheduler decided together.
	pass []*step
}

// tasks returns those that entered a state in a way that matches, as they then were.
func (s *step) tasks(match func(state.Change) bool) (tasks []work) {
	for _, change := range s.changes {
		if change.Kind == state.TaskChanged && match(change) {
			tasks = append(tasks, s.after().work(change.Task))
		}
	}
	return tasks
}

func (c *checker) check(batch engine.Batch) error {
	if c.err != nil {
		return c.err
	}
	if c.atOnce++; batch.View.Now() != c.follower.State().Now() {
		c.atOnce = 1
	} else if c.atOnce > maxCommitsAtOnce {
		return fmt.Errorf("loop: %d commits at one instant, and no end", maxCommitsAtOnce)
	}
	// A ledger that is wrong stays so, and a quick run need not look each time.
	if c.commits%min(c.copyEvery, 10) == 0 {
		if err := batch.View.Check(); err != nil {
			return fmt.Errorf("recount: %w", err)
		}
	}
	if err := c.replay(batch); err != nil {
		return err
	}
	c.judged = batch.View
	count := takeCensus(batch.View, c.truth)
	return cmp.Or(checkQuota(count), checkReservations(count), c.checkEditsTookEffect(count), c.checkEvictors(count), c.checkCopies(batch.View))
}

func (c *checker) replay(batch engine.Batch) error {
	encoded, err := codec.EncodeEntry(batch.Entry)
	if err != nil {
		return err
	}
	entry, err := codec.DecodeEntry(encoded)
	if err != nil || entry.After != c.follower.State().Version() {
		return fmt.Errorf("follower: %w", cmp.Or(err, state.ErrStaleEntry))
	}
	steps, last := make([]*step, len(entry.Commands)), c.applied(&step{}, nil)
	for i, command := range entry.Commands {
		if err := c.follower.Do(command); err != nil {
			return fmt.Errorf("follower: %T: %w", command, err)
		}
		last = c.applied(last, command)
		steps[i] = last
	}
	for len(steps) > 0 {
		pass := firstPass(steps)
		for _, s := range pass {
			s.pass, c.judged = pass, s.then
			if err := s.check(); err != nil {
				return err
			}
		}
		steps = steps[len(pass):]
	}
	return nil
}

// applied returns the step that the follower has just taken. Most need no census.
func (c *checker) applied(previous *step, command state.Command) *step {
	s := &step{checker: c, command: command, then: previous.now, before: previous.after, now: c.follower.State().Freeze()}
	_, s.changes = c.follower.Flush()
	s.after = sync.OnceValue(func() *census { return takeCensus(s.now, c.truth) })
	return s
}

// firstPass returns the first step, with those that a pass of the scheduler logs
// after it: room that is given up, then room that is kept, then placements.
func firstPass(steps []*step) []*step {
	n := skip[state.Place](steps, skip[state.Allocate](steps, skip[state.Deallocate](steps, 0)))
	return steps[:max(n, 1)]
}

func skip[C state.Command](steps []*step, from int) int {
	for ; from < len(steps); from++ {
		if _, matches := steps[from].command.(C); !matches {
			break
		}
	}
	return from
}

func (s *step) passStart() *census { return s.pass[0].before() }
func (s *step) passEnd() *census   { return s.pass[len(s.pass)-1].after() }

func (s *step) check() error {
	s.followEvictions()
	s.followDebts()
	return cmp.Or(
		s.checkPlacements(), s.checkEvictions(), s.checkEdits(), s.checkBatchWork(), s.checkCron(),
		s.checkAvailability(), s.checkReplacementsHaveRoom(), s.checkSurge(), s.checkUnhealthy(), s.checkScalingDown(), s.checkBindings(),
	)
}

func (c *checker) checkRefusal(what string, err error, versionBefore, versionAfter uint64) {
	switch {
	case c.err != nil:
	case refusal.CodeOf(err) == 0:
		c.err = fmt.Errorf("refusal: %s failed, and not with a refusal: %w", what, err)
	case versionAfter != versionBefore:
		c.err = fmt.Errorf("refusal: %s was refused and still changed the state: %w", what, err)
	}
}

// checkCopies holds that a follower, and a snapshot, have the leader's state.
func (c *checker) checkCopies(view *state.State) error {
	if c.commits++; c.commits > c.copyFirst && c.commits%c.copyEvery != 0 {
		return nil
	}
	restored, err := virtual.Rebuild(view, nil)
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	want, err := codec.Hash(view)
	if err != nil {
		return err
	}
	for name, copied := range []*state.State{c.follower.State().Freeze(), restored.Freeze()} {
		got, err := codec.Hash(copied)
		if err == nil && got != want {
			err = errors.New("its state differs from the leader's")
		}
		if err = cmp.Or(err, copied.Check()); err != nil {
			return fmt.Errorf("%s: %w", []string{"follower", "snapshot"}[name], err)
		}
	}
	return nil
}
