package mesos

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/server/driver"
)

const (
	maxIDBytes = 255
	// maxLaunchBytes bounds a task, or a task group, as jobs.
	maxLaunchBytes = 1536 << 10
)

// launch is tasks that start all or none, perhaps with their executor.
type launch struct {
	role  *role
	node  string
	tasks []*task
	specs []*stintv1.JobSpec
	// onQuota is set if it is tried as production work only because the role had quota left.
	onQuota bool
	// tied is set for a task group of the default executor, which does not outlive a member that fails.
	tied bool
}

func (l *launch) message() *stintv1.Launch {
	message := &stintv1.Launch{Node: l.node, Tied: l.tied}
	for i, t := range l.tasks {
		message.Jobs = append(message.Jobs, &stintv1.LaunchedJob{Spec: l.specs[i], Value: schema.Protobuf.Append(nil, &t.record)})
	}
	return message
}

func (l *launch) setTier(tier string) {
	for _, spec := range l.specs {
		spec.Tier = tier
	}
}

func (s *session) accept(call *schema.Accept) error {
	o, unusable := s.takeOffers(call.OfferIDs)
	launches := len(s.batch.launches)
	var results []schema.OperationStatus
	var failed error
	for i := range call.Operations {
		op := &call.Operations[i]
		switch groups := groupsOf(op); {
		case groups != nil && unusable != nil:
			for _, g := range groups {
				s.refuseTasks(g.tasks, s.droppedState(), "REASON_INVALID_OFFERS", "Task launched with invalid offers: "+unusable.Error())
			}
		case groups != nil:
			for _, g := range groups {
				if err := s.plan(&o, g); err != nil {
					s.refuseTasks(g.tasks, schema.Invalid, g.reason("INVALID"), errors.Join(err, failed).Error())
				}
			}
		case unusable != nil:
			results = append(results, schema.OperationStatus{OperationID: op.ID, State: "OPERATION_ERROR", Message: unusable.Error()})
		default:
			result := schema.OperationStatus{OperationID: op.ID, State: "OPERATION_FINISHED", AgentID: schema.ID(o.node)}
			made, err := s.convert(&o, op)
			if result.ConvertedResources = made.resources(s.style(o.role)); err != nil {
				failed = fmt.Errorf("operation %s failed: %w", op.Type, err)
				result.State, result.Message = "OPERATION_ERROR", failed.Error()
			}
			results = append(results, result)
		}
	}
	if unusable == nil {
		refusal := refusalTime(call.Filters)
		if len(s.batch.launches) == launches && (len(results) == 0 || failed != nil) {
			refusal = max(refusal, leastRefusal)
		}
		// What an operation has made is offered at once, however the rest was declined.
		if len(results) == 0 || failed != nil || len(s.batch.launches) > launches {
			o.role.refuse(o.node, o.bag, refusal)
		}
	}
	if len(results) == 0 {
		return nil
	}
	if err := s.commit(); err != nil {
		return err
	}
	for _, result := range results {
		s.report(result)
	}
	return nil
}

// group is a task group, or one task by itself.
type group struct {
	tasks    []schema.TaskInfo
	executor *schema.ExecutorInfo
	declared bool
}

// groupsOf returns nil for an operation that is no launch.
func groupsOf(op *schema.Operation) []group {
	switch {
	case op.Type == "LAUNCH_GROUP" && op.LaunchGroup != nil:
		return []group{{op.LaunchGroup.TaskGroup.Tasks, &op.LaunchGroup.Executor, true}}
	case op.Type != "LAUNCH" || op.Launch == nil:
		return nil
	}
	groups := make([]group, len(op.Launch.TaskInfos))
	for i, info := range op.Launch.TaskInfos {
		groups[i] = group{op.Launch.TaskInfos[i : i+1], info.Executor, false}
	}
	return groups
}

func (g group) reason(what schema.Reason) schema.Reason {
	if g.declared {
		return "REASON_TASK_GROUP_" + what
	}
	return "REASON_TASK_" + what
}

func (g group) hasOwnExecutor() bool { return g.executor != nil && g.executor.Type != "DEFAULT" }

func checkID(what string, id schema.ID) error {
	if id == "" || len(id) > maxIDBytes || id == "." || id == ".." || strings.ContainsFunc(string(id), func(r rune) bool { return r == '/' || r == '\\' || unicode.IsControl(r) }) {
		return fmt.Errorf("%s %.80q is invalid; use 1 to %d bytes without slashes or control characters", what, id, maxIDBytes)
	}
	return nil
}

