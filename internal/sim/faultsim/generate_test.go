package faultsim

import (
	"fmt"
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
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64((high-low)/time.Millisecond)+1))*time.Millisecond
}

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

func (d dice) node(name string) workload.Node {
	node := workload.Node{Name: name, Resources: d.hardware(), Attributes: map[string][]string{"rack": {pick(d, racks...)}}}
	if d.chance(8) {
		node.Attributes[job.DedicatedAttribute] = []string{roles[0]}
	} else if d.chance(8) {
		node.Pool = "special"
	}
	return node
}

func (d dice) hardware() resource.Resources {
	resources := resource.Resources{
		{Name: resource.CPUs, Scalar: pick(d, 2*one, 4*one, 8*one)},
		{Name: resource.Mem, Scalar: pick(d, 8*gib, 16*gib)},
		{Name: resource.Ports, Kind: resource.KindRanges, Ranges: resource.Ranges{{Begin: 20000, End: pick[uint64](d, 20002, 20100)}}},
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
	switch d.IntN(24) {
	case 0:
		q.Preemptible = new(false)
	case 1, 2:
		q.MinRunTime = new(2 * time.Minute)
	case 3:
		q.MaxRunningJobs = new(int32(2))
	case 4:
		q.UserLimitFactor = new(queue.Whole)
	case 5:
		q.MinUserLimitPercent = new(50 * queue.Whole)
	case 6:
		q.Stopped = true
	}
	return q
}

func (d dice) quota(role string) document.Document {
	quota := document.Quota{Role: role, Quota: resource.Limits{resource.CPUs: pick(d, 4*one, 8*one, 16*one), resource.Mem: 64 * gib}}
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
	config.Queue = pick(d, leaves...)
	config.Tier = pick(d, job.Preemptible, job.Preemptible, job.Preemptible, job.Preemptible, job.Production, job.Production, job.Revocable)
	config.Priority, spec.UseQueuePriority = pick(d, 0, 0, 0, 1, 2), false
	config.AtMostOnce = d.chance(15)
	config.LostAfter = pick(d, 20*time.Second, time.Minute)
	if d.chance(15) {
		config.Ports = []string{"http", "admin"}[:1+d.IntN(2)]
	}
	switch d.IntN(20) {
	case 0, 1:
		config.Constraints = []job.Constraint{{Attribute: "rack", In: []string{pick(d, racks...)}}}
	case 2:
		config.Constraints = []job.Constraint{{Attribute: "rack", NotIn: []string{pick(d, racks...)}}}
	case 3, 4:
		config.Constraints = []job.Constraint{{Attribute: pick(d, "rack", "node"), Limit: 1 + d.IntN(2)}}
	case 5:
		config.Constraints = []job.Constraint{{Attribute: job.DedicatedAttribute, In: []string{key.Role}}}
	case 6:
		config.Pool = "special"
	}
	if kind == job.Service {
		d.revise(&spec)
		return &spec
	}
	config.Resources = d.demand()
	config.Command.Shell = pick(d, steady, steady, ends, ends, ends, flaky, flaky, crashes)
	config.TimeLimit = pick(d, 0, 0, 2*time.Minute, 10*time.Minute, 30*time.Minute)
	spec.Policy.MaxFailures = pick(d, 1, 2, 4)
	spec.Policy.Gang = d.chance(20)
	if !spec.Policy.Gang && d.chance(20) {
		spec.Policy.Availability.MaxDown = 1
	}
	if kind == job.Cron {
		spec.Policy.Cron.Schedule = pick(d, "*/3 * * * *", "*/10 * * * *")
		spec.Policy.Cron.OnOverlap = pick(d, job.OverlapKill, job.OverlapSkip)
	} else if len(earlier) > 0 && d.chance(15) {
		spec.Policy.After = []job.Key{pick(d, earlier...)}
	}
	return &spec
}

func (d dice) demand() resource.Quantities {
	demand := resource.Quantities{resource.CPUs: pick(d, one/4, one/2, one, one, 2*one, 3*one, 6*one), resource.Mem: pick(d, gib/2, gib, gib, 6*gib)}
	if d.chance(25) {
		demand[resource.GPUs] = pick(d, one/4, 6*one/10, one, one, 2*one)
	}
	return demand
}

// revise makes the next version of a service.
func (d dice) revise(spec *job.Spec) {
	config, policy := &spec.Config, &spec.Policy
	config.Command.Shell = pick(d, steady, steady, steady, steady, steady, flaky, crashes, hangs)
	config.Env = map[string]string{"VERSION": fmt.Sprint(d.IntN(3))}
	if config.Resources == nil || d.chance(30) {
		config.Resources = d.demand()
	}
	if d.chance(30) {
		spec.Instances = 1 + d.IntN(6)
	}
	if d.chance(10) {
		config.Tier = pick(d, job.Production, job.Preemptible)
	}
	if d.chance(10) {
		config.Queue = pick(d, leaves...)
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
}
