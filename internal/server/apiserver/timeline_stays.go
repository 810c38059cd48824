package apiserver

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Bounds on one node's picture: the jobs that it names, and the stays of its tasks.
const maxNamedOnNode, maxStaysOnNode = 12, 200

type owner struct{ kind, name string }

// stay is an amount that an owner has for a time. Its end is 0 if none is foreseen.
type stay struct {
	owner
	amount     resource.Amount
	tasks      int
	start, end state.Time
}

func byStart(a, b stay) int {
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
}

// joinStays turns the stays of single tasks into one for each stretch in which an
// owner has the same amount: two tasks, of which one ends at noon, give one stay
// until noon and one after it. If there are too many, it says where it stopped.
func joinStays(single []stay) (joined []stay, cutAt state.Time) {
	named := largestNames(single)
	// Each change is what an owner gains at its start.
	var changes []stay
	for _, s := range single {
		if !slices.Contains(named, s.name) {
			s.name = ""
		}
		if changes = append(changes, s); s.end != 0 {
			changes = append(changes, stay{s.owner, -s.amount, -s.tasks, s.end, 0})
		}
	}
	slices.SortFunc(changes, byStart)
	open := map[owner]int{}
	for len(changes) > 0 {
		next := stay{owner: changes[0].owner, start: changes[0].start}
		for ; len(changes) > 0 && byStart(changes[0], next) == 0; changes = changes[1:] {
			next.amount, next.tasks = next.amount+changes[0].amount, next.tasks+changes[0].tasks
		}
		if next.amount == 0 && next.tasks == 0 {
			continue
		}
		if len(joined) == maxStaysOnNode {
			return joined, next.start
		}
		if i, had := open[next.owner]; had {
			joined[i].end = next.start
			next.amount, next.tasks = next.amount+joined[i].amount, next.tasks+joined[i].tasks
			delete(open, next.owner)
		}
		if next.tasks > 0 {
			open[next.owner], joined = len(joined), append(joined, next)
		}
	}
	return joined, 0
}

// unused returns what a reservation's own tasks leave of it, so that no room is drawn twice.
func unused(booked stay, tasks []stay) (left []stay) {
	// It counts as a task for joinStays, which drops an owner that has none.
	parts := []stay{{booked.owner, booked.amount, 1, booked.start, booked.end}}
	for _, task := range tasks {
		if start, end := max(task.start, booked.start), min(cmp.Or(task.end, booked.end), booked.end); start < end {
			parts = append(parts, stay{booked.owner, -task.amount, 0, start, end})
		}
	}
	joined, _ := joinStays(parts)
	for _, s := range joined {
		if s.amount > 0 {
			left = append(left, stay{s.owner, s.amount, 0, s.start, cmp.Or(s.end, booked.end)})
		}
	}
	return left
}

func largestNames(stays []stay) []string {
	sizes := map[string]resource.Amount{}
	for _, s := range stays {
		sizes[s.name] += s.amount
	}
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	return names[:min(len(names), maxNamedOnNode)]
}
