package daemon

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

var garbage []byte

func TestALargeHeapIsCollectedBeforeTheRuntimeWould(t *testing.T) {
	if os.Getenv("STINT_TEST_COLLECTOR") == "" {
		// The collector is the whole process's.
		t.Parallel()
		alone := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		alone.Env = append(os.Environ(), "STINT_TEST_COLLECTOR=1", "GOGC=")
		if printed, err := alone.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, printed)
		}
		return
	}
	const forced, automatic = "/gc/cycles/forced:gc-cycles", "/gc/cycles/automatic:gc-cycles"
	live := make([]byte, largeHeap)
	runtime.GC()
	PaceCollector()
	runtime.GC()
	for metric("/gc/gogc:percent") == 100 {
		time.Sleep(time.Millisecond)
	}
	before, byRuntime := metric(forced), metric(automatic)
	for range 3 * largeHeap / 2 >> 20 {
		garbage = make([]byte, 1<<20)
	}
	for metric(forced) == before {
		time.Sleep(time.Millisecond)
	}
	if metric(automatic) != byRuntime {
		t.Error("the runtime collected first")
	}
	runtime.KeepAlive(live)
}

func TestGarbageIsAllowedOnlyToTheBusyAndLessToTheLarge(t *testing.T) {
	for _, c := range []struct {
		liveMiB     uint64
		quiet, busy int
	}{{0, 100, 600}, {8, 100, 300}, {128, 100, 200}, {512, 50, 50}, {4096, 35, 35}} {
		if quiet, busy := garbagePercent(c.liveMiB<<20, false), garbagePercent(c.liveMiB<<20, true); quiet != c.quiet || busy != c.busy {
			t.Errorf("%d MiB get %d%% when quiet and %d%% when busy, want %d%% and %d%%", c.liveMiB, quiet, busy, c.quiet, c.busy)
		}
	}
}
