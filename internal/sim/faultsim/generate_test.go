package faultsim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

const (
	one = resource.One
	gib = 1024 * one
)

var (
	roles  = []string{"ann", "bob", "cy"}
	racks  = []string{"r1", "r2", "r3"}
	leaves = []string{"a", "b", "c", "d"}
)

// dice makes the random choices of a run.
type dice struct {
	*rand.Rand
	mix mix
}

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64((high-low)/time.Millisecond)+1))*time.Millisecond
}

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

func (d dice) node(name string) workload.Node {
	node := workload.Node{Name: name, Resources: d.hardware(), Attributes: map[string][]string{"rack": {pick(d, racks...)}}}
	if d.chance(d.mix.awkward) {
		switch d.IntN(5) {
		case 0:
			node.Attributes[job.DedicatedAttribute] = []string{roles[0]}
		case 1:
			node.Pool = "special"
		case 2:
			node.Attributes["rack"] = racks[:2]
		case 3:
			delete(node.Attributes, "rack")
		}
	}
	return node
}

func (d dice) hardware() resource.Resources {
	resources := resource.Resources{
		{Name: resource.CPUs, Scalar: pick(d, 2*one, 4*one, 8*one)},
		{Name: resource.Mem, Scalar: pick(d, 8*gib, 16*gib)},
		{Name: resource.Ports, Kind: resource.KindRanges, Ranges: resource.Ranges{{Begin: 20000, End: pick[uint64](d, 20002, 20100)}}},
	}
	if d.mix.bound > 0 {
		resources = append(resources, resource.Resource{Name: resource.Disk, Scalar: pick(d, 6*gib, 20*gib)})
	}
	if d.chance(50) {
		resources = append(resources, resource.Resource{Name: resource.GPUs, Scalar: pick(d, one, 2*one, 4*one)})
	}
	if d.chance(10) {
		resources = append(resources, resource.Resource{Name: resource.CPUs, Role: pick(d, roles...), Scalar: 2 * one})
	}
	return resources
}

// tree keeps the paths of its leaves from one call to the next, so that it can replace a tree in use.
func (d dice) tree() document.Document {
	team := d.queue("team")
	team.Queues = []queue.Spec{d.leaf(leaves[0]), d.leaf(leaves[1])}
	config := queue.Config{Root: queue.Spec{Queues: []queue.Spec{team, d.leaf(leaves[2]), d.leaf(leaves[3])}}}
	if d.chance(10) {
		config.UserMaxRunningJobs = map[string]int32{pick(d, roles...): 2}
	}
	return document.Document{Queues: &config}
}

func (d dice) queue(name string) queue.Spec {
	q := queue.Spec{Name: name, Capacity: capacity(pick(d, "1w", "1w", "2w", "3w", "0w"))}
	q.Pools = map[string]queue.PoolShare{"special": {Capacity: capacity("1w")}}
	if d.chance(25) {
		q.Max = queue.Percent(pick[queue.Decimal](d, 60, 80) * queue.Whole)
	}
	return q
}

func capacity(text string) queue.Capacity {
	c, err := queue.ParseCapacity(text)
	if err != nil {
		panic(err)
	}
	return c
}

func (d dice) leaf(name string) queue.Spec {
	q := d.queue(name)
	q.Ordering = new(pick(d, queue.OrderDefault, queue.OrderFIFO, queue.OrderFair))
	if d.mix.fifo {
		q.Ordering = new(queue.OrderFIFO)
	}
	if !d.chance(d.mix.limited) {
		return q
	}
	switch d.IntN(8) {
	case 0:
		q.Preemptible = new(false)
	case 1, 2:
		q.MinRunTime = new(2 * time.Minute)
	case 3:
		q.MaxRunningJobs = new(int32(2))
	case 4:
		q.UserLimitFactor = new(pick(d, queue.Whole, queue.Whole/2))
	case 5, 6:
		q.MinUserLimitPercent = new(pick[queue.Decimal](d, 25, 50) * queue.Whole)
	case 7:
		q.Stopped = len(d.mix.leaves) > 1
	}
	return q
}

func (d dice) quota(role string) document.Document {
	quota := document.Quota{Role: role, Quota: resource.Limits{resource.CPUs: pick(d, 4*one, 8*one, 16*one), resource.Mem: 64 * gib, resource.Disk: 20 * gib}}
	if d.chance(20) {
		quota.Limit = pick(d, resource.Limits{resource.CPUs: 6 * one}, resource.Limits{resource.GPUs: 2 * one})
	}
	return document.Document{Quota: &quota}
}

// The commands of jobs, which decide what their tasks do.
const (
	steady  = "steady"  // runs for ever
	ends    = "ends"    // succeeds
	flaky   = "flaky"   // fails now and then
	crashes = "crashes" // fails at once
	hangs   = "hangs"   // never becomes RUNNING
)

