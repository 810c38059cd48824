package slurm

// This file reads the cluster's jobs as Slurm's: a row for a job, for a member of
// an array, or for members that are alike and have never run.

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// listedJob is one job of a listing.
type listedJob struct {
	*stintv1.JobSummary
	*demand
}

// demand is what a job, or each member of an array, asks for in all.
type demand struct {
	*stintv1.JobDemand
	// indices are its instances, if those are the members of an array.
	indices           job.Instances
	nodes, cpus, gpus int
	mem               int64
}

func readDemand(message *stintv1.JobDemand) *demand {
	d := &demand{JobDemand: message}
	for _, g := range message.GetGroups() {
		instances, _ := job.ParseInstances(g.GetInstances()) // the server wrote them
		members := instances.Len()
		if !message.GetGang() {
			if d.indices = d.indices.With(instances); d.nodes > 0 {
				continue
			}
			members = 1
		}
		d.nodes, d.mem = d.nodes+members, d.mem+int64(members)*int64(g.GetMem())
		d.cpus, d.gpus = d.cpus+members*int(math.Ceil(g.GetCpus())), d.gpus+members*int(math.Ceil(g.GetGpus()))
	}
	return d
}

// isArray is true of Stint's own jobs too, if they have several instances that start apart.
func (j *listedJob) isArray() bool {
	return j.GetNumbers() > 0 && !j.GetGang() || len(j.indices) > 1 || len(j.indices) == 1 && j.indices[0].First != j.indices[0].Last
}

func (j *listedJob) note(name string) string { return j.GetAnnotations()[name] }

func (j *listedJob) partition() string {
	return cmp.Or(j.note(notePartition), partitionOf(j.GetPool()))
}

func (j *listedJob) name() string {
	return cmp.Or(j.GetTitle(), j.GetJob()[strings.LastIndexByte(j.GetJob(), '/')+1:])
}

func (j *listedJob) timeLimit() time.Duration {
	return time.Duration(j.GetTimeLimit()) * time.Millisecond
}

// listing is jobs in order of number.
type listing struct {
	jobs       []listedJob
	lastNumber uint64
	// series has the places in jobs of each series' members, by its array's id.
	series map[uint64][]int
}

// list returns batch jobs only, so that no `scancel` of what `squeue` shows stops a service.
func (c *command) list(ctx context.Context, request *stintv1.SummarizeJobsRequest) (l listing, err error) {
	if err := c.connect(); err != nil {
		return l, err
	}
	// Nearly all that is read is kept, so collecting meanwhile would cost time and free little.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	request.Kind = string(job.Batch)
	for message, err := range c.api.Summaries(ctx, request) {
		if err != nil {
			return listing{}, err
		}
		if message.GetFirst() {
			l = listing{lastNumber: message.GetLastNumber()}
		}
		demands := make([]*demand, len(message.GetDemands()))
		for i, d := range message.GetDemands() {
			demands[i] = readDemand(d)
		}
		for _, summary := range message.GetJobs() {
			if last := len(l.jobs) - 1; last >= 0 && l.jobs[last].GetNumber() == summary.GetNumber() {
				l.jobs[last].Instances = append(l.jobs[last].Instances, summary.GetInstances()...)
			} else {
				l.jobs = append(l.jobs, listedJob{summary, demands[summary.GetDemand()]})
			}
		}
	}
	l.series = map[uint64][]int{}
	for i := range l.jobs {
		if array, _ := l.jobs[i].place(); array != 0 {
			l.series[array] = append(l.series[array], i)
		}
	}
	return l, nil
}

