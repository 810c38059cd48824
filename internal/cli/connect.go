package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// connect returns a client of the configured cluster. The caller closes it.
func (a *app) connect() (*client.Client, error) {
	config, err := client.LoadConfig()
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

// withClient runs do with a client, and gives back the server's errors as refusals.
func (a *app) withClient(do func(c *client.Client) error) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return wire.ToError(do(c))
}

// online makes the RunE of a command that talks to the cluster.
func (a *app) online(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.withClient(func(c *client.Client) error { return run(cmd.Context(), c, args) })
	}
}
