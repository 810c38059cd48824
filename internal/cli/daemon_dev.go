package cli

import (
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/daemon"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func init() { register(sectionOperate, newDevCommand) }

func newDevCommand(app *app) *cobra.Command {
	var (
		config    = daemon.DevConfig{Release: version()}
		processes daemon.DevProcesses
		logging   = logFlags{level: slog.LevelWarn}
	)
	cmd := &cobra.Command{
		Use:   "dev [FILE|DIR...]",
		Short: "Run a durable cluster on this machine",
		Long: `Run a durable cluster on this machine, and apply the given files to it. It needs
no root and no configuration, serves plain HTTP on loopback only, and runs every
task as you. Once ready it writes client.yaml into its data directory, and
prints a link that signs you in to its web page.

SIGINT or SIGTERM stops its tasks, which run again at the next start. After
kill -9 they keep running, and the next start adopts them.

With --servers or --agents each daemon is a process of its own, to try failover.
Their pid files and logs are in the data directory, and none is restarted.`,
		Example: `  stint dev examples/quickstart
  stint dev --data-dir /tmp/try --listen 127.0.0.1:0 --resources "cpus:16;gpus:2"
  stint dev --servers 3 --agents 2`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if cmd.Flags().Changed("servers") || cmd.Flags().Changed("agents") {
				if processes.Servers < 1 || processes.Servers > daemon.MaxDevServers || processes.Agents < 0 || processes.Agents > daemon.MaxDevAgents {
					return usagef("give 1 to %d --servers and 0 to %d --agents", daemon.MaxDevServers, daemon.MaxDevAgents)
				}
				if processes.Binary, err = os.Executable(); err != nil {
					return err
				}
				config.Processes = &processes
			}
			if config.DataDir == "" {
				if config.DataDir, err = client.DevDir(); err != nil {
					return err
				}
			}
			config.Logger = logging.logger(app)
			return app.runDev(cmd.Context(), config, paths)
		},
	}
	relayFlags(cmd, &processes.AgentFlags, func() { addAgentFlags(cmd, &config.Agent) })
	relayFlags(cmd, &processes.ServerFlags, func() { addEngineFlags(cmd, &config.Engine) })
	flags := cmd.Flags()
	flags.StringVar(&config.DataDir, "data-dir", "", "where the cluster and its tasks' files are kept (default ~/.local/state/stint/dev)")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:"+daemon.DefaultPort, "a loopback `address`; port 0 picks one, and further servers take the next ports")
	flags.StringVar(&config.DNS, "dns", "", "answer DNS for services at this loopback `address`; port 0 picks one (default: off)")
	flags.IntVar(&processes.Servers, "servers", 1, "run this many servers as separate processes")
	flags.IntVar(&processes.Agents, "agents", 1, "run this many agents as separate processes")
	logging.addTo(cmd)
	return cmd
}

// relayFlags has the flags that add adds also note how they were set, for the
// command line of another process.
func relayFlags(cmd *cobra.Command, words *[]string, add func()) {
	earlier := map[string]bool{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { earlier[flag.Name] = true })
	add()
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !earlier[flag.Name] {
			flag.Value = relayedFlag{flag.Value, flag.Name, words}
		}
	})
}

type relayedFlag struct {
	pflag.Value
	name  string
	words *[]string
}

func (f relayedFlag) Set(text string) error {
	*f.words = append(*f.words, "--"+f.name+"="+text)
	return f.Value.Set(text)
}

func (a *app) runDev(ctx context.Context, config daemon.DevConfig, paths []string) error {
	var outcomes []*stintv1.Outcome
	if len(paths) > 0 {
		set, err := spec.Read(paths, a.stdin)
		if err != nil {
			return err
		}
		a.warn(set.Warnings)
		config.Prepare = func(ctx context.Context, c *client.Client) error {
			reply, err := c.Apply(ctx, &stintv1.ApplyRequest{Documents: wire.FromDocuments(set.Documents)})
			outcomes = reply.GetOutcomes()
			a.warn(reply.GetWarnings())
			return set.Locate(wire.ToError(err))
		}
	}
	config.Ready = func(cluster daemon.DevCluster) { a.greet(cluster, outcomes) }
	daemon.PaceCollector()
	daemon.KeepThreadForRequests()
	ctx, stop := interruptible(ctx)
	defer stop()
	return wire.ToError(daemon.RunDev(ctx, config))
}

// greet says where a dev cluster is, and what to try next.
func (a *app) greet(cluster daemon.DevCluster, outcomes []*stintv1.Outcome) {
	for _, outcome := range outcomes {
		a.notef("%s", joinText(" ", outcome.Kind, outcome.Name, outcome.Action))
	}
	for _, note := range cluster.Notes {
		a.notef("note: %s", note)
	}
	// The cluster is of use even if nobody reads this.
	_ = a.print(map[string]any{
		"address": cluster.Client.Address, "signInLink": cluster.SignInLink, "clientConfig": cluster.ClientPath, "dns": cluster.DNS, "notes": orEmpty(cluster.Notes),
	}, func(w io.Writer) {
		linef(w, "Stint is running at %s", cluster.Client.Address)
		if cluster.SignInLink != "" {
			linef(w, "Sign in to its web page at %s", cluster.SignInLink)
		}
		if cluster.DNS != "" {
			linef(w, "It answers DNS at %s", cluster.DNS)
		}
	})
	a.notef("")
	a.notef("In another terminal, try:")
	if found, err := client.LoadConfig(); err != nil || found.Token != cluster.Client.Token {
		a.notef("  export STINT_CONFIG=%s", shellWord(cluster.ClientPath))
	}
	a.notef("  stint status")
	a.notef("  stint queue tree")
	a.notef("  stint run -- echo hello")
	a.notef("  stint ui   # a new link; each works once")
	a.notef("Ctrl-C stops the cluster and its tasks.")
}
