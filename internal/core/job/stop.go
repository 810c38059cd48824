package job

import (
	"cmp"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// DefaultStopDelay is how long the clients of a task with ports have to hear
// that it has left discovery.
const DefaultStopDelay = 2 * time.Second

// StopPolicy is how a task is asked to end. Its defaults depend on the task, and
// are left unset, so that a job of an earlier release needs no new tasks.
type StopPolicy struct {
	// Signal is by default the image's, or else TERM.
	Signal Signal `cbor:"1,keyasint,omitempty"`
	// Delay comes before the signal, and so before the kill grace.
	Delay *time.Duration `cbor:"2,keyasint,omitempty"`
	To    Target         `cbor:"3,keyasint,omitempty"`
}

// StopDelay returns the time from a task's leaving discovery to its first signal.
func (t *Template) StopDelay() time.Duration {
	switch {
	case t.Stop.Delay != nil:
		return *t.Stop.Delay
	case len(t.Ports) > 0:
		return DefaultStopDelay
	}
	return 0
}

// StopTime returns the longest that a task runs on after it is told to stop.
func (t *Template) StopTime() time.Duration {
	return t.Checkpoint.Notice() + t.StopDelay() + t.KillGrace
}

// StopTarget returns which processes are asked to end. A server winds its
// workers down itself, but a batch script would leave them running.
func (t *Template) StopTarget(service bool) Target {
	if service || t.Image != "" {
		return cmp.Or(t.Stop.To, ToMain)
	}
	return cmp.Or(t.Stop.To, ToAll)
}

func (p StopPolicy) validate() error {
	switch {
	case p.Signal != "" && p.Signal.Number() == 0:
		return refusal.Field("stop.signal", "%.40q is not a signal; name one such as TERM, INT or QUIT", p.Signal)
	case p.Signal == "STOP":
		return refusal.Field("stop.signal", "STOP freezes a program and does not end it; write TERM, INT or QUIT, or KILL to end it at once")
	case p.To != "" && p.To != ToMain && p.To != ToAll:
		return refusal.Field("stop.to", "stop.to %.40q is unknown; use main or all", p.To)
	case p.Delay != nil:
		return checkDuration("stop.delay", *p.Delay, 0)
	}
	return nil
}
