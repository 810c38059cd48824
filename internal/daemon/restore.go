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
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/backup"
	"github.com/stint-scheduler/stint/internal/server/cluster"
	"github.com/stint-scheduler/stint/internal/server/webhook"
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
	// KeepTokens lets the backup's tokens work again, though some may have been revoked since.
	KeepTokens bool
}

// Restored says what came of a restore.
type Restored struct {
	Server  string    `json:"server"`
	DataDir string    `json:"dataDir"`
	Created time.Time `json:"created"`
	// AtMostOnce are the jobs whose instances go on only where the backup's task still runs.
	AtMostOnce []string `json:"atMostOnce,omitempty"`
}

// Restore prepares the data directory of a new cluster's first server from a backup.
func Restore(config RestoreConfig) (Restored, error) {
	b, err := backup.ReadFile(config.File)
	if err != nil {
		return Restored{}, err
	}
	authority, err := config.authority(b.Label)
	if err != nil {
		return Restored{}, err
	}
	view, doubted, err := bringForward(b.State, time.Now(), config.KeepTokens)
	if err != nil {
		return Restored{}, err
	}
	lock, err := durable.Lock(config.DataDir)
	if err != nil {
		return Restored{}, err
	}
	defer lock.Close()
	restored := Restored{DataDir: config.DataDir, Created: b.Created}
	for _, key := range doubted {
		restored.AtMostOnce = append(restored.AtMostOnce, key.String())
	}
	// Agents remember the old cluster's terms from after the backup, and perhaps
	// those of an earlier restore from it. Terms rise more slowly than this clock.
	term := max(b.Term+1<<20, uint64(time.Now().UnixMilli()/100))
	if restored.Server, err = cluster.Refound(cluster.Joining{Dir: config.DataDir, Name: config.Name}, authority, term, view); err != nil {
		return Restored{}, err
	}
	// Without it the server makes a new administrator when it starts.
	return restored, os.RemoveAll(filepath.Join(config.DataDir, client.ConfigFile))
}

// bringForward makes a backup's state safe against what the old cluster did after it.
func bringForward(saved *state.State, now time.Time, keepTokens bool) (view *state.State, doubted []job.Key, err error) {
	image := saved.Image()
	counters := &image.Head.Counters
	// Tasks with later ids may still run. The random part keeps two restores from one backup apart.
	const taskGap = 1 << 31
	if counters.LastTask += taskGap + rand.N[state.TaskID](taskGap); counters.LastTask > state.MaxTaskID-taskGap {
		return nil, nil, errors.New("the backup's cluster has used up its task ids; start a new cluster and apply its files")
	}
	// Users hold the numbers of later jobs, and have files that are named by them.
	const jobGap = 10_000_000
	counters.LastJob += jobGap + rand.N[state.JobID](jobGap)
	// Readers skip the events whose numbers they have seen. No cluster makes one a microsecond.
	var eventGap uint64
	if counters.LastEvent > 0 {
		eventGap = uint64(max(now.Sub(saved.Wall(saved.Now()).UTC()), time.Second).Microseconds())
	}
	image.RaiseEvents(eventGap)
	if view, err = state.Restore(image); err != nil {
		return nil, nil, err
	}
	commands, err := webhook.Renumber(saved, eventGap)
	if err != nil {
		return nil, nil, err
	}
	if !keepTokens {
		commands = append(commands, auth.RevokeAll(saved)...)
	}
	doubts, doubted := control.AfterRestore(saved, state.TimeOf(now))
	if err := view.ApplyEntry(state.Entry{After: view.Version(), Commands: append(commands, doubts...)}); err != nil {
		return nil, nil, err
	}
	return view.Freeze(), doubted, nil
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
