package mirror

import (
	"maps"
	"math"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// User is a user in a leaf.
type User struct {
	Account
	Name string
	// Overdue counts its tasks that have outlived an estimate and still run.
	Overdue int
	leaf    *Queue
	// waiting counts its places in line.
	classes, waiting int
	recent           recentUse
}

// recentUse is a decaying average of the dominant share of the pool that a user had.
type recentUse struct {
	share float64
	at    state.Time
}

// forgettable is recent use too small to keep a record for.
const forgettable = 1e-6

// Fair reports whether a leaf orders its line by its users' use.
func (q *Queue) Fair() bool { return q.Spec.Ordering == queue.OrderFair }

func (q *Queue) user(name string) *User {
	u := q.users[name]
	if u == nil {
		u = &User{Name: name, leaf: q, recent: recentUse{at: q.Pool.Cluster.Now()}}
		q.users[name] = u
	}
	return u
}

// retire is called when a user has no task left in a leaf.
func (q *Queue) retire(name string) {
	if !q.Fair() {
		delete(q.users, name)
	} else if len(q.users) > q.sweepAt {
		maps.DeleteFunc(q.users, func(_ string, u *User) bool {
			u.age()
			return u.classes == 0 && u.recent.share < forgettable
		})
		q.sweepAt = 2 * len(q.users)
	}
}

// CountWaiting notes that the user has more work in line, or less. A user's limit
// depends on how many users have any.
func (u *User) CountWaiting(change int) {
	u.leaf.accrue()
	u.leaf.waitingUsers += lists.Count(u.waiting+change > 0) - lists.Count(u.waiting > 0)
	u.waiting += change
}

// Waiting returns what CountWaiting has counted.
func (u *User) Waiting() int { return u.waiting }

// Spare returns how much of a resource the user leaves unused of the part that they may take
// back from others: minUserLimitPercent of the leaf's guarantee, or of its use if it borrows.
func (u *User) Spare(i int) resource.Amount {
	q := u.leaf
	return q.Spec.UserPart(q.Share.Guarantee.At(i)+max(-q.Spare(i), 0)) - u.Future.At(i) + u.unshared.At(i)
}

// age brings recent use up to the present. It is called before use changes.
func (u *User) age() {
	if p := u.leaf.Pool; u.leaf.Fair() && u.recent.at < p.Cluster.Now() {
		kept := p.Cluster.decay(u.recent.at)
		u.recent = recentUse{u.recent.share*kept + p.DominantShare(u.Used)*(1-kept), p.Cluster.Now()}
	}
}

// decay returns how much of the use at an earlier time still counts.
func (c *Cluster) decay(since state.Time) float64 {
	return math.Exp2(-float64(c.Now()-since) / float64(max(c.options.UsageHalfLife.Milliseconds(), 1)))
}

// Usage counts present use beside recent use, so that users also take turns within one instant.
func (u *User) Usage() float64 {
	u.age()
	return u.recent.share + u.leaf.Pool.DominantShare(u.Future)
}

// DominantShare returns the largest part of any of the pool's resources that use is.
func (p *Pool) DominantShare(use resource.Vector) (share float64) {
	for i, amount := range use {
		if whole := p.Capacity.At(i); whole > 0 && amount > 0 {
			share = max(share, float64(amount)/float64(whole))
		}
	}
	return share
}

// recallRecentUse works out recent use from the tasks that history keeps.
func (c *Cluster) recallRecentUse() {
	fair := map[string]*queue.Queue{}
	for _, leaf := range c.State.Queues().Leaves() {
		if leaf.Ordering == queue.OrderFair {
			fair[leaf.Path] = leaf
		}
	}
	if len(fair) == 0 {
		return
	}
	for task := range c.State.Tasks(0) {
		config := c.State.Config(task.Config)
		if task.Node == 0 || fair[config.Queue] == nil {
			continue
		}
		ended := c.Now()
		if task.State.Ended() {
			ended = task.Changed
		}
		p := c.Pool(config.Pool)
		p.Queue(fair[config.Queue]).user(config.User).recent.share += p.DominantShare(config.Vector) * (c.decay(ended) - c.decay(task.PlacedAt))
	}
}
