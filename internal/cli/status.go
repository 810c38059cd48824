package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionOperate, newStatusCommand) }

func newStatusCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Sum up the cluster: leader, nodes, work and room",
		Example: "  stint status\n  stint status -o json | jq -r .leader",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.GetStatus(ctx, &stintv1.GetStatusRequest{})
			if err != nil {
				return err
			}
			return app.print(plain{status}, func(w io.Writer) {
				writeFacts(w,
					"WARNING", status.Warning,
					"CLOCKS", status.ClockWarning,
					"Leader", status.Leader,
					"Servers", strings.Join(status.Servers, ", "),
					"UNREACHABLE", strings.Join(status.UnreachableServers, ", "),
					"Version", status.Version,
					"Nodes", fmt.Sprintf("%d of %d connected", status.ConnectedNodes, status.Nodes),
					"Jobs", fmt.Sprint(status.Jobs),
					"Tasks", cmp.Or(taskCounts(status.Tasks), "none"),
				)
				if len(status.Capacity) > 0 {
					writeSection(w, usageTable(status.Used, status.Capacity))
				}
			})
		}),
	}
}
