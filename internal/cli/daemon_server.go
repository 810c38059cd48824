package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/daemon"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/cluster"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const serverDataDir = "/var/lib/stint-server"

func init() { register(sectionOperate, newServerCommand) }

func newServerCommand(app *app) *cobra.Command {
	var (
		flags  daemonFlags
		oidc   auth.OIDCConfig
		config = daemon.ServerConfig{Release: version(), ElectionTimeout: replica.DefaultElectionTimeout}
	)
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run a server, or look after the cluster's servers",
		Long: `Run a server. With an empty data directory and no token it founds a cluster,
writes an administrator's client.yaml there, and prints how to join. Later starts
need neither --join nor a token. Stopping a server leaves tasks running.`,
		Example: `  stint server
  STINT_JOIN_TOKEN=... stint server --join 10.0.0.1:7420
  stint server list`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			switch {
			case config.Backups.Keep < 1:
				return usagef("--backup-keep must be at least 1; to take none, use --backup-every 0")
			case config.Backups.Every != 0 && config.Backups.Every < time.Second:
				return usagef("--backup-every must be at least 1s, or 0 to take none")
			case config.ElectionTimeout < 50*time.Millisecond || config.ElectionTimeout > time.Minute:
				return usagef("--election-timeout must be between 50ms and 1m")
			case oidc != auth.OIDCConfig{}:
				if config.OIDC, err = auth.NewOIDC(oidc); err != nil {
					return usagef("%w", err)
				}
			}
			if err := config.Mail.Validate(); err != nil {
				return usagef("%w", err)
			}
			if flags.dev {
				config.Backups.Every = 0
			}
			config.Joining = cluster.Joining{Dir: flags.dataDir, Name: flags.name, Servers: flags.servers, Token: flags.takeToken(), Logger: flags.logger(app)}
			daemon.KeepThreadForRequests()
			return untilInterrupted(cmd.Context(), func(ctx context.Context) error { return app.runServer(ctx, config, !flags.dev) })
		},
	}
	flags.addTo(cmd, serverDataDir)
	addEngineFlags(cmd, &config.Engine)
	f := cmd.Flags()
	f.StringVar(&config.Listen, "listen", ":"+daemon.DefaultPort, "the `address` for clients, agents and other servers")
	f.StringVar(&config.DNS, "dns", "", "answer DNS for services at this `address`, to anyone who can reach it (default: off)")
	f.StringVar(&config.Advertise, "advertise", "", "the `address` at which other machines reach this one (default: detected)")
	f.Var((*durationFlag)(&config.ElectionTimeout), "election-timeout", "how long a silent leader is waited for; raise it on every server for slow networks")
	config.Backups.Every = time.Hour
	f.Var((*durationFlag)(&config.Backups.Every), "backup-every", "the time between scheduled backups; 0 takes none")
	f.IntVar(&config.Backups.Keep, "backup-keep", 48, "how many scheduled backups to keep")
	f.StringVar(&config.Backups.Dir, "backup-dir", "", "where scheduled backups go (default: backups in the data directory)")
	f.StringVar(&config.Mail.Relay, "mail-relay", "", "mail jobs' notices through the SMTP server at this `address` (default: no mail)")
	f.StringSliceVar(&config.Mail.Domains, "mail-domain", nil, "the `domains` that mail may go to; the first completes a bare name")
	f.StringVar(&config.Mail.From, "mail-from", "", "the sender's `address` (default: stint in the first domain)")
	f.StringVar(&oidc.Issuer, "oidc-issuer", "", "also accept bearer tokens signed by the OIDC provider at this `URL`")
	f.StringVar(&oidc.Audience, "oidc-audience", "", "the client id that those tokens must be made out to")
	f.StringVar(&oidc.UserClaim, "oidc-user-claim", "", `the claim that holds the user's name (default "sub")`)
	f.StringVar(&oidc.GroupsClaim, "oidc-groups-claim", "", `the claim that holds the user's groups (default "groups")`)
	f.StringVar(&oidc.AdminGroup, "oidc-admin-group", "", "the group whose members administer the cluster")
	cmd.AddCommand(newServerListCommand(app), newServerRemoveCommand(app), newJoinTokenCommand(app), newSnapshotCommand(app), newAdminConfigCommand(app))
	return cmd
}

func (a *app) runServer(ctx context.Context, config daemon.ServerConfig, welcome bool) (err error) {
	s, err := daemon.StartServer(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if !s.AwaitReady(ctx) {
		return nil
	}
	report := daemon.Report{Name: s.Name(), Address: s.Address(), DNS: s.DNSAddress()}
	if welcome {
		if report.Welcome, err = s.Welcome(ctx, !isJournal(a.stdout)); err != nil {
			return err
		}
	}
	_ = a.print(report, func(w io.Writer) { // it serves even if nobody reads this
		linef(w, "Server %s is ready at %s.", report.Name, report.Address)
		if report.DNS != "" {
			linef(w, "It answers DNS at %s.", report.DNS)
		}
		if first := report.Welcome; first != nil {
			linef(w, "To use the cluster as its administrator:")
			linef(w, "  export STINT_CONFIG=%s", shellWord(first.ClientConfig))
			if first.ServerToken == "" {
				linef(w, "To add a node, or a server, run the line that `stint server join-token` prints.")
				return
			}
			linef(w, "To add a server, and to add a node, until %s:", first.Expires.UTC().Format(time.RFC3339))
			linef(w, "  %s", joinLine("server", []string{report.Address}, first.ServerToken))
			linef(w, "  %s", joinLine("agent", []string{report.Address}, first.AgentToken))
		}
	})
	select {
	case <-ctx.Done():
	case <-s.Done():
	}
	return nil
}

// isJournal reports whether systemd keeps what is written to w, for others to read.
func isJournal(w io.Writer) bool {
	var stat syscall.Stat_t
	file, isFile := w.(*os.File)
	return isFile && syscall.Fstat(int(file.Fd()), &stat) == nil && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

func joinLine(command string, addresses []string, token string) string {
	return daemon.TokenVariable + "=" + token + " stint " + command + " --join " + shellWord(strings.Join(addresses, ","))
}

// shellWord quotes text, where it must, to be pasted into a shell.
func shellWord(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/.,:_-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
