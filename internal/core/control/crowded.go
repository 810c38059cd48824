package control

// Ended jobs count towards a role's storage, but must not keep it from new work.
// So as a role nears its bound, its own oldest history goes first.

import (
	"slices"
	"time"
)

// leastHistory lets whoever waits for a job see how it ended.
const leastHistory = time.Minute

func (c *Controller) isCrowded(role string) bool {
	return c.state.RoleAccount(role).Bytes > c.state.BoundsOf(role).Bytes/4*3
}

func (c *Controller) noteIfCrowded(role string) {
	if h := &c.history; c.isCrowded(role) && !slices.Contains(h.crowded, role) {
		h.crowded = append(h.crowded, role)
	}
}

func (c *Controller) pruneCrowded() {
	h := &c.history
	h.crowded = slices.DeleteFunc(h.crowded, func(role string) bool {
		for forgotten := 0; c.isCrowded(role); {
			ended := h.jobs.roles[role]
			if ended == nil || len(ended.list) == 0 {
				break
			}
			oldest, due := ended.list[0], ended.list[0].at.Add(leastHistory)
			if forgotten >= pruneBatch {
				due = c.now().Add(time.Second)
			}
			if !c.reached(historyTimer, 0, due) {
				return false
			}
			if h.jobs.dropOldest(role); !h.jobs.gone(oldest) {
				forgotten += 1 + c.state.Job(oldest.id).Size()
				c.forgetJob(oldest.id)
			}
		}
		return true
	})
}
