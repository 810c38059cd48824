package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Check recounts every ledger and index from the records alone, in the plainest
// way, and returns the differences. It reads the whole state.
func (s *State) Check() error {
	r := recount{
		State: s, wantAccounts: map[string]*Account{}, wantUsers: map[ConfigID]int{},
		tasksOf: map[JobID][]Task{}, tasksOn: map[NodeID][]Task{}, volumesOn: map[NodeID][]*Volume{},
	}
	var counts TaskCounts
	for task := range s.Tasks(0) {
		counts[task.State]++
		r.checkTask(task)
	}
	r.expect(counts == s.taskCounts, "tasks by state are %v, recounted %v", s.taskCounts, counts)
	for j := range s.Jobs() {
		r.checkJob(j)
	}
	for c := range s.Configs() {
		r.want(roleAccount(c.Role)).Bytes += ConfigBytes(&c.Config)
	}
	for v := range s.Volumes("", "") {
		r.expect(s.checkVolume(v) == nil, "volume %s has lost its node", v.Name)
		r.volumesOn[v.Node] = append(r.volumesOn[v.Node], v)
	}
	r.checkNodes()
	r.checkAccounts()
	for a := range s.Allocations() {
		r.wantUsers[a.Config]++
		r.expect(s.checkAllocation(a) == nil, "allocation %+v has lost its instance, node or configuration", a)
	}
	for c := range s.Configs() {
		r.expect(r.wantUsers[c.ID] > 0 && r.wantUsers[c.ID] == s.configUsers.at(c.ID),
			"configuration %d has %d users, recounted %d", c.ID, s.configUsers.at(c.ID), r.wantUsers[c.ID])
	}
	for id := range s.details.from(0) {
		_, exists := s.Task(id)
		r.expect(exists, "forgotten task %s still has details", id)
	}
	r.expect(s.jobByKey.Len() == s.jobs.size && s.nodeByName.Len() == s.nodes.size &&
		s.replyByRequest.len() == s.replies.len() && s.configByContent.len() == s.configs.size, "an index has the wrong size")
	return errors.Join(r.problems...)
}

type recount struct {
	*State
	wantAccounts map[string]*Account
	wantUsers    map[ConfigID]int
	tasksOf      map[JobID][]Task
	tasksOn      map[NodeID][]Task
	volumesOn    map[NodeID][]*Volume
	problems     []error
}

func (r *recount) expect(ok bool, format string, args ...any) bool {
	const mostProblems = 20
	if !ok && len(r.problems) < mostProblems {
		r.problems = append(r.problems, fmt.Errorf(format, args...))
	}
	return ok
}

func (r *recount) want(key string) *Account {
	if r.wantAccounts[key] == nil {
		r.wantAccounts[key] = &Account{}
	}
	return r.wantAccounts[key]
}

func pathsDownTo(leaf string) []string {
	parts := strings.Split(leaf, ".")
	paths := make([]string, len(parts))
	for i := range parts {
		paths[i] = strings.Join(parts[:i+1], ".")
	}
	return paths
}

func (r *recount) checkTask(task Task) {
	c := r.Config(task.Config)
	if !r.expect(c != nil && r.Job(task.Job) != nil, "task %s has lost its job or configuration", task.ID) {
		return
	}
	r.wantUsers[c.ID]++
	r.tasksOf[task.Job] = append(r.tasksOf[task.Job], task)
	if task.HoldsNode() {
		r.tasksOn[task.Node] = append(r.tasksOn[task.Node], task)
	}
	if !task.State.Active() {
		return
	}
	instance, leaf := r.Instance(task.Key()), r.queues.Get(c.Queue)
	r.expect(instance.Task == task.ID || instance.Outgoing == task.ID, "task %s is active but its instance has task %s", task.ID, instance.Task)
	// The task of an instance that was removed may wait for its turn to be killed.
	r.expect(instance.Open() || instance.Due || instance.Config == 0 || task.State == job.Killing, "task %s is %s but its instance is closed", task.ID, task.State)
	r.expect(leaf != nil && leaf.IsLeaf(), "task %s is in %s, which is not a leaf", task.ID, c.Queue)
	keys := []string{roleAccount(c.Role)}
	for _, path := range pathsDownTo(c.Queue) {
		keys = append(keys, queueAccount(path, c.Pool))
	}
	for _, key := range keys {
		if a := r.want(key); task.State.Placed() {
			a.Placed++
			a.Used.Add(c.Vector)
		} else if task.State == job.Pending {
			a.Pending++
			a.Waiting.Add(c.Vector)
		}
	}
}

