//go:build faults && linux

package faults

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// withSpare returns a cluster under load, whose clients also know a host that has no server yet.
func withSpare(t *testing.T) (*load, *host) {
	c := newCluster(t)
	spare := c.servers[0].addServer(4)
	c.config.Addresses = append(c.config.Addresses, spare.url())
	return c.startLoad(), spare
}

func (c *cluster) awaitVote(h *host) {
	e2e.Eventually(c.t, func() error {
		servers, err := c.listServers(false)
		if !slices.ContainsFunc(servers, func(s *stintv1.Server) bool { return s.Name == h.name && s.Voter }) {
			return fmt.Errorf("%s has no vote among %v: %w", h.name, servers, err)
		}
		return nil
	})
}

// remove takes a server out, and leaves its host as a spare.
func (c *cluster) remove(h, successor *host) {
	c.run("", "server", "remove", h.name)
	h.stop(syscall.SIGKILL)
	h.shell("rm -r %s/*", h.dir)
	c.servers[slices.Index(c.servers, h)] = successor
}

func TestAMajorityElectsALeaderThatOneOfThemNeverHeardOf(t *testing.T) {
	l, spare := withSpare(t)
	leader := l.awaitLeader()
	away, leaving := l.followers(leader)[0], l.followers(leader)[1]
	away.stop(syscall.SIGKILL)
	l.join(spare)
	l.awaitVote(spare)
	l.remove(leaving, spare)
	leader.stop(syscall.SIGKILL)
	away.start()
	l.awaitWrites(10)
	leader.start()
	l.finish()
}

func TestServersAreReplacedWhileLeadersAreKilled(t *testing.T) {
	l, spare := withSpare(t)
	for round := range rounds(2, 12) {
		leader := l.awaitLeader()
		l.join(spare)
		leader.stop(syscall.SIGKILL) // at some point of the joining
		l.awaitWrites(5)
		leader.start()
		l.awaitVote(spare)
		leaving := l.servers[round%len(l.servers)]
		l.remove(leaving, spare)
		spare = leaving
	}
	l.finish()
}