func (s *session) checkGroup(o *offer, g group) error {
	if len(g.tasks) >= driver.MaxLaunched {
		return fmt.Errorf("the task group has %d tasks; launch fewer than %d together", len(g.tasks), driver.MaxLaunched)
	}
	for i, info := range g.tasks {
		switch {
		case s.byID[info.TaskID] != nil || s.tasks[o.role.acts+"/"+jobName(string(info.TaskID))] != nil ||
			slices.ContainsFunc(g.tasks[:i], func(other schema.TaskInfo) bool { return other.TaskID == info.TaskID }):
			return fmt.Errorf("task has duplicate ID: %.255s", info.TaskID)
		case string(info.AgentID) != o.node:
			return fmt.Errorf("task uses agent %.200s, but the offer is of agent %s", info.AgentID, o.node)
		case !g.declared && (info.Command == nil) == (info.Executor == nil) && (info.Command != nil || info.Container == nil):
			return errors.New("task should have at least one (but not both) of CommandInfo or ExecutorInfo present")
		case !g.declared && info.Executor != nil && !g.hasOwnExecutor():
			return errors.New("the executor of type DEFAULT runs only task groups; use LAUNCH_GROUP")
		}
		if err := checkID("task ID", info.TaskID); err != nil {
			return err
		}
	}
	if g.executor == nil {
		return nil
	} else if id := g.executor.FrameworkID; id != "" && id != s.id {
		return fmt.Errorf("ExecutorInfo has the framework ID %.200s, not %s", id, s.id)
	}
	return checkID("executor ID", g.executor.ExecutorID)
}

// plan takes a group's resources from the offer, and adds its jobs to the batch.
func (s *session) plan(o *offer, g group) error {
	if err := s.checkGroup(o, g); err != nil || len(g.tasks) == 0 {
		return err
	}
	l, need := &launch{role: o.role, node: o.node, tied: g.declared && !g.hasOwnExecutor()}, bag(nil)
	var host *task
	if g.hasOwnExecutor() {
		var err error
		if host, need, err = s.planExecutor(l, g.executor); err != nil {
			return err
		}
	}
	groupID := ""
	if g.declared {
		groupID = rand.Text()
	}
	for i := range g.tasks {
		info := &g.tasks[i]
		resources, err := bagOf(info.Resources)
		if err != nil {
			return err
		} else if len(resources) == 0 {
			return errors.New("task uses no resources")
		}
		t := s.newTask(l, string(info.TaskID), info.TaskID, resources)
		if t.TaskID, t.Group = info.TaskID, groupID; g.executor != nil {
			t.ExecutorID = g.executor.ExecutorID
		}
		spec, err := s.taskSpec(l, t, info, host, len(g.tasks))
		if err != nil {
			return err
		}
		l.tasks, l.specs, need = append(l.tasks, t), append(l.specs, spec), need.plus(resources...)
	}
	if !o.bag.contains(need) {
		return fmt.Errorf("task uses more resources (%s) than available (%s)", need, o.bag)
	} else if size := proto.Size(l.message()); size > maxLaunchBytes {
		return fmt.Errorf("the launch takes %d KiB; keep it under %d KiB, and fetch large data from a URI", size>>10, maxLaunchBytes>>10)
	}
	o.bag = o.bag.minus(need...)
	l.chargeExecutor()
	s.chooseTier(l, need)
	for _, t := range l.tasks {
		s.track(t)
	}
	s.batch.launches = append(s.batch.launches, l)
	return nil
}

func (s *session) newTask(l *launch, name string, executor schema.ID, resources bag) *task {
	return &task{entry: l.role.acts + "/" + jobName(name), launching: true, record: record{
		ExecutorID: executor, Node: l.node, Nonce: rand.Text(), Resources: encodeBag(resources), Ports: len(resources.plain().get(kind{name: resource.Ports}).ports) > 0,
	}}
}

