package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionWork, newEndpointsCommand) }

func newEndpointsCommand(app *app) *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "endpoints JOB [PORT]",
		Short: "List the addresses of a job's healthy tasks",
		Long: `List the addresses of a job's RUNNING tasks, for one port name or all. With --watch,
print one line with all of them now and at every change: the addresses, or a JSON array.`,
		Example:           "  stint endpoints shop/prod/frontend\n  stint endpoints shop/prod/frontend http -w",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			job, port := args[0], optional(args[1:])
			if watch {
				return app.watchEndpoints(ctx, c, job, port)
			}
			endpoints, err := client.Collect(c.Endpoints(ctx, &stintv1.ListEndpointsRequest{Job: job, PortName: port, PageSize: 5000}))
			if err != nil {
				return err
			}
			none := fmt.Sprintf("No healthy endpoints; see `stint job status %s`.", job)
			return printList(app, endpoints, none, newTable("INSTANCE", "PORT", "ADDRESS", "NODE", "TASK"), func(e *stintv1.Endpoint) []any {
				return []any{e.Instance, e.PortName, e.Address, e.Node, e.Task}
			})
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "go on as they change")
	return cmd
}

func (a *app) watchEndpoints(ctx context.Context, c *client.Client, job, port string) error {
	for endpoints, err := range c.FollowEndpoints(ctx, job, port) {
		if err != nil {
			return err
		}
		if a.format == formatJSON {
			err = json.NewEncoder(a.stdout).Encode(plainList(endpoints))
		} else {
			addresses := make([]string, len(endpoints))
			for i, endpoint := range endpoints {
				addresses[i] = endpoint.Address
			}
			_, err = fmt.Fprintln(a.stdout, printable(strings.Join(addresses, " ")))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
