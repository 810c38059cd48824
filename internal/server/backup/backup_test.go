package backup

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the fixture of the present version, which only an unreleased version allows")

var label = Label{Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Cluster: "CLUSTERONE", Authority: "pin", Server: "s1", Release: "v1", Term: 7}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stateAt(t *testing.T, version int) *state.State {
	s := state.New()
	check(t, s.ApplyEntry(state.Entry{Commands: slices.Repeat([]state.Command{state.PutRecord{RecordKind: "note", Name: "a", Value: []byte("kept")}}, version)}))
	return s.Freeze()
}

func encoded(t *testing.T) []byte {
	var out bytes.Buffer
	check(t, Write(&out, label, stateAt(t, 3)))
	return out.Bytes()
}

func TestBackupsOfEveryVersionOpen(t *testing.T) {
	for version := 1; version <= Version; version++ {
		path := fmt.Sprintf("testdata/v%d.backup", version)
		if *rewrite && version == Version {
			check(t, os.WriteFile(path, encoded(t), 0o644))
		}
		b, err := ReadFile(path)
		check(t, err)
		if note, _ := b.State.Record("note", "a"); b.Label != label || string(note.Value) != "kept" {
			t.Errorf("%s holds %+v and %+v", path, b.Label, note)
		}
	}
}

func TestADamagedOrNewerBackupIsRefused(t *testing.T) {
	data := encoded(t)
	_, err := Read(bytes.NewReader(data))
	check(t, err)
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		for _, bad := range [][]byte{flipped, data[:i]} {
			if _, err := Read(bytes.NewReader(bad)); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
	data[len(magic)+3] = Version + 1
	if _, err := Read(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), "upgrade stint") {
		t.Errorf("got %v", err)
	}
}

func TestRetentionDeletesOnlyItsOwnOldest(t *testing.T) {
	s := Schedule{Dir: t.TempDir(), Keep: 2}
	other := label
	other.Server = "s1-b"
	foreign, err := s.Take(other, stateAt(t, 1))
	check(t, err)
	want := []string{foreign, filepath.Join(s.Dir, "by-hand.backup")}
	check(t, os.WriteFile(want[1], nil, 0o600))
	now := label
	for _, version := range []int{1, 2, 3, 4, 4, 4} {
		now.Created = now.Created.Add(time.Hour)
		path, err := s.Take(now, stateAt(t, version))
		check(t, err)
		if version > 2 && path != "" {
			want = append(want, path)
		}
	}
	slices.Sort(want)
	if got, _ := filepath.Glob(filepath.Join(s.Dir, "*")); len(got) != 4 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnOverdueBackupIsTakenAtTheStart(t *testing.T) {
	s := Schedule{Dir: t.TempDir(), Every: time.Hour, Keep: 5}
	now := label
	now.Created = time.Now().Add(-2 * time.Hour)
	_, err := s.Take(now, stateAt(t, 1))
	check(t, err)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	calls := 0
	s.Run(ctx, func() (Label, *state.State) {
		if calls++; calls > 1 {
			stop()
		}
		now.Created = time.Now()
		return now, stateAt(t, 2)
	}, slog.New(slog.DiscardHandler))
	if files := s.list(label); len(files) != 2 {
		t.Errorf("got %v", files)
	}
}
