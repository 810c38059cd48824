package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// The annotations in which a job keeps what only Slurm's commands and Node.Rewrite read.
const (
	// noteTasks has the job's number of tasks, and marks it as one of ours.
	noteTasks      = "slurm.tasks"
	notePartition  = "slurm.partition"
	noteArray      = "slurm.array"
	noteCommand    = "slurm.command"
	noteDir        = "slurm.dir"
	noteMemPerCPU  = "slurm.mem-per-cpu"
	noteEncoding   = "slurm.encoding"
	noteStdout     = "slurm.output"
	noteStderr     = "slurm.error"
	noteStdin      = "slurm.input"
	noteComment    = "slurm.comment"
	noteWCKey      = "slurm.wckey"
	noteDependency = "slurm.dependency"
	noteFeatures   = "slurm.constraint"
	noteNamed      = "slurm.nodelist"
	noteExcluded   = "slurm.exclude"
	noteCPUs       = "slurm.cpus-per-task"
)

func allNotes() []string {
	return []string{
		noteTasks, notePartition, noteCommand, noteDir, noteMemPerCPU, noteStdout, noteStderr, noteStdin,
		noteComment, noteWCKey, noteDependency, noteFeatures, noteNamed, noteExcluded, noteCPUs,
	}
}

// submission is a job on its way to the cluster.
type submission struct {
	*stintv1.CreateJobRequest
	options syntax.Options
	sizes   sizes
	layout  layout
	// dir is where it starts.
	dir string
	// series is the indices of an array whose members are gangs.
	series job.Instances
}

// prepare translates all that sbatch, srun and salloc have in common. They add the command.
func (c *command) prepare(ctx context.Context, options syntax.Options, defaultName string) (s *submission, err error) {
	spec := &stintv1.JobSpec{
		Kind: string(job.Batch), Title: cmp.Or(options.Get("job-name"), defaultName), Api: string(job.APISubmit), PlainEnv: true,
		Hold: options.Has("hold"), Annotations: map[string]string{},
	}
	s = &submission{CreateJobRequest: &stintv1.CreateJobRequest{Spec: spec, Numbered: "job"}, options: options}
	if s.sizes, err = readSizes(options); err != nil {
		return nil, err
	}
	if s.dir, err = filepath.Abs(options.Get("chdir")); err != nil {
		return nil, err
	}
	for _, option := range append(slices.Clone(options), syntax.Option{Name: "chdir", Value: s.dir}, syntax.Option{Name: "job-name", Value: spec.Title}) {
		if option.Name != "wrap" && !utf8.ValidString(option.Value) {
			return nil, fmt.Errorf("--%s: %.60q is not UTF-8; rename it", option.Name, option.Value)
		}
	}
	c.readNotices(s)
	if err := cmp.Or(c.readPolicy(s), c.connect()); err != nil {
		return nil, err
	}
	identity, err := c.identity(ctx)
	if err != nil {
		return nil, err
	}
	role, err := c.role(ctx, identity, options.Get("account"))
	if err != nil {
		return nil, err
	}
	to, err := c.destination(ctx, options)
	if err != nil {
		return nil, err
	}
	spec.Job, spec.Queue, spec.Pool = role+"/"+environment+"/job", to.queue, to.pool
	if to.pool == "" {
		settings, err := c.queueSettings(ctx, to.queue)
		if err != nil {
			return nil, err
		}
		to.pool = settings.GetDefaultPool()
	}
	if s.layout, err = c.layOut(ctx, &s.sizes, to.pool); err != nil {
		return nil, err
	}
	if n := len(s.layout.members); n < s.sizes.leastNodes {
		c.notef("%d tasks cannot use %d nodes, so the job gets %d", s.sizes.tasks, s.sizes.leastNodes, n)
	}
	if options.Has("switches") && !s.layout.inRacks {
		c.notef("--switches is ignored: the nodes have no attribute %s", rackAttribute)
	}
	s.setMembers()
	spec.Env = s.variables(identity.GetUser())
	s.annotate(to)
	return s, c.readDependencies(ctx, s)
}

