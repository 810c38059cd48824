package keeper

import (
	"log/slog"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// warn sends a task's checkpoint signal, and reports whether its main process was there to get it.
func (k *keeper) warn(t *task) bool {
	c := t.Launch.Config.Checkpoint
	result := k.deliver(protocol.Signal{Task: t.Launch.ID, Number: c.Signal.Number(), To: c.To})
	if result.Error != "" {
		slog.Error("cannot warn a task", "task", t.Launch.ID, "error", result.Error)
	}
	return !result.NotRunning
}

// warnOfTimeLimit warns a task once for each limit that it has, and returns the time until that is due.
func (k *keeper) warnOfTimeLimit(t *task) time.Duration {
	config := &t.Launch.Config
	if config.Checkpoint == nil || t.timeLeft() == never || t.WarnedOf == config.TimeLimit {
		return never
	}
	before := config.Checkpoint.Before
	if before >= config.TimeLimit {
		before = config.TimeLimit / 2 // at its start it would have no handler yet
	}
	if wait := t.timeLeft() - before; wait > 0 {
		return wait
	}
	if !k.warn(t) {
		return mostPatience
	}
	t.WarnedOf = config.TimeLimit
	k.note(t, protocol.Record{WarnedOf: t.WarnedOf})
	return never
}

// evict ends a task once it has had its warning, and the time to act on it.
// An order that is repeated, as after a failover, changes nothing.
func (k *keeper) evict(t *task, stop *protocol.Stop) {
	if t.Ending != nil {
		return
	}
	warned := t.Launch.Config.Checkpoint != nil && !t.launching && k.warn(t)
	if k.end(t, stop.Reason, stop.Message, stop.Grace); warned && t.Ending != nil {
		notice := max(min(t.Launch.Config.Checkpoint.Notice(), t.timeLeft()), 0)
		t.Ending.AskAt, t.Ending.KillAt = t.Ending.AskAt+notice, t.Ending.KillAt+notice
	}
}
