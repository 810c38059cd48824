package apiserver

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

const (
	// summaryBatch bounds the jobs and instances of one message.
	summaryBatch = 4000
	// summarySpans bounds the ranges of one list of instances, to fewer than job.ParseInstances takes.
	summarySpans = 50_000
	// maxSummaryNames bounds the users, and the annotations, that a request names.
	maxSummaryNames = 100
)

func (s *Server) SummarizeJobs(ctx context.Context, request *stintv1.SummarizeJobsRequest, stream stintv1connect.JobServiceSummarizeJobsServerStream) error {
	if max(len(request.GetUsers()), len(request.GetAnnotations())) > maxSummaryNames {
		return refusal.Field("users", "name at most %d users and %[1]d annotations", maxSummaryNames)
	}
	w := &summaryWriter{request: request, send: stream.Send}
	var err error
	if w.kinds, err = choices("kind", jobKinds, request.GetKind()); err != nil {
		return err
	}
	if w.only, err = wire.ToInstances("instances", request.GetInstances()); err != nil {
		return err
	}
	if w.reader, err = s.read(ctx); err != nil {
		return err
	}
	w.begin()
	w.message.First = true
	jobs, dropped := w.jobsNumbered(request.GetNumbers())
	for j := range jobs {
		for ; len(dropped) > 0 && dropped[0].ID < j.ID; dropped = dropped[1:] {
			w.addDropped(dropped[0])
		}
		if w.addJob(j); w.err != nil {
			return w.err
		}
	}
	for _, pruned := range dropped {
		w.addDropped(pruned)
	}
	return cmp.Or(w.err, stream.Send(w.message))
}

