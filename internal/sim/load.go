package sim

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/textfile"
	"github.com/stint-scheduler/stint/internal/sim/scenario"
	"github.com/stint-scheduler/stint/internal/sim/trace"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// MaxFileBytes bounds a trace.
const MaxFileBytes = 512 << 20

// Input names the files of a simulation, and how to replay them.
type Input struct {
	// File is a scenario or a trace; "-" reads it from Stdin.
	File  string
	Stdin io.Reader
	// Nodes and Queues, if set, replace those that File starts with.
	Nodes, Queues string
	// Ordering, if set, replaces that of every queue.
	Ordering *queue.Ordering
	// Fill offers the pods of an openb list one at a time. Before that, a Shuffle
	// seed reorders them, and Inflate raises their demand to that percentage of the GPUs.
	Fill    bool
	Shuffle *uint64
	Inflate float64
}

// Load reads the input into a workload. The warnings are for the user.
func Load(in Input) (load *workload.Workload, warnings []string, err error) {
	if load, err = readWorkload(in); err != nil {
		return nil, nil, err
	}
	if in.Nodes != "" {
		if load.Nodes, err = readNodes(in.Nodes); err != nil {
			return nil, nil, err
		}
	}
	if len(load.Nodes) == 0 {
		hints := map[workload.Format]string{
			workload.Scenario: "list them under `nodes`, or ", workload.SWF: `add a header line such as "; MaxProcs: 128", or `,
		}
		return nil, nil, fmt.Errorf("%s: there are no nodes to run on; %sname a file of them with --nodes", in.File, hints[load.Format])
	}
	if in.Fill {
		if err := fill(load, in); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", in.File, err)
		}
	}
	load.Sort()
	if warnings, err = addQueues(load, in); err != nil {
		return nil, nil, err
	}
	if in.Ordering != nil {
		setOrdering(load, *in.Ordering)
	}
	return load, warnings, nil
}

func readWorkload(in Input) (*workload.Workload, error) {
	var content []byte
	var err error
	if in.File == "-" {
		in.File = "stdin"
		content, err = textfile.Read(in.Stdin, in.File, MaxFileBytes)
	} else {
		content, err = textfile.ReadFile(in.File, MaxFileBytes)
	}
	if err != nil {
		return nil, err
	}
	return parseWorkload(in.File, string(content))
}

func parseWorkload(file, text string) (*workload.Workload, error) {
	switch format, _ := trace.Detect(text); format {
	case workload.SWF:
		return trace.ReadSWF(file, text)
	case workload.Openb:
		return trace.ReadOpenbPods(file, text)
	case workload.SLS:
		return trace.ReadSLSJobs(file, text)
	}
	return scenario.Read(file, text)
}

func readNodes(file string) ([]workload.Node, error) {
	content, err := textfile.ReadFile(file, scenario.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	nodes, err := parseNodes(file, string(content))
	if err == nil && len(nodes) == 0 {
		return nil, fmt.Errorf("%s: the file lists no nodes", file)
	}
	return nodes, err
}

func parseNodes(file, text string) ([]workload.Node, error) {
	switch format, _ := trace.Detect(text); format {
	case workload.Openb:
		return trace.ReadOpenbNodes(file, text)
	case workload.SLS:
		return trace.ReadSLSNodes(file, text)
	}
	return scenario.ReadNodes(file, text)
}

func fill(load *workload.Workload, in Input) error {
	if load.Format != workload.Openb {
		return fmt.Errorf("--fill is for openb's lists of pods, and this is in %s form; leave it out", load.Format)
	}
	var seed uint64
	if in.Shuffle != nil {
		seed = *in.Shuffle
		trace.Shuffle(load, seed)
	}
	if in.Inflate > 0 {
		if err := trace.Inflate(load, in.Inflate, seed); err != nil {
			return err
		}
	}
	trace.Fill(load)
	return nil
}

func isTree(d document.Document) bool { return d.Queues != nil }

// addQueues puts the tree that the run starts with before all other events.
func addQueues(load *workload.Workload, in Input) (warnings []string, err error) {
	documents := []document.Document{{Queues: new(impliedTree(load))}}
	if in.Queues != "" {
		set, err := spec.Read([]string{in.Queues}, in.Stdin)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(set.Documents, isTree) {
			return nil, fmt.Errorf("%s: there is no queue tree; give a document of `kind: queues`, or Hadoop's capacity-scheduler.xml", in.Queues)
		}
		// Quotas go with a tree, but jobs that share its file are no part of the workload.
		documents = slices.DeleteFunc(set.Documents, func(d document.Document) bool { return d.Job != nil })
		warnings = set.Warnings
		dropFirstTrees(load)
	}
	load.Events = slices.Insert(load.Events, 0, workload.Event{Action: workload.Apply{Documents: documents}})
	return warnings, nil
}

// dropFirstTrees removes the trees that a scenario applies at time 0.
func dropFirstTrees(load *workload.Workload) {
	kept := load.Events[:0]
	for _, event := range load.Events {
		if apply, ok := event.Action.(workload.Apply); ok && event.At == 0 {
			if apply.Documents = slices.DeleteFunc(apply.Documents, isTree); len(apply.Documents) == 0 {
				continue
			}
			event.Action = apply
		}
		kept = append(kept, event)
	}
	load.Events = kept
}

// impliedTree gives equal shares to the queues that a trace's jobs name.
func impliedTree(load *workload.Workload) queue.Config {
	var config queue.Config
	seen := map[string]bool{}
	for _, event := range load.Events {
		submit, ok := event.Action.(*workload.Submit)
		if !ok || seen[submit.Queue] {
			continue
		}
		seen[submit.Queue] = true
		path, parent := strings.TrimPrefix(submit.Queue, queue.RootName+"."), &config.Root
		if path == "" {
			path = "default"
		}
		for name := range strings.SplitSeq(path, ".") {
			i := slices.IndexFunc(parent.Queues, func(q queue.Spec) bool { return q.Name == name })
			if i < 0 {
				i, parent.Queues = len(parent.Queues), append(parent.Queues, queue.Spec{Name: name})
			}
			parent = &parent.Queues[i]
		}
		if len(seen) > maxImpliedQueues {
			return queue.Default()
		}
	}
	if _, err := queue.Build(config); err != nil || len(seen) == 0 {
		return queue.Default()
	}
	return config
}

const maxImpliedQueues = 10_000

func setOrdering(load *workload.Workload, ordering queue.Ordering) {
	var set func(*queue.Spec)
	set = func(q *queue.Spec) {
		q.Ordering = &ordering
		for i := range q.Queues {
			set(&q.Queues[i])
		}
	}
	for _, event := range load.Events {
		apply, _ := event.Action.(workload.Apply)
		for _, d := range apply.Documents {
			if isTree(d) {
				set(&d.Queues.Root)
			}
		}
	}
}
