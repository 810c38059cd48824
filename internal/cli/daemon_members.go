package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/daemon"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

func clusterOf(c *client.Client) stintv1connect.ClusterServiceClient {
	return stintv1connect.NewClusterServiceClient(c.Connect())
}

func newServerListCommand(app *app) *cobra.Command {
	var hash bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the servers, each as it sees itself",
		Long: `List the servers, each as it sees itself. Servers of one release that show the
same state version must show the same hash.`,
		Example: "  stint server list --hash",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			reply, err := clusterOf(c).ListServers(ctx, &stintv1.ListServersRequest{Hash: hash})
			if err != nil {
				return err
			}
			return printList(app, reply.Servers, "no servers", newTable("NAME", "ADDRESS", "STATE", "RELEASE", "VERSION", "HASH", "CLOCK", "TROUBLE"), func(s *stintv1.Server) []any {
				report := s.GetReport()
				sum := report.GetStateHash()
				return []any{s.Name, s.Address, serverState(s), report.GetRelease(), report.GetStateVersion(), sum[:min(len(sum), 16)], clockSkew(s), cmp.Or(s.Error, report.GetDiskError(), report.GetFault())}
			})
		}),
	}
	cmd.Flags().BoolVar(&hash, "hash", false, "have each server hash its copy of the state")
	return cmd
}

// clockSkew says how far a server's clock is ahead of the leader's.
func clockSkew(s *stintv1.Server) string {
	skew := s.GetClockSkew().AsDuration().Round(100 * time.Millisecond)
	switch {
	case s.ClockSkew == nil:
		return ""
	case skew < 0:
		return skew.String()
	}
	return "+" + skew.String()
}

func serverState(s *stintv1.Server) string {
	switch {
	case s.Report == nil:
		return "unreachable"
	case s.Leader:
		return "leader"
	case s.Voter:
		return "follower"
	}
	return "joining"
}

func newServerRemoveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Take a server out of the cluster",
		Long: `Take a server out of the cluster, running or not, and revoke its key. Its data
directory still holds the cluster's keys: erase it.`,
		Example: "  stint server remove server-3",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if err := app.removeServer(ctx, c, args[0]); err != nil {
				return err
			}
			return app.print(map[string]string{"removed": args[0]}, func(w io.Writer) { linef(w, "server %s removed", args[0]) })
		}),
	}
}

// removeServer asks by way of the servers that stay: the one that goes is shut
// out before it could pass the answer on.
func (a *app) removeServer(ctx context.Context, c *client.Client, name string) error {
	config, err := client.LoadConfig()
	if err != nil {
		return err
	}
	list, err := clusterOf(c).ListServers(ctx, &stintv1.ListServersRequest{})
	if err != nil {
		return err
	}
	known := slices.Compact(slices.DeleteFunc(append([]string{config.Address}, config.Addresses...), func(address string) bool { return address == "" }))
	scheme, _, _ := strings.Cut(known[0], "://") // c was made from one of them
	var staying []string
	var stranded bool
	for _, server := range list.Servers {
		if address := scheme + "://" + server.Address; server.Name == name {
			stranded = slices.Equal(known, []string{address})
		} else if _, err := client.New(client.Config{Address: address, Token: config.Token}); err == nil && server.Report != nil {
			staying = append(staying, address)
		}
	}
	config.Address, config.Addresses = "", slices.Concat(staying, known)
	others, err := client.New(config)
	if err != nil {
		return err
	}
	defer others.Close()
	if _, err = clusterOf(others).RemoveServer(ctx, &stintv1.RemoveServerRequest{Name: name}); err == nil && stranded {
		a.notef("warning: your configuration names only that server; run `stint server admin-config` on another, or change its address to one of: %s", strings.Join(staying, ", "))
	}
	return err
}

func newJoinTokenCommand(app *app) *cobra.Command {
	var servers, revoke bool
	lifetime := durationFlag(cluster.DefaultTokenLifetime)
	cmd := &cobra.Command{
		Use:   "join-token",
		Short: "Print a line with which machines can join",
		Long: `Print a line with which any number of agents, or of servers, can join until it
expires. A server gets the cluster's keys, so guard its token as you would root.`,
		Example: `  stint server join-token
  stint server join-token --servers --lifetime 10m
  stint server join-token --revoke-all`,
		Args: arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			if revoke {
				reply, err := clusterOf(c).RevokeJoinTokens(ctx, &stintv1.RevokeJoinTokensRequest{})
				if err != nil {
					return err
				}
				return app.print(plain{reply}, func(w io.Writer) { linef(w, "join tokens revoked: %d", reply.Revoked) })
			}
			reply, err := clusterOf(c).CreateJoinToken(ctx, &stintv1.CreateJoinTokenRequest{Server: servers, Lifetime: durationpb.New(time.Duration(lifetime))})
			if err != nil {
				return err
			}
			command := "agent"
			if servers {
				command = "server"
			}
			app.notef("This works until %s:", reply.Expires.AsTime().Format(time.RFC3339))
			return app.print(plain{reply}, func(w io.Writer) { linef(w, "%s", joinLine(command, reply.Addresses, reply.Token)) })
		}),
	}
	cmd.Flags().BoolVar(&servers, "servers", false, "for servers instead of agents")
	cmd.Flags().Var(&lifetime, "lifetime", "how long it works")
	cmd.Flags().BoolVar(&revoke, "revoke-all", false, "end every join token instead; machines that have joined stay")
	cmd.MarkFlagsMutuallyExclusive("revoke-all", "servers")
	cmd.MarkFlagsMutuallyExclusive("revoke-all", "lifetime")
	return cmd
}

func newSnapshotCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "snapshot",
		Short:   "Have the leader write a snapshot and trim its log",
		Long:    "Have the leader write a snapshot and trim its log. Servers do so by themselves as their logs grow.",
		Example: "  stint server snapshot",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			reply, err := clusterOf(c).TakeSnapshot(ctx, &stintv1.TakeSnapshotRequest{})
			if err != nil {
				return err
			}
			s := reply.GetSnapshot()
			return app.print(plain{s}, func(w io.Writer) {
				linef(w, "state version %d, %d tasks: %d bytes, compressed %.1f times, in %s", s.GetStateVersion(), s.GetTasks(), s.GetBytes(),
					float64(s.GetUncompressedBytes())/float64(max(s.GetBytes(), 1)), s.GetTook().AsDuration().Round(100*time.Microsecond))
			})
		}),
	}
}

func newAdminConfigCommand(app *app) *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "admin-config FILE",
		Short: "Write a new administrator's client.yaml, on a server's machine",
		Long: `Write a client.yaml with a new administrator's token and every server's address.
It needs no token, only the right to read a server's data directory.`,
		Example: "  sudo stint server admin-config client.yaml",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := daemon.AdminConfig(cmd.Context(), dataDir)
			if err != nil {
				return err
			}
			if err := config.Save(args[0]); err != nil {
				return err
			}
			return app.print(map[string]string{"clientConfig": args[0]}, func(w io.Writer) { linef(w, "wrote %s", args[0]) })
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", serverDataDir, "the server's data directory")
	return cmd
}
