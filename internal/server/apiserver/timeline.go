package apiserver

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

const (
	defaultTimelineSpan, maxTimelineSpan = 4 * time.Hour, 31 * 24 * time.Hour
	maxTimelineNodes                     = 100
	// maxTimelineWaiting is how many waiting jobs a timeline explains.
	maxTimelineWaiting = 12
)

// timeline is the cluster at one instant, and what is foreseen from there.
type timeline struct {
	reader
	now, until state.Time
	// position is that of the resource that it shows.
	position int
	holds    []sched.Holding
	future   engine.Future
}

func (s *Server) GetTimeline(ctx context.Context, request *stintv1.GetTimelineRequest) (*stintv1.GetTimelineResponse, error) {
	span := cmp.Or(request.GetSpan().AsDuration(), defaultTimelineSpan)
	if span < 0 || span > maxTimelineSpan {
		return nil, refusal.Field("span", "the span is %s; give a positive one of up to %s", span, maxTimelineSpan)
	}
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	var t timeline
	if t.position, err = r.resourceAt(request.GetResource()); err != nil {
		return nil, err
	}
	waiting, total, err := r.longestWaiting(request.GetJob())
	if err != nil {
		return nil, err
	}
	var trial *engine.Trial
	var explanations []engine.Explanation
	err = callFrom(ctx).onEngine(ctx, func(e *engine.Engine) error {
		if err := e.RequireScheduler(); err != nil {
			return err
		}
		for _, j := range waiting {
			if why, err := e.Why(j.Key); err == nil && why.Waiting > 0 {
				if !r.seesInside(j) {
					hideMessages(&why, e.State().JobByKey(j.Key))
				}
				explanations = append(explanations, why)
			}
		}
		t.holds, trial = e.Holds(), e.Trial()
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.reader, t.now, t.until = reader{trial.View(), r.caller}, trial.Now(), trial.Now().Add(span)
	s.timelines.run(func() {
		if ctx.Err() == nil { // the page may have moved on during the wait
			t.future = trial.Future(t.until, explanations)
		}
	})

	response := &stintv1.GetTimelineResponse{Now: t.timestamp(t.now), ForeseenUntil: t.timestamp(t.future.Until), WaitingJobs: int32(total)}
	for _, why := range explanations {
		response.Waiting = append(response.Waiting, t.describeExplanation(why))
	}
	search, focus := strings.ToLower(request.GetSearch()), t.nodesOf(request.GetJob())
	p.size = min(p.size, maxTimelineNodes)
	response.Nodes, response.NextPageToken = fill(p, t.view.NodesAfter(p.after), func(n *state.Node) string { return n.Name }, func(n *state.Node) *stintv1.NodeTimeline {
		if n.Total.At(t.position) == 0 || len(focus) > 0 && !focus[n.Name] || !mentions(n, search) {
			return nil
		}
		return t.node(n)
	})
	return response, nil
}

// longestWaiting returns the jobs to explain, of one if it is named and else of all, and how many wait.
func (r reader) longestWaiting(key string) (longest []*state.Job, total int, err error) {
	jobs, err := r.jobsOf(key, "", "")
	if err != nil || r.view.TaskCounts().Sum(job.State.Waiting) == 0 {
		return nil, 0, err
	}
	for j := range jobs {
		if j.Tasks.Sum(job.State.Waiting) == 0 {
			continue
		}
		total++
		i, _ := slices.BinarySearchFunc(longest, j, func(a, b *state.Job) int {
			return cmp.Or(cmp.Compare(a.Submitted, b.Submitted), cmp.Compare(a.ID, b.ID))
		})
		longest = slices.Insert(longest, i, j)
		longest = longest[:min(len(longest), maxTimelineWaiting)]
	}
	return longest, total, nil
}

// nodesOf returns the names of the nodes where a job runs, has a hold or is expected.
func (t *timeline) nodesOf(key string) map[string]bool {
	j, err := findJob(t.view, key)
	if err != nil {
		return nil
	}
	names := map[string]bool{}
	for task := range t.view.ActiveTasks(j.ID) {
		if task.Node != 0 {
			names[t.view.NodeName(task.Node)] = true
		}
	}
	for node, starts := range t.future.Starts {
		if slices.ContainsFunc(starts, func(start engine.Start) bool { return start.Job == j.ID }) {
			names[t.view.NodeName(node)] = true
		}
	}
	for _, hold := range t.holds {
		for _, held := range hold.Nodes {
			if hold.Job == j.Key {
				names[held.Node] = true
			}
		}
	}
	return names
}

func (t *timeline) node(n *state.Node) *stintv1.NodeTimeline {
	stays, cutAt := joinStays(t.taskStays(n, func(*state.Config) bool { return true }))
	for _, hold := range t.holds {
		for _, held := range hold.Nodes {
			if amount := held.Resources[t.view.Names()[t.position]]; held.Node == n.Name && amount > 0 {
				stays = append(stays, stay{owner{"held", hold.Job.String()}, amount, held.Tasks, t.now, hold.ExpectedStart})
			}
		}
	}
	for _, b := range n.Bookings {
		room := t.view.RoomWith(n, b)
		start, end := max(t.view.Elapsed(b.Start), t.now), t.view.Elapsed(b.End())
		if amount := room.Parts[len(room.Parts)-1].Total.At(t.position); amount > 0 && start < t.until {
			stays = append(stays, unused(stay{owner{"booked", b.Spec.Name}, amount, 0, start, end}, t.taskStays(n, b.Admits))...)
		}
	}
	slices.SortStableFunc(stays, byStart)
	message := &stintv1.NodeTimeline{
		Node: n.Name, Capacity: wire.FromAmount(n.Total.At(t.position)), State: nodeState(n), Maintenance: n.Mode.String(), CutAt: t.timestamp(cutAt),
	}
	for _, s := range stays {
		message.Stays = append(message.Stays, &stintv1.Stay{
			Kind: s.kind, Name: s.name, Amount: wire.FromAmount(s.amount), Tasks: int32(s.tasks), Start: t.timestamp(s.start), End: t.timestamp(s.end),
		})
	}
	return message
}

// taskStays returns a stay for each wanted task that takes some of a node's own room.
func (t *timeline) taskStays(n *state.Node, wanted func(*state.Config) bool) (stays []stay) {
	add := func(kind string, id state.JobID, config *state.Config, start, end state.Time) {
		if amount := config.Vector.At(t.position); amount > 0 && wanted(config) && !n.TakesRevocable(config, t.position) {
			stays = append(stays, stay{owner{kind, keyOf(t.view.Job(id))}, amount, 1, start, end})
		}
	}
	for task := range t.view.NodeTasks(n.ID) {
		config := t.view.Config(task.Config)
		add("running", task.Job, config, t.now, t.endOf(task.ID, config, task.PlacedAt))
	}
	for _, start := range t.future.Starts[n.ID] {
		add("expected", start.Job, start.Config, start.At, t.endOf(start.Task, start.Config, start.At))
	}
	return stays
}

// endOf is when a task leaves its node. Where the future stops short, that is at its time limit.
func (t *timeline) endOf(id state.TaskID, config *state.Config, placed state.Time) state.Time {
	if end := t.future.Ends[id]; end != 0 || t.future.Until == t.until || config.TimeLimit == 0 {
		return end
	}
	return max(placed.Add(config.TimeLimit), t.future.Until+1, t.now+1)
}
