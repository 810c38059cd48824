package hub

// Nodes follow the endpoints of the jobs that their tasks' templates ask about.
// A job's changes are worked out once, into one message that all its followers
// share, and the more followers it has the longer they are gathered. So the
// leader's work goes by the nodes and the time, not by tasks times changes.
//
// A proxy must hear that an endpoint has left before that endpoint is signalled.
// So the order to stop a task is held back until its leaving has been sent, and
// on a new leader also until the nodes that may follow it have connected.

import (
	"maps"
	"slices"
	"sync"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/discovery"
)

const (
	// Between two messages about a job lies feedPause for each follower, up to mostFeedPause.
	feedPause     = time.Millisecond
	mostFeedPause = time.Second
	// followerPatience is how long a new leader holds stops for nodes to connect.
	followerPatience = 5 * time.Second
	// A change goes in pieces of pieceEndpoints, of which a message takes about as many.
	pieceEndpoints = 10_000
)

// feeds is what one term of leadership tells nodes about endpoints.
type feeds struct {
	hub *Hub

	mu    sync.Mutex
	byJob map[job.Key]*feed
	// listed has the tasks that followers take to be healthy.
	listed map[state.TaskID]*feed
	// absent are the nodes with templates that have yet to connect.
	absent map[state.NodeID]bool
	held   map[state.TaskID]state.NodeID
}

type feed struct {
	key       job.Key
	followers map[*session]struct{}
	sent      map[state.TaskID][]*stintv1.AgentEndpoint
	// whole is sent as a new follower gets it, or nil.
	whole []*stintv1.AgentEndpoints
	// touched are the tasks that may have changed. While there are any, a timer runs.
	touched []state.TaskID
	next    time.Time
}

func newFeeds(h *Hub, view *state.State) *feeds {
	f := &feeds{
		hub: h, byJob: map[job.Key]*feed{}, listed: map[state.TaskID]*feed{},
		absent: nodesWithTemplates(view), held: map[state.TaskID]state.NodeID{},
	}
	if len(f.absent) > 0 {
		time.AfterFunc(followerPatience, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			clear(f.absent)
			f.release()
		})
	}
	return f
}

func nodesWithTemplates(view *state.State) map[state.NodeID]bool {
	configs, nodes := map[state.ConfigID]bool{}, map[state.NodeID]bool{}
	for config := range view.Configs() {
		if config.HasTemplates() {
			configs[config.ID] = true
		}
	}
	if len(configs) == 0 {
		return nil
	}
	for n := range view.Nodes() {
		for task := range view.NodeTasks(n.ID) {
			if n.Status == state.NodeUp && configs[task.Config] {
				nodes[n.ID] = true
			}
		}
	}
	return nodes
}

// follow replaces the jobs that a session follows.
func (f *feeds) follow(s *session, request *stintv1.AgentFollow) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.isClosed() {
		request = nil
	}
	unknown := map[string]bool{}
	for _, name := range request.GetUnknown() {
		unknown[name] = true
	}
	before := s.follows
	s.follows = nil
	for _, name := range request.GetJobs() {
		key, err := job.ParseKey(name)
		if err != nil {
			continue
		} else if s.follows == nil {
			s.follows = map[*feed]bool{}
		}
		feed := f.feedOf(key)
		if feed.followers[s], s.follows[feed] = struct{}{}, true; !before[feed] || unknown[name] {
			s.sendEndpoints(feed.everything())
		}
	}
	for feed := range before {
		if !s.follows[feed] {
			f.unfollow(s, feed)
		}
	}
	if f.absent[s.node] && !s.isClosed() {
		delete(f.absent, s.node)
		f.release()
	}
}

func (f *feeds) feedOf(key job.Key) *feed {
	if known := f.byJob[key]; known != nil {
		return known
	}
	fresh := &feed{key: key, followers: map[*session]struct{}{}, sent: map[state.TaskID][]*stintv1.AgentEndpoint{}}
	// The view is read under the lock, so every later change is observed.
	view := f.hub.replica.View()
	if j := view.JobByKey(key); j != nil {
		for task := range discovery.Healthy(view, j, 0) {
			if endpoints := endpointsOf(view, task); len(endpoints) > 0 {
				fresh.sent[task.ID], f.listed[task.ID] = endpoints, fresh
			}
		}
	}
	f.byJob[key] = fresh
	return fresh
}

func (f *feeds) unfollow(s *session, feed *feed) {
	if delete(feed.followers, s); len(feed.followers) > 0 {
		return
	}
	delete(f.byJob, feed.key)
	for id := range feed.sent {
		delete(f.listed, id)
	}
	feed.touched = nil
	f.release()
}

func (f *feed) everything() []*stintv1.AgentEndpoints {
	if f.whole == nil {
		f.whole = inPieces(&stintv1.AgentEndpoints{Job: f.key.String(), First: true, Added: slices.Concat(slices.Collect(maps.Values(f.sent))...)})
	}
	return f.whole
}

