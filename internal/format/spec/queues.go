package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// queueDefinition names the schema of a queue, which contains itself.
const queueDefinition = "queue"

func queueType() strict.Type[queue.Spec] {
	type q = queue.Spec
	var t strict.Type[q]
	self := strict.Type[q]{Decode: func(n strict.Node, into *q) error { return t.Decode(n, into) }}
	t = strict.Object(nil, slices.Concat([]strict.Field[q]{
		strict.NewField("name", strict.String(), func(q *q) *string { return &q.Name },
			"The queue's name among its siblings.").Required(),
		strict.NewField("capacity", capacityType(queue.ParseCapacity), func(q *q) *queue.Capacity { return &q.Capacity },
			"Its part of the parent's guarantee: a percentage (40%), a weight (2w) or amounts ({cpus: 64, mem: 256GiB}). Unset, it is 1w."),
		strict.NewField("max", capacityType(queue.ParseMax), func(q *q) *queue.Capacity { return &q.Max },
			"The most that it may use: a percentage of the parent's maximum, or amounts. Unset, it is 100%."),
		strict.NewField("pools", strict.Map(poolShareType()), func(q *q) *map[string]queue.PoolShare { return &q.Pools },
			"Its capacity and max in each pool of nodes."),
	}, queueSettings(self, func(q *q) *q { return q }))...)
	return t
}

func queuesType() strict.Type[queue.Config] {
	type c = queue.Config
	return strict.Object(nil, slices.Concat([]strict.Field[c]{kindField[c](kindQueues)},
		queueSettings(queueType(), func(c *c) *queue.Spec { return &c.Root }),
		[]strict.Field[c]{
			strict.NewField("mappings", strict.List(mappingType()), func(c *c) *[]queue.Mapping { return &c.Mappings },
				"Rules that choose the queue of a job that names none. The first that applies wins."),
			strict.NewField("mappingsOverride", strict.Bool(), func(c *c) *bool { return &c.MappingsOverride },
				"Applies the mappings even to jobs that name a queue."),
			strict.NewField("userMaxRunningJobs", strict.Map(int32Type()), func(c *c) *map[string]int32 { return &c.UserMaxRunningJobs },
				`The most jobs that each user runs at once in the whole cluster. "*" stands for those not listed.`),
		})...)
}

