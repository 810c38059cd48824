package hadoop

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// native is a tree with all that YARN cannot say, or says in another way.
func native() queue.Config {
	return queue.Config{
		Root: queue.Spec{
			MinRunTime: new(time.Minute), MaxPriority: new(int32(10)), MinUserLimitPercent: new(25 * queue.Whole), Administer: []string{"group:ops", "ann"},
			Queues: []queue.Spec{
				{Name: "web", Capacity: queue.Percent(40 * queue.Whole), Submit: []string{"*", "bob"}, MinUserLimitPercent: new(queue.Decimal(0)), DefaultPool: new("a100.x")},
				{Name: "ml", Capacity: queue.Percent(60 * queue.Whole), MaxJobs: new(int32(7)), Ordering: new(queue.OrderFair), Queues: []queue.Spec{
					{Name: "train", Ordering: new(queue.OrderDefault), MinRunTime: new(time.Hour), Access: &queue.Access{}},
					{Name: "capacity", Capacity: must(queue.ParseCapacity("cpus:0.5;mem:2w"))},
				}},
			},
		},
		Mappings:           []queue.Mapping{{User: "*", Queue: "web"}},
		UserMaxRunningJobs: map[string]int32{"ann.lee": 3},
	}
}

// mutation reads parts joined by '|': +path adds, -path removes and key=value sets.
func mutation(text string) (m Mutation) {
	for part := range strings.SplitSeq(text, "|") {
		if key, value, sets := strings.Cut(part, "="); sets {
			m.Set = append(m.Set, Property{Name: Prefix + key, Value: value})
		} else if path, adds := strings.CutPrefix(part, "+"); adds {
			m.Add = append(m.Add, path)
		} else {
			m.Remove = append(m.Remove, strings.TrimPrefix(part, "-"))
		}
	}
	return m
}

func checkEdit(t *testing.T, m Mutation, want queue.Config) {
	t.Helper()
	base := must(queue.Build(native()))
	if edited, err := Edit(base, m); err != nil {
		t.Error(err)
	} else if !edited.Config().Equal(want) {
		t.Errorf("(-want +got)\n%s", cmp.Diff(want.Root, edited.Config().Root))
	}
	if !base.Config().Equal(native()) {
		t.Error("the edit changed the tree that it was given")
	}
}

func TestPuttingAnExportBackChangesNothing(t *testing.T) {
	checkEdit(t, Mutation{Set: Export(must(queue.Build(native())))}, native())
}