// jobsNumbered returns, each in order, the jobs that have the numbers and the
// records of those that history has dropped; or all jobs, given no number.
func (r reader) jobsNumbered(numbers []uint64) (iter.Seq[*state.Job], []*state.PrunedJob) {
	if len(numbers) == 0 {
		return r.view.Jobs(), nil
	}
	var jobs []*state.Job
	var missing []state.JobID
	for _, number := range slices.Sorted(slices.Values(numbers)) {
		if j := r.view.JobNumbered(state.JobID(number)); j != nil {
			jobs = append(jobs, j)
		} else {
			missing = append(missing, state.JobID(number))
		}
	}
	var dropped []*state.PrunedJob
	if len(missing) > 0 {
		for pruned := range r.view.PrunedJobs() {
			if i, _ := slices.BinarySearch(missing, pruned.ID); pruned.ID != 0 && i < len(missing) && missing[i] < pruned.ID+state.JobID(max(pruned.Numbers, 1)) {
				dropped = append(dropped, pruned)
			}
		}
	}
	jobs, dropped = r.withSeries(slices.Compact(jobs), dropped, numbers)
	slices.SortFunc(jobs, func(a, b *state.Job) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(dropped, func(a, b *state.PrunedJob) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Values(slices.Compact(jobs)), slices.Compact(dropped)
}

// withSeries adds the rest of each series whose number was asked for.
func (r reader) withSeries(jobs []*state.Job, dropped []*state.PrunedJob, numbers []uint64) ([]*state.Job, []*state.PrunedJob) {
	firsts := map[uint64]job.Key{}
	note := func(id state.JobID, key job.Key) {
		if number, _ := job.SeriesOf(key.Name); number == uint64(id) {
			firsts[number] = key
		}
	}
	for _, j := range jobs {
		note(j.ID, j.Key)
	}
	for _, pruned := range dropped {
		note(pruned.ID, pruned.Key)
	}
	asked := map[uint64]job.Key{}
	for _, number := range numbers {
		if first, ok := firsts[number]; ok {
			delete(firsts, number)
			asked[number] = first
			jobs = slices.AppendSeq(jobs, r.view.JobsNamed(first.Role+"/"+first.Env+"/"+job.SeriesPrefix(number), ""))
		}
	}
	if len(asked) == 0 {
		return jobs, dropped
	}
	for pruned := range r.view.PrunedJobs() {
		if number, _ := job.SeriesOf(pruned.Key.Name); asked[number].Role == pruned.Key.Role && asked[number].Env == pruned.Key.Env {
			dropped = append(dropped, pruned)
		}
	}
	return jobs, dropped
}

// summaryWriter fills messages with summaries, and sends each when it is full.
type summaryWriter struct {
	reader
	request *stintv1.SummarizeJobsRequest
	kinds   choice
	only    job.Instances
	send    func(*stintv1.SummarizeJobsResponse) error
	err     error

	message *stintv1.SummarizeJobsResponse
	items   int
	demands map[demandKey]uint32
}

// demandKey is all that is in the demand of a job with one group of one span.
// Jobs that differ in their commands alone so share one.
type demandKey struct {
	user, queue, pool string
	// annotations has those that are shown, each as its name, a zero byte, its value and another.
	annotations                string
	tier                       job.Tier
	priority, nice, maxRunning int
	timeLimit                  time.Duration
	cpus, mem, gpus            resource.Amount
	instances                  job.Span
	gang, noRerun              bool
	begin                      job.Moment
}

func (w *summaryWriter) begin() {
	w.message = &stintv1.SummarizeJobsResponse{LastNumber: uint64(w.view.Counters().LastJob)}
	w.items, w.demands = 0, map[demandKey]uint32{}
}

// makeRoom counts one more item, and reports whether that began a new message.
func (w *summaryWriter) makeRoom() bool {
	if w.items++; w.items <= summaryBatch {
		return false
	}
	if w.err == nil {
		w.err = w.send(w.message)
	}
	w.begin()
	return true
}

func (w *summaryWriter) millis(t state.Time) int64 {
	if t == 0 {
		return 0
	}
	return int64(w.view.Wall(t))
}

func (w *summaryWriter) addDropped(pruned *state.PrunedJob) {
	ended := w.millis(pruned.EndedAt)
	if ended < w.request.GetEndedSince() {
		return
	}
	var all job.Instances
	var instances []*stintv1.InstanceSummary
	for _, alike := range pruned.Instances {
		set := alike.Set.Unpack()
		if all = all.With(set); w.only != nil && !pruned.Gang {
			set = set.Within(w.only)
		}
		for part := range slices.Chunk(set, summarySpans) {
			summary := &stintv1.InstanceSummary{Instance: part[0].First, State: stateByOutcome[alike.Outcome]}
			if part.Len() > 1 {
				summary.Instances = part.String()
			}
			instances = append(instances, summary)
		}
	}
	slices.SortFunc(instances, func(a, b *stintv1.InstanceSummary) int { return cmp.Compare(a.Instance, b.Instance) })
	w.makeRoom()
	w.message.Demands = append(w.message.Demands, &stintv1.JobDemand{Gang: pruned.Gang, Groups: []*stintv1.GroupDemand{{Instances: all.String()}}})
	w.add(&stintv1.JobSummary{
		Number: uint64(pruned.ID), Numbers: pruned.Numbers, Job: pruned.Key.String(), State: pruned.Outcome.String(), Ended: ended, Dropped: true,
		Demand: uint32(len(w.message.Demands) - 1),
	}, func() []*stintv1.InstanceSummary { return instances })
}

func (w *summaryWriter) addJob(j *state.Job) {
	users := w.request.GetUsers()
	if !w.kinds.allows(string(j.Kind)) || j.Ended && w.millis(j.EndedAt) < w.request.GetEndedSince() ||
		len(users) > 0 && !slices.Contains(users, w.view.Config(j.Config()).User) {
		return
	}
	w.makeRoom()
	w.add(&stintv1.JobSummary{
		Number: uint64(j.ID), Numbers: j.Numbers, Job: j.Key.String(), Title: wire.Text(j.Policy.Title), State: jobState(j),
		Created: w.millis(j.Submitted), Ended: w.millis(j.EndedAt), Demand: w.demand(j),
	}, func() []*stintv1.InstanceSummary { return w.instances(j) })
}

// add writes a job for which room has been made, and its instances if they are asked for.
func (w *summaryWriter) add(summary *stintv1.JobSummary, instances func() []*stintv1.InstanceSummary) {
	w.message.Jobs = append(w.message.Jobs, summary)
	if w.request.GetWithoutInstances() {
		return
	}
	for _, instance := range instances() {
		if w.makeRoom() {
			summary = &stintv1.JobSummary{Number: summary.Number}
			w.message.Jobs = append(w.message.Jobs, summary)
		}
		summary.Instances = append(summary.Instances, instance)
	}
}

func (w *summaryWriter) demand(j *state.Job) uint32 {
	position, c, p := uint32(len(w.message.Demands)), w.view.Config(j.Config()), &j.Policy
	var shown []byte
	for _, name := range w.request.GetAnnotations() {
		if value, ok := c.Annotations[name]; ok && (shown != nil || w.seesInside(j)) {
			shown = append(append(append(append(shown, name...), 0), value...), 0)
		}
	}
	amounts := func(c *state.Config) (cpus, mem, gpus resource.Amount) {
		return c.Vector.At(w.view.Names().Index(resource.CPUs)), c.Resources[resource.Mem], c.Resources[resource.GPUs]
	}
	if len(j.Groups) == 1 && len(j.Groups[0].Instances) == 1 {
		cpus, mem, gpus := amounts(c)
		key := demandKey{
			c.User, c.Queue, c.Pool, string(shown), c.Tier, c.Priority, c.Nice, p.MaxRunning, c.TimeLimit,
			cpus, mem, gpus, j.Groups[0].Instances[0], p.Gang, p.NoRerun, p.Begin,
		}
		if known, ok := w.demands[key]; ok {
			return known
		}
		w.demands[key] = position
	}
	demand := &stintv1.JobDemand{
		User: c.User, Queue: c.Queue, Pool: c.Pool, Tier: string(c.Tier), Priority: int32(c.Priority), Nice: int32(c.Nice), TimeLimit: c.TimeLimit.Milliseconds(),
		Gang: p.Gang, MaxRunning: int32(p.MaxRunning), Begin: int64(p.Begin) * 1000, Rerun: !p.NoRerun,
	}
	if shown != nil {
		demand.Annotations = map[string]string{}
		for _, name := range w.request.GetAnnotations() {
			if value, ok := c.Annotations[name]; ok {
				demand.Annotations[name] = value
			}
		}
	}
	for _, g := range j.Groups {
		cpus, mem, gpus := amounts(w.view.Config(g.Config))
		demand.Groups = append(demand.Groups, &stintv1.GroupDemand{
			Instances: g.Instances.String(), Cpus: wire.FromAmount(cpus), Mem: wire.FromAmount(mem), Gpus: wire.FromAmount(gpus),
		})
	}
	w.message.Demands = append(w.message.Demands, demand)
	return position
}

// unplaced is instances whose newest tasks are alike, and have had no node.
type unplaced struct {
	summary *stintv1.InstanceSummary
	numbers job.Instances
}

// instances sums up a job's instances. A gang's are all there for as long as the job is.
func (w *summaryWriter) instances(j *state.Job) (summaries []*stintv1.InstanceSummary) {
	var sets []unplaced
	only := w.only
	if only == nil || j.Policy.Gang {
		only = job.Instances{{Last: job.MaxInstances}}
	}
	for number, instance := range w.view.Instances(j.ID, only[0].First) {
		if number > only[len(only)-1].Last {
			break
		}
		task, kept := w.view.Task(instance.Task)
		if instance.Config == 0 && !task.State.Active() || !only.Contains(number) {
			continue
		}
		name, ended := task.State.String(), int64(0)
		switch {
		case !kept:
			name = stateByOutcome[instance.Outcome]
			// When it ended is not known, so no filter by time leaves it out.
		case task.State.Ended():
			if ended = w.millis(task.Changed); ended < w.request.GetEndedSince() && !instance.Open() && !j.Policy.Gang && j.Size() > 1 {
				continue
			}
		}
		reason, open, restarts := task.Reason.String(), instance.Open(), uint32(instance.Restarts)
		if task.Node != 0 {
			summaries = append(summaries, w.placed(task, &stintv1.InstanceSummary{Instance: number, State: name, Reason: reason, Open: open, Ended: ended, Restarts: restarts}))
			continue
		}
		// Only the newest few are looked at, which keeps the cost of each instance fixed.
		recent := sets[max(len(sets)-8, 0):]
		i := slices.IndexFunc(recent, func(u unplaced) bool {
			s := u.summary
			return s.State == name && s.Reason == reason && s.Open == open && s.Ended == ended && s.Restarts == restarts && len(u.numbers) < summarySpans
		})
		if i >= 0 {
			recent[i].numbers.Append(number)
			continue
		}
		summaries = append(summaries, &stintv1.InstanceSummary{Instance: number, State: name, Reason: reason, Open: open, Ended: ended, Restarts: restarts})
		if j.Size() > 1 {
			sets = append(sets, unplaced{summaries[len(summaries)-1], job.OneInstance(number)})
		}
	}
	for _, u := range sets {
		if u.numbers.Len() > 1 {
			u.summary.Instances = u.numbers.String()
		}
	}
	return summaries
}

func (w *summaryWriter) placed(task state.Task, summary *stintv1.InstanceSummary) *stintv1.InstanceSummary {
	summary.Task, summary.Node, summary.Started = task.ID.String(), w.view.NodeName(task.Node), w.millis(task.PlacedAt)
	if task.Exited {
		summary.ExitCode = new(int32(task.ExitCode))
	}
	if task.State.Ended() {
		used := w.view.Detail(task.ID).Used
		summary.Signal, summary.PeakMem, summary.CpuSeconds = int32(used.Signal), float64(used.PeakMem), float64(used.CPUMillis)/1000
	}
	return summary
}
