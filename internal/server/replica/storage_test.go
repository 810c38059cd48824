package replica

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// usedDir returns the directory of a replica with one note in a snapshot and
// one after it.
func usedDir(t *testing.T) string {
	dir := t.TempDir()
	r := openLeading(t, loneConfig(dir))
	check(t, r.Do(t.Context(), note("early", 10)))
	_, err := r.Snapshot(t.Context())
	check(t, err)
	check(t, r.Do(t.Context(), note("late", 100_000)))
	check(t, r.Close())
	return dir
}

func TestARestartKeepsSnapshotAndLog(t *testing.T) {
	t.Parallel()
	dir := usedDir(t)
	interrupted := filepath.Join(dir, snapshotsDir, "9-99-1.tmp")
	check(t, os.Mkdir(interrupted, 0o700))
	if view := openLeading(t, loneConfig(dir)).View(); !hasNote(view, "early") || !hasNote(view, "late") {
		t.Error("a write was lost")
	}
	if _, err := os.Stat(interrupted); err == nil {
		t.Error("an interrupted snapshot was left behind")
	}
}

func TestADamagedDirectoryIsRefusedNotHalfLoaded(t *testing.T) {
	t.Parallel()
	truncate := func(size int64) func(string) error { return func(path string) error { return os.Truncate(path, size) } }
	for name, c := range map[string]struct {
		file   string
		damage func(path string) error
		want   string
	}{
		"short snapshot":   {"snapshots/*/state.bin", truncate(100), "cut short"},
		"no snapshot file": {"snapshots/*/state.bin", os.Remove, "state.bin"},
		"bad description":  {"snapshots/*/meta.json", truncate(10), "description is damaged"},
		"no snapshot":      {"snapshots/*", os.RemoveAll, "no snapshot covers"},
		"no log":           {logDir, os.RemoveAll, "no such file"},
		"no log file":      {"log/*.wal", os.Remove, "no such file"},
		"empty manifest":   {"log/manifest", truncate(0), "manifest is damaged"},
		"empty log":        {"log/*.wal", truncate(0), "cut short"},
		"short log":        {"log/*.wal", truncate(40_000), "cut short"},
		"bad bytes": {"log/*.wal", func(path string) error {
			data, err := os.ReadFile(path)
			clear(data[:50])
			return errors.Join(err, os.WriteFile(path, data, 0o600))
		}, "damaged at byte 0"},
		"newer layout": {layoutFile, func(path string) error { return os.WriteFile(path, []byte("2\n"), 0o600) }, "upgrade stint"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := usedDir(t)
			paths, err := filepath.Glob(filepath.Join(dir, c.file))
			check(t, err)
			check(t, c.damage(paths[0]))
			for range 2 { // the first try must not cover the damage up
				if r, err := Open(loneConfig(dir)); err == nil {
					r.Close()
					t.Fatal("it opened")
				} else if !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got %v, want %q", err, c.want)
				}
			}
		})
	}
}

func TestADirectoryInUseIsRefused(t *testing.T) {
	t.Parallel()
	config := loneConfig(t.TempDir())
	openLeading(t, config)
	if _, err := Open(config); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
}

func TestTheDiskLevelsOff(t *testing.T) {
	t.Parallel()
	config := loneConfig(t.TempDir())
	config.SnapshotAfter = 256 << 10
	r := openLeading(t, config)
	const rounds, size = 40, 100 << 10
	for range rounds {
		for range 3 {
			check(t, r.Do(t.Context(), note("same", size)))
		}
		eventually(t, "the log is trimmed", func() bool {
			first, err := r.storage.FirstIndex()
			return err == nil && r.raft.LastIndex()-first <= 3
		})
	}
	check(t, r.Close())
	files, err := os.ReadDir(filepath.Join(config.Dir, logDir))
	check(t, err)
	var taken int64
	for _, file := range files {
		info, err := file.Info()
		check(t, err)
		taken += info.Size()
	}
	if written := int64(rounds * 3 * size); taken > written/4 {
		t.Errorf("the log takes %d bytes after %d were written", taken, written)
	}
}

func TestASeededReplicaGoesOnFromItsStateAndTerm(t *testing.T) {
	t.Parallel()
	s := state.New()
	check(t, s.ApplyEntry(state.Entry{Commands: []state.Command{state.PutRecord{RecordKind: "note", Name: "old"}}}))
	config := loneConfig(filepath.Join(t.TempDir(), "raft"))
	check(t, Seed(config.Dir, config.Name, 1000, s.Freeze()))
	r := openLeading(t, config)
	if view := (trio{r}).converge(t); !hasNote(view, "old") || r.Status().Term <= 1000 {
		t.Errorf("got %+v", r.Status())
	}
}

func BenchmarkDurableWrites(b *testing.B) {
	for _, writers := range []int{1, 16, 256} {
		b.Run(fmt.Sprint(writers, " writers"), func(b *testing.B) {
			r := openLeading(b, loneConfig(b.TempDir()))
			var left atomic.Int64
			var group sync.WaitGroup
			left.Store(int64(b.N))
			b.ResetTimer()
			for range writers {
				group.Go(func() {
					for left.Add(-1) >= 0 {
						check(b, r.Do(b.Context(), note("same", 200)))
					}
				})
			}
			group.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
		})
	}
}
