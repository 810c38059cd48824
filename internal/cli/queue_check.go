package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/spec"
)

func init() {
	registerUnder("queue", newQueueCheckCommand)
	registerUnder("queue", newQueueConvertCommand)
}

func newQueueCheckCommand(app *app) *cobra.Command {
	var cluster clusterFlag
	var pool string
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a queue tree and show each queue's share, without a server",
		Long: `Check a queue tree and show each queue's guarantee and maximum as percentages of
the whole cluster. FILE is a queues document or a configuration of Hadoop's
CapacityScheduler: XML, key=value lines, or the JSON of scheduler-conf.

Shares that follow from absolute amounts need --cluster. Without it they show as
"?", and as null in JSON.`,
		Example: "  stint queue check queues.yaml\n  stint queue check capacity-scheduler.xml --cluster 'cpus:512;mem:2TiB'",
		Args:    arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			tree, err := app.readQueueTree(args[0], cluster.total)
			if err != nil {
				return err
			}
			if pool != "" && !slices.Contains(tree.Pools(), pool) {
				app.notef("The tree does not name pool %q, so the ordinary capacities hold there.", pool)
			}
			checked := checkQueues(tree, pool, cluster.total)
			return app.print(checked, func(w io.Writer) {
				writeCheckedQueues(w, tree, checked)
				if pool == "" && len(tree.Pools()) > 0 {
					linef(w, "Nodes in pools are left out; see them with --pool %s", strings.Join(tree.Pools(), "|"))
				}
			})
		},
	}
	cmd.Flags().Var(&cluster, "cluster", "the total `resources` of the cluster or pool, such as 'cpus:64;mem:256GiB'")
	cmd.Flags().StringVar(&pool, "pool", "", "show the shares of this pool of nodes (a node label in YARN)")
	return cmd
}

func newQueueConvertCommand(app *app) *cobra.Command {
	var cluster clusterFlag
	cmd := &cobra.Command{
		Use:   "convert FILE",
		Short: "Print a Hadoop configuration as a queues document, without a server",
		Long: `Print a queue tree as a queues document. FILE is a configuration of Hadoop's
CapacityScheduler (XML, key=value lines, or the JSON of scheduler-conf) or a
queues document. Properties that have no effect are listed on standard error.`,
		Example: "  stint queue convert capacity-scheduler.xml > queues.yaml",
		Args:    arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			tree, err := app.readQueueTree(args[0], cluster.total)
			if err != nil {
				return err
			}
			text, err := spec.WriteQueues(tree.Config())
			if err != nil {
				return err
			}
			var document any
			if err := yaml.Unmarshal(text, &document); err != nil {
				return err
			}
			return app.print(document, func(w io.Writer) { fmt.Fprintf(w, "%s", text) })
		},
	}
	cmd.Flags().Var(&cluster, "cluster", "also warn of shares that do not suit a cluster with these `resources`; amounts stay amounts")
	return cmd
}

// clusterFlag is the value of --cluster.
type clusterFlag struct{ total resource.Quantities }

func (f *clusterFlag) Type() string { return "resources" }

func (f *clusterFlag) String() string {
	if f.total == nil {
		return ""
	}
	return f.total.String()
}

func (f *clusterFlag) Set(text string) error {
	resources, err := resource.ParseResources(text, "")
	if err != nil {
		return err
	}
	f.total = resources.Quantities()
	if len(f.total) == 0 || len(f.total) > resource.MaxNames {
		return fmt.Errorf("give 1 to %d resources, such as 'cpus:64;mem:256GiB'", resource.MaxNames)
	}
	for _, name := range f.total.Names() {
		if err := resource.CheckName(name); err != nil {
			return err
		}
	}
	return nil
}

// readQueueTree returns the tree that applying path would leave, and prints its warnings.
func (a *app) readQueueTree(path string, total resource.Quantities) (*queue.Tree, error) {
	set, err := spec.Read([]string{path}, a.stdin)
	if err != nil {
		return nil, err
	}
	var tree *queue.Tree
	for i, document := range set.Documents {
		if document.Queues == nil {
			continue
		}
		if tree, err = queue.Build(*document.Queues); err != nil {
			return nil, set.Locate(refusal.InDocument(err, i))
		}
	}
	if tree == nil {
		return nil, fmt.Errorf("%s: there is no queue tree; give a document of kind queues, or a CapacityScheduler configuration", path)
	}
	a.warn(slices.Concat(set.Warnings, tree.Warnings(total)))
	return tree, nil
}

