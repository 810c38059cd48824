package faultsim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// checkLimits holds that a task or gang starts only under every maximum and limit.
func (s *step) checkLimits(started []work) error {
	count := s.before()
	if ceiling := count.ceiling(started); ceiling != "" {
		return fmt.Errorf("it goes past %s", ceiling)
	}
	// These were judged when room was first kept for it.
	if id := started[0].Job; slices.ContainsFunc(slices.Concat(s.passStart().kept, count.kept), func(kept work) bool { return kept.Job == id }) {
		return nil
	}
	// The tasks of a reservation count against no guarantee or user limit.
	own := started[0].config
	for name := range demandOf(started) {
		if leaf := count.queue(own.Queue); leaf.NoPreemption && s.now.ReservationOf(&own.Config) == nil && s.after().borrowed(leaf, own.Pool, name) > max(count.borrowed(leaf, own.Pool, name), 0) {
			return fmt.Errorf("it borrows %s, which %s cannot", name, leaf.Path)
		}
	}
	// Only users who plainly stand in line lower the others' limit, and all that the leaf may have counted raises it.
	ofOthers := func(w work) bool { return w.config.User != own.User }
	takenBack := those(count.pending, func(w work) bool { return ofOthers(w) && s.mayBeEvicted(w) })
	inLine := those(count.pending, func(w work) bool {
		return !count.policy(w.Job).Gang && !count.hasRoomKept(w.Key()) && !s.willStart(w) && !slices.Contains(takenBack, w)
	})
	// A pass logs its starts job by job, and not in the order in which they were judged.
	// So the user's other jobs may have come after this one, and other users' before it.
	inPass := func(w work) bool {
		task, _ := s.passStart().view.Task(w.ID)
		return task.State == job.Pending
	}
	judged := count.without(func(w work) bool { return !ofOthers(w) && w.Job != started[0].Job && inPass(w) }).
		with(those(s.passEnd().placed, func(w work) bool { return ofOthers(w) && inPass(w) && !slices.Contains(count.placed, w) })...)
	if limit := cmp.Or(judged.with(takenBack...).with(those(slices.Concat(s.passStart().kept, s.passEnd().kept), ofOthers)...).userLimit(started, inLine), count.jobLimit(started[0].Job)); limit != "" {
		return fmt.Errorf("it goes past %s", limit)
	}
	return nil
}

// limited names a maximum or limit that keeps a waiting task or gang from starting.
func (c *census) limited(tasks ...work) string {
	own := tasks[0].config
	if c.volumesMayNotFit(tasks) {
		return "a limit on disk"
	}
	for name, amount := range demandOf(tasks) {
		if leaf := c.queue(own.Queue); leaf.NoPreemption && !own.Dedicated() && c.borrowed(leaf, own.Pool, name)+amount > 0 {
			return "the guarantee of " + leaf.Path + ", which cannot borrow"
		}
	}
	return cmp.Or(c.ceiling(tasks), c.userLimit(tasks, c.waiting()), c.jobLimit(tasks[0].Job))
}

// ceiling names a maximum or a role's limit that a task or gang would pass.
func (c *census) ceiling(tasks []work) string {
	own, demand := tasks[0].config, demandOf(tasks)
	role := corrected(c.view.Role(own.Role), c.truth.role)
	for _, name := range demand.Names() {
		for q := c.queue(own.Queue); q != nil; q = q.Parent {
			if most := c.share(q, own.Pool, name).most; c.queueUse(q, own.Pool, name)+demand[name] > most {
				return fmt.Sprintf("the maximum of %s, %v %s", q.Path, most, name)
			}
		}
		if limit, limited := role.Limit[name]; limited && sum(c.placed, name, func(other *config) bool { return other.Role == own.Role })+demand[name] > limit {
			return fmt.Sprintf("the limit of role %s, %v %s", own.Role, limit, name)
		}
	}
	return ""
}

