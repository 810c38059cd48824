package discovery

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// names finds services by their DNS names, which lose the letter case of a key
// and the places where its parts meet.
type names struct {
	mu sync.Mutex
	// paths holds each service's path and, in order, the jobs that have had it.
	paths  btree.Map[string, []state.JobID]
	cursor uint64
}

// pathOf joins the labels of a name from the last to the first, so that the
// names beneath it sort right after it.
func pathOf(labels []string) string {
	var path strings.Builder
	for _, label := range slices.Backward(labels) {
		path.WriteString(label)
		path.WriteByte('/')
	}
	return path.String()
}

// find returns the service with a name, or nil, and whether any service has a
// name that ends in it. Of several with one name it returns the oldest that has
// not ended: their endpoints are never mixed, and a newcomer takes over nothing.
func (n *names) find(view *state.State, labels []string) (found *state.Job, above bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.catchUp(view)
	path := pathOf(labels)
	n.paths.Ascend(path, func(other string, ids []state.JobID) bool {
		if !strings.HasPrefix(other, path) {
			return false
		}
		if j := oldestService(view, ids); other == path {
			found = j
		} else {
			above = j != nil
		}
		return !above
	})
	return found, above
}

func oldestService(view *state.State, ids []state.JobID) *state.Job {
	for _, id := range ids {
		if j := view.Job(id); isService(j) {
			return j
		}
	}
	return nil
}

func isService(j *state.Job) bool { return j != nil && j.Kind == job.Service && !j.Ended }

// catchUp only adds; what has ended is skipped by find, and goes at the next rebuild.
func (n *names) catchUp(view *state.State) {
	last := view.Counters().LastEvent
	if last <= n.cursor {
		return
	}
	events, complete := touchedSince(view, n.cursor, state.JobEvent, nil)
	if n.cursor = last; !complete || n.paths.Len() > 2*view.JobCount() {
		n.paths.Clear()
		for j := range view.Jobs() {
			n.add(j)
		}
		return
	}
	for _, event := range events {
		n.add(view.Job(event.Job))
	}
}

func (n *names) add(j *state.Job) {
	if !isService(j) {
		return
	}
	path := pathOf(strings.Split(strings.ToLower(j.Key.Name+"."+j.Key.Env+"."+j.Key.Role), "."))
	ids, _ := n.paths.Get(path)
	if i, known := slices.BinarySearch(ids, j.ID); !known {
		n.paths.Set(path, slices.Insert(ids, i, j.ID))
	}
}
