package mirror

import (
	"math"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A task or gang that is larger than its queue's guarantee is never inside it, so
// other queues could keep it out for ever with work inside theirs. A leaf therefore earns
// credit for the guarantee that it leaves unused while its work waits. One that is
// guaranteed 16 GPUs and has used none for half an hour can pay for a gang of 24 for an hour.

// longestPaid bounds the time that credit pays for, and so how long the others' guarantees can be kept from them.
const longestPaid = 12 * time.Hour

// credit is guarantee that was left unused, by resource, times milliseconds. Below zero it is a debt.
type credit struct {
	unused []float64
	at     state.Time
}

// accrue brings a leaf's credit up to the present. It is called before its use or its line changes.
func (q *Queue) accrue() {
	now := q.Pool.Cluster.Now()
	if q.waitingUsers == 0 && !slices.ContainsFunc(q.credit.unused, func(unused float64) bool { return unused < 0 }) {
		q.credit = credit{q.credit.unused[:0], now}
	}
	if q.credit.at == now {
		return
	}
	for len(q.credit.unused) < len(q.Share.Guarantee) {
		q.credit.unused = append(q.credit.unused, 0)
	}
	for i, was := range q.credit.unused {
		// Borrowing makes no debt, and with nothing in line the leaf only pays one off.
		if q.credit.unused[i] = max(was+float64(q.Spare(i))*float64(now-q.credit.at), min(was, 0)); q.waitingUsers == 0 {
			q.credit.unused[i] = min(q.credit.unused[i], 0)
		}
	}
	q.credit.at = now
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

// PaidFor returns how long credit must pay for a task that ends as given.
func (c *Cluster) PaidFor(end Ends) state.Time {
	return min(end.Latest, end.Learned, c.Now().Add(longestPaid)) - c.Now()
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