// userLimit names the rule of its leaf by which a task's or gang's user has had enough.
func (c *census) userLimit(tasks, waiting []work) string {
	own, demand := tasks[0].config, demandOf(tasks)
	leaf := c.queue(own.Queue)
	if own.Dedicated() || c.view.ReservationOf(&own.Config) != nil {
		return ""
	}
	inLeaf := func(other *config) bool { return other.Queue == own.Queue && other.Pool == own.Pool }
	users := map[string]bool{own.User: true}
	for _, w := range waiting {
		if inLeaf(w.config) {
			users[w.config.User] = true
		}
	}
	for _, name := range demand.Names() {
		used := c.sharedUse(name, func(other *config) bool { return inLeaf(other) && other.User == own.User })
		guarantee := c.share(leaf, own.Pool, name).guarantee
		if factor := leaf.UserLimitFactor; factor > 0 && used > 0 && int64(used+demand[name])*int64(queue.Whole) > int64(guarantee)*int64(factor) {
			return fmt.Sprintf("the userLimitFactor of %s, where %s has %v %s and the guarantee is %v", leaf.Path, own.User, used, name, guarantee)
		}
		// The last task may cross the line, so it is what the user has without it that counts.
		size := max(guarantee, c.sharedUse(name, inLeaf)+demand[name])
		if percent := leaf.MinUserLimitPercent; percent > 0 && used*resource.Amount(len(users)) >= size && int64(used)*int64(100*queue.Whole) >= int64(size)*int64(percent) {
			return fmt.Sprintf("the minUserLimitPercent of %s, where %s has %v of %v %s and %d users wait", leaf.Path, own.User, used, size, name, len(users))
		}
	}
	return ""
}

// jobLimit names a limit on running jobs that has no place for a job.
func (c *census) jobLimit(id state.JobID) string {
	// A job counts in the queue that it names now.
	running := map[state.JobID]*config{}
	for _, w := range c.placed {
		running[w.Job] = c.config(c.view.Job(w.Job).Config())
	}
	if running[id] != nil {
		return ""
	}
	reached := func(limit int, match func(*config) bool) bool {
		for _, other := range running {
			if match(other) {
				limit--
			}
		}
		return limit <= 0
	}
	own := c.config(c.view.Job(id).Config())
	for q := c.queue(own.Queue); q != nil; q = q.Parent {
		if reached(q.MaxRunningJobs, func(other *config) bool { return under(q, other) }) {
			return "the maxRunningJobs of " + q.Path
		}
	}
	if reached(corrected(c.view.Queues().UserMaxRunningJobs(own.User), c.truth.userJobs), func(other *config) bool { return other.User == own.User }) {
		return "the userMaxRunningJobs of " + own.User
	}
	return ""
}

func charged(c *config) bool { return c.Tier == job.Production && !c.Dedicated() }

// overQuota returns a resource in which a role's production tasks, with some more,
// are above its quota. They are the least that it can be charged.
func (c *census) overQuota(role string, more resource.Quantities) string {
	for _, name := range []string{resource.CPUs, resource.Mem} {
		if sum(c.active, name, func(other *config) bool { return other.Role == role && charged(other) })+more[name] > c.view.Role(role).Quota[name] {
			return name
		}
	}
	return ""
}

func checkQuota(count *census) error {
	for _, role := range roles {
		if name := count.overQuota(role, nil); name != "" {
			return fmt.Errorf("quota: the production tasks of role %s ask for more than its %v %s", role, count.view.Role(role).Quota[name], name)
		}
	}
	return nil
}

// shareable returns what the nodes of a pool that match have for any role's work.
func (c *census) shareable(pool string, match func(*state.Node) bool) (total resource.Quantities) {
	for node := range c.view.Nodes() {
		if node.Pool == pool && match(node) && node.Attributes[job.DedicatedAttribute] == "" {
			total = total.Add(c.hardware(node).ForRole("").Quantities())
		}
	}
	return total
}

// checkGuarantees holds that they divide only what can be shared.
func checkGuarantees(count *census) error {
	for _, pool := range count.view.Pools() {
		shareable := count.shareable(pool, (*state.Node).Counts)
		for _, name := range count.view.Names() {
			if all := count.share(count.view.Queues().Root(), pool, name).guarantee; all > shareable[name] {
				return fmt.Errorf("guarantees divide %v %s, of which %v can be shared", all, name, shareable[name])
			}
		}
	}
	return nil
}