// readPolicy reads when a job may start, how long it may run and how it is ranked.
func (c *command) readPolicy(s *submission) error {
	spec, v := s.Spec, values{Options: s.options}
	if text, given := v.Lookup("time"); given {
		limit, err := syntax.ParseTimeLimit(text)
		if v.note("time", err); limit > 0 {
			spec.TimeLimit = durationpb.New(limit)
		}
	}
	if text, given := v.Lookup("begin"); given {
		begin, err := syntax.ParseMoment(text, c.now, true)
		if v.note("begin", err); begin.After(c.now) {
			spec.Begin = timestamppb.New(begin)
		}
	}
	if text, given := v.Lookup("signal"); given {
		w, err := syntax.ParseWarning(text)
		v.note("signal", err)
		if spec.Checkpoint = (&stintv1.Checkpoint{Signal: string(w.Signal), Before: durationpb.New(w.Before), To: string(job.ToSteps)}); w.Batch {
			spec.Checkpoint.To = string(job.ToMain)
		}
	}
	if text, given := v.Lookup("nice"); given {
		nice, err := strconv.ParseInt(cmp.Or(text, "100"), 10, 32)
		if v.note("nice", err); nice < 0 {
			c.notef("--nice=%d is ignored: a job can only let others go first; --priority raises it", nice)
		}
		spec.Nice = int32(min(max(nice, 0), job.MaxPriority))
	}
	if v.Has("priority") {
		spec.Priority = new(int32(v.count("priority", 0)))
	}
	switch qos := v.Get("qos"); job.Tier(qos) {
	case "", "normal":
	case job.Production, job.Preemptible, job.Revocable:
		spec.Tier = qos
	default:
		c.notef("--qos=%.60s is ignored: a QOS is one of normal, production and revocable", qos)
	}
	spec.Reservation = v.Get("reservation")
	return v.err
}

func (c *command) readNotices(s *submission) {
	occasions := map[string][]job.Occasion{
		"NONE": nil, "BEGIN": {job.AtStart}, "END": {job.AtEnd}, "FAIL": {job.AtFailure}, "ALL": {job.AtStart, job.AtEnd},
		"TIME_LIMIT": {job.AtFailure}, "INVALID_DEPEND": {job.AtFailure},
	}
	notify := new(stintv1.Notify)
	for _, name := range s.options.List("mail-type") {
		when, known := occasions[strings.ToUpper(name)]
		if !known {
			c.notef("--mail-type=%.40s is ignored: notices are of BEGIN, END and FAIL", name)
		}
		for _, occasion := range when {
			if !slices.Contains(notify.When, string(occasion)) {
				notify.When = append(notify.When, string(occasion))
			}
		}
	}
	if len(notify.When) == 0 {
		return
	}
	if address := s.options.Get("mail-user"); job.IsMailAddress(address) {
		notify.Mail = address
	} else if address != "" {
		c.notef("--mail-user=%.60s is ignored: it is not one plain address", address)
	}
	s.Spec.Notify = notify
}

