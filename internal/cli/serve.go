package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func init() { register(sectionOther, newServeCommand) }

func newServeCommand(app *app) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a directory over HTTP, as a service to try things with",
		Long: `Serve a directory over HTTP, to anyone who can reach the address. It lets the
examples run a real service on a machine that has no other web server. Links that
lead out of the directory are not followed.`,
		Example: `  "$STINT_BIN" serve --listen "$STINT_ADDRESS:$STINT_PORT_HTTP" www   # as a job's command`,
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			root, err := os.OpenRoot(args[0])
			if err != nil {
				return err
			}
			defer root.Close()
			// "$STINT_ADDRESS:$PORT" leaves an IPv6 address without its brackets.
			if i := strings.LastIndexByte(address, ':'); i > 0 && address[0] != '[' {
				address = net.JoinHostPort(address[:i], address[i+1:])
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return err
			}
			app.notef("serving %s at http://%s/", args[0], listener.Addr())
			server := &http.Server{Handler: http.FileServerFS(root.FS()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
			stopped := make(chan error, 1)
			context.AfterFunc(ctx, func() { stopped <- server.Shutdown(context.WithoutCancel(ctx)) })
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return <-stopped
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8080", "the `address` to listen on")
	return cmd
}
