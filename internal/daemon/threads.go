package daemon

import (
	"os"
	"runtime"
)

// leastThreads is one each for the engine, the garbage collector and a snapshot, and one for requests.
const leastThreads = 4

// KeepThreadForRequests lets a server on few cores run more threads than it has
// cores. While all of Go's threads are busy it polls the network only every
// 10 ms, whereas the kernel makes way at once for a thread that wakes. It does nothing
// if GOMAXPROCS is set, or if a cgroup's limit has made Go leave cores unused.
func KeepThreadForRequests() {
	if threads := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && threads == runtime.NumCPU() && threads < leastThreads {
		runtime.GOMAXPROCS(leastThreads)
	}
}
