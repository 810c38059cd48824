package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func init() { register(sectionOperate, newNodeCommand) }

func newNodeCommand(app *app) *cobra.Command {
	return noun("node", "Show nodes, and take them out of service",
		newNodeListCommand(app), newNodeStatusCommand(app), newNodeScheduleCommand(app), newNodeCordonCommand(app),
		newNodeDrainCommand(app), newNodeReturnCommand(app), newNodeRemoveCommand(app))
}

func newNodeListCommand(app *app) *cobra.Command {
	request := &stintv1.ListNodesRequest{}
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List nodes with their state and room",
		Example: "  stint node list\n  stint node list --attribute rack=a",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			nodes, err := client.Collect(c.Nodes(ctx, request))
			if err != nil {
				return err
			}
			return printList(app, nodes, "No nodes.", newTable("NODE", "STATE", "POOL", "TASKS", "CPUS", "MEM", "GPUS", "DETAIL"), func(n *stintv1.Node) []any {
				ofCapacity := func(name string) string {
					if n.Capacity[name] == 0 {
						return ""
					}
					return amountText(name, n.Used[name]) + "/" + amountText(name, n.Capacity[name])
				}
				var blocking []string
				for _, blocker := range n.Blockers {
					blocking = append(blocking, "blocked by "+blocker.Job)
				}
				if len(n.Notes) > 0 {
					blocking = append(blocking, count(len(n.Notes), "note"))
				}
				return []any{n.Name, nodeState(n), n.Pool, n.Tasks, ofCapacity(resource.CPUs), ofCapacity(resource.Mem), ofCapacity(resource.GPUs), strings.Join(blocking, ", ")}
			})
		}),
	}
	cmd.Flags().VarP((*pairsFlag)(&request.Attributes), "attribute", "a", "only nodes with this attribute; may be repeated")
	cmd.Flags().StringVar(&request.Pool, "pool", "", "only nodes in this pool")
	return cmd
}

func nodeState(n *stintv1.Node) string {
	switch {
	case n.Connected:
		return n.Maintenance
	case n.Maintenance == nodeInService:
		return "DISCONNECTED"
	}
	return n.Maintenance + ",DISCONNECTED"
}

func newNodeStatusCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "status NODE",
		Short:             "Show a node, its tasks, and what it does not enforce",
		Example:           "  stint node status n1",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(nodeNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.GetNode(ctx, &stintv1.GetNodeRequest{Name: args[0]})
			if err != nil {
				return err
			}
			tasks, more, err := firstTasks(ctx, c, &stintv1.ListTasksRequest{Node: args[0], Active: true})
			if err != nil {
				return err
			}
			return app.print(plain{reply.Node}, func(w io.Writer) {
				writeNode(w, reply.Node, volumesText(ctx, c, &stintv1.ListVolumesRequest{Node: args[0]}))
				writeSomeTasks(w, tasks, more, "stint task list --node "+args[0])
			})
		}),
	}
}

func writeNode(w io.Writer, n *stintv1.Node, volumes string) {
	facts := []string{
		"Node", n.Name,
		"State", nodeState(n),
		"Silent since", fullTime(n.SilentSince),
		"Drain forces", fullTime(n.DrainDeadline),
		"Address", n.Address,
		"Pool", n.Pool,
		"Attributes", pairs(n.Attributes),
		"Offers", n.Resources,
		"Revocable", amountsText(n.Revocable),
		"Volumes", volumes,
	}
	for _, blocker := range n.Blockers {
		facts = append(facts, "Blocked by", blockerText(blocker))
	}
	for _, note := range n.Notes {
		facts = append(facts, "Note", note)
	}
	writeFacts(w, facts...)
	t := usageTable(n.Used, n.Capacity)
	for device, taken := range n.Gpus {
		t.row(fmt.Sprint("  device ", device), amountText(resource.GPUs, taken), 1, bar(taken, 1))
	}
	writeSection(w, t)
}

func newNodeRemoveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NODE",
		Short:             "Forget a node that will not come back",
		Example:           "  stint node remove n1",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(nodeNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if _, err := c.RemoveNode(ctx, &stintv1.RemoveNodeRequest{Name: args[0]}); err != nil {
				return err
			}
			return app.print(map[string]string{"removed": args[0]}, func(w io.Writer) {
				linef(w, "removed %s", args[0])
				if volumes := volumesText(ctx, c, &stintv1.ListVolumesRequest{Node: args[0]}); volumes != "" {
					linef(w, "their instances wait until it joins again, or `stint volume delete` gives up these volumes: %s", volumes)
				}
			})
		}),
	}
}
