package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func init() { register(sectionShare, newQuotaCommand) }

func newQuotaCommand(app *app) *cobra.Command {
	return noun("quota", "Set and show what each role may run",
		newQuotaSetCommand(app), newQuotaGetCommand(app), newQuotaListCommand(app))
}

func newQuotaSetCommand(app *app) *cobra.Command {
	var limit bool
	cmd := &cobra.Command{
		Use:   "set ROLE RESOURCES",
		Short: "Replace a role's quota, or its limit",
		Long: `Replace a role's quota, which admits its production work. Of cpus, mem and disk,
what is left out is 0; other resources are covered only if named. A quota below the
role's present use is refused.

With --limit, replace instead the cap on all that the role runs at once. There, what
is left out is unlimited, so "" removes the limit.`,
		Example:           "  stint quota set shop 'cpus:8;mem:16GiB'\n  stint quota set ml gpus:4 --limit",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(roleNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			amounts, err := spec.ParseLimits(args[1])
			if err != nil {
				return err
			}
			quota := &document.Quota{Role: args[0], Quota: amounts, KeepLimit: true}
			if limit {
				quota = &document.Quota{Role: args[0], Limit: amounts, KeepQuota: true}
			}
			reply, err := c.Apply(ctx, &stintv1.ApplyRequest{Documents: wire.FromDocuments([]document.Document{{Quota: quota}})})
			if err != nil {
				return err
			}
			app.warn(reply.Warnings)
			return app.printRole(ctx, c, args[0])
		}),
	}
	cmd.Flags().BoolVar(&limit, "limit", false, "set the limit instead of the quota")
	return cmd
}

func newQuotaGetCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "get ROLE",
		Short: "Show a role's quota and limit beside its use",
		Long: `Show a role's quota and limit beside its use. Use is kept in four classes, and only
production work on shared nodes counts against the quota. Waiting tasks count too.
The limit caps what is running.`,
		Example:           "  stint quota get shop",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(roleNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			return app.printRole(ctx, c, args[0])
		}),
	}
}

func (a *app) printRole(ctx context.Context, c *client.Client, name string) error {
	reply, err := c.GetRole(ctx, &stintv1.GetRoleRequest{Role: name})
	if err != nil {
		return err
	}
	role, used := reply.Role, reply.Role.GetUsed()
	return a.print(plain{role}, func(w io.Writer) {
		always := map[string]float64{resource.CPUs: 0, resource.Mem: 0, resource.Disk: 0}
		names := resourceNames(always, role.Quota, role.Limit, used.GetProdShared(), used.GetProdDedicated(), used.GetNonProdShared(), used.GetNonProdDedicated())
		t := newTable(append([]string{"ROLE " + printable(role.Role)}, upper(names)...)...)
		row := func(label string, amounts map[string]float64, unset func(name string) string) {
			cells := []any{label}
			for _, name := range names {
				if amount, stated := amounts[name]; stated {
					cells = append(cells, amountText(name, amount))
				} else {
					cells = append(cells, unset(name))
				}
			}
			t.row(cells...)
		}
		zero := func(string) string { return "0" }
		row("quota", role.Quota, func(name string) string {
			if _, covered := always[name]; covered {
				return "0"
			}
			return "any"
		})
		row("production, shared", used.GetProdShared(), zero)
		row("production, dedicated", used.GetProdDedicated(), zero)
		row("other tiers, shared", used.GetNonProdShared(), zero)
		row("other tiers, dedicated", used.GetNonProdDedicated(), zero)
		row("limit", role.Limit, func(string) string { return "any" })
		row("running", role.Running, zero)
		t.write(w)
		if has, most := role.GetFootprint(), role.GetMaxFootprint(); 2*has.GetTasks() > most.GetTasks() || 2*has.GetJobs() > most.GetJobs() || 2*has.GetStorageBytes() > most.GetStorageBytes() {
			linef(w, "It has %d of at most %d tasks, %d of %d jobs, and %d of %d MiB on the servers.",
				has.GetTasks(), most.GetTasks(), has.GetJobs(), most.GetJobs(), has.GetStorageBytes()>>20, most.GetStorageBytes()>>20)
		}
	})
}

func newQuotaListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the roles with their quota, limit and use",
		Example: "  stint quota list",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			roles, err := client.Collect(c.Roles(ctx, &stintv1.ListRolesRequest{}))
			if err != nil {
				return err
			}
			return printList(app, roles, "No roles.", newTable("ROLE", "QUOTA", "PRODUCTION USE", "LIMIT", "RUNNING"), func(r *stintv1.Role) []any {
				return []any{r.Role, cmp.Or(amountsText(r.Quota), "none"), amountsText(r.Used.GetProdShared()), amountsText(r.Limit), amountsText(r.Running)}
			})
		}),
	}
}
