package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionOperate, newWebhookCommand) }

func newWebhookCommand(app *app) *cobra.Command {
	return noun("webhook", "Have events posted to other systems",
		newWebhookCreateCommand(app), newWebhookListCommand(app), newWebhookDeleteCommand(app))
}

func newWebhookCreateCommand(app *app) *cobra.Command {
	request := &stintv1.CreateWebhookRequest{}
	cmd := &cobra.Command{
		Use:   "create NAME URL",
		Short: "Post events to an address from now on",
		Long: `Post events to an address from now on, and print the key that verifies their
signatures. This is the one time that the key can be seen.`,
		Example: "  stint webhook create deploys https://hooks.example.com/stint --kind update > deploys.key",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Name, request.Url = args[0], strings.TrimSpace(args[1])
			reply, err := c.CreateWebhook(ctx, request)
			if err != nil {
				return err
			}
			app.notef("created webhook %s; its key is shown only now", request.Name)
			return app.print(plainWith{reply.Webhook, map[string]any{"key": reply.Key}}, func(w io.Writer) { linef(w, "%s", reply.Key) })
		}),
	}
	cmd.Flags().StringSliceVar(&request.Kinds, "kind", nil, "only these `kinds`: task, job, update, cron, node, role, queues")
	cmd.Flags().StringVar(&request.Job, "job", "", "only this job's events")
	cmd.Flags().StringVar(&request.Role, "role", "", "only this role's events")
	cmd.Flags().BoolVar(&request.AllowHttp, "allow-http", false, "accept an address without TLS on another machine")
	return app.completeNames(cmd)
}

func newWebhookListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the webhooks, with what each has delivered and lost",
		Long: `List the webhooks with their counts of events. DROPPED ones failed every attempt,
MISSED ones were no longer kept when their turn came, and BEHIND ones still wait for it.`,
		Example: "  stint webhook list",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			reply, err := c.ListWebhooks(ctx, &stintv1.ListWebhooksRequest{})
			if err != nil {
				return err
			}
			return printList(app, reply.Webhooks, "No webhooks.", newTable("NAME", "URL", "ONLY", "DELIVERED", "DROPPED", "MISSED", "BEHIND", "ERROR"), func(h *stintv1.Webhook) []any {
				return []any{h.Name, h.Url, joinText(" ", strings.Join(h.Kinds, ","), h.Job, h.Role), h.Delivered, h.Dropped, h.Missed, h.Behind, h.Error}
			})
		}),
	}
}

func newWebhookDeleteCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Short:   "Stop a webhook, and forget what it has not delivered",
		Example: "  stint webhook delete deploys",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if _, err := c.DeleteWebhook(ctx, &stintv1.DeleteWebhookRequest{Name: args[0]}); err != nil {
				return err
			}
			return app.print(map[string]string{"deleted": args[0]}, func(w io.Writer) { linef(w, "deleted %s", args[0]) })
		}),
	}
}
