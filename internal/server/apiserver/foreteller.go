package apiserver

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Foretelling starts may take one part in foretellShare of a core, and foretellBurst at a stretch.
	foretellShare = 5
	foretellBurst = 5 * time.Second
)

// foreteller rations the time spent on running the scheduler forward, which
// open pages ask for again and again. Past it, callers get the quick answer.
type foreteller struct {
	working sync.Mutex
	// repaidAt is when the time spent so far will have been earned, or nil.
	repaidAt atomic.Pointer[time.Time]
}

func (f *foreteller) debt() time.Duration {
	if at := f.repaidAt.Load(); at != nil {
		return max(time.Until(*at), 0)
	}
	return 0
}

func (f *foreteller) hasTime() bool { return f.debt() < foretellShare*foretellBurst }

// run calls foretell, one caller at a time, unless the time has been used up.
func (f *foreteller) run(foretell func()) {
	f.working.Lock()
	defer f.working.Unlock()
	if began, debt := time.Now(), f.debt(); f.hasTime() {
		foretell()
		f.repaidAt.Store(new(began.Add(debt + foretellShare*time.Since(began))))
	}
}
