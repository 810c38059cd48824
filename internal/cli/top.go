package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func init() { register(sectionOperate, newTopCommand) }

const topInterval = 2 * time.Second

func newTopCommand(app *app) *cobra.Command {
	request := &stintv1.MeasureUseRequest{}
	var watch bool
	cmd := &cobra.Command{
		Use:   "top [JOB]",
		Short: "Show what nodes and tasks really use, beside what they have reserved",
		Long: `Show what nodes and tasks really use, beside what they have reserved. The agents
measure it over half a second. Tasks are listed for a job, for a node, or when the
cluster has only one node. A node's use is that of its tasks; LENDS is the cpus
that it offers to revocable tasks.`,
		Example: `  stint top
  stint top shop/prod/frontend
  stint top --node n1 --watch`,
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) > 0 {
				request.Job = args[0]
			} else if request.Node == "" {
				first, err := c.ListNodes(ctx, &stintv1.ListNodesRequest{PageSize: 2})
				if err != nil {
					return err
				}
				if len(first.Nodes) == 1 {
					request.Node = first.Nodes[0].Name
				}
			}
			for {
				use, err := c.MeasureUse(ctx, request)
				if err != nil {
					return err
				}
				err = app.print(plain{use}, func(w io.Writer) {
					if _, _, live := terminalSize(app.stdout); live && watch {
						fmt.Fprint(w, "\x1b[H\x1b[J")
					}
					writeUse(w, use)
				})
				if err != nil || !watch {
					return err
				}
				time.Sleep(topInterval)
			}
		}),
	}
	cmd.Flags().StringVar(&request.Node, "node", "", "only this node, with its tasks")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "measure again every two seconds")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("node", app.complete(nodeNames)))
	return cmd
}

func writeUse(w io.Writer, use *stintv1.MeasureUseResponse) {
	cpus := func(amounts map[string]float64) string { return fmt.Sprintf("%.2f", amounts[resource.CPUs]) }
	mem := func(amounts map[string]float64) string {
		return amountText(resource.Mem, math.Round(10*amounts[resource.Mem])/10)
	}

	nodes := newTable("NODE", "TASKS", "CPUS USED", "RESERVED", "OF", "LENDS", "MEM USED", "RESERVED", "OF", "CPU USE")
	for _, n := range use.Nodes {
		usedCPUs, usedMem, gauge := cpus(n.Used), mem(n.Used), bar(n.Used[resource.CPUs], n.Capacity[resource.CPUs])
		if n.Error != "" {
			usedCPUs, usedMem, gauge = "", "", "not answering"
		}
		nodes.row(n.Node, n.Tasks, usedCPUs, cpus(n.Reserved), cpus(n.Capacity), cpus(n.Revocable), usedMem, mem(n.Reserved), mem(n.Capacity), gauge)
	}
	nodes.write(w)
	if len(use.Tasks) == 0 {
		return
	}
	tasks := newTable("INSTANCE", "TASK", "NODE", "CPUS USED", "RESERVED", "MEM USED", "RESERVED", "PROCESSES")
	for _, t := range use.Tasks {
		tasks.row(fmt.Sprintf("%s/%d", t.Job, t.Instance), t.Task, t.Node, cpus(t.Used), cpus(t.Reserved), mem(t.Used), mem(t.Reserved), t.Processes)
	}
	writeSection(w, tasks)
}
