package hub

// An agent that is to outlive the leader must have heard of the other servers from it.

import (
	"context"
	"slices"
)

// spreadServers has every agent told of each change of the servers, until ctx ends.
func (h *Hub) spreadServers(ctx context.Context) {
	var told []string
	for {
		status, changed := h.replica.WatchStatus()
		if addresses := status.Addresses(); !slices.Equal(addresses, told) {
			told = addresses
			h.mu.RLock()
			for _, s := range h.sessions {
				s.update(func(p *pending) { p.servers = true })
			}
			h.mu.RUnlock()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
