package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func init() { register(sectionShare, newQueueCommand) }

func newQueueCommand(app *app) *cobra.Command {
	return noun("queue", "Show and check the queue tree", newQueueTreeCommand(app), newQueueACLsCommand(app))
}

func newQueueTreeCommand(app *app) *cobra.Command {
	request := &stintv1.GetQueueTreeRequest{}
	var only []string
	cmd := &cobra.Command{
		Use:   "tree",
		Short: "Show each queue's guarantee, use and borrowing",
		Long: `Show each queue's guarantee, use and borrowing. A bar is as long as the whole
cluster. Cpus and mem are always shown, and other resources once they are in use.`,
		Example: "  stint queue tree\n  stint queue tree --resource gpus --pool a100",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			for _, name := range only {
				if err := resource.CheckName(name); err != nil {
					return err
				}
			}
			tree, err := c.GetQueueTree(ctx, request)
			if err != nil {
				return err
			}
			return app.print(plainList(tree.Queues), func(w io.Writer) {
				writeQueueTree(w, tree.Queues, only)
				if len(tree.Pools) > 0 && request.Pool == "" {
					linef(w, "Nodes in pools are left out; see them with --pool %s", strings.Join(tree.Pools, "|"))
				}
			})
		}),
	}
	cmd.Flags().StringVar(&request.Pool, "pool", "", "show the shares of this pool of nodes")
	cmd.Flags().StringSliceVar(&only, "resource", nil, "show only the resources with these `names`")
	return cmd
}

func writeQueueTree(w io.Writer, queues []*stintv1.Queue, names []string) {
	root := queues[0]
	if len(names) == 0 {
		names = resourceNames(map[string]float64{resource.CPUs: 0, resource.Mem: 0}, root.Used, root.Demand)
		names = slices.DeleteFunc(names, func(name string) bool { return name == resource.Ports })
	}
	t := newTable("QUEUE", "", "", "USED", "GUARANTEE", "BORROWED", "MAX", "WAITING")
	for i, branch := range branches(queues) {
		q := queues[i]
		label := branch.first + q.Path[strings.LastIndexByte(q.Path, '.')+1:]
		if q.State != "RUNNING" {
			label += " (" + q.State + ")"
		}
		for _, name := range names {
			unlessZero := func(amounts map[string]float64) string {
				if amounts[name] == 0 {
					return ""
				}
				return amountText(name, amounts[name])
			}
			t.row(label, name, shareBar(q.Used[name], q.Guarantee[name], root.Guarantee[name]), amountText(name, q.Used[name]),
				amountText(name, q.Guarantee[name]), unlessZero(q.Borrowed), amountText(name, q.Maximum[name]), unlessZero(q.Demand))
			label = branch.rest + " "
		}
	}
	t.write(w)
	fmt.Fprintln(w, "\n█ used  ▓ borrowed  ░ guaranteed but idle")
}

// shareBar draws a queue's part of the whole cluster.
func shareBar(used, guarantee, whole float64) string {
	own, guaranteed := barCells(min(used, guarantee), whole), barCells(guarantee, whole)
	borrowed := 0
	if used > guarantee {
		borrowed = min(max(1, barCells(used, whole)-guaranteed), barWidth-guaranteed)
	}
	return strings.Repeat("█", own) + strings.Repeat("░", guaranteed-own) + strings.Repeat("▓", borrowed) + strings.Repeat("·", barWidth-guaranteed-borrowed)
}

// branch is the lines drawn before a queue's first row, and before its others.
type branch struct{ first, rest string }

// branches draws a tree whose queues are each followed by those below them.
func branches(queues []*stintv1.Queue) []branch {
	parentOf := func(path string) string { return path[:max(0, strings.LastIndexByte(path, '.'))] }
	lastChild := map[string]string{}
	for _, q := range queues {
		lastChild[parentOf(q.Path)] = q.Path
	}
	drawn, indents := make([]branch, len(queues)), map[string]string{}
	for i, q := range queues {
		switch parent := parentOf(q.Path); {
		case parent == "":
		case lastChild[parent] == q.Path:
			drawn[i].first, indents[q.Path] = indents[parent]+"└─ ", indents[parent]+"   "
		default:
			drawn[i].first, indents[q.Path] = indents[parent]+"├─ ", indents[parent]+"│  "
		}
		if drawn[i].rest = indents[q.Path]; !q.Leaf {
			drawn[i].rest += "│"
		}
	}
	return drawn
}

func newQueueACLsCommand(app *app) *cobra.Command {
	request := &stintv1.ListQueueRightsRequest{}
	cmd := &cobra.Command{
		Use:     "acls [USER]",
		Short:   "List what a user may do in each queue",
		Long:    "List what you may do in each queue. An administrator may ask about any user.",
		Example: "  stint queue acls\n  stint queue acls ann --group research",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.User = optional(args)
			reply, err := c.ListQueueRights(ctx, request)
			if err != nil {
				return err
			}
			if app.format == formatText {
				app.notef("Rights of %s", joinText(", in ", reply.User, strings.Join(reply.Groups, ", ")))
			}
			return printList(app, reply.Rights, "No queues.", newTable("QUEUE", "SUBMIT", "ADMINISTER"), func(r *stintv1.QueueRights) []any {
				return []any{r.Path, yesNo(r.Submit), yesNo(r.Administer)}
			})
		}),
	}
	cmd.Flags().StringSliceVar(&request.Groups, "group", nil, "take the user to be in these `groups`, not those of their tokens")
	return cmd
}
