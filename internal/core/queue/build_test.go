package queue

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// spec reads "name [capacity [max]]".
func spec(text string, children ...Spec) Spec {
	words := append(strings.Fields(text), "", "")
	return Spec{Name: words[0], Capacity: must(ParseCapacity(words[1])), Max: must(ParseMax(words[2])), Queues: children}
}

func (s Spec) with(change func(*Spec)) Spec {
	change(&s)
	return s
}

func config(queues ...Spec) Config { return Config{Root: Spec{Queues: queues}} }
func tree(queues ...Spec) *Tree    { return must(Build(config(queues...))) }

func TestRefusalsPointAtTheField(t *testing.T) {
	deep := spec("q")
	for range 100_000 {
		deep = spec("q", deep)
	}
	one := func(change func(*Spec)) Config { return config(spec("a").with(change)) }
	for _, c := range []struct {
		config       Config
		field, cause string
	}{
		{config(), "queues", "no queues"},
		{config(spec("a 70%"), spec("b 40%")), "queues[1].capacity", "root sum to 110%"},
		{config(spec("a"), spec("b", spec("c 49.9"), spec("d 49.9"))), "queues[1].queues[1].capacity", "root.b sum to 99.8%"},
		{config(spec("a 60%"), spec("b 60%"), spec("c 1w")), "queues[1].capacity", "120%"},
		{config(spec("a cpus:4"), spec("b 50%")), "queues[1].capacity", "50%"},
		{config(spec("a cpus:50%;mem:50%"), spec("b cpus:50%;mem:40%")), "queues[1].capacity", "90% for mem"},
		{config(spec("a 101%")), "queues[0].capacity", "0 to 100%"},
		{config(spec("a 1w 2w")), "queues[0].max", "weight"},
		{config(spec("a cpus:4 cpus:2")), "queues[0].max.cpus", "below its capacity"},
		{config(spec("a"), spec("a")), "queues[1].name", "twice"},
		{config(spec("a.b")), "queues[0].name", "cannot name"},
		{config(deep), strings.Repeat("queues[0].", MaxDepth+1) + "name", "levels deep"},
		{config(flat(MaxQueues + 1)...), fmt.Sprintf("queues[%d].name", MaxQueues), "at most 5000"},
		{one(func(s *Spec) { s.Capacity = Percent(-Whole / 2) }), "queues[0].capacity", "-0.5%"},
		{one(func(s *Spec) { s.Max.ByResource = map[string]Portion{"cpu": {UnitAbsolute, 1}} }), "queues[0].max.cpu", "write cpus"},
		{one(func(s *Spec) { s.Submit = []string{"ann", "group:"} }), "queues[0].submit[1]", "not a user"},
		{one(func(s *Spec) { s.DefaultPriority = new(int32(3)) }), "queues[0].defaultPriority", "above maxPriority"},
		{one(func(s *Spec) { s.MaxJobs = new(int32(-1)) }), "queues[0].maxJobs", "0 or more"},
		{one(func(s *Spec) { s.Access, s.DefaultPool = &Access{}, new("gpu") }), "queues[0].defaultPool", "poolAccess"},
		{one(func(s *Spec) { s.Access, s.Pools = &Access{}, inPool("gpu", "1w") }), "queues[0].pools.gpu.capacity", "may not use"},
		{Config{Root: Default().Root, Mappings: []Mapping{{User: "ann", Queue: "dflt"}}}, "mappings[0].queue", "root.default"},
		{Config{Root: Default().Root, Mappings: []Mapping{{User: Any, Queue: "%usr"}}}, "mappings[0].queue", "%user"},
	} {
		_, err := Build(c.config)
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Field != c.field || !strings.Contains(refused.Message, c.cause) {
			t.Errorf("got %#v, want %q at %s", err, c.cause, c.field)
		}
	}
}

func flat(n int) []Spec {
	queues := make([]Spec, n)
	for i := range queues {
		queues[i].Name = fmt.Sprint("q", i)
	}
	return queues
}

func inPool(pool, capacity string) map[string]PoolShare {
	return map[string]PoolShare{pool: {Capacity: must(ParseCapacity(capacity))}}
}

