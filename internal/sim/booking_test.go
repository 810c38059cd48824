package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomBookings writes a contended cluster in racks, with gangs that require one,
// and reservations that each have a gang which fills them. It returns when each starts.
func randomBookings(random *rand.Rand) (scenario string, starts map[string]int) {
	var b strings.Builder
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	b.WriteString("kind: scenario\nuntil: 3h\nnodes:\n")
	for rack := range 3 {
		fmt.Fprintf(&b, "  - {name: r%d-, count: %d, resources: {cpus: 8, mem: 8GiB, gpus: 2}, attributes: {rack: r%d}}\n", rack, 1+random.IntN(3), rack)
	}
	b.WriteString("events:\n  - {at: 0s, apply: {kind: queues, queues: [{name: x, capacity: 30%}, {name: y, capacity: 70%}]}}\n")
	starts = map[string]int{}
	for i := range 3 {
		name, start := fmt.Sprint("res", i), 1200*(1+random.IntN(5))
		size := fmt.Sprintf("instances: %d, resources: {mem: 1GiB, %s}", 1+random.IntN(3), pick("cpus: 2", "cpus: 8", "cpus: 3, gpus: 1", "cpus: 1, gpus: 2"))
		fmt.Fprintf(&b, "  - {at: %ds, apply: [{kind: reservation, name: %s, role: ann, %s, start: %ds, duration: %s},\n", 100*i, name, size, start-100*i, pick("20m", "40m"))
		fmt.Fprintf(&b, "      {kind: batch, job: ann/dev/%s, queue: x, reservation: %s, gang: true, %s, command: work}], runsFor: %s}\n", name, name, size, pick("5m", "2h"))
		starts["ann/dev/"+name] = start
	}
	for i := range 25 {
		name, terms := fmt.Sprint("plain", i), pick("", "", "timeLimit: 15m, ", "rerun: false, timeLimit: 30m, ", "priority: 1, ", "killGrace: 2m, ")
		if random.IntN(3) == 0 {
			name, terms = fmt.Sprint("racked", i), terms+"gang: true, topology: {require: rack}, "
		}
		fmt.Fprintf(&b, "  - {at: %ds, apply: {kind: batch, job: bob/dev/%s, queue: %s, instances: %d, %sresources: {%s}, command: work}, runsFor: %s, stopsIn: %s}\n",
			random.IntN(7000), name, pick("x", "y"), 1+random.IntN(4), terms, pick("cpus: 1", "cpus: 4", "cpus: 2, gpus: 0.5", "cpus: 2, mem: 6GiB"), pick("3m", "14m", "14m"), pick("0s", "30s"))
	}
	return b.String(), starts
}

func TestReservationsAreOnTimeAndGangsInOneRack(t *testing.T) {
	t.Parallel()
	kept, evicted, racked := 0, 0, 0
	for seed := range uint64(60) {
		scenario, starts := randomBookings(rand.New(rand.NewPCG(seed, 0)))
		o := replay(t, loadText(t, scenario), 0, 40)
		rackAt, started := map[string]string{}, map[string]bool{}
		for _, next := range o.transitions {
			rack, _, _ := strings.Cut(next.Node, "-")
			start, booked := starts[next.Job]
			switch gang := fmt.Sprint(next.Job, next.T); {
			case next.State == "PREEMPTING" && strings.Contains(next.Message, "reservation"):
				evicted++
			case next.State == "PENDING" && booked && !started[next.Job]:
				started[next.Job] = false
			case next.State != "ASSIGNED":
			case booked && !started[next.Job]:
				if started[next.Job], kept = true, kept+1; next.T != float64(start) {
					t.Fatalf("seed %d: %s started at %v, not at %d\n%s", seed, next.Job, next.T, start, scenario)
				}
			case strings.Contains(next.Job, "racked"):
				if had := rackAt[gang]; had != "" && had != rack {
					t.Fatalf("seed %d: %s is in racks %s and %s\n%s", seed, next.Job, had, rack, scenario)
				}
				rackAt[gang], racked = rack, racked+1
			}
		}
		for name, did := range started {
			if !did {
				t.Fatalf("seed %d: %s never started\n%s", seed, name, scenario)
			}
		}
	}
	if kept < 100 || evicted < 30 || racked < 100 {
		t.Errorf("the runs are too easy: %d reservations, %d evictions for them, and %d tasks in racks", kept, evicted, racked)
	}
}
