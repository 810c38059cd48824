package control

import (
	"container/heap"
	"iter"

	"github.com/stint-scheduler/stint/internal/core/state"
)

type timerKind uint8

const (
	instanceTimer timerKind = iota
	jobTimer
	nodeTimer
	historyTimer
	reservationTimer
)

// timer names something to look at again. It has one pending time, the earliest
// asked for; whoever looks then asks for the next.
type timer uint64

const timerKindBits = 3

func timerFor(kind timerKind, id uint64) timer { return timer(id<<timerKindBits) | timer(kind) }

func (t timer) kind() timerKind { return timerKind(t % (1 << timerKindBits)) }
func (t timer) id() uint64      { return uint64(t >> timerKindBits) }

type timers struct {
	due map[timer]state.Time
	// queue may hold times that an earlier one has replaced.
	queue timerQueue
}

func (t *timers) set(kind timerKind, id uint64, at state.Time) {
	key := timerFor(kind, id)
	if pending, ok := t.due[key]; !ok || at < pending {
		t.due[key] = at
		heap.Push(&t.queue, queuedTimer{key, at})
	}
}

func (t *timers) next() (state.Time, bool) {
	for len(t.queue) > 0 {
		if first := t.queue[0]; t.due[first.timer] == first.at {
			return first.at, true
		}
		heap.Pop(&t.queue)
	}
	return 0, false
}

func (t *timers) expire(now state.Time) iter.Seq[timer] {
	return func(yield func(timer) bool) {
		for at, ok := t.next(); ok && at <= now; at, ok = t.next() {
			key := t.queue[0].timer
			heap.Pop(&t.queue)
			delete(t.due, key)
			if !yield(key) {
				return
			}
		}
	}
}

// reached reports whether a time has come, and otherwise sets a timer for it.
func (c *Controller) reached(kind timerKind, id uint64, at state.Time) bool {
	if at > c.now() {
		c.timers.set(kind, id, at)
	}
	return at <= c.now()
}

type queuedTimer struct {
	timer
	at state.Time
}

type timerQueue []queuedTimer

func (q timerQueue) Len() int           { return len(q) }
func (q timerQueue) Less(i, j int) bool { return q[i].at < q[j].at }
func (q timerQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *timerQueue) Push(x any)        { *q = append(*q, x.(queuedTimer)) }

// Pop returns nothing: callers read the first timer before they pop it.
func (q *timerQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
