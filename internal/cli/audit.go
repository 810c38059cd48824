package cli

import (
	"context"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionOperate, newAuditCommand) }

func newAuditCommand(app *app) *cobra.Command {
	request := &stintv1.ListAuditRecordsRequest{}
	var limit uint
	cmd := &cobra.Command{
		Use:     "audit [TEXT]",
		Short:   "List who changed what, newest first",
		Long:    "List who changed what, newest first, or just the changes whose action or target\ncontains some text. It is for administrators.",
		Example: "  stint audit\n  stint audit shop/prod --user ann --limit 0",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Search = optional(args)
			var records []*stintv1.AuditRecord
			for record, err := range c.AuditRecords(ctx, request) {
				if err != nil {
					return err
				}
				if limit > 0 && uint(len(records)) == limit {
					app.notef("Only the newest %d are shown; --limit 0 shows all.", limit)
					break
				}
				records = append(records, record)
			}
			return printList(app, records, "No changes.", newTable("TIME", "USER", "ACTION", "TARGET"), func(r *stintv1.AuditRecord) []any {
				return []any{clockTime(r.Time), r.User, r.Action, r.Target}
			})
		}),
	}
	cmd.Flags().StringVar(&request.User, "user", "", "only this user's changes")
	cmd.Flags().UintVarP(&limit, "limit", "n", 100, "the most `records` to show; 0 is all")
	return cmd
}
