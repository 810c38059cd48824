// Package hub is the server's end of the agents' streams. It shows agents only
// committed state, acknowledges only what is committed, and never makes the
// engine wait for an agent: a commit merely marks the tasks that changed, and
// each session reads their newest state when its agent is ready for more.
package hub

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// Options is what a hub needs to know of its cluster.
type Options struct {
	// Cluster returns the cluster's id, and a value that is new after each
	// restore from a backup.
	Cluster func() (id, restore string, err error)
	// Authorize says whether the peer of a stream may speak for a node.
	Authorize func(ctx context.Context, node string) error
	// Key returns the cluster's key, which seals secrets.
	Key func() ([]byte, error)
	// Servers returns their addresses and the cluster's authority, for tasks that call the API.
	Servers func() (addresses []string, authority string)
	Log     *slog.Logger
}

// Hub serves stint.v1.AgentService while its replica leads.
type Hub struct {
	replica *replica.Replica
	options Options
	log     *slog.Logger
	calls   calls
	configs configCache

	mu       sync.RWMutex
	term     *replica.Term // nil unless leading
	feeds    *feeds        // those of the term
	sessions map[state.NodeID]*session
	// changed is closed, and replaced, when a session or a term begins.
	changed chan struct{}
}

// New returns a hub that follows the replica's terms of leadership.
func New(r *replica.Replica, options Options) *Hub {
	h := &Hub{
		replica: r, options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		calls: calls{waiting: map[string]*call{}}, sessions: map[state.NodeID]*session{}, changed: make(chan struct{}),
	}
	r.Lead(h.lead)
	return h
}

// Run waits for ctx to end, and then ends every session.
func (h *Hub) Run(ctx context.Context) error {
	<-ctx.Done()
	h.resign(nil)
	return nil
}

// Agents returns how many agents are connected.
func (h *Hub) Agents() int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.sessions)
}

func (h *Hub) lead(term *replica.Term) {
	feeds := newFeeds(h, h.replica.View())
	h.mu.Lock()
	h.term, h.feeds = term, feeds
	h.announce()
	h.mu.Unlock()
	defer h.resign(term)
	go h.spreadServers(term.Context())
	dropAllSpentPins(term, h.replica.View())
	for batches, ok := term.Next(); ok; batches, ok = term.Next() {
		for _, batch := range batches {
			feeds.observe(batch)
			h.route(batch)
			for i := range batch.Changes {
				if change := &batch.Changes[i]; change.Kind == state.JobChanged {
					dropSpentPins(term, batch.View, change.Job)
				}
			}
		}
	}
}

// resign ends the sessions of a term, or with nil of whichever there is.
func (h *Hub) resign(term *replica.Term) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if term != nil && term != h.term {
		return
	}
	h.term = nil
	for _, s := range h.sessions {
		s.close(errNotLeader)
	}
	clear(h.sessions)
	h.announce()
}

func (h *Hub) announce() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// add makes a session its node's, unless a later one or a later term has come.
func (h *Hub) add(s *session) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := h.sessions[s.node]
	switch {
	case h.term != s.term:
		return errNotLeader
	case earlier != nil && earlier.epoch > s.epoch:
		return errSuperseded
	case earlier != nil:
		earlier.close(errSuperseded)
	}
	h.sessions[s.node], s.feeds = s, h.feeds
	h.announce()
	return nil
}

func (h *Hub) remove(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[s.node] == s {
		delete(h.sessions, s.node)
	}
}

// sessionOf returns a node's session, if it has one, and a channel that closes
// when that may have changed.
func (h *Hub) sessionOf(node state.NodeID) (*session, <-chan struct{}) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.sessions[node], h.changed
}
