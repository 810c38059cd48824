package daemon

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// A daemon is busy while collections come closer together than busyWithin, and
	// quiet again after quietAfter without one.
	busyWithin = time.Second
	quietAfter = 3 * time.Second
	// While it is busy, garbage may take three times the live heap, within these bounds.
	leastGarbage = 24 << 20
	mostGarbage  = 256 << 20
	// leastPercent is the allowance of a heap so large that mostGarbage is less.
	leastPercent = 35
	// settleAfter is when the garbage of a daemon's start is handed back.
	settleAfter = time.Second

	// The runtime starts a collection so late that whoever allocates must help to
	// finish it, which in a heap of largeHeap or more holds up requests. There it
	// is allowed runway times the garbage, and each collection is started early.
	largeHeap = 32 << 20
	runway    = 4
	// It is looked at every shortestPause, and ever less often while it grows by
	// less than idleGrowth between two looks.
	shortestPause, longestPause = 20 * time.Millisecond, time.Second
	idleGrowth                  = 256 << 10
)

// collector paces Go's garbage collector. By default that runs every few
// megabytes in a small heap, which is slow, and lets a large one double.
type collector struct {
	mu    sync.Mutex
	last  time.Time
	rapid int // collections in a row that followed the last closely
	busy  bool
	quiet *time.Timer

	// look watches the bytes that have been allocated in all, until they reach dueAt.
	look        *time.Timer
	pause       time.Duration
	seen, dueAt uint64
}

// PaceCollector takes over the process's garbage collection, unless GOGC is set.
func PaceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	c := new(collector)
	c.quiet = time.AfterFunc(settleAfter, c.settle)
	c.look = time.AfterFunc(math.MaxInt64, c.collectIfDue)
	c.watch()
}

func (c *collector) watch() { runtime.AddCleanup(new(*byte), (*collector).collected, c) }

func (c *collector) collected() {
	defer c.watch()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rapid++; time.Since(c.last) > busyWithin {
		c.rapid = 0
	}
	c.last = time.Now()
	if c.busy = c.busy || c.rapid >= 3; c.busy {
		c.quiet.Reset(quietAfter)
	}
	live := metric(liveHeap)
	if c.look.Stop(); live >= largeHeap {
		c.seen, c.pause = metric(allocated), shortestPause
		c.dueAt = c.seen + live*uint64(garbagePercent(live, c.busy))/100
		c.look.Reset(c.pause)
	}
	c.allow(live)
}

func (c *collector) allow(live uint64) {
	percent := garbagePercent(live, c.busy)
	if live >= largeHeap {
		percent *= runway
	}
	debug.SetGCPercent(percent)
}

func (c *collector) collectIfDue() {
	if c.isDue() {
		runtime.GC()
	}
}

// isDue arranges the next look if it reports false.
func (c *collector) isDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := metric(allocated)
	if now >= c.dueAt {
		return true
	}
	if c.pause = min(2*c.pause, longestPause); now-c.seen >= idleGrowth {
		c.pause = shortestPause
	}
	c.seen = now
	c.look.Reset(c.pause)
	return false
}

func (c *collector) settle() {
	c.mu.Lock()
	c.busy, c.rapid = false, 0
	live := metric(liveHeap)
	c.allow(live)
	c.mu.Unlock()
	// In a large heap a collection costs much, and the runtime's own pace will do.
	if live < leastGarbage {
		debug.FreeOSMemory()
	}
}

// garbagePercent returns the value for GOGC.
func garbagePercent(live uint64, busy bool) int {
	// The runtime takes a smaller heap to be of this size.
	live = max(live, 4<<20)
	garbage := live
	if busy {
		garbage = max(3*live, leastGarbage)
	}
	return max(int(100*min(garbage, mostGarbage)/live), leastPercent)
}

const (
	liveHeap  = "/gc/heap/live:bytes"
	allocated = "/gc/heap/allocs:bytes"
)

func metric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
