package trace

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

var swfColumns = [...]string{
	"job number", "submit time", "wait time", "run time", "allocated processors", "CPU time", "memory",
	"requested processors", "requested time", "requested memory", "status", "user", "group",
	"executable", "queue", "partition", "preceding job", "think time",
}

// The columns that a replay uses.
const (
	swfJob       = 0
	swfSubmit    = 1
	swfRun       = 3
	swfAllocated = 4
	swfRequested = 7
	swfLimit     = 8
	swfUser      = 11
	swfGroup     = 12
)

// absurdLimit is the requested time above which a job is taken to have no limit.
const absurdLimit = 365 * 24 * time.Hour

// SWFNode is the name of the one node that stands for a log's whole machine.
const SWFNode = "machine"

type swfReader struct {
	place
	load               *workload.Workload
	maxProcs, maxNodes resource.Amount
	jobLines           map[float64]int
}

// ReadSWF reads a log in the Standard Workload Format. The workload has no node
// if the header does not give the machine's size.
func ReadSWF(file, text string) (*workload.Workload, error) {
	r := swfReader{place: place{file: file}, load: workload.New(workload.SWF), jobLines: map[float64]int{}}
	for line := range strings.Lines(text) {
		r.line++
		record, comment, _ := strings.Cut(line, ";")
		var err error
		if strings.TrimSpace(record) == "" {
			err = r.header(comment)
		} else {
			err = r.record(record)
		}
		if err != nil {
			return nil, err
		}
	}
	if cpus := cmp.Or(r.maxProcs, r.maxNodes); cpus > 0 {
		r.load.Nodes = []workload.Node{{Name: SWFNode, Resources: machine(cpus, 0, 0)}}
	}
	r.load.Sort()
	return r.load, nil
}

func (r *swfReader) header(comment string) (err error) {
	name, value, _ := strings.Cut(comment, ":")
	name = strings.TrimSpace(name)
	var size *resource.Amount
	switch {
	case strings.EqualFold(name, "MaxProcs"):
		size = &r.maxProcs
	case strings.EqualFold(name, "MaxNodes"):
		size = &r.maxNodes
	default:
		return nil
	}
	// The sizes of partitions may follow in brackets.
	value, _, _ = strings.Cut(value, "(")
	value = strings.TrimSpace(value)
	count, ok := parseNumber(value)
	switch {
	case !ok && size == &r.maxProcs:
		return r.errorf("MaxProcs is %.40q; write the number of processors, such as 128", value)
	case ok && count > 0 && *size == 0:
		*size, err = r.amount(name, count, resource.One)
	}
	return err
}

func (r *swfReader) record(text string) error {
	var values [len(swfColumns)]float64
	n := 0
	for field := range strings.FieldsSeq(text) {
		if n < len(values) {
			var ok bool
			if values[n], ok = parseNumber(field); !ok {
				return r.errorf("column %d (%s) is %.40q; write a number, or -1 if it is unknown", n+1, swfColumns[n], field)
			}
		}
		n++
	}
	if n != len(values) {
		return r.errorf("the line has %d columns; a job has %d, with -1 for what is unknown, and a comment starts with ';'", n, len(values))
	}
	id := func(prefix string, column int) string {
		return prefix + strconv.FormatFloat(values[column], 'f', -1, 64)
	}
	submit := &workload.Submit{Job: job.Key{Role: id("u", swfUser), Env: "swf", Name: id("j", swfJob)}, Group: id("g", swfGroup)}
	processors := values[swfRequested]
	if processors <= 0 {
		processors = values[swfAllocated]
	}
	if reason := r.unusable(&values, processors); reason != "" {
		r.load.Skipped = append(r.load.Skipped, workload.Skipped{Job: submit.Job.String(), Line: r.line, Reason: reason})
		return nil
	}
	r.jobLines[values[swfJob]] = r.line

	// Some sites write the largest number that they have for "as long as it takes".
	if values[swfLimit] > absurdLimit.Seconds() {
		values[swfLimit] = 0
		r.load.AbsurdLimits++
	}
	at, atErr := r.duration("the submit time", values[swfSubmit], time.Second)
	run, runErr := r.duration("the run time", values[swfRun], time.Second)
	limit, limitErr := r.duration("the requested time", max(values[swfLimit], 0), time.Second)
	cpus, cpusErr := r.amount("the number of processors", processors, resource.One)
	if err := cmp.Or(atErr, runErr, limitErr, cpusErr); err != nil {
		return err
	}
	submit.CPUs, submit.TimeLimit, submit.RunsFor = cpus, limit, []time.Duration{run}
	return r.addJob(r.load, at, submit)
}

// unusable says why a well-formed record is no job to replay.
func (r *swfReader) unusable(values *[len(swfColumns)]float64, processors float64) string {
	switch line, repeated := r.jobLines[values[swfJob]]; {
	case values[swfRun] <= 0:
		return "no run time"
	case processors <= 0:
		return "no processors"
	case values[swfSubmit] < 0:
		return "no submit time"
	case repeated:
		// A job that was checkpointed has a summary and then a record for each part.
		return fmt.Sprintf("a further record of the job on line %d", line)
	}
	return ""
}
