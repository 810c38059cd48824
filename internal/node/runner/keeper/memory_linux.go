package keeper

// Tasks that state no memory lie in one cgroup, the pool, whose limit is what
// the others have not reserved. So together they can use all that is free, and
// never what is promised. If the machine runs short all the same, the kernel
// kills them first.

import (
	"errors"
	"log/slog"
	"os"
	"strconv"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// share is what tasks mean for the pool.
type share struct {
	// members counts those in it, and weight is their milli-cpus.
	members, weight int64
	// reserved is the memory of those that are not.
	reserved int64
}

type pool struct {
	share
	// node is the memory that the node offers, once an agent has said.
	node int64
	// limit and weighed are what its cgroup was last given.
	limit, weighed int64
}

func (k *keeper) add(t *task) {
	switch limits := t.Launch.Limits(); {
	case t.Group.Pooled && limits.Revocable:
		t.share.members = 1
	case t.Group.Pooled:
		t.share = share{members: 1, weight: limits.MilliCPUs}
	case !limits.Revocable:
		t.share.reserved = limits.MemoryBytes
	}
	k.tasks[t.Launch.ID] = t
	if t.Mark != 0 && t.Boot == k.boot {
		k.marked[t.Mark] = t
	}
	k.servePMI(t)
	k.pool.post(t.share, 1)
	if k.cgroups.Root.Dirs["pids"] != "" && t.Boot == k.boot {
		t.branch = t.Group.Branch
	}
	k.postToBranch(t, 1)
	k.ports.claim(t)
	k.postLoan(t, 1)
	k.shm.enter(&t.Launch)
	k.logs.Share(t.Launch.Role()).Reserve(t.Launch.Config.Resources[resource.Disk].Bytes())
}

func (k *keeper) remove(t *task) {
	delete(k.tasks, t.Launch.ID)
	delete(k.marked, t.Mark)
	if t.stopPMI != nil {
		t.stopPMI()
	}
	k.pool.post(t.share, -1)
	k.postToBranch(t, -1)
	k.ports.release(t)
	k.postLoan(t, -1)
	k.shm.leave(&t.Launch, k.spawner)
	k.logs.Share(t.Launch.Role()).Reserve(-t.Launch.Config.Resources[resource.Disk].Bytes())
	k.fitPool(false)
}

func (p *pool) post(s share, sign int64) {
	p.members, p.weight, p.reserved = p.members+sign*s.members, p.weight+sign*s.weight, p.reserved+sign*s.reserved
}

// unreserved is at least what the scheduler leaves a member that is not revocable.
func (p *pool) unreserved() int64 { return max(p.node-p.reserved, job.DefaultMem.Bytes()) }

// fitPool brings the pool's cgroup up to date. Unless it is to be exact, it
// leaves a weight that is nearly right, as it is while short tasks come and go.
func (k *keeper) fitPool(exact bool) {
	p, group := &k.pool, k.cgroups.Pool
	if p.members == 0 {
		return
	}
	if weight := p.weight; needsWeighing(weight, p.weighed, exact) {
		p.weighed = weight
		k.spawner.do(func() { _ = group().Weigh(weight, false) })
	}
	limit := p.unreserved()
	if p.node == 0 || limit == p.limit && !exact {
		return
	}
	p.limit = limit
	k.spawner.do(func() {
		if err := group().LimitPool(limit); errors.Is(err, cgroup.ErrFull) {
			k.post(k.relievePool)
		} else if err != nil {
			slog.Error("cannot limit the tasks that state no memory", "error", err)
		}
	})
}

// relievePool kills the largest task in a pool that holds more than it may. The
// limit is tried again when that has gone.
func (k *keeper) relievePool() {
	k.pool.limit = 0
	var largest *task
	var most, all int64
	for _, t := range k.tasks {
		if !t.Group.Pooled || t.launching {
			continue
		} else if t.Ending != nil && t.Ending.Reason == job.ReasonOutOfMemory {
			return
		}
		used := t.Group.Usage().MemoryBytes
		if all += used; used > most {
			largest, most = t, used
		}
	}
	if all > k.pool.unreserved() {
		k.end(largest, job.ReasonOutOfMemory, describeOutOfMemory(0, most), 0)
	}
}

// oomScore returns how readily the kernel is to kill a task when the machine
// runs out of memory: 1000 is first, and 0 is as any other process.
func oomScore(launch *protocol.Launch) int {
	switch limits := launch.Limits(); {
	case limits.MemoryBytes == 0:
		return 1000
	case limits.Revocable:
		return 500
	}
	return 0
}

// scoring lets children inherit a score, so that it holds from their first
// instruction and for all that they fork. While any fork is under way, the
// keeper has the score of the latest in place of its own.
var scoring struct {
	sync.Mutex
	file *os.File
	own  []byte
	// forks counts those under way, and begun all.
	forks, begun int
}

// withScore calls fork such that the child, whose pid it returns, has the score.
func withScore(score int, fork func() (pid int)) {
	s, text := &scoring, []byte(strconv.Itoa(score))
	s.Lock()
	if s.file == nil {
		s.own, _ = os.ReadFile("/proc/self/oom_score_adj")
		s.file, _ = os.OpenFile("/proc/self/oom_score_adj", os.O_WRONLY, 0)
	}
	s.forks, s.begun = s.forks+1, s.begun+1
	_, _ = s.file.WriteAt(text, 0)
	mine := s.begun
	s.Unlock()

	pid := fork()

	s.Lock()
	defer s.Unlock()
	if s.begun != mine && pid > 0 { // it may have another's
		_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", text, 0)
	}
	if s.forks--; s.forks == 0 {
		_, _ = s.file.WriteAt(s.own, 0)
	}
}
