package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/backup"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

// RestoreConfig says what to restore, and where.
type RestoreConfig struct {
	File, DataDir string
	// Name is the new cluster's first server; empty takes the machine's.
	Name string
	// Keys is a copy of the old cluster's keys; empty looks in DataDir.
	Keys string
	// NewKeys does without them: every agent must join again, and secrets are lost.
	NewKeys bool
}

// Restore prepares the data directory of a new cluster's first server from a
// backup, and returns that server's name.
func Restore(config RestoreConfig) (backup.Backup, string, error) {
	b, err := backup.ReadFile(config.File)
	if err != nil {
		return b, "", err
	}
	authority, err := config.authority(b.Label)
	if err != nil {
		return b, "", err
	}
	restored, err := skipTaskIDs(b.State)
	if err != nil {
		return b, "", err
	}
	lock, err := durable.Lock(config.DataDir)
	if err != nil {
		return b, "", err
	}
	defer lock.Close()
	// Agents remember the old cluster's terms from after the backup, and perhaps
	// those of an earlier restore from it. Terms rise more slowly than this clock.
	term := max(b.Term+1<<20, uint64(time.Now().UnixMilli()/100))
	name, err := cluster.Refound(cluster.Joining{Dir: config.DataDir, Name: config.Name}, authority, term, restored)
	if err != nil {
		return b, "", err
	}
	// One from an earlier life may hold a token that the backup does not.
	return b, name, os.RemoveAll(filepath.Join(config.DataDir, client.ConfigFile))
}

// skipTaskIDs keeps new tasks' ids clear of those given out after the backup,
// whose tasks may still run. The random part does the same for two restores
// from one backup.
func skipTaskIDs(view *state.State) (*state.State, error) {
	const gap = 1 << 31
	image := view.Image()
	if image.Head.Counters.LastTask += gap + rand.N[state.TaskID](gap); image.Head.Counters.LastTask > state.MaxTaskID-gap {
		return nil, errors.New("the backup's cluster has used up its task ids; start a new cluster and apply its files")
	}
	restored, err := state.Restore(image)
	if err != nil {
		return nil, err
	}
	return restored.Freeze(), nil
}

func (c RestoreConfig) authority(label backup.Label) (*pki.Authority, error) {
	if c.NewKeys {
		return pki.NewAuthority(time.Now())
	}
	path := c.Keys
	if path == "" {
		path = filepath.Join(c.DataDir, cluster.KeysFile)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("a backup holds no keys; give an old server's %s with --keys, or use --new-keys, after which every agent must join again and every secret be set again", cluster.KeysFile)
		}
	}
	authority, err := cluster.ReadKeys(path)
	if err == nil && authority.Pin() != label.Authority {
		return nil, fmt.Errorf("%s holds the keys of another cluster than the backup's; give the right ones with --keys, or use --new-keys", path)
	}
	return authority, err
}
