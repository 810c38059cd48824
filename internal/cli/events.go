package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionOperate, newEventsCommand) }

func newEventsCommand(app *app) *cobra.Command {
	request := &stintv1.StreamEventsRequest{}
	cmd := &cobra.Command{
		Use:   "events [JOB]",
		Short: "Print what has happened in the cluster",
		Long: `Print the events that the cluster still keeps, oldest first, each with its sequence
number. To go on later without a gap, pass the last number to --after. The JSON form
is an array, or with --follow one event to a line.`,
		Example:           "  stint events shop/prod/frontend\n  stint events -f --new --kind node\n  stint events -f --after 1200 -o json",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Job = optional(args)
			var all []*stintv1.Event
			for batch, err := range c.Events(ctx, request) {
				if err != nil {
					return err
				}
				if batch.Missed > 0 {
					app.notef("warning: missed up to %s that the cluster no longer keeps", count(batch.Missed, "event"))
				}
				if app.format == formatJSON && !request.Follow {
					all = append(all, batch.Events...)
					continue
				}
				for _, event := range batch.Events {
					if err := app.printEvent(event); err != nil {
						return err
					}
				}
			}
			return app.print(plainList(all), func(io.Writer) {})
		}),
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on with events as they come")
	cmd.Flags().BoolVar(&request.OnlyNew, "new", false, "leave out those that have already happened")
	cmd.Flags().Uint64Var(&request.After, "after", 0, "start after this sequence `number`")
	cmd.Flags().StringVar(&request.Role, "role", "", "only this role's events")
	cmd.Flags().StringVar(&request.Node, "node", "", "only this node's events")
	cmd.Flags().StringSliceVar(&request.Kinds, "kind", nil, "only these `kinds`: task, job, update, cron, node, role, queues")
	return app.completeNames(cmd)
}

func (a *app) printEvent(event *stintv1.Event) error {
	if a.format == formatJSON {
		return json.NewEncoder(a.stdout).Encode(plain{event})
	}
	subject := cmp.Or(event.Job, event.Role)
	if event.Instance != nil {
		subject += fmt.Sprint("/", event.GetInstance())
	}
	what := joinText(" ", event.Kind, event.Task, joinText(" on ", subject, event.Node), event.State)
	_, err := fmt.Fprintf(a.stdout, "%-5d %s  %s\n", event.Sequence, clockTime(event.Time), printable(joinText(": ", what, causeText(event.Reason, event.Message, event.ExitCode))))
	return err
}
