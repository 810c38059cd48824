package proc

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Marks lie in [markBase, 2*markBase), far from any limit that a person would set.
const markBase = 1 << 61

// NewMark returns a mark that no other task has.
func NewMark() Mark { return Mark(markBase + rand.Uint64N(markBase)) }

// marking is held while the whole process carries a mark for a child to inherit.
var marking sync.RWMutex

// Bequeath calls fork such that the child carries the mark. Under a hard limit
// too low to hold one, the child is known only by its session and ancestry.
func (m Mark) Bequeath(fork func()) {
	if m == 0 {
		marking.RLock()
		defer marking.RUnlock()
		fork()
		return
	}
	marking.Lock()
	defer marking.Unlock()
	m.wear(fork)
}

// Offer is Bequeath, but forks without the mark rather than wait for other forks.
func (m Mark) Offer(fork func()) {
	if !marking.TryLock() {
		Mark(0).Bequeath(fork)
		return
	}
	defer marking.Unlock()
	m.wear(fork)
}

func (m Mark) wear(fork func()) {
	var own unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &own) == nil &&
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: own.Max}) == nil {
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own) }()
	}
	fork()
}

// MarkOf returns the mark that a process carries, if any.
func MarkOf(pid int) Mark {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		// Another user's limits can still be read, only more slowly.
		var buffer [2048]byte
		limits, _ := readFile(pid, "limits", buffer[:])
		_, row, _ := bytes.Cut(limits, []byte("Max file locks"))
		soft, _, _ := bytes.Cut(bytes.TrimSpace(row), []byte(" "))
		limit.Cur, _ = strconv.ParseUint(string(soft), 10, 64)
	}
	if limit.Cur/markBase != 1 {
		return 0
	}
	return Mark(limit.Cur)
}
