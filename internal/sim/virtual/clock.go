package virtual

import (
	"container/heap"
	"time"

	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// clock fires timers in order of time, and those of one time in the order set.
type clock struct {
	now    time.Duration
	timers timers
	set    uint64
}

type timer struct {
	at     time.Duration
	number uint64
	fire   func()
}

// after sets a timer, unless the delay is Never. A timer cannot be cancelled:
// fire must check that it still applies.
func (c *clock) after(delay time.Duration, fire func()) {
	if delay != workload.Never {
		c.set++
		heap.Push(&c.timers, &timer{c.now + max(delay, 0), c.set, fire})
	}
}

func (c *clock) next() time.Duration {
	if len(c.timers) == 0 {
		return workload.Never
	}
	return c.timers[0].at
}

func (c *clock) fireDue() {
	for c.next() <= c.now {
		heap.Pop(&c.timers).(*timer).fire()
	}
}

type timers []*timer

func (t timers) Len() int      { return len(t) }
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)   { *t = append(*t, x.(*timer)) }

func (t timers) Less(i, j int) bool {
	return t[i].at < t[j].at || t[i].at == t[j].at && t[i].number < t[j].number
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	top := (*t)[last]
	(*t)[last], *t = nil, (*t)[:last]
	return top
}
