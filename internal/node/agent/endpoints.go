package agent

import (
	"cmp"
	"maps"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/node/agent/render"
)

// directory has the endpoints of the jobs that the node's templates ask about.
// The leader sends each job's once to the node, however many tasks read them, and
// they stay as they are while it is away. The agent's lock guards it.
type directory struct {
	jobs map[string]*listing
	// version counts the changes to which jobs there are.
	version int
}

type listing struct {
	// tasks is nil until the leader has answered.
	tasks map[uint64][]*stintv1.AgentEndpoint
	// partial is set between the pieces of one change.
	partial bool
	// byPort is nil until it is read. All readers share it, and it is never changed.
	byPort  map[string][]render.Endpoint
	readers map[signal]struct{}
}

// read returns a job's endpoints for a port, if they are known, and wakes the
// reader at each change from now on.
func (d *directory) read(reader signal, job, port string) (endpoints []render.Endpoint, known bool) {
	l := d.jobs[job]
	if l == nil {
		l = &listing{readers: map[signal]struct{}{}}
		d.jobs[job] = l
		d.version++
	}
	if l.readers[reader] = struct{}{}; l.tasks == nil || l.partial {
		return nil, false
	}
	if l.byPort == nil {
		l.index()
	}
	return l.byPort[port], true
}

func (l *listing) index() {
	l.byPort = map[string][]render.Endpoint{}
	for _, task := range slices.Sorted(maps.Keys(l.tasks)) {
		for _, e := range l.tasks[task] {
			l.byPort[e.GetPortName()] = append(l.byPort[e.GetPortName()], render.Endpoint{Address: e.GetHost(), Port: int(e.GetPort()), Instance: int(e.GetInstance())})
		}
	}
	for _, endpoints := range l.byPort {
		slices.SortStableFunc(endpoints, func(a, b render.Endpoint) int { return cmp.Compare(a.Instance, b.Instance) })
	}
}

// leave ends a reader's interest in a job.
func (d *directory) leave(reader signal, job string) {
	l := d.jobs[job]
	if delete(l.readers, reader); len(l.readers) == 0 {
		delete(d.jobs, job)
		d.version++
	}
}

// apply takes in the leader's word.
func (d *directory) apply(change *stintv1.AgentEndpoints) {
	l := d.jobs[change.GetJob()]
	switch {
	case l == nil:
		return
	case change.GetFirst():
		l.tasks = map[uint64][]*stintv1.AgentEndpoint{}
	case l.tasks == nil:
		return
	}
	for _, task := range change.GetRemoved() {
		delete(l.tasks, task)
	}
	for _, e := range change.GetAdded() {
		l.tasks[e.GetTask()] = append(l.tasks[e.GetTask()], e)
	}
	l.byPort, l.partial = nil, change.GetMore()
	for reader := range l.readers {
		reader.raise()
	}
}

func (d *directory) proto() *stintv1.AgentFollow {
	follow := &stintv1.AgentFollow{Jobs: slices.Sorted(maps.Keys(d.jobs))}
	for _, job := range follow.GetJobs() {
		if d.jobs[job].tasks == nil {
			follow.Unknown = append(follow.Unknown, job)
		}
	}
	return follow
}
