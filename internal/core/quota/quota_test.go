package quota

import (
	"errors"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

var names = resource.KnownNames()

func quantities(text string) resource.Quantities {
	parsed, err := resource.ParseQuantities(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func vector(text string) resource.Vector { return names.Vector(quantities(text)) }
func limits(text string) resource.Limits { return resource.Limits(quantities(text)) }

// use is production work, and other work, on shared nodes.
func use(production, other string) Use {
	return Use{ProdShared: vector(production), NonProdShared: vector(other)}
}

func TestClassFollowsTierAndDedication(t *testing.T) {
	asks := []job.Constraint{{Attribute: job.DedicatedAttribute, In: []string{"shop"}}}
	avoids := []job.Constraint{{Attribute: job.DedicatedAttribute, NotIn: []string{"shop"}}}
	for _, c := range []struct {
		tier        job.Tier
		constraints []job.Constraint
		want        Class
	}{
		{job.Production, nil, ProdShared},
		{job.Production, asks, ProdDedicated},
		{job.Production, avoids, ProdShared},
		{job.Preemptible, nil, NonProdShared},
		{job.Revocable, nil, NonProdShared},
		{job.Preemptible, asks, NonProdDedicated},
	} {
		if got := ClassOf(&job.Config{Scheduling: job.Scheduling{Tier: c.tier, Constraints: c.constraints}}); got != c.want {
			t.Errorf("%s with %v is in class %d, want %d", c.tier, c.constraints, got, c.want)
		}
	}
}

func TestWhatAQuotaCovers(t *testing.T) {
	for _, c := range []struct {
		rule, quota, used, asked string
		short                    []string
	}{
		{"it may be used up exactly", "cpus:4;mem:100", "cpus:3;mem:50", "cpus:1;mem:50", nil},
		{"and not by a thousandth more", "cpus:4", "cpus:3", "cpus:1.001", []string{"cpus"}},
		{"no quota is a quota of zero", "", "", "cpus:1;mem:1;disk:1", []string{"cpus", "mem", "disk"}},
		{"other resources are free until it names them", "cpus:4", "gpus:8", "cpus:1;gpus:8", nil},
		{"and bound once it does", "cpus:4;gpus:1", "gpus:1", "cpus:1;gpus:0.5", []string{"gpus"}},
	} {
		var got []string
		for _, s := range Short(limits(c.quota), names, vector(c.used), vector(c.asked)) {
			got = append(got, s.Resource)
		}
		if !slices.Equal(got, c.short) {
			t.Errorf("%s: short of %v, want %v", c.rule, got, c.short)
		}
	}
}

func TestARefusalNamesAQuotaThatWouldDo(t *testing.T) {
	quota, used, asked := limits("cpus:8;mem:1024"), vector("cpus:2;mem:512"), vector("cpus:10;mem:256")
	err := Admit("shop", quota, names, used, asked)
	const want = "quota: role shop needs 4 more cpus (asks 10, uses 2, quota 8); raise it with `stint quota set shop 'cpus:12; mem:1024'` or use tier preemptible"
	refused, _ := errors.AsType[*refusal.Error](err)
	if refused == nil || refusal.CodeOf(err) != refusal.Exhausted || refused.Field != "resources" || refused.Message != want {
		t.Fatalf("got %#v, want %q", refused, want)
	}
	if quota[resource.CPUs] != 8*resource.One {
		t.Error("the refusal raised the quota itself")
	}
	if err := Admit("shop", limits("cpus:12; mem:1024"), names, used, asked); err != nil {
		t.Errorf("the quota that it named gave %v", err)
	}
}

func TestAQuotaCannotBeSetBelowUse(t *testing.T) {
	used := vector("cpus:4;gpus:2")
	for quota, want := range map[string]refusal.Code{"cpus:4": 0, "cpus:4;gpus:2": 0, "cpus:3": refusal.Conflict, "cpus:4;gpus:1": refusal.Conflict, "": refusal.Conflict} {
		if err := CheckNew("shop", limits(quota), names, used); refusal.CodeOf(err) != want || (err == nil) != (want == 0) {
			t.Errorf("the quota %q gave %v", quota, err)
		}
	}
}

func TestWhatAnUpdateIsCharged(t *testing.T) {
	for _, c := range []struct {
		rule              string
		from, to, largest Use
		surge             int
		want              Use
	}{
		{rule: "the larger side, resource by resource", from: use("cpus:4;mem:10", ""), to: use("cpus:2;mem:30", ""), want: use("cpus:4;mem:30", "")},
		{rule: "both sides, if it changes class", from: use("cpus:4", ""), to: use("", "cpus:6"), want: use("cpus:4", "cpus:6")},
		{rule: "and its largest task for each that it runs beside an old one", from: use("cpus:4", ""), to: use("cpus:8", ""), largest: use("cpus:2", ""), surge: 2, want: use("cpus:12", "")},
	} {
		from := c.from.Clone()
		got := OfUpdate(c.from, c.to, c.largest, c.surge)
		if !got.Equal(c.want) || !from.Equal(c.from) {
			t.Errorf("%s: got %v, want %v; the old side is now %v", c.rule, got, c.want, c.from)
		}
	}
}

func TestOneClassDoesNotCoverAnother(t *testing.T) {
	has := Of(NonProdShared, vector("cpus:2"), 3)
	if !has.Covers(use("", "cpus:6")) || has.Covers(use("", "cpus:7")) || has.Covers(use("cpus:1", "")) {
		t.Errorf("%v covers the wrong use", has)
	}
}

func TestAdmittedWorkLacksOnlyWhatItAsksFor(t *testing.T) {
	names, limits := resource.Names{resource.CPUs, resource.Mem, resource.Disk}, resource.Limits{resource.CPUs: 4, resource.Disk: 20}
	used := resource.Vector{3, 0, 21}
	if short := Lacking(limits, names, used, resource.Vector{1}); len(short) > 0 {
		t.Errorf("work without disk lacks %v", short)
	}
	if short := Lacking(limits, names, used, resource.Vector{2, 0, 1}); len(short) != 2 {
		t.Errorf("work with too much of both lacks %v", short)
	}
}
