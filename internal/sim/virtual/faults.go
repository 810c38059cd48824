package virtual

import (
	"time"

	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// Faults decides what goes wrong.
type Faults interface {
	// Message returns the delays after which copies of a message arrive: none if
	// it is lost, and several if it is repeated.
	Message() []time.Duration
	// Commit returns the fate of the next log entry.
	Commit() Fate
}

// Fate is what becomes of a log entry. The zero value is an ordinary commit.
// Otherwise the leader falls without knowing whether the entry committed.
type Fate struct {
	// Lost is an entry that did not commit, and Unheard one that did.
	Lost, Unheard bool
	Failover      workload.Failover
}

// retryAfter is how long an agent takes to notice a lost message.
const retryAfter = 2 * time.Second

// transmit delivers a message over the network, or calls lost once its sender notices.
func (c *Cluster) transmit(deliver, lost func()) {
	if c.config.Faults == nil {
		deliver()
		return
	}
	delays := c.config.Faults.Message()
	for _, delay := range delays {
		c.clock.after(delay, deliver)
	}
	if len(delays) == 0 {
		c.clock.after(retryAfter, lost)
	}
}
