package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/format/textfile"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// The files of a daemon's directory, beside its credentials.
const (
	// KeysFile holds the keys that servers share, and that no backup contains.
	KeysFile = "cluster.keys"
	// ReplicaDir holds the log and the snapshots.
	ReplicaDir = "raft"
	// addressesFile lists the servers that a daemon last heard of.
	addressesFile = "servers"
	// voterFile marks a server that has had a vote.
	voterFile = "voter"
)

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// ReadKeys reads a copy of KeysFile.
func ReadKeys(path string) (*pki.Authority, error) {
	text, err := textfile.ReadFile(path, 1<<20)
	if err != nil {
		return nil, err
	}
	authority, err := pki.ParseAuthority(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole copy of a server's %s: %w", path, KeysFile, err)
	}
	return authority, nil
}

func writeKeys(dir string, authority *pki.Authority) error {
	text, err := authority.Marshal()
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, KeysFile), text)
}

func loadAuthority(dir string, create bool) (*pki.Authority, error) {
	if !create || exists(dir, KeysFile) {
		return ReadKeys(filepath.Join(dir, KeysFile))
	}
	authority, err := pki.NewAuthority(time.Now())
	if err != nil {
		return nil, err
	}
	return authority, writeKeys(dir, authority)
}

// Refound makes j.Dir the directory of the only server of a new cluster, which
// starts from a backup's state, in the given Raft term. The old servers and
// join tokens are shut out. It returns the server's name.
func Refound(j Joining, authority *pki.Authority, term uint64, restored *state.State) (string, error) {
	if exists(j.Dir, ReplicaDir) {
		return "", fmt.Errorf("%s holds a cluster already; restore into a new --data-dir, or move %s away", j.Dir, filepath.Join(j.Dir, ReplicaDir))
	}
	// If this was a server before, its key is among those being revoked.
	if err := pki.RemoveCredentials(j.Dir); err != nil {
		return "", err
	}
	credentials, err := j.open(pki.Server)
	if err != nil {
		return "", err
	}
	chain, err := authority.Issue(pki.Server, j.Name, credentials.PublicKey(), nil, time.Now())
	if err != nil {
		return "", err
	}
	reborn := restored.Fork()
	if err := reborn.ApplyEntry(state.Entry{After: restored.Version(), Commands: rebirth(restored, authority.Pin())}); err != nil {
		return "", err
	}
	// With the mark of a voter, a restore that is cut short cannot start empty.
	if err := errors.Join(durable.WriteFile(filepath.Join(j.Dir, voterFile), nil), writeKeys(j.Dir, authority), credentials.Install(chain)); err != nil {
		return "", err
	}
	return j.Name, replica.Seed(filepath.Join(j.Dir, ReplicaDir), j.Name, term, reborn.Freeze())
}

// GrantAdmin has the cluster of the server whose directory is dir accept secret
// as an administrator's token. That server need not run. It returns the
// addresses of all of them.
func GrantAdmin(ctx context.Context, dir, user, secret string) ([]string, error) {
	if !exists(dir, voterFile) {
		return nil, fmt.Errorf("%s is not the data directory of a server that has run; give that with --data-dir", dir)
	}
	j := Joining{Dir: dir}
	credentials, err := j.open(pki.Server)
	if err != nil {
		return nil, err
	}
	link := newLink(dir, nil, credentials, slog.New(slog.DiscardHandler))
	link.dir = "" // the files there are the server's, whoever runs this
	defer link.Close()
	leader, err := link.Leader(ctx)
	if err != nil {
		return nil, err
	}
	_, err = peerAt(leader).GrantAdmin(ctx, &stintv1.GrantAdminRequest{User: user, Secret: secret})
	return link.addresses(), err
}

// HasJoined reports whether dir is that of a daemon that needs no join token.
func HasJoined(dir string) bool { return pki.HasCertificate(dir) }
