package metrics

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/discovery"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

const (
	// jobLabel is not "job", which Prometheus gives to every sample itself.
	jobLabel = "stint_job"
	// A measurement serves for leastUseAge, or useAgePerNode for each node asked if that is longer.
	leastUseAge, useAgePerNode = 2 * time.Second, 20 * time.Millisecond
	// usePatience is how long a scrape waits for a new one, before it takes the last.
	usePatience = 2 * time.Second
)

// shownJobs returns the services, and then the jobs with the most placed tasks.
func (s *scrape) shownJobs() []*state.Job {
	var all []*state.Job
	for j := range s.view.Jobs() {
		if !j.Ended && (j.Kind == job.Service || j.PlacedTasks() > 0) {
			all = append(all, j)
		}
	}
	if len(all) > maxSubjects {
		slices.SortStableFunc(all, func(a, b *state.Job) int {
			return cmp.Or(cmp.Compare(oneIf(b.Kind == job.Service), oneIf(a.Kind == job.Service)), cmp.Compare(b.PlacedTasks(), a.PlacedTasks()))
		})
	}
	return firstSubjects(s, "job", all)
}

func (s *scrape) jobs(flow *flow, meter *meter) {
	shown := s.shownJobs()
	used := meter.read(s.view, shown)
	for _, j := range shown {
		labels := []string{jobLabel, j.Key.String()}
		s.gauge("stint_job_instances", "The instances that a job has yet to run, or keeps running.", float64(j.OpenInstances()), labels...)
		s.gauge("stint_job_instances_up", "A job's instances that have a RUNNING task.", float64(instancesUp(s.view, j)), labels...)
		s.counter("stint_job_restarts_total", "A job's tasks that ended and had to be replaced, other than in an update.", flow.restartsOf(j.ID), labels...)
		if use, measured := used[j.ID]; measured {
			s.gauge("stint_job_cpus_used", "The cpus that a job's tasks were measured to use.", float64(use.milliCPUs)/1000, labels...)
			s.gauge("stint_job_memory_used_bytes", "The memory that a job's tasks were measured to use.", float64(use.memoryBytes), labels...)
		}
	}
}

func instancesUp(view *state.State, j *state.Job) (up int) {
	if j.Outgoing == 0 {
		return int(j.Tasks[job.Running])
	}
	var next uint32
	for task := range discovery.Healthy(view, j, 0) {
		if task.Instance >= next {
			up, next = up+1, task.Instance+1
		}
	}
	return up
}

type use struct{ milliCPUs, memoryBytes int64 }

// meter asks the nodes what their tasks use. It does so only for scrapes, and
// for all of them at once, so that no scraper sets the load on the nodes.
type meter struct {
	ask func(context.Context, []state.NodeID) []hub.NodeAnswer

	mu    sync.Mutex
	used  map[state.JobID]use
	stale time.Time
	// measuring is nil, or closed when the measurement under way has ended.
	measuring chan struct{}
}

// read returns the use of jobs. The map is never changed.
func (m *meter) read(view *state.State, jobs []*state.Job) map[state.JobID]use {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.measuring == nil && len(jobs) > 0 && time.Now().After(m.stale) {
		m.measuring = make(chan struct{})
		go m.measure(view, jobs)
	}
	if done := m.measuring; done != nil {
		m.mu.Unlock()
		select {
		case <-done:
		case <-time.After(usePatience):
		}
		m.mu.Lock()
	}
	return m.used
}

func (m *meter) measure(view *state.State, jobs []*state.Job) {
	wanted, used := map[state.JobID]bool{}, map[state.JobID]use{}
	for _, j := range jobs {
		wanted[j.ID] = true
	}
	var nodes []state.NodeID
	for n := range view.Nodes() {
		for task := range view.NodeTasks(n.ID) {
			if wanted[task.Job] {
				nodes = append(nodes, n.ID)
				break
			}
		}
	}
	for _, answer := range m.ask(context.Background(), nodes) {
		for _, usage := range answer.Usage {
			if task, _ := view.Task(state.TaskID(usage.GetTask())); task.Node == answer.Node && wanted[task.Job] {
				sum := used[task.Job]
				used[task.Job] = use{sum.milliCPUs + usage.GetMilliCpus(), sum.memoryBytes + usage.GetMemoryBytes()}
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.measuring)
	m.used, m.measuring, m.stale = used, nil, time.Now().Add(max(leastUseAge, time.Duration(len(nodes))*useAgePerNode))
}