func (d dice) job(key job.Key, kind job.Kind, earlier []job.Key) *job.Spec {
	spec := job.NewSpec(key, kind)
	spec.Instances = pick(d, 1, 1, 2, 3, 4, 6, 10)
	config := &spec.Config
	config.Queue = pick(d, d.mix.leaves...)
	config.Tier = pick(d, job.Preemptible, job.Preemptible, job.Production)
	config.Priority, spec.UseQueuePriority = pick(d, 0, 0, 0, 1, 2), false
	config.AtMostOnce = d.chance(15)
	config.LostAfter = pick(d, 20*time.Second, time.Minute)
	if d.chance(15) {
		config.Ports = []string{"http", "admin"}[:1+d.IntN(2)]
	}
	if d.chance(d.mix.awkward) {
		config.Constraints = d.constraints(key.Role)
	}
	if d.chance(d.mix.awkward / 3) {
		config.Tier = job.Revocable
	}
	if d.chance(d.mix.awkward / 7) {
		config.Pool = "special"
	}
	if kind == job.Service {
		d.revise(&spec)
		spec.UpdateOnly = nil
		return &spec
	}
	config.TimeLimit = d.timeLimit()
	spec.Policy.MaxFailures = pick(d, 1, 2, 4)
	spec.Policy.Gang = d.chance(d.mix.awkward/2 + 5)
	if d.revise(&spec); d.chance(20) {
		spec.SetGroups(d.groups())
	}
	if !spec.Policy.Gang && d.chance(20) {
		spec.Policy.Availability.MaxDown = 1
	}
	if kind == job.Cron {
		spec.Policy.Cron.Schedule = pick(d, slices.Sorted(maps.Keys(schedules))...)
		spec.Policy.Cron.OnOverlap = pick(d, job.OverlapKill, job.OverlapSkip)
	} else if len(earlier) > 0 && d.chance(15) {
		spec.Policy.After = []job.Dependency{{Key: pick(d, earlier...)}}
	}
	return &spec
}

func (d dice) constraints(role string) []job.Constraint {
	rack := []string{pick(d, racks...)}
	return []job.Constraint{pick(d,
		job.Constraint{Attribute: "rack", In: rack},
		job.Constraint{Attribute: "rack", NotIn: rack},
		job.Constraint{Attribute: "rack", Limit: 1 + d.IntN(2)},
		job.Constraint{Attribute: "node", Limit: 1 + d.IntN(2)},
		pick(d, job.Constraint{Attribute: "rack", In: racks}, job.Constraint{Attribute: job.DedicatedAttribute, In: []string{role}}),
	)}
}

func (d dice) timeLimit() time.Duration {
	return pick(d, 0, 0, 2*time.Minute, 10*time.Minute, 30*time.Minute)
}

func (d dice) demand() resource.Quantities {
	cpus := pick(d, one/4, one/2, one, one, 2*one, 3*one, 6*one)
	demand := resource.Quantities{resource.CPUs: min(cpus, d.mix.largest), resource.Mem: pick(d, gib/2, gib, gib, min(6, d.mix.largest/one)*gib)}
	if d.chance(d.mix.awkward/2 + 8) {
		demand[resource.GPUs] = pick(d, one/4, 6*one/10, one, one, 2*one)
	}
	return demand
}

func (d dice) groups() []job.Group {
	groups := []job.Group{{Name: "head", Instances: 1}, {Name: "worker", Instances: 1 + d.IntN(4), Resources: d.demand()}}
	if d.chance(30) {
		groups[0].TimeLimit = d.timeLimit()
	}
	if d.chance(d.mix.awkward) {
		groups[0].Constraints = []job.Constraint{{Attribute: "rack", In: []string{pick(d, racks...)}}}
	}
	return groups
}

// edit changes one of a job's scheduling attributes.
func (d dice) edit(spec *job.Spec) {
	switch config := &spec.Config; d.IntN(7) {
	case 0:
		config.Queue = pick(d, d.mix.leaves...)
	case 1:
		config.Tier = pick(d, job.Production, job.Production, job.Preemptible, job.Preemptible, job.Revocable)
	case 2:
		config.Priority = d.IntN(3)
	case 3:
		config.Constraints = d.constraints(spec.Key.Role)
	case 4:
		config.Constraints = nil
	case 5:
		if spec.Kind != job.Service {
			config.TimeLimit = d.timeLimit()
		}
		fallthrough
	default:
		config.Annotations = map[string]string{"note": fmt.Sprint(d.IntN(100))}
	}
}

// revise changes what a job runs.
func (d dice) revise(spec *job.Spec) {
	config, policy := &spec.Config, &spec.Policy
	config.Env = map[string]string{"VERSION": fmt.Sprint(d.IntN(3))}
	if config.Resources == nil || d.chance(30) {
		config.Resources = d.demand()
	}
	if len(spec.Groups) > 0 {
		spec.SetGroups(d.groups())
	} else if d.chance(30) {
		spec.Instances = 1 + d.IntN(6)
	}
	if spec.Kind != job.Service {
		config.Command.Shell = pick(d, steady, steady, ends, ends, ends, flaky, flaky, crashes)
		return
	}
	config.Command.Shell = pick(d, steady, steady, steady, steady, steady, flaky, crashes, hangs)
	if d.chance(20) {
		d.edit(spec)
	}
	spec.UpdateOnly = nil
	if d.chance(10) {
		spec.UpdateOnly = job.OneInstance(0)
	}
	policy.Update = job.UpdatePolicy{
		Batch: slices.Clone(pick(d, []int{1}, []int{2}, []int{1, 2})), PauseAfterBatch: d.chance(10),
		Watch: pick(d, 5*time.Second, 30*time.Second), Deadline: pick(d, 2*time.Minute, 8*time.Minute),
		MaxInstanceFailures: pick(d, 0, 0, 1), MaxFailedInstances: pick(d, 0, 0, 1), Rollback: d.chance(85),
	}
	if d.chance(5) {
		policy.Update.Pulse = 3 * time.Minute
	}
	policy.Availability = pick(d, job.Availability{}, job.Availability{}, job.Availability{MaxDown: 1}, job.Availability{MaxDown: 2},
		job.Availability{MinUpPercent: 5000, UpFor: 20 * time.Second})
	if !config.AtMostOnce && d.chance(35) {
		policy.Availability = job.Availability{Surge: 1 + d.IntN(2), UpFor: pick(d, 0, 20*time.Second)}
	}
}