// queueSettings are the fields that root, at the top of the document, shares
// with the queues below it.
func queueSettings[S any](child strict.Type[queue.Spec], q func(*S) *queue.Spec) []strict.Field[S] {
	child.Schema = strict.Schema{Words: "queue", Ref: "#/definitions/" + queueDefinition}
	names, number, decimal := strict.List(strict.String()), strict.Pointer(int32Type()), strict.Pointer(strict.Scalar("number", parsePercentOrNumber))
	stopped := strict.Convert(strict.Enum("running", "stopped"), func(state string) bool { return state == "stopped" })
	access := strict.Convert(names, func(pools []string) *queue.Access { return &queue.Access{Pools: pools} })
	ordering := strict.Convert(strict.Enum(queue.OrderDefault.String(), queue.OrderFIFO.String(), queue.OrderFair.String()), func(name string) *queue.Ordering {
		parsed, _ := queue.ParseOrdering(name) // it is one of the three
		return &parsed
	})
	return []strict.Field[S]{
		strict.NewField("queues", strict.List(child), func(s *S) *[]queue.Spec { return &q(s).Queues },
			"The queues below it. Only a queue without any takes jobs."),
		strict.NewField("state", stopped, func(s *S) *bool { return &q(s).Stopped },
			"A stopped queue, and all below it, refuses new jobs."),
		strict.NewField("submit", names, func(s *S) *[]string { return &q(s).Submit },
			`Who may submit here and below: users, group:NAME, or "*" for everyone.`),
		strict.NewField("administer", names, func(s *S) *[]string { return &q(s).Administer },
			"Who may administer the jobs here and below, and submit."),
		strict.NewField("ordering", ordering, func(s *S) **queue.Ordering { return &q(s).Ordering },
			"How work of equal priority is ranked. Inherited."),
		strict.NewField("maxJobs", number, func(s *S) **int32 { return &q(s).MaxJobs },
			"The most jobs here and below; more are refused."),
		strict.NewField("maxTasks", number, func(s *S) **int32 { return &q(s).MaxTasks },
			"The most unfinished tasks here and below; more are refused."),
		strict.NewField("maxRunningJobs", number, func(s *S) **int32 { return &q(s).MaxRunningJobs },
			"The most jobs that run at once here and below; more wait."),
		strict.NewField("maxPriority", number, func(s *S) **int32 { return &q(s).MaxPriority },
			"The highest priority that needs no right to administer. Inherited."),
		strict.NewField("defaultPriority", number, func(s *S) **int32 { return &q(s).DefaultPriority },
			"The priority of jobs that state none. Inherited."),
		strict.NewField("defaultTimeLimit", strict.Pointer(strict.Duration()), func(s *S) **time.Duration { return &q(s).DefaultTimeLimit },
			"The time limit of batch and cron jobs that state none. Unset, it is maxTimeLimit. Inherited."),
		strict.NewField("maxTimeLimit", strict.Pointer(strict.Duration()), func(s *S) **time.Duration { return &q(s).MaxTimeLimit },
			"The longest time limit that a batch or cron job may have; 0 is no bound. Inherited."),
		strict.NewField("defaultResources", Quantities(), func(s *S) *resource.Quantities { return &q(s).DefaultResources },
			"What a task gets of each resource that its job leaves out, as if the job had stated it. Inherited."),
		strict.NewField("minUserLimitPercent", decimal, func(s *S) **queue.Decimal { return &q(s).MinUserLimitPercent },
			"Users split the queue evenly, but each may have at least this percentage. Inherited."),
		strict.NewField("userLimitFactor", strict.Pointer(strict.Scalar("number", queue.ParseDecimal)), func(s *S) **queue.Decimal { return &q(s).UserLimitFactor },
			"One user may use this many times the guarantee. Inherited."),
		strict.NewField("minRunTime", strict.Pointer(strict.Duration()), func(s *S) **time.Duration { return &q(s).MinRunTime },
			"A younger task is not preempted. Inherited."),
		strict.NewField("preemptible", strict.Pointer(strict.Bool()), func(s *S) **bool { return &q(s).Preemptible },
			"When false, its tasks are never preempted, and it cannot borrow. Inherited."),
		strict.NewField("preemptUsers", strict.Pointer(strict.Bool()), func(s *S) **bool { return &q(s).PreemptUsers },
			"When true, a user below minUserLimitPercent may preempt users above their part. Inherited."),
		strict.NewField("poolAccess", access, func(s *S) **queue.Access { return &q(s).Access },
			`The pools that it may use, or "*" for all. Inherited.`),
		strict.NewField("defaultPool", strict.Pointer(strict.String()), func(s *S) **string { return &q(s).DefaultPool },
			"The pool of jobs that name none. Inherited."),
	}
}

func parsePercentOrNumber(text string) (queue.Decimal, error) {
	return queue.ParseDecimal(strings.TrimSuffix(text, "%"))
}

func int32Type() strict.Type[int32] {
	return strict.Convert(strict.Int(), func(n int) int32 { return int32(n) })
}

func capacityType(parse func(string) (queue.Capacity, error)) strict.Type[queue.Capacity] {
	text := strict.Scalar("", parse)
	return strict.Type[queue.Capacity]{
		Schema: strict.Schema{Words: "share", Type: []string{"string", "number", "object"}},
		Decode: func(n strict.Node, into *queue.Capacity) (err error) {
			if !n.IsMap() {
				return text.Decode(n, into)
			}
			if into.ByResource, err = decodeByResource(n, queue.ParsePortion); err == nil && len(into.ByResource) == 0 {
				return n.Errorf("no resource is named; write amounts such as {%s: 64}, or remove the field", resource.CPUs)
			}
			return err
		},
	}
}

func poolShareType() strict.Type[queue.PoolShare] {
	return strict.Object(nil,
		strict.NewField("capacity", capacityType(queue.ParseCapacity), func(p *queue.PoolShare) *queue.Capacity { return &p.Capacity },
			"Its part of the parent's guarantee in this pool."),
		strict.NewField("max", capacityType(queue.ParseMax), func(p *queue.PoolShare) *queue.Capacity { return &p.Max },
			"The most that it may use of this pool."),
	)
}

func mappingType() strict.Type[queue.Mapping] {
	return strict.Object(nil,
		strict.NewField("user", strict.String(), func(m *queue.Mapping) *string { return &m.User },
			`The user that it applies to, or "*" for everyone.`),
		strict.NewField("group", strict.String(), func(m *queue.Mapping) *string { return &m.Group },
			"The group that it applies to."),
		strict.NewField("queue", strict.String(), func(m *queue.Mapping) *string { return &m.Queue },
			"The leaf that their jobs go to.").Required(),
	)
}
