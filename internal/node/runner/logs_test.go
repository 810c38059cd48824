//go:build linux

package runner

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestFloodWithoutNewlinesStaysWithinBoundsWhileTheAgentIsAway(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	const half = "head -c 26214400 /dev/zero; head -c 26214400 /dev/zero >&2"
	task := shell("a", half+"; "+untilGo+"; "+half)
	task.Config.Logs = job.Logs{Files: 3, FileBytes: 1 << 20}
	n.start(task)
	keeper := n.keeper()
	must(t, n.Close())
	n.release("a")
	keeper.Wait()
	n.open()
	n.wantExit("a", job.ReasonExited, 0)

	files, err := filepath.Glob(filepath.Join(n.dir.Task("a"), "std*"))
	must(t, err)
	var total, end int64
	for _, file := range files {
		info, err := os.Stat(file)
		must(t, err)
		total += info.Size()
	}
	wantEqual(t, total, 2*(3<<20+256<<10)) // with the start of each
	must(t, n.Logs(t.Context(), "a", LogQuery{Stream: Stderr}, func(offset int64, data []byte) error {
		end = offset + int64(len(data))
		return nil
	}))
	wantEqual(t, end, 50<<20)
}

func TestFollowerGetsEverythingAndReturnsAtTheEnd(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	task := shell("a", "echo skipped; echo first; "+untilGo+"; echo second; printf last")
	task.Config.Logs = job.Logs{Files: 10, FileBytes: 4}
	n.start(task)
	n.awaitOutput("a", "first\n")

	ctx, cancel := context.WithCancel(t.Context())
	err := n.Logs(ctx, "a", LogQuery{Stream: Stdout, Follow: true}, func(int64, []byte) error { cancel(); return nil })
	wantEqual(t, err, context.Canceled)

	var got string
	must(t, n.Logs(t.Context(), "a", LogQuery{Stream: Stdout, TailLines: 1, Follow: true}, func(_ int64, data []byte) error {
		got += string(data)
		n.release("a")
		return nil
	}))
	wantEqual(t, got, "first\nsecond\nlast")
}

func TestLogThatIsALinkIsNotFollowed(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	n.output(shell("a", "echo key >key; ln -s sandbox/key ../stderr.0"))
	wantError(t, n.Logs(t.Context(), "a", LogQuery{Stream: Stderr}, nil), "symbolic links")
	wantError(t, n.Logs(t.Context(), "a", LogQuery{Stream: "../a/stderr"}, nil), "no stream")
}