func endpointsOf(view *state.State, task state.Task) (endpoints []*stintv1.AgentEndpoint) {
	for _, e := range discovery.EndpointsOf(view, task, "") {
		if e.PortName != "" {
			endpoints = append(endpoints, &stintv1.AgentEndpoint{
				Task: uint64(e.Task), Instance: e.Instance, Host: e.Host, PortName: e.PortName, Port: uint32(e.Port),
			})
		}
	}
	return endpoints
}

// observe notes which of the followed tasks a commit may have changed.
func (f *feeds) observe(batch engine.Batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := 0; i < len(batch.Changes) && len(f.byJob) > 0; i++ {
		switch change := &batch.Changes[i]; {
		case change.Kind == state.NodeChanged && batch.View.Node(change.Node) != nil:
			address := batch.View.Node(change.Node).Address
			for task := range batch.View.NodeTasks(change.Node) {
				if feed := f.listed[task.ID]; feed != nil && feed.sent[task.ID][0].GetHost() != address {
					f.touch(feed, task.ID)
				}
			}
		case change.Kind != state.TaskChanged && change.Kind != state.TaskLeaving:
		case f.listed[change.Task.ID] != nil:
			f.touch(f.listed[change.Task.ID], change.Task.ID)
		case change.Task.State == job.Running:
			if j := batch.View.Job(change.Task.Job); j != nil && f.byJob[j.Key] != nil {
				f.touch(f.byJob[j.Key], change.Task.ID)
			}
		}
	}
}

func (f *feeds) touch(feed *feed, id state.TaskID) {
	if feed.touched = append(feed.touched, id); len(feed.touched) == 1 {
		time.AfterFunc(time.Until(feed.next), func() { f.publish(feed) })
	}
}

// publish tells a job's followers how its touched tasks differ from what they were sent.
func (f *feeds) publish(feed *feed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	view, change := f.hub.replica.View(), &stintv1.AgentEndpoints{Job: feed.key.String()}
	for _, id := range feed.touched {
		task, _ := view.Task(id)
		was, now := feed.sent[id], endpointsOf(view, task)
		if len(was) == len(now) && (len(now) == 0 || was[0].GetHost() == now[0].GetHost()) {
			continue
		}
		if len(was) > 0 {
			change.Removed = append(change.Removed, uint64(id))
			delete(feed.sent, id)
			delete(f.listed, id)
		}
		if len(now) > 0 {
			change.Added, feed.sent[id], f.listed[id] = append(change.Added, now...), now, feed
		}
	}
	if feed.touched = nil; len(change.GetRemoved())+len(change.GetAdded()) == 0 {
		return
	}
	feed.whole, feed.next = nil, time.Now().Add(min(time.Duration(len(feed.followers))*feedPause, mostFeedPause))
	pieces := inPieces(change)
	for s := range feed.followers {
		s.sendEndpoints(pieces)
	}
	f.release()
}

// holds reports whether a task is not to be told to stop yet. If so, its session
// is marked again when it is.
func (f *feeds) holds(view *state.State, task state.Task) bool {
	if !task.State.Stopping() || !task.Started || len(view.Config(task.Config).Ports) == 0 {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listed[task.ID] == nil && len(f.absent) == 0 {
		return false
	}
	f.held[task.ID] = task.Node
	return true
}

func (f *feeds) release() {
	if len(f.absent) > 0 {
		return
	}
	for id, node := range f.held {
		if f.listed[id] != nil {
			continue
		}
		delete(f.held, id)
		if s, _ := f.hub.sessionOf(node); s != nil {
			s.mark(id)
			s.raise()
		}
	}
}

func inPieces(change *stintv1.AgentEndpoints) []*stintv1.AgentEndpoints {
	pieces := []*stintv1.AgentEndpoints{change}
	for last := change; len(last.GetAdded()) > pieceEndpoints; last = pieces[len(pieces)-1] {
		pieces = append(pieces, &stintv1.AgentEndpoints{Job: last.GetJob(), Added: last.GetAdded()[pieceEndpoints:]})
		last.Added, last.More = last.GetAdded()[:pieceEndpoints], true
	}
	return pieces
}

func (s *session) sendEndpoints(pieces []*stintv1.AgentEndpoints) {
	s.update(func(p *pending) { p.endpoints = append(p.endpoints, pieces...) })
}

// splitEndpoints returns the pieces that one message has room for, and the rest.
func splitEndpoints(pieces []*stintv1.AgentEndpoints) (taken, rest []*stintv1.AgentEndpoints) {
	size := 0
	for i, piece := range pieces {
		if size >= pieceEndpoints {
			return pieces[:i:i], pieces[i:]
		}
		size += 1 + len(piece.GetAdded()) + len(piece.GetRemoved())
	}
	return pieces, nil
}