func parseIDs(texts []string) (ids []syntax.ID, err error) {
	for _, text := range texts {
		id, err := syntax.ParseID(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// requestFor asks for the jobs with some ids, or for all given none.
func requestFor(ids []syntax.ID) *stintv1.SummarizeJobsRequest {
	request := &stintv1.SummarizeJobsRequest{Annotations: []string{notePartition}}
	for _, id := range ids {
		request.Numbers = append(request.Numbers, id.Number)
	}
	if len(ids) == 1 && ids[0].Indices != nil {
		request.Instances = ids[0].Indices.String()
	}
	return request
}

// resolve returns the job that an id names, or nil, and the members if it names only some.
func (l listing) resolve(id syntax.ID) (*listedJob, job.Instances) {
	i := sort.Search(len(l.jobs), func(i int) bool { return l.jobs[i].GetNumber() > id.Number }) - 1
	if i < 0 || id.Number >= l.jobs[i].GetNumber()+uint64(max(l.jobs[i].GetNumbers(), 1)) {
		return nil, nil
	}
	j := &l.jobs[i]
	if rank := int(id.Number - j.GetNumber()); rank > 0 && j.indices != nil {
		return j, j.indices.Lowest(rank).Highest(1)
	}
	if id.Indices != nil && !j.isArray() {
		return nil, nil
	}
	return j, id.Indices
}

// row is one line of squeue or sacct.
type row struct {
	*listedJob
	// task is that of the member, or the gang's task that tells most of how it stands.
	task *stintv1.InstanceSummary
	// members is nil unless it is of an array.
	members job.Instances
	state   state
}

// rows returns those that the ids name, or all given none.
func (l listing) rows(ids []syntax.ID) []row {
	rows := make([]row, 0, len(l.jobs))
	chosen := map[*listedJob]job.Instances{}
	var each []syntax.ID
	for _, id := range ids {
		each = append(each, l.members(id)...)
	}
	for _, id := range each {
		j, indices := l.resolve(id)
		if before, seen := chosen[j]; indices == nil || seen && before == nil {
			chosen[j] = nil
		} else {
			chosen[j] = before.With(indices)
		}
	}
	for i := range l.jobs {
		j := &l.jobs[i]
		if only, ok := chosen[j]; ok || len(ids) == 0 {
			rows = j.appendRows(rows, only)
		}
	}
	return rows
}

func (j *listedJob) appendRows(rows []row, only job.Instances) []row {
	if len(j.Instances) > 0 && !j.isArray() {
		r := row{listedJob: j, task: j.Instances[0]}
		// The first member is stopped for the gang's sake when another runs out of time or memory, or loses its node.
		if i := slices.IndexFunc(j.Instances, func(t *stintv1.InstanceSummary) bool { return t.GetReason() != job.ReasonGang.String() }); i > 0 {
			r.task = j.Instances[i]
		}
		switch r.state = stateOf(r.task); {
		case r.state.ended() && j.GetEnded() == 0 && j.GetGang():
			r.state = completing
		case r.state == completed && j.GetState() != "SUCCEEDED" && j.GetEnded() != 0:
			r.state = failed
		case r.state == cancelled && j.GetState() == "FAILED" && r.taskIsDropped(): // for the sake of a member that failed
			r.state = failed
		}
		return append(rows, r)
	}
	for _, task := range j.Instances {
		members := job.OneInstance(task.GetInstance())
		if task.GetInstances() != "" {
			members, _ = job.ParseInstances(task.GetInstances()) // the server wrote them
		}
		if only != nil {
			members = members.Within(only)
		}
		if len(members) > 0 {
			rows = append(rows, row{listedJob: j, task: task, members: members, state: stateOf(task)})
		}
	}
	return rows
}

// oneEach splits the rows of several members for which split is true.
func oneEach(rows []row, split func(*row) bool) []row {
	if !slices.ContainsFunc(rows, func(r row) bool { return r.several() && split(&r) }) {
		return rows
	}
	var all []row
	for _, r := range rows {
		if !r.several() || !split(&r) {
			all = append(all, r)
			continue
		}
		all = slices.Grow(all, r.members.Len())
		for index := range r.members.All() {
			r.members = job.OneInstance(index)
			all = append(all, r)
		}
	}
	return all
}

func (r *row) several() bool {
	return len(r.members) > 1 || len(r.members) == 1 && r.members[0].First != r.members[0].Last
}

// index is the members as Slurm lists them, but never with a step, which tools cannot read.
func (r *row) index() string {
	if array, index := r.place(); array != 0 {
		return strconv.Itoa(int(index))
	}
	if !r.several() {
		return strconv.Itoa(int(r.members[0].First))
	}
	var list []byte
	for _, span := range r.members {
		if list = strconv.AppendInt(append(list, ','), int64(span.First), 10); span.Last > span.First {
			list = strconv.AppendInt(append(list, '-'), int64(span.Last), 10)
		}
	}
	if most := r.GetMaxRunning(); most > 0 {
		list = fmt.Appendf(list, "%%%d", most)
	}
	return string(list[1:])
}

func (r *row) ofArray() bool { return r.members != nil || r.inSeries() }

func (r *row) arrayID() string {
	array, _ := r.place()
	return strconv.FormatUint(cmp.Or(array, r.GetNumber()), 10)
}

func (r *row) id() string {
	switch {
	case !r.ofArray():
		return r.arrayID()
	case r.several():
		return r.arrayID() + "_[" + r.index() + "]"
	}
	return r.arrayID() + "_" + r.index()
}

// rawID is what the job or member sees as SLURM_JOB_ID.
func (r *row) rawID() string {
	if array, _ := r.place(); array != 0 {
		return strconv.FormatUint(ownNumber(r.GetNumber(), array), 10)
	}
	if r.members == nil || r.several() || r.GetNumbers() == 0 {
		return r.arrayID()
	}
	return strconv.FormatUint(memberNumber(r.GetNumber(), r.indices, r.members[0].First), 10)
}

// instances names the row's part of its job in a request.
func (r *row) instances() string {
	if r.members == nil {
		return ""
	}
	return r.members.String()
}

// tasks returns those of the job or member, in the order of its nodes.
func (r *row) tasks() []*stintv1.InstanceSummary {
	if r.GetGang() {
		return r.Instances
	}
	return []*stintv1.InstanceSummary{r.task}
}

func (r *row) hosts() (hosts []string) {
	if r.state == pending {
		return nil
	}
	for _, task := range r.tasks() {
		if task.GetNode() != "" {
			hosts = append(hosts, task.GetNode())
		}
	}
	return hosts
}

func (r *row) batchHost() string { return append(r.hosts(), "")[0] }

func (r *row) taskCount() string { return cmp.Or(r.note(noteTasks), strconv.Itoa(r.nodes)) }

// started and ended are 0 until then.
func (r *row) started() int64 {
	if r.state == pending {
		return 0
	}
	return r.task.GetStarted()
}

func (r *row) ended() int64 {
	if !r.state.ended() {
		return 0
	}
	return cmp.Or(r.task.GetEnded(), r.GetEnded())
}

func (r *row) elapsed(now time.Time) time.Duration {
	if r.started() == 0 {
		return 0
	}
	// In whole seconds at each end, so that it is the difference of the times shown.
	return time.Duration(max(cmp.Or(r.ended(), now.UnixMilli())/1000-r.started()/1000, 0)) * time.Second
}

// taskIsDropped is for a row that has ended. A task that history still has was placed, or has a reason why not.
func (r *row) taskIsDropped() bool { return r.task.GetTask() == "" && r.task.GetReason() == "" }

// exitIsKnown is false for a failure whose code has left history.
func (r *row) exitIsKnown() bool { return r.state != failed || !r.taskIsDropped() }

// exit returns the script's exit code, or the signal that killed it. No failure has 0 for both.
func (r *row) exit() (code, signal int) {
	switch {
	case !r.state.ended() || r.state == completed || r.started() == 0 && r.state == cancelled:
		return 0, 0
	case r.state == outOfMemory:
		return 0, 125
	case r.task.GetSignal() != 0:
		return 0, int(r.task.GetSignal())
	case r.task.GetExitCode() <= 0 && r.state != cancelled && r.state != timeout:
		return 1, 0
	}
	return int(r.task.GetExitCode()), 0
}

func (r *row) exitText() string {
	if !r.exitIsKnown() {
		return "Unknown"
	}
	code, signal := r.exit()
	return strconv.Itoa(code) + ":" + strconv.Itoa(signal)
}

// tres lists resources as Slurm's trackable ones.
func tres(cpus, gpus, nodes int, mem int64) string {
	text := "cpu=" + strconv.Itoa(cpus)
	if gpus > 0 {
		text += ",gres/gpu=" + strconv.Itoa(gpus)
	}
	if mem > 0 {
		text += ",mem=" + syntax.Size(mem<<10, 'M')
	}
	return text + ",node=" + strconv.Itoa(nodes)
}

// matcher returns a test of the filters that the listing commands have in common.
func matcher(options syntax.Options, states stateSet) (func(*row) bool, error) {
	partitions, accounts, classes := options.List("partition"), options.List("account"), options.List("qos")
	var names []string
	for _, option := range options {
		if option.Name == "name" { // a name may have spaces
			names = slices.AppendSeq(names, strings.FieldsFuncSeq(option.Value, func(r rune) bool { return r == ',' }))
		}
	}
	nodes, err := syntax.ExpandHosts(options.Get("nodelist"))
	among := func(list []string, value func() string) bool { return len(list) == 0 || slices.Contains(list, value()) }
	return func(r *row) bool {
		return states.has(r.state) && among(names, r.name) && among(partitions, r.partition) &&
			among(accounts, func() string { return accountOf(r.GetQueue()) }) && among(classes, func() string { return qosOf(r.GetTier()) }) &&
			(len(nodes) == 0 || slices.ContainsFunc(r.hosts(), func(host string) bool { return slices.Contains(nodes, host) }))
	}, optionError("nodelist", err)
}
