package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/daemon"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/server/backup"
)

func init() {
	register(sectionOperate, func(app *app) *cobra.Command {
		return noun("backup", "Save a cluster's state, and start a new cluster from it",
			newBackupCreateCommand(app), newBackupInspectCommand(app), newBackupRestoreCommand(app))
	})
}

func newBackupCreateCommand(app *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "create FILE",
		Short: "Save all that the cluster has acknowledged",
		Long: `Save all that the cluster has acknowledged, and check the file by reading it back.
A backup holds no keys: keep a copy of a server's cluster.keys, once, apart from it.`,
		Example: "  stint backup create before-upgrade.backup",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if info, err := os.Lstat(args[0]); err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a plain file; give the name of a new one", args[0])
			} else if err == nil && !force {
				return fmt.Errorf("%s exists; give another name, or --force", args[0])
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			if err := durable.Write(args[0], func(w io.Writer) error { return downloadBackup(ctx, c, w) }); err != nil {
				return err
			}
			return app.inspectBackup(args[0])
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return cmd
}

func downloadBackup(ctx context.Context, c *client.Client, w io.Writer) error {
	stream, err := clusterOf(c).CreateBackup(ctx, &stintv1.CreateBackupRequest{})
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		part, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := w.Write(part.Data); err != nil {
			return err
		}
	}
}

func newBackupInspectCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Check a backup and say what it holds; needs no server",
		Example: "  stint backup inspect before-upgrade.backup -o json",
		Args:    arguments,
		RunE:    func(_ *cobra.Command, args []string) error { return app.inspectBackup(args[0]) },
	}
}

type backupContents struct {
	backup.Label
	StateVersion      uint64   `json:"stateVersion"`
	Bytes             int64    `json:"bytes"`
	UncompressedBytes int64    `json:"uncompressedBytes"`
	Nodes             int      `json:"nodes"`
	Configurations    int      `json:"configurations"`
	Tasks             int      `json:"tasks"`
	ActiveTasks       int      `json:"activeTasks"`
	Jobs              []string `json:"jobs"`
}

func (a *app) inspectBackup(path string) error {
	b, err := backup.ReadFile(path)
	if err != nil {
		return err
	}
	c := backupContents{
		Label: b.Label, StateVersion: b.Stats.Version, Bytes: b.Stats.Bytes, UncompressedBytes: b.Stats.Uncompressed,
		Tasks: b.Stats.Tasks, ActiveTasks: b.State.TaskCounts().Sum(job.State.Active), Jobs: []string{},
	}
	for j := range b.State.Jobs() {
		c.Jobs = append(c.Jobs, j.Key.String())
	}
	for range b.State.Nodes() {
		c.Nodes++
	}
	for range b.State.Configs() {
		c.Configurations++
	}
	return a.print(c, func(w io.Writer) {
		t := newTable()
		t.row("taken", fmt.Sprintf("%s on %s, release %s", c.Created.Format(time.RFC3339), c.Server, c.Release))
		t.row("cluster", c.Cluster)
		t.row("state version", c.StateVersion)
		t.row("jobs", len(c.Jobs))
		t.row("tasks", fmt.Sprintf("%d, of which %d active", c.Tasks, c.ActiveTasks))
		t.row("configurations", c.Configurations)
		t.row("nodes", c.Nodes)
		t.row("size", fmt.Sprintf("%d bytes, compressed %.1f times", c.Bytes, b.Stats.Ratio()))
		t.write(w)
	})
}

func newBackupRestoreCommand(app *app) *cobra.Command {
	var config daemon.RestoreConfig
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Prepare the first server of a new cluster from a backup",
		Long: `Prepare the data directory of a new cluster's first server from a backup. Stop
every old server first. With the old cluster's keys, agents come back without
joining again. Tasks newer than the backup keep running; "stint node strays"
lists them, and stops them when told to.

Every token is revoked, since the backup cannot know which were revoked after it;
the server makes a new administrator's when it starts. An instance that is at most
once goes on only if the backup's task still runs.`,
		Example: "  stint backup restore latest.backup --keys cluster.keys",
		Args:    arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			config.File = args[0]
			restored, err := daemon.Restore(config)
			if err != nil {
				return err
			}
			defer app.notef("Start it with: stint server --data-dir %s", shellWord(config.DataDir))
			return app.print(restored, func(w io.Writer) {
				linef(w, "restored the state of %s as server %s", restored.Created.Format(time.RFC3339), restored.Server)
				for _, name := range restored.AtMostOnce {
					linef(w, "%s is at most once: what may have run since the backup waits for `stint job restart`", name)
				}
			})
		},
	}
	cmd.Flags().StringVar(&config.DataDir, "data-dir", serverDataDir, "the new server's data directory")
	cmd.Flags().StringVar(&config.Name, "name", "", "the new server's name (default: the host name)")
	cmd.Flags().StringVar(&config.Keys, "keys", "", "a copy of an old server's cluster.keys `file` (default: the one in the data directory)")
	cmd.Flags().BoolVar(&config.NewKeys, "new-keys", false, "do without them: every agent must join again, and every secret be set again")
	cmd.Flags().BoolVar(&config.KeepTokens, "keep-tokens", false, "let the backup's tokens work again, even those that were revoked after it")
	cmd.MarkFlagsMutuallyExclusive("keys", "new-keys")
	return cmd
}
