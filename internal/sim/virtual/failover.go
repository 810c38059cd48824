package virtual

import (
	"bytes"
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// maxEntries is how long the log grows before a snapshot replaces it.
const maxEntries = 64

// log is what survives a leader: a snapshot, and the entries after it. They are
// encoded only when a failover reads them.
type log struct {
	snapshot *state.State
	entries  []state.Entry
	// view is the state that they lead to.
	view *state.State
}

// append encoded the entry that led to the present view.
func (l *log) append(entry state.Entry) {
	if l.entries = append(l.entries, entry); len(l.entries) > maxEntries {
		l.compact()
	}
}

func (l *log) compact() { l.snapshot, l.entries = l.view, nil }

// Rebuild returns the state that a server would have after reading a snapshot
// and the entries that follow it from its disk.
func Rebuild(snapshot *state.State, entries []state.Entry) (*state.State, error) {
	var disk bytes.Buffer
	if _, err := codec.WriteSnapshot(&disk, snapshot); err != nil {
		return nil, fmt.Errorf("writing the snapshot: %w", err)
	}
	restored, _, err := codec.ReadSnapshot(&disk)
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot: %w", err)
	}
	restored = restored.Fork()
	for _, entry := range entries {
		if err := Replay(restored, entry); err != nil {
			return nil, err
		}
	}
	return restored, nil
}

// Replay applies an entry as a follower does, from its encoded form.
func Replay(follower *state.State, entry state.Entry) error {
	encoded, err := codec.EncodeEntry(entry)
	if err != nil {
		return fmt.Errorf("encoding the log: %w", err)
	}
	decoded, err := codec.DecodeEntry(encoded)
	if err == nil {
		err = follower.ApplyEntry(decoded)
	}
	if err != nil {
		return fmt.Errorf("replaying the log: %w", err)
	}
	return nil
}

// Snapshot replaces the log by a snapshot of all that has been decided.
func (c *Cluster) Snapshot() {
	if c.leader != nil {
		c.commit()
	}
	c.log.compact()
}

// Failover loses the leader, once the requests made so far have committed.
func (c *Cluster) Failover(f workload.Failover) {
	if c.leader != nil {
		c.commit()
	}
	c.depose(f)
	c.clock.fireDue()
}

func (c *Cluster) depose(f workload.Failover) {
	c.leader, c.greeted = nil, nil
	c.term++
	for _, a := range c.agents {
		a.hangUp()
	}
	term := c.term
	c.vacantUntil = max(c.vacantUntil, c.clock.now+f.Gap)
	c.clock.after(c.vacantUntil-c.clock.now, func() {
		if c.term == term {
			c.elect(f)
		}
	})
}

func (c *Cluster) elect(f workload.Failover) {
	restored, err := Rebuild(c.log.snapshot, c.log.entries)
	if err != nil {
		c.fail(err)
		return
	}
	c.log.view = restored.Freeze()
	c.leader = engine.New(c.log.view, c.Time(), c.config.Options)
	c.followClock()
	for i, a := range c.agents {
		spread := float64(f.ReconnectOver) * float64(i) / float64(max(len(c.agents)-1, 1))
		a.dialAfter(f.ReconnectAfter + time.Duration(spread).Round(time.Millisecond))
	}
	requests := c.requests
	c.requests = nil
	for _, do := range requests {
		do(c.leader)
	}
}
