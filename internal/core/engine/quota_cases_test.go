package engine

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

type caseAmounts map[string]json.Number

var caseNames = map[string]string{"cpus": resource.CPUs, "ram_mb": resource.Mem, "disk_mb": resource.Disk}

func (a caseAmounts) limits(t *testing.T) resource.Limits {
	limits := resource.Limits{}
	for name, number := range a {
		digits, negative := strings.CutPrefix(number.String(), "-")
		amount, err := resource.ParseAmount(caseNames[name], digits)
		if err != nil {
			t.Fatal(err)
		}
		if negative {
			amount = -amount
		}
		limits[caseNames[name]] = amount
	}
	return limits
}

// caseWork is a task, a cron template, a side of an update or a request.
type caseWork struct {
	Op, Job, Role         string
	Instance              uint32
	Count                 int
	Instances             [][2]uint32
	Resources, Quota      caseAmounts
	Production, Dedicated bool
	Initial               []caseWork
	Desired               *caseWork
}

type quotaCase struct {
	Name  string
	State struct {
		Quota                 caseAmounts
		Tasks, Updates, Crons []caseWork
	}
	Request *caseWork
	Expect  struct {
		Result      string
		Exceeded    []string
		Consumption map[string]caseAmounts
	}
}

func (w caseWork) spec(t *testing.T, kind job.Kind, name string) job.Spec {
	spec := *jobDoc(kind, name, w.Count, "").Job
	spec.Config.Queue, spec.Config.Resources = "root.default", resource.Quantities(w.Resources.limits(t))
	if w.Role != "" {
		spec.Key.Role = w.Role
	}
	if w.Production {
		production(&spec)
	}
	if w.Dedicated {
		spec.Config.Constraints = []job.Constraint{{Attribute: job.DedicatedAttribute, In: []string{spec.Key.Role}}}
	}
	return spec
}

func (w caseWork) numbers() (numbers job.Instances) {
	for _, span := range w.Instances {
		numbers = append(numbers, job.Span{First: span[0], Last: span[1]})
	}
	return numbers
}

// The cases hold states that admission would never let arise, so they are
// written as bare commands, with no controller to mend them.
type caseBuilder struct {
	*Engine
	t *testing.T
}

func (b caseBuilder) config(spec job.Spec) state.ConfigID {
	b.must(state.DefineConfig{Role: spec.Key.Role, User: "ann", Config: spec.Config})
	return b.state.Counters().LastConfig
}

func (b caseBuilder) job(spec job.Spec) *state.Job {
	if b.state.JobByKey(spec.Key) == nil {
		b.must(state.PutJob{Key: spec.Key, JobKind: spec.Kind, Groups: state.OneGroup(b.config(spec), spec.Instances), Policy: spec.Policy})
	}
	return b.state.JobByKey(spec.Key)
}

// steps pairs the two sides of an update, instance by instance.
func (b caseBuilder) steps(update caseWork) (steps []state.StepGroup) {
	from := map[uint32]state.ConfigID{}
	var to state.ConfigID
	var wanted, all job.Instances
	for _, side := range update.Initial {
		id := b.config(side.spec(b.t, job.Service, update.Job))
		for number := range side.numbers().All() {
			from[number] = id
		}
		all = append(all, side.numbers()...)
	}
	if update.Desired != nil {
		to, wanted = b.config(update.Desired.spec(b.t, job.Service, update.Job)), update.Desired.numbers()
	}
	all, _ = job.NewInstances(append(all, wanted...))
	for number := range all.All() {
		step := state.StepGroup{Instances: job.OneInstance(number), From: from[number]}
		if wanted.Contains(number) {
			step.To = to
		}
		steps = append(steps, step)
	}
	return steps
}

func (b caseBuilder) build(c quotaCase) {
	b.must(state.SetQuota{Role: "shop", Quota: c.State.Quota.limits(b.t)})
	for _, cron := range c.State.Crons {
		b.job(cron.spec(b.t, job.Cron, cron.Job))
	}
	for _, task := range c.State.Tasks {
		spec, one := task.spec(b.t, job.Service, task.Job), job.OneInstance(task.Instance)
		id := b.job(spec).ID
		b.must(state.SetInstances{Job: id, Instances: one, Config: b.config(spec)}, state.Launch{Job: id, Instances: one})
	}
	for _, update := range c.State.Updates {
		b.must(state.StartUpdate{Job: b.job(update.spec(b.t, job.Service, update.Job)).ID, From: 1, Plan: b.steps(update)})
	}
	if b.err != nil {
		b.t.Fatal(b.err)
	}
}

func (b caseBuilder) admit(request caseWork) error {
	submit := func(spec job.Spec) *submission {
		s, err := b.resolve(operator, spec)
		if err != nil {
			b.t.Fatal(err)
		}
		return s
	}
	switch request.Op {
	case "add_instances":
		return submit(request.spec(b.t, job.Service, "added")).admitInstances(job.FirstInstances(request.Count))
	case "put_cron":
		return submit(request.spec(b.t, job.Cron, request.Job)).admitCron()
	case "set_quota":
		_, err := b.Apply(operator, docs(document.Document{Quota: &document.Quota{Role: "shop", Quota: request.Quota.limits(b.t)}}))
		return err
	}
	desired := request.Desired
	if desired == nil {
		desired = &request.Initial[0]
	}
	spec := desired.spec(b.t, job.Service, request.Job)
	b.job(spec)
	var plan control.UpdatePlan
	for _, step := range b.steps(request) {
		plan.Groups = append(plan.Groups, control.PlannedGroup{Instances: step.Instances, From: step.From, Removal: step.To == 0})
	}
	return submit(spec).admitUpdate(plan)
}

func TestAuroraQuotaCases(t *testing.T) {
	content, err := os.ReadFile(sharedtest.Path(t, "quota-cases.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []quotaCase }
	if err := json.Unmarshal(content, &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("read %d cases: %v", len(file.Cases), err)
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			b := caseBuilder{New(state.New(), 1, DefaultOptions()), t}
			b.build(c)
			for class, name := range []string{"prod_shared", "prod_dedicated", "nonprod_shared", "nonprod_dedicated"} {
				want := b.state.Names().Vector(resource.Quantities(c.Expect.Consumption[name].limits(t)))
				if got := b.state.RoleAccount("shop").Charged[class]; !got.Equal(want) {
					t.Errorf("%s is %v, want %v", name, got, want)
				}
			}
			if c.Request != nil {
				checkVerdict(t, c, b.admit(*c.Request))
			}
		})
	}
}

func checkVerdict(t *testing.T, c quotaCase, err error) {
	want := map[string]refusal.Code{"insufficient": refusal.Exhausted, "rejected_negative": refusal.Invalid, "rejected_below_use": refusal.Conflict}[c.Expect.Result]
	if refusal.CodeOf(err) != want || (err == nil) != (want == 0) {
		t.Fatalf("got %v, want %s", err, c.Expect.Result)
	}
	if exceeded, ok := errors.AsType[*quota.Exceeded](err); ok && want == refusal.Exhausted {
		if !slices.EqualFunc(exceeded.Short, c.Expect.Exceeded, func(s quota.Shortfall, name string) bool { return s.Resource == caseNames[name] }) {
			t.Errorf("short of %v, want %v", exceeded.Short, c.Expect.Exceeded)
		}
	}
}
