package thermos

import (
	"slices"
	"strings"
)

// readOrder gives each process those that come before it, and refuses an order
// that could never be completed.
func (p *payload) readOrder(task object, byName map[string]*process) {
	constraints, names := task.list("constraints")
	for _, name := range names {
		constraint := constraints.object(name)
		order, places := constraint.list("order")
		constraint.done()
		var before *process
		for _, place := range places {
			wanted := order.text(place, "")
			next := byName[wanted]
			switch {
			case next == nil:
				order.refuse(place, "names %.60q, which is not one of the task's processes", wanted)
			case before == nil:
			case next.final && !before.final: // so it is anyway, and gorealis orders every process
			case before.final && !next.final:
				order.refuse(place, "puts %q after the final %q, which runs last; remove the constraint", next.name, before.name)
			case before.daemon:
				order.refuse(place, "puts %q after the daemon %q, which never finishes; remove the constraint", next.name, before.name)
			case before.ephemeral && !next.ephemeral:
				order.refuse(place, "puts %q after the ephemeral %q, which need not finish; make both ephemeral or neither", next.name, before.name)
			case !slices.Contains(next.after, before):
				next.after = append(next.after, before)
			}
			before = next
		}
	}
	if cycle := findCycle(p.processes); cycle != nil {
		task.refuse("constraints", "form a cycle, %.300q; remove one of its steps", strings.Join(cycle, " after "))
	}
}

// findCycle returns the names along a cycle, with the first again at the end.
func findCycle(processes []*process) []string {
	var path []string
	entered, cleared := map[*process]bool{}, map[*process]bool{}
	var loops func(*process) bool
	loops = func(p *process) bool {
		if cleared[p] {
			return false
		}
		path = append(path, p.name)
		if entered[p] {
			return true
		}
		entered[p] = true
		if slices.ContainsFunc(p.after, loops) {
			return true
		}
		path, cleared[p] = path[:len(path)-1], true
		return false
	}
	if !slices.ContainsFunc(processes, loops) {
		return nil
	}
	return path[slices.Index(path, path[len(path)-1]):]
}
