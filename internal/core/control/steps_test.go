package control

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// perform takes one step of a transcript:
//
//	node NAME...                    agents connect
//	disconnect NODE                 one goes
//	drain NODE [TIMEOUT]
//	service|batch|cron JOB N SETTING...
//	update JOB COMMAND              a service gets a new command
//	restart JOB
//	run NODE TASK...                tasks are placed, and come up
//	STATE TASK...                   an agent reports; UNHEALTHY is a state here
//	cluster full|roomy              whether replacements find room
//	wait DURATION
func (s *stage) perform(words []string) {
	switch verb, subject := words[0], words[1]; verb {
	case "node":
		for _, name := range words[1:] {
			s.do(state.PutNode{Machine: state.Machine{Name: name}})
			s.controller.Connected(s.state.NodeByName(name).ID)
		}
	case "disconnect":
		s.controller.Disconnected(s.state.NodeByName(subject).ID, s.writer.Now())
	case "drain":
		drain := state.SetMaintenance{Node: s.state.NodeByName(subject).ID, Mode: state.Draining}
		if len(words) > 2 {
			drain.DrainBy = s.writer.Now().Add(must(time.ParseDuration(words[2])))
		}
		s.do(drain)
	case "service", "batch", "cron":
		s.submit(job.NewSpec(keyOf(subject), job.Kind(verb)), must(strconv.Atoi(words[2])), words[3:])
	case "update":
		s.update(s.state.JobByKey(keyOf(subject)), words[2])
	case "restart":
		j := s.state.JobByKey(keyOf(subject))
		s.do(state.MarkRestart{Job: j.ID, Instances: j.Instances()})
	case "run":
		n := s.state.NodeByName(subject)
		for _, name := range words[2:] {
			s.do(state.Place{Placements: []state.Placement{{Task: taskOf(name), Node: n.ID, Epoch: n.Epoch}}})
		}
		s.report("RUNNING", words[2:])
	case "cluster":
		s.setFull(subject == "full")
	case "wait":
		s.wait(must(time.ParseDuration(subject)))
	default:
		s.report(verb, words[1:])
	}
}

func keyOf(name string) job.Key { return job.Key{Role: "a", Env: "dev", Name: name} }

func taskOf(name string) state.TaskID { return state.TaskID(must(strconv.Atoi(name[1:]))) }

func (s *stage) report(name string, tasks []string) {
	var transition state.Transition
	switch transition.To, _ = job.ParseState(name); name {
	case "UNHEALTHY":
		transition.To, transition.Reason = job.Starting, job.ReasonUnhealthy
	case "FINISHED", "FAILED":
		transition.Reason = job.ReasonExited
	}
	for _, task := range tasks {
		transition.Task = taskOf(task)
		s.do(state.Move{Transitions: []state.Transition{transition}})
	}
}

func (s *stage) submit(spec job.Spec, instances int, settings []string) {
	policy := &spec.Policy
	for _, setting := range settings {
		switch name, value, _ := strings.Cut(setting, "="); name {
		case "gang":
			policy.Gang = true
		case "after":
			policy.After = []job.Dependency{{Key: keyOf(value)}}
		case "maxFailures":
			policy.MaxFailures = must(strconv.Atoi(value))
		case "surge":
			policy.Availability.Surge = must(strconv.Atoi(value))
		case "every":
			policy.Cron.Schedule = "*/" + strings.TrimSuffix(value, "m") + " * * * *"
		case "onOverlap":
			policy.Cron.OnOverlap = job.Overlap(value)
		default:
			s.t.Fatalf("%s is no setting", name)
		}
	}
	spec.Config.Queue, spec.Config.NoDefaultResources = "root.default", true
	j := s.define(spec, instances, "v1")
	if spec.Kind != job.Cron {
		s.do(state.StartRun{Job: j.ID, AwaitsJobs: len(policy.After) > 0}, state.SetInstances{Job: j.ID, Instances: j.Instances(), Config: j.Config()})
	}
}

func (s *stage) define(spec job.Spec, instances int, command string) *state.Job {
	spec.Config.Command.Shell = command
	s.do(state.DefineConfig{Role: spec.Key.Role, User: spec.Key.Name, Config: spec.Config})
	s.do(state.PutJob{Key: spec.Key, JobKind: spec.Kind, Policy: spec.Policy, Groups: state.OneGroup(s.state.Counters().LastConfig, instances)})
	return s.state.JobByKey(spec.Key)
}

func (s *stage) update(j *state.Job, command string) {
	plan := PlanUpdate(s.state, j, j.Size(), func(state.ConfigID) bool { return false }, nil)
	begin := state.StartUpdate{Job: j.ID, From: j.Version, Surge: j.Policy.Availability.Surge}
	begin.Plan = plan.Steps(s.state, s.define(s.state.Spec(j, j.Definition), j.Size(), command).Config())
	s.do(begin)
}

// The stage is its controller's scheduler.

func (s *stage) MakeRoom(key state.InstanceKey, next state.ConfigID) bool {
	if s.full {
		s.asked[key] = next
	}
	return !s.full
}

func (s *stage) CancelRoom(key state.InstanceKey) {
	delete(s.asked, key)
	s.say("room for instance", strconv.Itoa(int(key.Number())), "is no longer sought")
}

func (*stage) WhyNoRoom(state.InstanceKey) string { return "the cluster is full" }

func (*stage) InTheWay(state.InstanceKey, state.ConfigID, func(state.InstanceKey) bool) ([]state.TaskID, error) {
	return nil, nil
}

func (s *stage) setFull(full bool) {
	if s.full = full; full {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(s.asked)) {
		task, _ := s.state.ActiveTask(key)
		s.do(state.Allocate{Allocations: []state.Allocation{{Instance: key, Node: task.Node, Config: s.asked[key]}}})
	}
	clear(s.asked)
}
