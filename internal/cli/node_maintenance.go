package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

// The states of a node's maintenance.
const (
	nodeInService = "IN_SERVICE"
	nodeScheduled = "SCHEDULED"
	nodeCordoned  = "CORDONED"
	nodeDraining  = "DRAINING"
	nodeDrained   = "DRAINED"
)

// drainPoll is how often --wait looks at a drain; nodes have no watch.
const drainPoll = 500 * time.Millisecond

func newNodeScheduleCommand(app *app) *cobra.Command {
	return maintenanceCommand(app, &maintenance{state: nodeScheduled}, &cobra.Command{
		Use:     "schedule [NODE...]",
		Short:   "Mark nodes for maintenance, so that new tasks avoid them",
		Example: "  stint node schedule n1 n2\n  stint node schedule --attribute rack=a",
	})
}

func newNodeCordonCommand(app *app) *cobra.Command {
	return maintenanceCommand(app, &maintenance{state: nodeCordoned}, &cobra.Command{
		Use:     "cordon [NODE...]",
		Short:   "Keep new tasks off nodes, and evict nothing",
		Long:    "Keep new tasks off nodes. Those that run there stay. \"node return\" undoes it.",
		Example: "  stint node cordon n1 n2\n  stint node cordon --attribute rack=a",
	})
}

func newNodeReturnCommand(app *app) *cobra.Command {
	return maintenanceCommand(app, &maintenance{state: nodeInService}, &cobra.Command{
		Use:     "return [NODE...]",
		Aliases: []string{"uncordon"},
		Short:   "Put nodes back in service",
		Example: "  stint node return n1 n2\n  stint node return --attribute rack=a",
	})
}

func newNodeDrainCommand(app *app) *cobra.Command {
	m := &maintenance{state: nodeDraining}
	cmd := maintenanceCommand(app, m, &cobra.Command{
		Use:   "drain [NODE...]",
		Short: "Move all tasks off nodes",
		Long: `Empty nodes. Services move as their availability allows, once there is room for
them elsewhere, and batch work is left to finish. This command and "node status"
say what a drain waits for, and until when. Nothing is forced without --timeout.`,
		Example: "  stint node drain n1 --wait && ssh n1 reboot\n  stint node drain --attribute rack=a --timeout 2h",
	})
	cmd.Flags().Var(&m.timeout, "timeout", "evict whatever is left after this long")
	cmd.Flags().BoolVar(&m.wait, "wait", false, "return when the nodes are empty")
	return cmd
}

// maintenance is a change to some nodes' state.
type maintenance struct {
	state      string
	attributes pairsFlag
	timeout    durationFlag
	wait       bool
}

func maintenanceCommand(app *app, m *maintenance, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().VarP(&m.attributes, "attribute", "a", "choose the nodes with this attribute; may be repeated")
	cmd.ValidArgsFunction = app.complete(nodeNames)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if (len(args) == 0) == (len(m.attributes) == 0) {
			return usagef("name nodes, or choose them with --attribute, but not both")
		}
		return nil
	}
	cmd.RunE = app.online(func(ctx context.Context, c *client.Client, args []string) error {
		request := &stintv1.SetMaintenanceRequest{Nodes: args, Attributes: m.attributes, Maintenance: m.state}
		if cmd.Flags().Changed("timeout") {
			request.Timeout = durationpb.New(time.Duration(m.timeout))
		}
		reply, err := c.SetMaintenance(ctx, request)
		if err != nil {
			return err
		}
		if app.warn(reply.Warnings); m.wait {
			if err := app.follow(ctx, c, 0, func(ctx context.Context, f *follower) error { return f.drain(ctx, reply.Nodes) }); err != nil {
				return err
			}
		}
		nodes, err := getNodes(ctx, c, reply.Nodes)
		if err != nil {
			return err
		}
		return app.print(plainList(nodes), func(w io.Writer) {
			for _, node := range nodes {
				for _, line := range maintenanceLines(node) {
					linef(w, "%s", line)
				}
				if m.state == nodeDraining {
					if volumes := volumesText(ctx, c, &stintv1.ListVolumesRequest{Node: node.Name}); volumes != "" {
						linef(w, "  volumes stay on %s, so keep its disk: %s", node.Name, volumes)
					}
				}
			}
		})
	})
	return cmd
}

func getNodes(ctx context.Context, c *client.Client, names []string) ([]*stintv1.Node, error) {
	if len(names) == 1 {
		reply, err := c.GetNode(ctx, &stintv1.GetNodeRequest{Name: names[0]})
		return []*stintv1.Node{reply.GetNode()}, err
	}
	slices.Sort(names)
	nodes, err := client.Collect(c.Nodes(ctx, &stintv1.ListNodesRequest{}))
	return slices.DeleteFunc(nodes, func(node *stintv1.Node) bool {
		_, named := slices.BinarySearch(names, node.Name)
		return !named
	}), err
}

func maintenanceLines(node *stintv1.Node) []string {
	lines := []string{node.Name + " is " + node.Maintenance}
	if node.Maintenance == nodeDraining {
		lines[0] += ", with " + count(node.Tasks, "task") + " left"
	}
	for _, blocker := range node.Blockers {
		lines = append(lines, fmt.Sprintf("  %s is blocked by %s", node.Name, blockerText(blocker)))
	}
	return lines
}

func blockerText(blocker *stintv1.DrainBlocker) string {
	text := blocker.Job + ": " + blocker.Message
	if blocker.Until == nil {
		return text
	}
	return text + "; until " + clockTime(blocker.Until) + " at the latest"
}

// drain waits until the nodes are empty.
func (f *follower) drain(ctx context.Context, names []string) error {
	p := &progress{w: f.app.stderr}
	for {
		nodes, err := getNodes(ctx, f.c, names)
		if err != nil {
			return err
		}
		var drained int32
		var details []string
		for _, node := range nodes {
			switch node.Maintenance {
			case nodeDrained:
				drained++
			case nodeDraining:
				details = append(details, maintenanceLines(node)...)
			default:
				return failuref("the drain of %s was called off: it is now %s", node.Name, node.Maintenance)
			}
		}
		p.show(fmt.Sprintf("%d of %s drained", drained, count(len(nodes), "node")), drained, int32(len(nodes)), details...)
		if int(drained) == len(nodes) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(drainPoll):
		}
	}
}
