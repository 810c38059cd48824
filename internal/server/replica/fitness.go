package replica

// Raft elects whichever server has the whole log. Two kinds of server should not
// lead all the same, and hand over before they write anything.
//
// One is stuck; see machine. The other is new in a cluster that is being
// upgraded: it reads the older servers' entries, but they would halt at its own.
// So an older server leads for as long as one is up, and the format changes when
// the last of them is stopped. Only what servers answer now counts, since the log
// cannot know that all were stopped and replaced.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/format/codec"
)

const (
	askTimeout = 2 * time.Second
	// handOverTries is how often an older server is offered the lead, before a
	// majority of new ones go on without it.
	handOverTries = 5
)

// fitToLead reports whether this server, which has been elected and has applied
// the whole log, may start an engine. If not, it has tried to hand over.
func (r *Replica) fitToLead() bool {
	others := slices.DeleteFunc(r.Status().Servers, func(m Member) bool { return !m.Voter || m.Name == r.config.Name })
	if stuck := load(&r.machine.stuck); stuck != nil {
		r.decline(fmt.Errorf("server %s cannot lead, since its state is stuck; its log has the cause", r.config.Name))
		// All may be stuck, and must not pass the lead around at full speed.
		r.pause(2 * r.config.ElectionTimeout)
		r.handOver(others)
		return false
	}
	if r.machine.upgrading.Load() && !r.mayChangeFormat(others) {
		r.pause(r.config.ElectionTimeout / 5)
		return false
	}
	r.machine.upgrading.Store(false)
	r.declined.Store(nil)
	return true
}

func (r *Replica) mayChangeFormat(others []Member) bool {
	older, silent := r.askFormats(others)
	for try := 0; try < handOverTries && len(older) > 0; try++ {
		r.decline(fmt.Errorf("server %s has been upgraded, and leaves the lead to one that has not (%s)", r.config.Name, names(older)))
		if r.handOver(older); r.raft.State() != raft.Leader {
			return false
		}
		r.pause(r.config.ElectionTimeout / 5)
	}
	voters, rest := len(others)+1, slices.Concat(older, silent)
	if upgraded := voters - len(rest); upgraded <= voters/2 {
		r.decline(fmt.Errorf("the upgrade waits: %d of %d servers are up with the new release, and %d are needed; upgrade or start %s",
			upgraded, voters, voters/2+1, names(rest)))
		return false
	}
	r.config.Logger.Info("the log changes to a newer format, which older releases cannot read", "format", codec.EntryVersion, "not_heard_from", names(rest))
	return r.raft.State() == raft.Leader
}

func (r *Replica) askFormats(servers []Member) (older, silent []Member) {
	ctx, cancel := context.WithTimeout(r.ctx, askTimeout)
	defer cancel()
	formats, failures := make([]int, len(servers)), make([]error, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() { formats[i], failures[i] = r.config.AskFormat(ctx, server) })
	}
	asking.Wait()
	for i, server := range servers {
		if failures[i] != nil {
			silent = append(silent, server)
		} else if formats[i] < codec.EntryVersion {
			older = append(older, server)
		}
	}
	return older, silent
}

// handOver picks at random, so that trying again gets past a server that cannot take the lead.
func (r *Replica) handOver(candidates []Member) {
	if len(candidates) == 0 {
		return
	}
	to := candidates[rand.N(len(candidates))]
	if err := r.await(r.ctx, r.raft.LeadershipTransferToServer(raft.ServerID(to.Name), raft.ServerAddress(to.Address))); err != nil {
		r.config.Logger.Info("could not hand leadership on", "to", to.Name, "error", err)
	}
}

func (r *Replica) decline(why error) {
	if before := r.declined.Swap(&why); before == nil || (*before).Error() != why.Error() {
		r.config.Logger.Warn(why.Error())
	}
}

func names(servers []Member) string {
	list := make([]string, len(servers))
	for i, server := range servers {
		list[i] = server.Name
	}
	return strings.Join(list, ", ")
}
