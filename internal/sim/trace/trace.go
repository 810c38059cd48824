// Package trace reads the recorded workloads of other systems: the Standard
// Workload Format, Alibaba's openb lists and Hadoop's load simulator files.
// Readers take decoded text, and refuse a malformed line by its number.
package trace

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", p.file, p.line, fmt.Sprintf(format, args...))
}

// parseNumber reads a finite decimal.
func parseNumber(text string) (float64, bool) {
	if whole, err := strconv.Atoi(text); err == nil {
		return float64(whole), true
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// duration converts a count of units to the clock's milliseconds.
func (p place) duration(what string, count float64, unit time.Duration) (time.Duration, error) {
	if count < 0 || count > float64(workload.MaxTime/unit) {
		return 0, p.errorf("%s is %s; it must be from 0 to %d", what, plain(count), workload.MaxTime/unit)
	}
	return time.Duration(math.Round(count*float64(unit/time.Millisecond))) * time.Millisecond, nil
}

// amount converts a count of units to thousandths.
func (p place) amount(what string, count float64, unit resource.Amount) (resource.Amount, error) {
	if count < 0 || count > float64(resource.MaxPerHolder/unit) {
		return 0, p.errorf("%s is %s; it must be from 0 to %d", what, plain(count), resource.MaxPerHolder/unit)
	}
	return resource.Amount(math.Round(count * float64(unit))), nil
}

func plain(value float64) string { return strconv.FormatFloat(value, 'g', 15, 64) }

func (p place) addJob(load *workload.Workload, at time.Duration, submit *workload.Submit) error {
	if len(load.Events) >= workload.MaxEvents {
		return p.errorf("a trace may hold %d jobs; split it", workload.MaxEvents)
	}
	load.Events = append(load.Events, workload.Event{At: at, Line: p.line, Action: submit})
	return nil
}

// nodeList collects nodes whose names are valid and distinct.
type nodeList struct {
	nodes []workload.Node
	lines map[string]int
}

func (l *nodeList) add(at place, node workload.Node) error {
	if err := job.CheckName("", "node name", node.Name); err != nil {
		return at.errorf("%v", err)
	}
	if line, repeated := l.lines[node.Name]; repeated {
		return at.errorf("node %s is already on line %d; remove or rename one", node.Name, line)
	}
	if len(l.nodes) >= workload.MaxNodes {
		return at.errorf("a simulation may have %d nodes; list fewer", workload.MaxNodes)
	}
	if l.lines == nil {
		l.lines = map[string]int{}
	}
	l.lines[node.Name] = at.line
	l.nodes = append(l.nodes, node)
	return nil
}

// machine returns the resources of a node, leaving out those that it lacks.
func machine(cpus, mem, gpus resource.Amount) resource.Resources {
	var resources resource.Resources
	for _, r := range []resource.Resource{{Name: resource.CPUs, Scalar: cpus}, {Name: resource.GPUs, Scalar: gpus}, {Name: resource.Mem, Scalar: mem}} {
		if r.Scalar > 0 {
			resources = append(resources, r)
		}
	}
	return resources
}
