package keeper

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/stint-scheduler/stint/internal/node/runner/backlog"
)

// spawnerThreads lets one task's record and cgroups be made while another waits for its exec.
const spawnerThreads = 2

// spawner does what may block, in order, on threads that are not the first.
type spawner struct {
	jobs *backlog.Backlog[spawnerJob]
	// waiting counts the jobs that are not done.
	waiting atomic.Int32
	// forking is held for the fork of a task's first process, since the keeper can wear only one mark.
	forking sync.Mutex

	// turn is held to take the next job, and all through one that is not to overlap.
	turn  sync.Mutex
	taken []spawnerJob
}

type spawnerJob struct {
	run      func()
	overlaps bool
}

func newSpawner() *spawner {
	s := &spawner{jobs: backlog.New[spawnerJob]()}
	for range spawnerThreads {
		go s.work()
	}
	return s
}

func (s *spawner) work() {
	runtime.LockOSThread()
	for {
		s.turn.Lock()
		for len(s.taken) == 0 {
			s.taken, _ = s.jobs.Take()
		}
		job := s.taken[0]
		s.taken[0], s.taken = spawnerJob{}, s.taken[1:]
		if job.overlaps {
			s.turn.Unlock()
			job.run()
		} else {
			job.run()
			s.turn.Unlock()
		}
		s.waiting.Add(-1)
	}
}

// do has f done before any later job begins.
func (s *spawner) do(f func()) { s.add(spawnerJob{run: f}) }

func (s *spawner) add(job spawnerJob) {
	s.waiting.Add(1)
	s.jobs.Add(job)
}
