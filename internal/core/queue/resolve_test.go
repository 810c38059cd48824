package queue

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

var names = resource.KnownNames()

func vector(text string) resource.Vector { return names.Vector(must(resource.ParseQuantities(text))) }

// sharesOf describes one resource of each leaf as "name guarantee/max".
func sharesOf(t *Tree, pool, total, name string) string {
	shares, at := t.Resolve(pool, names, vector(total)), names.Index(name)
	var parts []string
	for _, leaf := range t.Leaves() {
		share := shares[leaf.Index]
		parts = append(parts, fmt.Sprintf("%s %s/%s", leaf.Name, share.Guarantee[at], share.Max[at]))
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), resource.Unlimited.String(), "any")
}

func TestShares(t *testing.T) {
	shielded := func(s *Spec) { s.Preemptible = new(false) }
	pooled := tree(
		spec("web 50% 60%").with(func(s *Spec) { s.Access = &Access{} }),
		spec("etl 25% 30%"),
		spec("ml 25%", spec("train 3w"), spec("eval 1w")).with(func(s *Spec) { s.Pools = inPool("gpu", "80%") }))
	for name, c := range map[string]struct {
		tree                    *Tree
		pool, total, name, want string
	}{
		"amounts, then percentages, then weights": {tree(spec("a cpus:20"), spec("b 25%"), spec("c 2w"), spec("d")), "", "cpus:100", "cpus", "a 20/any, b 20/any, c 40/any, d 20/any"},
		"amounts scale down":                      {tree(spec("a cpus:30"), spec("b cpus:10"), spec("c 1w")), "", "cpus:8", "cpus", "a 6/any, b 2/any, c 0/any"},
		"thirds are accepted":                     {tree(spec("a 33.33"), spec("b 33.33"), spec("c 33.33")), "", "cpus:300", "cpus", "a 99.99/any, b 99.99/any, c 99.99/any"},
		"a sum just over 100 is scaled":           {tree(spec("a 50.02"), spec("b 50.02")), "", "cpus:100", "cpus", "a 50/any, b 50/any"},
		"maxima multiply down maxima":             {tree(spec("a 10% 80%", spec("x 1w 50%"), spec("y 1w -1")), spec("b")), "", "cpus:100", "cpus", "x 5/40, y 5/80, b 90/any"},
		"a max caps the guarantee":                {tree(spec("a 50% cpus:10", spec("x"), spec("y 1w cpus:99")), spec("b")), "", "cpus:100", "cpus", "x 5/10, y 5/10, b 50/any"},
		"an unnamed resource follows the named":   {tree(spec("a cpus:50;mem:25 cpus:60"), spec("b 100%")), "", "cpus:100;mem:100;disk:1000", "disk", "a 250/any, b 750/any"},
		"also among percentages":                  {tree(spec("a cpus:40%;mem:40%"), spec("b 60%")), "", "cpus:10;mem:10;disk:1000", "disk", "a 400/any, b 600/any"},
		"but yields to a sibling that names it":   {tree(spec("a cpus:8"), spec("b cpus:2;gpus:4")), "", "cpus:10;gpus:4", "gpus", "a 0/any, b 4/any"},
		"a stated zero does not starve the rest":  {tree(spec("a cpus:5;gpus:0"), spec("b")), "", "cpus:10;mem:10;gpus:4", "mem", "a 5/any, b 5/any"},
		"opting out ends borrowing":               {tree(spec("a", spec("x"), spec("y").with(func(s *Spec) { s.Preemptible = new(true) })).with(shielded), spec("b")), "", "cpus:8", "cpus", "x 2/2, y 2/any, b 4/any"},
		"no nodes":                                {must(Build(Default())), "", "", "cpus", "default 0/any"},
		"a pool with shares":                      {pooled, "gpu", "cpus:100", "cpus", "web 0/0, etl 0/any, train 60/any, eval 20/any"},
		"a pool without":                          {pooled, "big", "cpus:100", "cpus", "web 0/0, etl 25/30, train 18.75/any, eval 6.25/any"},
	} {
		if got := sharesOf(c.tree, c.pool, c.total, c.name); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func drawChildren(t *rapid.T, depth int) []Spec {
	children := flat(rapid.IntRange(1, 4).Draw(t, "children"))
	number := func(most int64) int64 { return rapid.Int64Range(0, most).Draw(t, "number") }
	for i := range children[1:] { // the first keeps its 1w, so any percentages add up
		child := &children[i+1]
		portions := []Portion{{UnitPercent, number(33_350_000)}, {UnitWeight, number(int64(MaxDecimal))}, {UnitAbsolute, number(int64(resource.MaxAmount))}}
		child.Capacity = Capacity{All: rapid.SampledFrom(portions[:2]).Draw(t, "all")}
		if byResource := rapid.MapOf(rapid.SampledFrom(names[:3]), rapid.SampledFrom(portions)).Draw(t, "byResource"); len(byResource) > 0 {
			child.Capacity = Capacity{ByResource: byResource}
		}
		child.Max = rapid.SampledFrom([]Capacity{{}, Percent(Decimal(number(int64(hundred))))}).Draw(t, "max")
		child.Preemptible = rapid.Ptr(rapid.Bool(), true).Draw(t, "preemptible")
		if depth > 0 && rapid.Bool().Draw(t, "parent") {
			child.Queues = drawChildren(t, depth-1)
		}
	}
	return children
}

func TestSharesNeverPassTheirParents(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		queues := tree(drawChildren(t, 3)...)
		total := make(resource.Vector, len(names))
		for at := range total {
			total[at] = resource.Amount(rapid.Int64Range(0, int64(resource.Unlimited)).Draw(t, "total"))
		}
		shares := queues.Resolve("", names, total)
		for _, q := range queues.Queues() {
			own := shares[q.Index]
			rest := own.Guarantee.Clone()
			for _, child := range q.Children {
				rest.Sub(shares[child.Index].Guarantee)
				if !own.Max.Covers(shares[child.Index].Max) {
					t.Fatalf("%s may use more than its parent", child.Path)
				}
			}
			for at := range names {
				if rest[at] < 0 || own.Guarantee[at] < 0 || own.Guarantee[at] > own.Max[at] {
					t.Fatalf("%s has %v, and %v after its children", q.Path, own, rest)
				}
			}
			if again := must(ParseCapacity(q.Spec.Capacity.String())); !again.Equal(q.Spec.Capacity) {
				t.Fatalf("%s reads back as %s", q.Spec.Capacity, again)
			}
		}
	})
}

