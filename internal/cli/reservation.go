package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionShare, newReservationCommand) }

func newReservationCommand(app *app) *cobra.Command {
	return noun("reservation", "Show and cancel booked room", newReservationListCommand(app), newReservationDeleteCommand(app))
}

func newReservationListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the reservations that have not ended",
		Long:    "List the reservations that have not ended. To book one, apply a document of kind reservation.",
		Example: "  stint reservation list",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := client.Collect(c.Reservations(ctx, &stintv1.ListReservationsRequest{}))
			if err != nil {
				return err
			}
			t := newTable("RESERVATION", "ROLE", "STATE", "START", "END", "BOOKS", "USED", "NODES")
			return printList(app, all, "No reservations.", t, func(r *stintv1.Reservation) []any {
				state, books := "BOOKED", "whole nodes"
				if r.InForce {
					state = "IN_FORCE"
				}
				if r.Missing > 0 {
					state += fmt.Sprintf(", %d missing", r.Missing)
				}
				if len(r.Spec.GetResources()) > 0 {
					books = fmt.Sprintf("%d × %s", r.Spec.GetInstances(), amountsText(r.Spec.GetResources()))
				}
				nodes := count(len(r.Nodes), "node")
				if len(r.Nodes) <= 4 {
					nodes = strings.Join(slices.Sorted(maps.Keys(r.Nodes)), ",")
				}
				return []any{r.Spec.GetName(), cmp.Or(r.Spec.GetRole(), "(maintenance)"), state, fullTime(r.Start), fullTime(r.End), books, amountsText(r.Used), nodes}
			})
		}),
	}
}

func newReservationDeleteCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm", "cancel"},
		Short:   "End a reservation now",
		Long:    "End a reservation now. Its jobs go on, and from then on take their turn like any others.",
		Example: "  stint reservation delete course",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.DeleteReservation(ctx, &stintv1.DeleteReservationRequest{Name: args[0]})
			if err != nil {
				return err
			}
			return app.print(reply, func(w io.Writer) { linef(w, "Deleted reservation %s.", args[0]) })
		}),
	}
}