func (r *recount) checkJob(j *Job) {
	var want tally
	for _, task := range r.tasksOf[j.ID] {
		want.Tasks[task.State]++
		want.Outgoing += int32(count(task.State.Active() && r.Instance(task.Key()).Outgoing == task.ID))
	}
	for _, instance := range r.Instances(j.ID, 0) {
		if instance.Config != 0 {
			want.Outcomes[instance.Outcome]++
			r.wantUsers[instance.Config]++
		}
	}
	for _, d := range j.Versions {
		for _, g := range d.Groups {
			r.wantUsers[g.Config]++
		}
	}
	var steps [numStepStatuses]int
	for _, step := range r.Steps(j.ID, 0) {
		steps[step.Status]++
		r.wantUsers[step.From]++
		r.wantUsers[step.To]++
	}
	r.expect(want.Tasks == j.Tasks && want.Outcomes == j.Outcomes, "job %s counts %v and %v, recounted %v and %v", j.Key, j.Tasks, j.Outcomes, want.Tasks, want.Outcomes)
	r.expect(want.Outgoing == j.Outgoing, "job %s counts %d outgoing tasks, recounted %d", j.Key, j.Outgoing, want.Outgoing)
	r.expect(j.LastUpdate() == nil || j.LastUpdate().Steps == steps, "the update of job %s has miscounted its steps %v", j.Key, steps)
	r.expect(j.Ended == (j.Outcome != Open && want.Tasks.Sum(job.State.Active) == 0), "job %s is %s and ended is %t", j.Key, j.Outcome, j.Ended)
	r.expect(r.JobByKey(j.Key) == j && j.Definition == j.VersionNumbered(j.Current), "job %s is wrongly indexed", j.Key)

	role := r.want(roleAccount(j.Key.Role))
	role.Charged.AddTimes(r.chargeOf(j), 1)
	role.Tasks, role.Jobs, role.Bytes = role.Tasks+j.WantedTasks(), role.Jobs+count(!j.Ended), role.Bytes+j.historyBytes()+j.instanceBytes()
	if c := r.Config(j.Config()); !j.Ended {
		for _, path := range pathsDownTo(c.Queue) {
			key := jobsAccount(path)
			r.want(key).Jobs++
			r.want(key).Tasks += j.WantedTasks()
			r.want(key).RunningJobs += count(want.Tasks.Sum(job.State.Placed) > 0)
		}
	}
}

// chargeOf follows the rules of quota word for word.
func (r *recount) chargeOf(j *Job) quota.Use {
	var outside, claimed, old, next, largest quota.Use
	add := func(use *quota.Use, id ConfigID, n int) {
		if id != 0 {
			use.AddTimes(r.Config(id).Use(n), 1)
		}
	}
	for _, task := range r.tasksOf[j.ID] {
		_, hasStep := r.Step(task.Key())
		switch {
		case !task.State.Active():
		case j.Kind == job.Cron || hasStep && j.ActiveUpdate() != nil:
			add(&claimed, task.Config, 1)
		default:
			add(&outside, task.Config, 1)
		}
	}
	for number, instance := range r.Instances(j.ID, 0) {
		if instance.Due {
			var due quota.Use
			wanted, had := r.wantedAndHad(instance)
			add(&due, wanted, 1)
			add(&due, had, -1)
			outside[quota.ProdShared].Add(due[quota.ProdShared])
			r.expect(wanted != had, "instance %d of job %s is due for nothing", number, j.Key)
		}
	}
	r.expect(claimed.Equal(j.ClaimedTasks()), "job %s claims tasks of %v, recounted %v", j.Key, j.ClaimedTasks(), claimed)
	if u := j.ActiveUpdate(); u != nil {
		replacements := 0
		for _, step := range r.Steps(j.ID, 0) {
			add(&old, step.From, 1)
			add(&next, step.To, 1)
			if step.From != 0 && step.To != 0 {
				replacements++
				largest = quota.Larger(largest, quota.Larger(r.Config(step.From).Use(1), r.Config(step.To).Use(1)))
			}
		}
		next = quota.Larger(old, next)
		next.AddTimes(largest, int64(min(u.Surge, replacements)))
		if u.Surge == 0 && !j.Policy.Availability.StartsFirst() {
			claimed = quota.Use{}
		}
	}
	if j.Kind == job.Cron {
		for _, g := range j.Groups {
			add(&next, g.Config, g.Instances.Len()*count(j.Outcome == Open))
		}
	}
	outside.AddTimes(quota.Larger(claimed, next), 1)
	return outside
}

func (r *recount) checkAccounts() {
	posters := map[accountID]int{}
	for c := range r.Configs() {
		for _, id := range slices.Concat(c.useAccounts, c.jobAccounts) {
			posters[id]++
		}
	}
	for p := range r.PrunedJobs() {
		if size := p.chargedBytes(); size > 0 {
			posters[r.accountByName.at(roleAccount(p.Key.Role))]++
			r.want(roleAccount(p.Key.Role)).Bytes += size
		}
	}
	r.expect(len(posters) == r.accounts.size && len(posters) == r.accountByName.Len(), "%d accounts are in use, and %d kept", len(posters), r.accounts.size)
	for id, a := range r.accounts.from(0) {
		r.expect(a.posters == posters[id], "account %q has %d posters, recounted %d", a.name, a.posters, posters[id])
		r.want(a.name)
	}
	for _, key := range slices.Sorted(maps.Keys(r.wantAccounts)) {
		a, want := r.account(key), r.wantAccounts[key]
		r.expect(a.Used.Equal(want.Used) && a.Waiting.Equal(want.Waiting) && a.Charged.Equal(want.Charged) && a.Placed == want.Placed &&
			a.Pending == want.Pending && a.Jobs == want.Jobs && a.Tasks == want.Tasks && a.Bytes == want.Bytes && a.RunningJobs == want.RunningJobs, "account %q is %+v, recounted %+v", key, *a, *want)
	}
}

