package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
)

// Schedule takes backups into a directory and deletes its old ones.
type Schedule struct {
	Dir string
	// Every is the time between backups; zero takes none.
	Every time.Duration
	// Keep is how many stay.
	Keep int
}

// taking keeps a backup that was asked for from racing the schedule to delete old ones.
var taking sync.Mutex

const timeLayout = "20060102T150405.000Z"

// scheduled is a file that a schedule wrote. Retention touches no other: not a
// backup that was downloaded, nor another cluster's, nor another server's.
type scheduled struct {
	name    string
	created time.Time
	version uint64
}

func prefixOf(label Label) string {
	return strings.ToLower(fmt.Sprintf("%.8s", label.Cluster)) + "-" + label.Server + "-"
}

// list returns the files of a label's server, oldest first.
func (s Schedule) list(label Label) []scheduled {
	pattern := regexp.MustCompile(`^` + regexp.QuoteMeta(prefixOf(label)) + `([0-9T.]+Z)-v(\d+)\.backup$`)
	entries, _ := os.ReadDir(s.Dir) // if it cannot be read, writing will say why
	var files []scheduled
	for _, entry := range entries {
		if parts := pattern.FindStringSubmatch(entry.Name()); parts != nil {
			created, badTime := time.Parse(timeLayout, parts[1])
			if version, err := strconv.ParseUint(parts[2], 10, 64); err == nil && badTime == nil {
				files = append(files, scheduled{entry.Name(), created, version})
			}
		}
	}
	return files
}

// Run keeps to the schedule until ctx ends. It counts from the newest file, so
// that restarts do not put backups off.
func (s Schedule) Run(ctx context.Context, source func() (Label, *state.State), logger *slog.Logger) {
	if s.Every <= 0 {
		return
	}
	var wait time.Duration
	label, _ := source()
	if files := s.list(label); len(files) > 0 {
		wait = min(time.Until(files[len(files)-1].created.Add(s.Every)), s.Every)
	}
	for ; ; wait = s.Every {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if path, err := s.Take(source()); err != nil {
			logger.Error("the scheduled backup failed", "dir", s.Dir, "error", err)
		} else if path != "" {
			logger.Info("wrote a backup", "file", path)
		}
	}
}

// Take writes one backup and only then deletes old ones. It returns no path if
// the newest has this state already: a server that is cut off must not push
// its history out with copies.
func (s Schedule) Take(label Label, view *state.State) (string, error) {
	taking.Lock()
	defer taking.Unlock()
	older := s.list(label)
	if len(older) > 0 && older[len(older)-1].version == view.Version() {
		return "", nil
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(s.Dir, fmt.Sprintf("%s%s-v%d.backup", prefixOf(label), label.Created.UTC().Format(timeLayout), view.Version()))
	if err := durable.Write(path, func(w io.Writer) error { return Write(w, label, view) }); err != nil {
		return "", err
	}
	var errs []error
	for ; len(older) >= max(s.Keep, 1); older = older[1:] {
		errs = append(errs, os.Remove(filepath.Join(s.Dir, older[0].name)))
	}
	return path, errors.Join(errs...)
}

// Names returns the files that the schedule keeps for a label's server, oldest first.
func (s Schedule) Names(label Label) []string {
	var names []string
	for _, file := range s.list(label) {
		names = append(names, file.name)
	}
	return names
}
