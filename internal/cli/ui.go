package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/web"
)

func init() { register(sectionWork, newUICommand) }

func newUICommand(app *app) *cobra.Command {
	var (
		direct bool
		port   uint16
	)
	cmd := &cobra.Command{
		Use:   "ui [JOB]",
		Short: "Print a link that signs you in to the web page",
		Long: `Print a link that signs you in to the cluster's web page, with your own rights.
It works once, within 10 minutes, and the session lasts 12 hours.

For a cluster with several servers, or with a certificate authority of its own, this
command serves the page on loopback. It checks the certificates, moves on when a
server fails, and runs until it is interrupted, which ends the session. A client.yaml
that names a page, as that of stint dev --servers does, gets a link to that instead.`,
		Example: `  stint ui
  stint ui shop/prod/frontend   # opens at that job
  stint ui --port 8420          # on loopback, for bookmarks or ssh -L`,
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
	}
	cmd.RunE = app.online(func(ctx context.Context, c *client.Client, args []string) error {
		config, err := client.LoadConfig()
		if err != nil {
			return err
		}
		if direct && cmd.Flags().Changed("port") {
			return usagef("give --direct or --port, not both")
		}
		job := cmp.Or(args...)
		if job != "" {
			if _, err := c.GetJob(ctx, &stintv1.GetJobRequest{Job: job}); err != nil {
				return err
			}
		}
		switch {
		case direct:
			return app.printSignInLink(ctx, c, answeringServer(ctx, config), job)
		case cmd.Flags().Changed("port") || config.Page == "" && (config.CA != "" || len(web.Addresses(config)) > 1):
			return app.relayPage(ctx, c, config, port, job)
		}
		return app.printSignInLink(ctx, c, cmp.Or(config.Page, web.Addresses(config)[0]), job)
	})
	cmd.Flags().BoolVar(&direct, "direct", false, "link to a server itself, for a browser that trusts its certificate")
	cmd.Flags().Uint16Var(&port, "port", 0, "serve the page on this port of loopback (default: any, if it is served)")
	return cmd
}

// answeringServer returns the first address that answers, or else the first.
func answeringServer(ctx context.Context, config client.Config) string {
	addresses := web.Addresses(config)
	for _, address := range addresses {
		config.Address, config.Addresses = address, nil
		if c, err := client.New(config, client.WithRetryFor(0)); err == nil {
			patient, cancel := context.WithTimeout(ctx, 5*time.Second)
			_, err = c.GetIdentity(patient, &stintv1.GetIdentityRequest{})
			cancel()
			// One that says that it has no leader yet is up.
			failure, _ := errors.AsType[*connect.Error](err)
			if c.Close(); err == nil || failure.IsRemote() {
				return address
			}
		}
	}
	return addresses[0]
}

func (a *app) printSignInLink(ctx context.Context, c *client.Client, address, job string) error {
	reply, err := c.CreateSignInCode(ctx, &stintv1.CreateSignInCodeRequest{})
	if err != nil {
		return err
	}
	link := web.SignInLink(address, job, reply.GetCode())
	a.notef("Open this link in a browser. It signs in as you, once, and expires %s.", relativeTime(reply.GetExpires()))
	return a.print(map[string]any{"address": address, "signInLink": link, "expires": reply.GetExpires().AsTime()}, func(w io.Writer) { linef(w, "%s", link) })
}

func (a *app) relayPage(ctx context.Context, c *client.Client, config client.Config, port uint16, job string) error {
	relay, err := web.NewRelay(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave it out", err)
	}
	defer listener.Close()
	running, stop := interruptible(ctx)
	defer stop()
	if err := a.printSignInLink(running, c, "http://"+listener.Addr().String(), job); err != nil {
		return err
	}
	a.notef("The page is served until Ctrl-C, which also signs you out.")
	return errors.Join(relay.Serve(running, listener), relay.EndSessions(ctx, c))
}