func TestSettingsAreInheritedUnlessStated(t *testing.T) {
	queues := tree(spec("a", spec("heir"), spec("own").with(func(s *Spec) {
		s.Ordering, s.Preemptible, s.Access = new(OrderDefault), new(true), &Access{}
	})).with(func(s *Spec) {
		s.Stopped, s.Ordering, s.Preemptible, s.MinRunTime = true, new(OrderFair), new(false), new(time.Minute)
		s.Access, s.DefaultPool, s.MaxJobs = &Access{Pools: []string{"gpu"}}, new("gpu"), new(int32(5))
	}))
	describe := func(q *Queue) string {
		return fmt.Sprintln(q.Stopped, q.Ordering, q.NoPreemption, q.MinRunTime, q.CanUsePool("gpu"), q.CanUsePool("big"), q.DefaultPool != "", q.MaxJobs == NoLimit)
	}
	for path, want := range map[string]string{
		"root":        "false default false 0s true true false true\n",
		"root.a":      "true fair true 1m0s true false true false\n",
		"root.a.heir": "true fair true 1m0s true false true true\n",
		"root.a.own":  "true default false 1m0s false false false true\n",
	} {
		if got := describe(queues.Get(path)); got != want {
			t.Errorf("%s: got %swant %s", path, got, want)
		}
	}
}

func TestRightsAreTheUnionAlongTheAncestry(t *testing.T) {
	c := config(spec("ml", spec("train").with(func(s *Spec) { s.Submit = []string{"ann"} })).with(func(s *Spec) { s.Submit = []string{"group:research"} }))
	c.Root.Administer = []string{"group:ops"}
	train := must(Build(c)).Get("root.ml.train")
	for _, c := range []struct {
		user, group        string
		submit, administer bool
	}{
		{"ann", "", true, false}, {"bob", "research", true, false}, {"cy", "ops", true, true},
		{"research", "ann", false, false}, {"group:ops", "", false, false},
	} {
		if groups := []string{c.group}; train.CanSubmit(c.user, groups) != c.submit || train.CanAdminister(c.user, groups) != c.administer {
			t.Errorf("wrong rights for %+v", c)
		}
	}
}

func TestJobsFindTheirLeaf(t *testing.T) {
	c := config(spec("web", spec("test"), spec("web")), spec("ml", spec("test"), spec("train")), spec("users", spec("ann"), spec("a_dot_b"), spec("ops")))
	c.Mappings = []Mapping{{Group: "research", Queue: "train"}, {User: Any, Queue: "users.%user"}, {User: Any, Queue: "users.%secondary_group"}}
	for _, job := range []struct {
		override                  bool
		user, groups, named, want string
	}{
		{false, "ann", "", "root.ml.test", "root.ml.test"},
		{false, "ann", "", "ml.test", "root.ml.test"},
		{false, "ann", "", "web", "root.web.web"},
		{false, "ann", "", "test", "ambiguous; write one of root.web.test, root.ml.test"},
		{false, "ann", "", "ml", "not a leaf, and only leaves take jobs; use one of root.ml.test, root.ml.train"},
		{false, "ann", "", "trian", "the nearest: root.ml.train"},
		{false, "ann", "research", "", "root.ml.train"},
		{false, "ann", "", "", "root.users.ann"},
		{false, "a.b", "", "", "root.users.a_dot_b"},
		{false, "bob", "ann staff ops", "", "root.users.ops"},
		{false, "bob", "", "", "names no queue"},
		{true, "ann", "", "train", "root.users.ann"},
		{true, "bob", "", "train", "root.ml.train"},
	} {
		c.MappingsOverride = job.override
		leaf, err := must(Build(c)).Map(job.user, strings.Fields(job.groups), job.named)
		if err == nil && leaf.Path != job.want || err != nil && (strings.HasPrefix(job.want, "root") || !strings.Contains(err.Error(), job.want)) {
			t.Errorf("%+v: got %v, %v", job, leaf, err)
		}
	}
	for want, queues := range map[string]*Tree{"root.default": tree(spec("a"), spec("default")), "root.a.b": tree(spec("a", spec("b")))} {
		if got := must(queues.Map("ann", nil, "")).Path; got != want {
			t.Errorf("fell back on %s, want %s", got, want)
		}
	}
}

// Equal is written by hand, so a field added to Spec must be added there too.
func TestEqualSeesEveryFieldOfASpec(t *testing.T) {
	for field := range reflect.TypeFor[Spec]().Fields() {
		var changed Config
		switch value := reflect.ValueOf(&changed.Root).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		case reflect.Map:
			value.Set(reflect.MakeMap(field.Type))
			value.SetMapIndex(reflect.ValueOf("p"), reflect.Zero(field.Type.Elem()))
		default:
			value.Set(reflect.ValueOf(map[reflect.Kind]any{reflect.String: "x", reflect.Bool: true, reflect.Struct: Percent(0)}[value.Kind()]))
		}
		if changed.Equal(Config{}) || !changed.Equal(Config{Root: changed.Root}) {
			t.Errorf("Equal misjudges %s", field.Name)
		}
	}
}