// planExecutor returns the executor that runs already, or else adds it to the launch and returns its resources too.
func (s *session) planExecutor(l *launch, stated *schema.ExecutorInfo) (*task, bag, error) {
	info := *stated
	resources, err := bagOf(info.Resources)
	if err != nil {
		return nil, nil, fmt.Errorf("executor's %w", err)
	}
	info.FrameworkID, info.Resources = s.id, nil
	digest := sha256.Sum256(schema.Protobuf.Append(nil, &info))
	if host := s.executor(schema.ID(l.node), info.ExecutorID); host != nil {
		if role, _, _ := strings.Cut(host.entry, "/"); !bytes.Equal(host.Digest, digest[:]) || role != l.role.acts {
			return nil, nil, errors.New("ExecutorInfo is not compatible with existing ExecutorInfo with same ExecutorID")
		}
		return host, nil, nil
	}
	host := s.newTask(l, plainName("executor-"+string(info.ExecutorID), 60)+"-"+strings.ToLower(rand.Text()[:10]), info.ExecutorID, resources)
	host.IsExecutor, host.Digest, info.Resources = true, digest[:], stated.Resources
	spec, err := s.executorSpec(l, host, &info)
	l.tasks, l.specs = append(l.tasks, host), append(l.specs, spec)
	return host, resources, err
}

// chargeExecutor gives an executor that states no cpus or no mem the least there
// is, out of its first task's. Stint's defaults would be more than was offered.
func (l *launch) chargeExecutor() {
	if !l.tasks[0].IsExecutor {
		return
	}
	executor, first := l.specs[0].GetResources(), l.specs[1].GetResources()
	for name, least := range leastResources() {
		if executor[name] == 0 {
			executor[name], first[name] = least, max(first[name]-least, least)
		}
	}
}

// chooseTier spends the role's quota first, which is what a guarantee means in Mesos.
func (s *session) chooseTier(l *launch, need bag) {
	tier := s.info.Labels.Get(tierLabel)
	counted := slices.DeleteFunc(need.scalars(), func(l lot) bool { return l.name != resource.CPUs && l.name != resource.Mem && l.name != resource.Disk })
	if l.onQuota = tier == "" && len(l.role.quota) > 0 && l.role.quota.contains(counted); l.onQuota {
		tier, l.role.quota = string(job.Production), l.role.quota.minus(counted...)
	}
	l.setTier(tier)
}

// settle takes in how a launch went.
func (s *session) settle(l *launch, refused *stintv1.RefusedLaunch, version uint64) {
	l.role.stale[l.node] = struct{}{}
	if refused == nil {
		for _, t := range l.tasks {
			t.launching, s.written[t.entry] = false, version
		}
		return
	}
	if l.onQuota && strings.HasPrefix(refused.GetMessage(), "quota:") {
		l.onQuota = false
		l.setTier(string(job.Preemptible))
		s.batch.launches = append(s.batch.launches, l)
		return
	}
	for _, t := range l.tasks {
		s.untrack(t)
		if t.IsExecutor {
			s.strand(t, refused.GetMessage())
			continue
		}
		g, state, reason := group{declared: t.Group != ""}, s.droppedState(), schema.Reason("REASON_INVALID_OFFERS")
		switch refused.GetCode() {
		case connect.CodeInvalidArgument.String():
			state, reason = schema.Invalid, g.reason("INVALID")
		case connect.CodePermissionDenied.String():
			state, reason = schema.Invalid, g.reason("UNAUTHORIZED")
		}
		s.refuseTasks([]schema.TaskInfo{{TaskID: t.TaskID, AgentID: schema.ID(t.Node)}}, state, reason, refused.GetMessage())
	}
	// The next round offers the node again. At once, a refusal that recurs would make the framework spin.
	delete(l.role.stale, l.node)
	delete(l.role.filters, l.node)
}

// refuseTasks tells of tasks that never were. As in Mesos, that is said once and needs no acknowledgement.
func (s *session) refuseTasks(tasks []schema.TaskInfo, state schema.TaskState, reason schema.Reason, message string) {
	for _, info := range tasks {
		s.sendStatus(schema.TaskStatus{TaskID: info.TaskID, AgentID: info.AgentID, State: state, Source: "SOURCE_MASTER", Reason: reason, Message: message, Timestamp: timestampNow()})
	}
}

func (s *session) droppedState() schema.TaskState { return s.aware(schema.Dropped) }

// aware returns TASK_LOST in place of the finer states, to a framework that does not know those.
func (s *session) aware(state schema.TaskState) schema.TaskState {
	if has(&s.info, "PARTITION_AWARE") {
		return state
	}
	return schema.Lost
}
