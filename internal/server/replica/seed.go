package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

// Seed creates dir, which must not exist, as the replica of a new cluster that
// starts from view, with one voter, in the given Raft term.
func Seed(dir, name string, term uint64, view *state.State) error {
	if _, err := os.Lstat(dir); err == nil {
		return fmt.Errorf("%s exists already", dir)
	}
	unfinished := dir + ".tmp"
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	defer os.RemoveAll(unfinished)
	s, err := openStorage(context.Background(), unfinished, defaultSnapshotAfter, slog.New(slog.DiscardHandler), func(error) {})
	if err != nil {
		return err
	}
	if err := errors.Join(s.seed(name, term, view), s.Close()); err != nil {
		return err
	}
	if err := os.Rename(unfinished, dir); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(dir))
}

func (s *storage) seed(name string, term uint64, view *state.State) error {
	if err := s.Log.SetUint64(termKey, term); err != nil {
		return err
	}
	// The name stands in for the address until the server first leads.
	address, transport := raft.NewInmemTransport(raft.ServerAddress(name))
	members := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(name), Address: address}}}
	// Raft takes entry 1 to need nothing before it, so the snapshot lies past that.
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, 2, term, members, 1, transport)
	if err != nil {
		return err
	}
	if _, err := codec.WriteSnapshot(sink, view); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