func (c *command) readDependencies(ctx context.Context, s *submission) error {
	all, err := syntax.ParseDependencies(s.options.Get("dependency"))
	if s.AfterNamesakes = all.Singleton; err != nil || len(all.On) == 0 {
		return optionError("dependency", err)
	}
	request := &stintv1.SummarizeJobsRequest{WithoutInstances: true}
	for _, d := range all.On {
		request.Numbers = append(request.Numbers, d.Number)
	}
	known, err := c.list(ctx, request)
	if err != nil {
		return err
	}
	for _, d := range all.On {
		ids := known.members(d.ID)
		if ofSeries := known.series[d.Number] != nil; d.When == job.OnFailure && len(ids) > 1 || d.When == job.OnInstance && s.options.Has("array") && (ofSeries || s.Spec.Gang) {
			return errors.New("--dependency: aftercorr, and afternotok of a whole array, are not supported where members have several nodes; name single members, as in afterok:12_3")
		}
		if len(ids) == 0 {
			return fmt.Errorf("Job dependency problem: job %d has no member %s", d.Number, d.Indices) //nolint:staticcheck // Slurm's words
		}
		for _, id := range ids {
			j, indices := known.resolve(id)
			if j == nil {
				return fmt.Errorf("Job dependency problem: there is no job %d, or history no longer keeps it", d.Number) //nolint:staticcheck // Slurm's words
			}
			dependency := &stintv1.Dependency{Job: j.GetJob(), When: d.When.String()}
			if d.When == job.OnInstance && (!s.options.Has("array") || j.GetNumbers() == 0 || j.inSeries() || indices != nil) {
				dependency.When = job.OnSuccess.String()
			}
			if indices != nil {
				dependency.Instances = indices.String()
			}
			s.Spec.Dependencies = append(s.Spec.Dependencies, dependency)
		}
	}
	return nil
}

// setMembers gives a job one instance, or makes it a gang with a group for each run of like members.
func (s *submission) setMembers() {
	spec, members := s.Spec, s.layout.members
	named := func(m member) []*stintv1.Constraint {
		if !m.named {
			return nil
		}
		return []*stintv1.Constraint{{Attribute: hostAttribute, In: s.sizes.named}}
	}
	if spec.Constraints = s.layout.constraints; len(members) == 1 {
		spec.Resources, spec.Constraints = s.sizes.resources(members[0], true), append(spec.Constraints, named(members[0])...)
		return
	}
	spec.Gang, spec.Constraints = true, append(spec.Constraints, &stintv1.Constraint{Attribute: hostAttribute, Limit: 1})
	if s.options.Has("switches") && s.layout.inRacks {
		spec.Topology = &stintv1.Topology{Prefer: []string{rackAttribute}}
	}
	for i, m := range members {
		if i > 1 && m == members[i-1] {
			*spec.Groups[len(spec.Groups)-1].Instances++
			continue
		}
		group := &stintv1.Group{Name: "first", Leads: true, Instances: new(int32(1)), Resources: s.sizes.resources(m, i == 0), Constraints: named(m)}
		if i > 0 {
			group.Name, group.Leads = "rest"+strconv.Itoa(len(spec.Groups)), false
			group.Command = idleCommand()
		}
		spec.Groups = append(spec.Groups, group)
	}
}

func idleCommand() *stintv1.Command {
	return &stintv1.Command{Args: []string{"/bin/sleep", "2147483647"}}
}

func (s *submission) tasks() (n int) {
	for _, m := range s.layout.members {
		n += m.tasks
	}
	return n
}

func (s *submission) annotate(to destination) {
	notes := s.Spec.Annotations
	notes[noteTasks], notes[notePartition], notes[noteDir] = strconv.Itoa(s.tasks()), to.partition, s.dir
	for _, name := range []string{noteComment, noteWCKey, noteDependency, noteFeatures, noteNamed, noteExcluded, noteCPUs} {
		notes[name] = s.options.Get(strings.TrimPrefix(name, "slurm."))
	}
	if s.sizes.memPer == "mem-per-cpu" {
		notes[noteMemPerCPU] = strconv.FormatInt(s.sizes.mem, 10)
	}
}

