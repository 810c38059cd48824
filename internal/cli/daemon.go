package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/daemon"
)

func init() { register(sectionOperate, newAgentCommand) }

// logFlags say what a daemon writes to standard error.
type logFlags struct {
	level  slog.Level
	format outputFormat
}

func (f *logFlags) addTo(cmd *cobra.Command) {
	f.format = formatText
	cmd.Flags().Var((*levelFlag)(&f.level), "log-level", "debug, info, warn or error")
	cmd.Flags().Var(&f.format, "log-format", "text or json")
	completeFlag(cmd, "log-level", "debug", "info", "warn", "error")
	completeFlag(cmd, "log-format", string(formatText), string(formatJSON))
}

func (f *logFlags) logger(app *app) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.level}
	if f.format == formatJSON {
		return slog.New(slog.NewJSONHandler(app.stderr, options))
	}
	return slog.New(slog.NewTextHandler(app.stderr, options))
}

type levelFlag slog.Level

func (l *levelFlag) Type() string   { return "level" }
func (l *levelFlag) String() string { return strings.ToLower(slog.Level(*l).String()) }

func (l *levelFlag) Set(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return errors.New("use debug, info, warn or error")
	}
	return nil
}

// daemonFlags are those that servers and agents share.
type daemonFlags struct {
	logFlags
	dataDir, name, token string
	servers              []string
	// dev is set by `stint dev` for the processes that it starts.
	dev bool
}

func (f *daemonFlags) addTo(cmd *cobra.Command, dataDir string) {
	flags := cmd.Flags()
	flags.StringVar(&f.dataDir, "data-dir", dataDir, "where its identity and data are kept")
	flags.StringVar(&f.name, "name", "", "its name in the cluster, fixed when it joins (default: the host name)")
	flags.StringSliceVar(&f.servers, "join", nil, "the `address` of a server of the cluster (repeatable)")
	flags.StringVar(&f.token, "token", "", "a join token, needed at the first start only; prefer $"+daemon.TokenVariable+", which ps never shows")
	flags.BoolVar(&f.dev, "dev", false, "")
	flags.Lookup("dev").Hidden = true
	f.logFlags.addTo(cmd)
}

// takeToken also removes the token from where other processes could read it.
func (f *daemonFlags) takeToken() string {
	// A flag's value is the argument's own memory, which is about to be blanked.
	token := strings.Clone(cmp.Or(f.token, os.Getenv(daemon.TokenVariable)))
	daemon.Conceal(strings.Clone(f.token), os.Getenv(daemon.TokenVariable))
	_ = os.Unsetenv(daemon.TokenVariable)
	return token
}

// untilInterrupted runs a daemon. Being stopped while it starts is no failure.
func untilInterrupted(ctx context.Context, run func(context.Context) error) error {
	daemon.PaceCollector()
	ctx, stop := interruptible(ctx)
	defer stop()
	if err := run(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func newAgentCommand(app *app) *cobra.Command {
	var (
		flags  daemonFlags
		config daemon.AgentConfig
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run a node's agent",
		Long: `Run a node's agent. The first start needs --join and a token, as the first server
or "stint server join-token" prints them; later starts need neither. Stopping the
agent leaves its tasks running.`,
		Example: `  STINT_JOIN_TOKEN=... stint agent --join 10.0.0.1:7420
  stint agent --attribute rack=a --resources "cpus:30;mem:120GiB"`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			node := &config.Agent
			node.Name, node.DataDir, node.Log = flags.name, flags.dataDir, flags.logger(app)
			node.Dev, node.LeaveTasks = flags.dev, true
			config.Servers, config.Token = flags.servers, flags.takeToken()
			config.Ready = func(name string, notes []string) {
				for _, note := range notes {
					node.Log.Warn(note)
				}
				_ = app.print(daemon.Report{Name: name, Notes: notes}, func(w io.Writer) { linef(w, "Node %s is in the cluster.", name) })
			}
			return untilInterrupted(cmd.Context(), func(ctx context.Context) error { return daemon.RunAgent(ctx, config) })
		},
	}
	flags.addTo(cmd, "/var/lib/stint-agent")
	addAgentFlags(cmd, &config.Agent)
	cmd.Flags().BoolVar(&config.Agent.SystemdScope, "systemd-scope", false, "run tasks in a scope unit of their own, so that systemd can restart the agent; needs root")
	return cmd
}
