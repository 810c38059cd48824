package queue

import "github.com/stint-scheduler/stint/internal/core/resource"

// HasUserLimit reports whether UserCap can ever hold a user back.
func (q *Queue) HasUserLimit() bool {
	return q.UserLimitFactor > 0 || q.MinUserLimitPercent > 0 && q.MinUserLimitPercent < hundred
}

// UserCap returns the most that one user may use in a leaf once demand, a task
// or a whole gang, has started: it may start if the cap covers the user's use
// plus demand. The leaf's use, without demand, is used, and activeUsers counts
// those with work waiting in it. What demand does not ask for is Unlimited.
//
// As in YARN, UserLimitFactor caps a user at that multiple of the guarantee,
// though never below one demand. MinUserLimitPercent lets a user start more
// while below an equal part of the leaf, or below that percentage of it if that
// is more; a leaf that borrows counts at its size with demand started.
func (q *Queue) UserCap(share Share, used, demand resource.Vector, activeUsers int) resource.Vector {
	caps := make(resource.Vector, max(len(share.Guarantee), len(demand)))
	for at := range caps {
		caps[at] = resource.Unlimited
		asked, guarantee := demand.At(at), share.Guarantee.At(at)
		if asked <= 0 {
			continue
		}
		if q.UserLimitFactor > 0 {
			caps[at] = max(asked, scale(max(guarantee, asked), int64(q.UserLimitFactor), int64(Whole)))
		}
		if q.MinUserLimitPercent > 0 {
			size := max(guarantee, used.At(at)+asked)
			part := max(scaleUp(size, 1, int64(max(1, activeUsers))), scaleUp(size, int64(q.MinUserLimitPercent), int64(hundred)))
			// The last task may cross the part, or parts that are no multiple
			// of the task would leave room idle with every user held back.
			caps[at] = min(caps[at], part-1+asked)
		}
	}
	return caps
}

// UserPart returns how much of a leaf's amount a user may take back with PreemptUsers.
func (q *Queue) UserPart(amount resource.Amount) resource.Amount {
	return scaleUp(amount, int64(q.MinUserLimitPercent), int64(hundred))
}