// checkedQueue is one row of `queue check`. A percentage is nil where it
// depends on a cluster size that was not given, and the amounts need one.
type checkedQueue struct {
	Path              string                 `json:"path"`
	GuaranteedPercent *json.Number           `json:"guaranteedPercent"`
	MaxPercent        *json.Number           `json:"maxPercent"`
	State             string                 `json:"state"`
	Leaf              bool                   `json:"leaf"`
	Preemptible       bool                   `json:"preemptible"`
	Guarantee         map[string]json.Number `json:"guarantee,omitempty"`
	Maximum           map[string]json.Number `json:"maximum,omitempty"`

	guarantee resource.Quantities
}

func checkQueues(tree *queue.Tree, pool string, total resource.Quantities) []checkedQueue {
	names := resource.Names(total.Names())
	size := names.Vector(total)
	percentages, shares := tree.Percentages(pool, total), tree.Resolve(pool, names, size)
	number := func(percent queue.Decimal) *json.Number {
		if percent == queue.Unknown {
			return nil
		}
		return new(json.Number(percent.String()))
	}
	amounts := func(v resource.Vector) map[string]json.Number {
		byName := map[string]json.Number{}
		for at, name := range names {
			byName[name] = json.Number(min(v[at], size[at]).String())
		}
		return byName
	}
	checked := make([]checkedQueue, len(shares))
	for i, q := range tree.Queues() {
		checked[i] = checkedQueue{
			Path: q.Path, GuaranteedPercent: number(percentages[i].Guarantee), MaxPercent: number(percentages[i].Max),
			State: "RUNNING", Leaf: q.IsLeaf(), Preemptible: !q.NoPreemption,
			Guarantee: amounts(shares[i].Guarantee), Maximum: amounts(shares[i].Max), guarantee: names.Quantities(shares[i].Guarantee),
		}
		if q.Stopped {
			checked[i].State = "STOPPED"
		}
	}
	return checked
}

func writeCheckedQueues(w io.Writer, tree *queue.Tree, checked []checkedQueue) {
	unknown := false
	percent := func(number *json.Number) string {
		if number == nil {
			unknown = true
			return "?"
		}
		exact, _ := queue.ParseDecimal(number.String()) // it was written from one
		const step = queue.Whole / 1000
		return ((exact + step/2) / step * step).String() + "%"
	}
	headings := []string{"QUEUE", "GUARANTEE", "MAX", "STATE", "SETTINGS"}
	sized := len(checked[0].guarantee) > 0
	if sized {
		headings = slices.Insert(headings, 4, "GUARANTEED")
	}
	t := newTable(headings...)
	for i, row := range checked {
		cells := []any{row.Path, percent(row.GuaranteedPercent), percent(row.MaxPercent), row.State}
		if sized {
			cells = append(cells, row.guarantee.Readable())
		}
		t.row(append(cells, describeLeaf(tree.Queues()[i]))...)
	}
	t.write(w)
	if unknown {
		linef(w, "? depends on the size of the cluster; give it with --cluster 'cpus:64;mem:256GiB'")
	}
}

// describeLeaf lists the settings that change what a leaf's share means to a user.
func describeLeaf(q *queue.Queue) string {
	if !q.IsLeaf() {
		return ""
	}
	settings := []string{"ordering " + q.Ordering.String()}
	if q.NoPreemption {
		settings = append(settings, "not preemptible, so cannot borrow")
	}
	if q.UserLimitFactor > 0 {
		settings = append(settings, fmt.Sprintf("a user gets %s× the guarantee", q.UserLimitFactor))
	}
	if q.DefaultPool != "" {
		settings = append(settings, "pool "+q.DefaultPool)
	}
	return strings.Join(settings, "; ")
}