func TestPercentagesNeedASizeOnlyForAmounts(t *testing.T) {
	queues := tree(spec("a 25% cpus:1.5", spec("x 1w 50%"), spec("y 2w")), spec("b 75%", spec("z cpus:1"), spec("rest")))
	for total, want := range map[string]string{
		"":                       "[{100 100} {25 -0.000001} {8.333333 -0.000001} {16.666667 -0.000001} {75 100} {-0.000001 100} {-0.000001 100}]",
		"cpus:3;mem:7;ports:100": "[{100 100} {25 50} {8.333333 25} {16.666667 50} {75 100} {33.333333 100} {41.666667 100}]",
	} {
		if got := fmt.Sprint(queues.Percentages("", must(resource.ParseQuantities(total)))); got != want {
			t.Errorf("on %q:\n got %s\nwant %s", total, got, want)
		}
	}
}

func TestWarnsOfSharesThatCannotBeUsed(t *testing.T) {
	got := tree(spec("a 1w 10%"), spec("b 0%").with(func(s *Spec) { s.Preemptible = new(false) })).Warnings(nil)
	if len(got) != 2 || !strings.Contains(got[0], "root.a is guaranteed 100%") || !strings.Contains(got[1], "root.b has no guarantee") {
		t.Errorf("got %q", got)
	}
}

func TestUserCapSharesALeafAsYARNDoes(t *testing.T) {
	for name, c := range map[string]struct {
		percent, factor Decimal
		guarantee, room string
		users           int
		want            string
	}{
		"no limit lets the first take all": {0, 0, "cpus:4", "cpus:12", 2, "[12 0]"},
		"the factor multiplies":            {0, 2 * Whole, "cpus:4", "cpus:12", 1, "[8]"},
		"one task always fits":             {0, Whole / 2, "", "cpus:12", 1, "[1]"},
		"a lone user borrows":              {25 * Whole, 0, "cpus:4", "cpus:12", 1, "[12]"},
		"three get thirds":                 {25 * Whole, 0, "cpus:12", "cpus:12", 3, "[4 4 4]"},
		"the fifth waits":                  {25 * Whole, 0, "cpus:12", "cpus:12", 5, "[3 3 3 3 0]"},
		"odd parts leave nothing idle":     {50 * Whole, 0, "cpus:3", "cpus:3", 2, "[2 1]"},
	} {
		leaf, task := &Queue{MinUserLimitPercent: c.percent, UserLimitFactor: c.factor}, vector("cpus:1")
		uses, used := make([]resource.Amount, c.users), resource.Amount(0)
		for user := 0; user < c.users && used < vector(c.room)[0]; {
			if leaf.UserCap(Share{Guarantee: vector(c.guarantee)}, resource.Vector{used}, task, c.users).Covers(resource.Vector{uses[user] + task[0]}) {
				uses[user], used, user = uses[user]+task[0], used+task[0], 0
			} else {
				user++
			}
		}
		if got := fmt.Sprint(uses); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func BenchmarkBuild1000Queues(b *testing.B) {
	c := config(flat(1000)...)
	for b.Loop() {
		must(Build(c))
	}
}

func BenchmarkResolve1000Queues(b *testing.B) {
	queues, total := tree(flat(1000)...), vector("cpus:1e5;mem:400T;disk:9P;gpus:800;ports:1e7")
	for b.Loop() {
		queues.Resolve("", names, total)
	}
}