func (r *recount) checkNodes() {
	capacity, shareable := map[string]resource.Vector{}, map[string]resource.Vector{}
	for n := range r.Nodes() {
		if n.Counts() {
			total := capacity[n.Pool]
			total.Add(r.names.Vector(n.Resources.Quantities()))
			shared := shareable[n.Pool]
			shared.Add(n.Shareable())
			capacity[n.Pool], shareable[n.Pool] = total, shared
		}
		r.checkRoom(n)
		delete(r.tasksOn, n.ID)
	}
	r.expect(len(r.tasksOn) == 0, "tasks hold %d nodes that are gone", len(r.tasksOn))
	for _, pool := range append(r.Pools(), slices.Sorted(maps.Keys(capacity))...) {
		r.expect(r.Capacity(pool).Equal(capacity[pool]), "pool %q has %v, recounted %v", pool, r.Capacity(pool), capacity[pool])
		r.expect(r.Shareable(pool).Equal(shareable[pool]), "pool %q shares %v, recounted %v", pool, r.Shareable(pool), shareable[pool])
	}
}

func (r *recount) checkRoom(n *Node) {
	tasks := r.tasksOn[n.ID]
	var used resource.Vector
	var ports []uint16
	revocableFree, byRole, lingering := r.names.Vector(n.Revocable), map[string]resource.Vector{}, 0
	devices, booked := make([]resource.Amount, len(n.Devices)), map[*Part]resource.Vector{}
	for _, task := range tasks {
		c := r.Config(task.Config)
		ordinary := c.Vector.Clone()
		for i, amount := range c.Vector {
			if n.TakesRevocable(c, i) {
				revocableFree.Set(i, revocableFree.At(i)-amount)
				ordinary[i] = 0
			}
		}
		used.Add(ordinary)
		if own := n.BookedFor(c); own != nil {
			inside := booked[own]
			for i, amount := range ordinary {
				if own.Total.At(i) > 0 {
					inside.Set(i, inside.At(i)+amount)
					ordinary[i] = 0
				}
			}
			booked[own] = inside
		}
		ordinary.Add(byRole[c.Role])
		byRole[c.Role] = ordinary
		for i := range devices {
			if _, each := c.Devices(); task.GPUs&(1<<i) != 0 {
				devices[i] += each
			}
		}
		ports = append(ports, r.Detail(task.ID).Ports...)
		lingering += count(task.Lingering)
	}
	r.expect(slices.Equal(n.volumes, r.volumesOn[n.ID]), "node %s has miscounted its volumes", n.Name)
	for _, v := range r.volumesOn[n.ID] {
		rest := v.Size
		if own := n.BookedFor(v.bookedPart()); own != nil && own.Total.At(resource.DiskAt) > 0 {
			booked[own], rest = plusDisk(booked[own], v.Booked), v.Size-v.Booked
		}
		used, byRole[v.Role()] = plusDisk(used, v.Size), plusDisk(byRole[v.Role()], rest)
	}
	free := r.names.Vector(n.Resources.ForRole("").Quantities())
	for role, beyond := range byRole {
		beyond.Sub(r.names.Vector(n.Resources.ForRole(role).Quantities()))
		beyond.Raise(make(resource.Vector, len(beyond)))
		free.Sub(beyond)
	}
	for i := range n.Parts {
		if part := &n.Parts[i]; part.IsBooked() {
			r.expect(part.Booking.InForce && r.Reservation(part.Booking.Spec.Name) == part.Booking.Reservation, "node %s keeps room for a reservation that is not in force", n.Name)
			taken := booked[part].Clone()
			taken.Raise(part.Total)
			free.Sub(taken)
		}
	}
	slices.Sort(ports)
	r.expect(slices.Equal(slices.Collect(r.NodeTasks(n.ID)), tasks) && n.LingeringTasks == lingering && n.ActiveTasks == len(tasks)-lingering,
		"node %s has miscounted its %d tasks", n.Name, len(tasks))
	r.expect(n.Used.Equal(used) && n.Free.Equal(free) && n.RevocableFree.Equal(revocableFree),
		"node %s has %v used, %v free and %v revocable, recounted %v, %v and %v", n.Name, n.Used, n.Free, n.RevocableFree, used, free, revocableFree)
	r.expect(slices.Equal(n.Devices, devices) && !slices.ContainsFunc(devices, func(used resource.Amount) bool { return used > resource.One }),
		"node %s has devices at %v, recounted %v", n.Name, n.Devices, devices)
	r.expect(slices.Equal(n.usedPorts, ports) && len(slices.Compact(slices.Clone(ports))) == len(ports),
		"node %s has ports %v taken, recounted %v", n.Name, n.usedPorts, ports)
}
