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
	seen              map[string]int
	evictions         []*eviction
	evictorsMustStart bool
	// latest is of the last commit.
	latest *census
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
	return &checker{follower: state.NewWriter(state.New(), 0), truth: &known, seen: map[string]int{}, copyEvery: *copyEvery}
}

// step is one command of a commit.
type step struct {
	*checker
	commit  engine.Batch
	command state.Command
	changes []state.Change
	// then is the state before it, and now the state after.
	then, now     *state.State
	before, after func() *census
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
		if err := c.checkEvictors(c.latest); err != nil {
			return err
		}
	} else if c.atOnce > maxCommitsAtOnce {
		return fmt.Errorf("loop: %d commits at one instant, and no end", maxCommitsAtOnce)
	}
	if err := batch.View.Check(); err != nil {
		return fmt.Errorf("recount: %w", err)
	}
	if err := c.replay(batch); err != nil {
		return err
	}
	c.judged = batch.View
	c.latest = takeCensus(batch.View, c.truth)
	return cmp.Or(checkQuota(c.latest), checkEditsTookEffect(c.latest), c.checkCopies(batch.View))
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
	s := step{checker: c, commit: batch}
	s.advance()
	for _, s.command = range entry.Commands {
		if err := c.follower.Do(s.command); err != nil {
			return fmt.Errorf("follower: %T: %w", s.command, err)
		}
		s.advance()
		c.judged = s.then
		s.followEvictions()
		if err := cmp.Or(s.checkPlacements(), s.checkEvictions(), s.checkAvailability(), s.checkSurge(), s.checkEdits()); err != nil {
			return err
		}
	}
	return nil
}

// advance takes in what the follower has just applied. Most commands need no census.
func (s *step) advance() {
	now, truth := s.follower.State().Freeze(), s.truth
	_, s.changes = s.follower.Flush()
	s.then, s.now = s.now, now
	s.before, s.after = s.after, sync.OnceValue(func() *census { return takeCensus(now, truth) })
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
