package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { registerUnder("node", newNodeStraysCommand) }

func newNodeStraysCommand(app *app) *cobra.Command {
	var stop bool
	var job string
	cmd := &cobra.Command{
		Use:   "strays [NODE]",
		Short: "List or stop the tasks that a restored cluster does not know",
		Long: `List the tasks that were started after the backup from which the cluster was
restored. They run until they end or are stopped with --stop. Their nodes offer
that much less meanwhile, and they are not restarted.`,
		Example: `  stint node strays
  stint node strays --job shop/prod/frontend --stop`,
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(nodeNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
			node := strings.Join(args, "")
			var found interface {
				GetStrays() []*stintv1.Stray
				GetSilentNodes() []string
			}
			if stop {
				found, err = c.StopStrays(ctx, &stintv1.StopStraysRequest{Node: node, Job: job})
			} else {
				found, err = c.ListStrays(ctx, &stintv1.ListStraysRequest{Node: node, Job: job})
			}
			if err != nil {
				return err
			}
			if stop && len(found.GetStrays()) > 0 {
				app.notef("stopping %s", count(len(found.GetStrays()), "task"))
			}
			if silent := found.GetSilentNodes(); len(silent) > 0 {
				app.notef("no answer from %s, which may have more: %s", count(len(silent), "node"), strings.Join(silent, ", "))
			}
			return printList(app, found.GetStrays(), "no strays", newTable("NODE", "INSTANCE", "TASK", "PID"), func(s *stintv1.Stray) []any {
				return []any{s.Node, fmt.Sprintf("%s/%d", s.Job, s.Instance), s.Task, s.Pid}
			})
		}),
	}
	cmd.Flags().BoolVar(&stop, "stop", false, "stop them, each with its kill grace")
	cmd.Flags().StringVar(&job, "job", "", "only those of this job")
	return cmd
}