func TestAnEditChangesOnlyWhatItNames(t *testing.T) {
	percent := func(n queue.Decimal) queue.Capacity { return queue.Percent(n * queue.Whole) }
	for text, change := range map[string]func(c *queue.Config, web, ml *queue.Spec){
		"root.capacity=100|root.maximum-capacity=-1|root.web.state=RUNNING|root.web.unknown=|legacy-queue-mode.enabled=false": func(*queue.Config, *queue.Spec, *queue.Spec) {},
		"root.web.capacity=30|root.ml.capacity=70.0|root.ml.maximum-capacity=90": func(_ *queue.Config, web, ml *queue.Spec) {
			web.Capacity, ml.Capacity, ml.Max = percent(30), percent(70), percent(90)
		},
		"root.ml.state=stopped|root.ml.disable_preemption=true|root.ml.max-parallel-apps=4|root.ml.acl_submit_applications= ml": func(_ *queue.Config, _, ml *queue.Spec) {
			ml.Stopped, ml.Preemptible, ml.MaxRunningJobs, ml.Submit = true, new(false), new(int32(4)), []string{"group:ml"}
		},
		"root.acl_administer_queue=|root.web.default-node-label-expression=|root.ml.train.accessible-node-labels=*": func(c *queue.Config, web, ml *queue.Spec) {
			c.Root.Administer, web.DefaultPool, ml.Queues[0].Access = nil, nil, nil
		},
		"root.web.default-application-priority=5|root.ml.train.default-application-priority=20": func(_ *queue.Config, web, ml *queue.Spec) {
			web.DefaultPriority, ml.Queues[0].DefaultPriority, ml.Queues[0].MaxPriority = new(int32(5)), new(int32(20)), new(int32(20))
		},
		"root.ml.capacity.capacity=2w|root.ml.capacity.ordering-policy=fifo|root.ml.capacity.maximum-applications=2": func(_ *queue.Config, _, ml *queue.Spec) {
			ml.Queues[1] = queue.Spec{Name: "capacity", Capacity: queue.Weight(2 * queue.Whole), Ordering: new(queue.OrderFIFO), MaxJobs: new(int32(2))}
		},
		"queue-mappings=g:ml:train|user.ann.lee.max-parallel-apps=|user.max-parallel-apps=9|maximum-applications=50": func(c *queue.Config, _, _ *queue.Spec) {
			c.Mappings, c.UserMaxRunningJobs, c.Root.MaxJobs = []queue.Mapping{{Group: "ml", Queue: "train"}}, map[string]int32{"*": 9}, new(int32(50))
		},
		"+root.etl.night|+root.etl|root.etl.capacity=10|root.etl.night.capacity=100|root.web.capacity=30|-root.ml.capacity": func(c *queue.Config, web, ml *queue.Spec) {
			web.Capacity, ml.Queues = percent(30), ml.Queues[:1]
			c.Root.Queues = append(c.Root.Queues, queue.Spec{Name: "etl", Capacity: percent(10), Queues: []queue.Spec{{Name: "night", Capacity: percent(100)}}})
		},
		"root.ml.queues=eval, train": func(_ *queue.Config, _, ml *queue.Spec) {
			ml.Queues = []queue.Spec{{Name: "eval", Capacity: percent(0)}, ml.Queues[0]}
		},
		"-root.ml|+root.ml|root.ml.capacity=60": func(_ *queue.Config, _, ml *queue.Spec) { *ml = queue.Spec{Name: "ml", Capacity: percent(60)} },
		// A sibling keeps the share of a label that it had by default.
		"root.web.accessible-node-labels.a100.x.capacity=10": func(_ *queue.Config, web, ml *queue.Spec) {
			web.Pools, ml.Pools = map[string]queue.PoolShare{"a100.x": {Capacity: percent(10)}}, map[string]queue.PoolShare{"a100.x": {Capacity: percent(60)}}
		},
		// A value that is restated holds, though what it was inherited from changes.
		"user-limit-factor=2|root.web.user-limit-factor=-1": func(c *queue.Config, web, _ *queue.Spec) {
			c.Root.UserLimitFactor, web.UserLimitFactor = new(2*queue.Whole), new(queue.Decimal(0))
		},
	} {
		t.Run(text, func(t *testing.T) {
			want := native()
			change(&want, &want.Root.Queues[0], &want.Root.Queues[1])
			checkEdit(t, mutation(text), want)
		})
	}
}

func TestAnEditThatCannotTakeEffectIsRefusedByName(t *testing.T) {
	base := must(queue.Build(native()))
	for text, want := range map[string]string{
		"root.web.capacity=50":                     "110",
		"root.web.capacity=lots":                   "root.web.capacity: \"lots\"",
		"root.capacity=50":                         "root.capacity: root is the whole",
		"root.web.maximum-am-resource-percent=0.1": "root.web.maximum-am-resource-percent: Stint has no such",
		"node-locality-delay=40":                   "node-locality-delay: Stint has no such",
		"legacy-queue-mode.enabled=true":           "legacy-queue-mode.enabled: it is always false",
		"max-parallel-apps=3":                      "max-parallel-apps: Stint keeps no default",
		"root.nope.capacity=1":                     "no queue root.nope",
		"root.ml.user-limit-factor=2":              "root.ml.user-limit-factor: this is a setting of leaves",
		"root.web.ordering-policy=lottery":         "ordering-policy: use fifo or fair",
		"root.web.disable_preemption=yes":          "disable_preemption: \"yes\"",
		"root.web.acl_submit_applications=a,*":     "acl_submit_applications: \"*\"",
		"queue-mappings=u:ann":                     "queue-mappings: u:ann",
		"queue-mappings=u:ann:nope":                "nope",
		"root.queues=web,web":                      "listed twice",
		"+root.web":                                "root.web cannot be added",
		"+etl":                                     "etl cannot be added",
		"+root.a b":                                `"a b" cannot name a queue`,
		"-root.nope":                               "root.nope cannot be removed",
		"-root":                                    "root cannot be removed",

		"root.ml.state=STOPPED|root.ml.train.state=RUNNING":       "root.ml.train.state: the queue is RUNNING under",
		"root.ml.train.accessible-node-labels.gpu.capacity=100":   "may not use this label",
		"root.web.accessible-node-labels.gpu.user-limit-factor=1": "Stint has no such",
	} {
		if _, err := Edit(base, mutation(text)); refusal.CodeOf(err) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