// variables returns those of Slurm's that are known before the job is placed.
func (s *submission) variables(user string) map[string]string {
	var tasks, cpus []int
	for _, m := range s.layout.members {
		tasks, cpus = append(tasks, m.tasks), append(cpus, m.cpus)
	}
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	nodes := strconv.Itoa(len(tasks))
	env := map[string]string{
		"SLURM_CLUSTER_NAME": clusterName, "SLURM_JOB_NAME": s.Spec.Title, "SLURM_JOB_USER": user,
		"SLURM_SUBMIT_DIR": strings.ToValidUTF8(dir, "?"), "SLURM_SUBMIT_HOST": host, "SLURM_JOB_NUM_NODES": nodes, "SLURM_NNODES": nodes,
		"SLURM_TASKS_PER_NODE": syntax.Repeats(tasks), "SLURM_JOB_CPUS_PER_NODE": syntax.Repeats(cpus),
		"SLURM_JOB_DEPENDENCY":  s.options.Get("dependency"),
		"SLURM_JOB_CONSTRAINTS": s.sizes.features, "SLURM_JOB_RESERVATION": s.options.Get("reservation"),
	}
	if s.sizes.tasks > 0 || s.sizes.tasksPerNode > 0 {
		env["SLURM_NTASKS"], env["SLURM_NPROCS"] = strconv.Itoa(s.tasks()), strconv.Itoa(s.tasks())
	}
	for _, flag := range strings.Fields("cpus-per-task cpus-per-gpu ntasks-per-node ntasks-per-gpu ntasks-per-core ntasks-per-socket gpus gpus-per-node gpus-per-task distribution") {
		env["SLURM_"+strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))] = s.options.Get(flag)
	}
	if name, stated := map[string]string{"mem": "NODE", "mem-per-cpu": "CPU", "mem-per-gpu": "GPU"}[s.sizes.memPer]; stated && s.sizes.mem > 0 {
		env["SLURM_MEM_PER_"+name] = strconv.FormatInt(s.sizes.mem, 10)
	}
	if s.sizes.overcommit {
		env["SLURM_OVERCOMMIT"] = "1"
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}

// submit creates the job, and passes the cluster's warnings on.
func (c *command) submit(ctx context.Context, s *submission) (*stintv1.CreateJobResponse, error) {
	maps.DeleteFunc(s.Spec.Annotations, func(_, value string) bool { return value == "" })
	reply, err := c.api.CreateJob(ctx, s.CreateJobRequest)
	if err != nil {
		return nil, err
	}
	warnings := reply.GetWarnings()
	if s.layout.warning != "" && len(warnings) == 0 {
		warnings = []string{s.layout.warning}
	}
	for _, warning := range warnings {
		c.notef("warning: %s", warning)
	}
	return reply, nil
}

// testOnly says when a job would start, and submits nothing.
func (c *command) testOnly(ctx context.Context, s *submission) error {
	last, err := c.list(ctx, &stintv1.SummarizeJobsRequest{Numbers: []uint64{1}, WithoutInstances: true})
	if err != nil {
		return err
	}
	if s.layout.warning != "" {
		return fmt.Errorf("%w: %s", errNoSuchNodes, s.layout.warning)
	}
	if s.series != nil {
		s.Spec.Indices, s.Spec.MaxRunning = "", 0 // its first member
	}
	number := last.lastNumber + 1
	s.Spec.Job = strings.TrimSuffix(s.Spec.Job, "job") + strconv.FormatUint(number, 10)
	plan, err := c.api.Plan(ctx, &stintv1.PlanRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: s.Spec}}}})
	if err != nil {
		return err
	}
	var nodes []string
	for _, p := range plan.GetPlacements() {
		if p.GetJob() == s.Spec.Job {
			nodes = append(nodes, p.GetNode())
		}
	}
	start, cpus := c.date(c.now.UnixMilli(), ""), 0
	if i := slices.IndexFunc(plan.GetWaiting(), func(e *stintv1.Explanation) bool { return e.GetJob() == s.Spec.Job }); i >= 0 && nodes == nil {
		start = c.date(millis(plan.GetWaiting()[i].GetExpectedStart()), "Unknown")
	}
	for _, m := range s.layout.members {
		cpus += m.cpus
	}
	c.notef("Job %d to start at %s using %d processors on nodes %s in partition %s",
		number, start, cpus, cmp.Or(syntax.FoldHosts(nodes), "(null)"), cmp.Or(s.Spec.Annotations[notePartition], partitionOf(s.Spec.Pool)))
	return nil
}

func millis(t *timestamppb.Timestamp) int64 {
	if t == nil {
		return 0
	}
	return t.AsTime().UnixMilli()
}
