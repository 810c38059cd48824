package mirror

import (
	"math"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A task or gang that is larger than its queue's guarantee is never inside it, so
// other queues could keep it out for ever with work inside theirs. A leaf therefore earns
// credit for the guarantee that it leaves unused while its work waits. One that is
// guaranteed 16 GPUs and has used none for half an hour can pay for a gang of 24 for an hour.

// These bound the time that credit pays for, and so how long the others' guarantees can
// be kept from them: at first, and for work that has been evicted for needing longer.
const (
	longestPaid      = 12 * time.Hour
	longestPaidAgain = 7 * 24 * time.Hour
)

// credit is guarantee that was left unused, by resource, times milliseconds. Below zero it is a debt.
type credit struct {
	unused []float64
	at     state.Time
}

// accrue brings a leaf's credit up to the present. It is called before its use or its line changes.
//
// With nothing in line a leaf earns nothing, though it pays off a debt. It keeps what it
// has only while it borrows: a gang that starts in a lull, and is evicted a moment
// later, would otherwise begin to save anew at every lull.
func (q *Queue) accrue() {
	c, now := &q.credit, q.Pool.Cluster.Now()
	elapsed := float64(now - c.at)
	if c.at = now; elapsed == 0 || q.waitingUsers == 0 && len(c.unused) == 0 {
		return
	}
	for len(c.unused) < len(q.Share.Guarantee) {
		c.unused = append(c.unused, 0)
	}
	borrows := false
	for i := range c.unused {
		borrows = borrows || q.Taken(i)-q.unshared.At(i) > q.Share.Guarantee.At(i)
	}
	for i, was := range c.unused {
		// Borrowing makes no debt.
		c.unused[i] = max(was+float64(q.Spare(i))*elapsed, min(was, 0))
		switch {
		case q.waitingUsers > 0:
		case borrows:
			c.unused[i] = min(c.unused[i], max(was, 0))
		default:
			c.unused[i] = min(c.unused[i], 0)
		}
	}
	if q.waitingUsers == 0 && !slices.ContainsFunc(c.unused, func(unused float64) bool { return unused != 0 }) {
		c.unused = c.unused[:0]
	}
}

// TooSmallFor reports whether need would be outside the leaf's guarantee even beside its services alone.
func (q *Queue) TooSmallFor(need resource.Vector) bool {
	for i, amount := range need {
		if amount > 0 && amount > q.Share.Guarantee.At(i)-q.Lasting.At(i) {
			return q.guaranteed
		}
	}
	return false
}

// PaidFor returns how long credit must pay for a job's task that ends as given. That is
// at least twice any run that it has lost, or work that is longer than was thought
// would be evicted at the same point of every run, and never end.
func (c *Cluster) PaidFor(j *Job, task Pending, end Ends) state.Time {
	again := min(c.Now()+2*c.longestLost(j, task), c.Now().Add(longestPaidAgain))
	return min(end.Latest, max(min(end.Learned, c.Now().Add(longestPaid)), again)) - c.Now()
}

// longestLost returns the longest run that a task's instance has lost to an eviction.
func (c *Cluster) longestLost(j *Job, task Pending) (longest state.Time) {
	if task.Config.Service || task.Config.Checkpoint != nil {
		return 0
	}
	for earlier := range c.State.History(c.State.Instance(state.KeyOf(j.ID, task.Instance))) {
		if earlier.Reason == job.ReasonPreempted && earlier.Node != 0 {
			longest = max(longest, earlier.Changed-earlier.PlacedAt)
		}
	}
	return longest
}

// CanPayFrom returns when the leaf's credit will cover, for so long, what need has above
// its guarantee, if its use stays as it is; or Never.
func (q *Queue) CanPayFrom(need resource.Vector, length state.Time) state.Time {
	q.accrue()
	var wait float64
	for i, amount := range need {
		lacking := float64(amount-q.Spare(i)) * float64(length)
		if i < len(q.credit.unused) {
			lacking -= q.credit.unused[i]
		}
		if amount > 0 && lacking > 0 {
			if q.Spare(i) <= 0 {
				return Never
			}
			wait = max(wait, math.Ceil(lacking/float64(q.Spare(i))))
		}
	}
	return q.Pool.Cluster.Now() + state.Time(min(wait, float64(Unknown/2)))
}

// Pay spends the leaf's credit on work that is about to start, and whose hold has come
// before other queues' guarantees for so long. The leaf owes for that time too. Else
// work of a few seconds, or taught to look so, could empty the pool again and again.
func (q *Queue) Pay(need resource.Vector, held state.Time) {
	q.accrue()
	q.credit.unused = make([]float64, len(need))
	for i, amount := range need {
		q.credit.unused[i] = -float64(min(max(amount-q.Spare(i), 0), amount)) * float64(held)
	}
}
