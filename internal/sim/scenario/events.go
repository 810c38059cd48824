package scenario

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// event has the fields of every kind of event. Exactly one of them is a verb.
type event struct {
	at                      time.Duration
	documents               []strict.Node
	behaviour               workload.Behaviour
	job                     job.Key
	instances               job.Instances
	to                      *int
	nodes                   []string
	timeout                 time.Duration
	resources               resource.Resources
	failover                workload.Failover
	snapshot                bool
	clock                   time.Duration
	attributes              map[string][]string
	lasts                   *time.Duration
	all, rerun, keepStarted bool
}

const (
	verbApply     = "apply"
	verbFailover  = "failover"
	verbSnapshot  = "snapshot"
	verbUnhealthy = "unhealthy"
	verbClock     = "clock"
)

var (
	jobVerbs = []workload.JobVerb{
		workload.Kill, workload.Restart, workload.Scale, workload.RunCron, workload.Hold, workload.Release,
		workload.Pause, workload.Resume, workload.Abort, workload.RollBack, workload.Pulse,
	}
	commandVerbs = []workload.NodeVerb{workload.Schedule, workload.Cordon, workload.Drain, workload.Return, workload.Remove}
	changeVerbs  = []workload.NodeVerb{workload.Down, workload.Crash, workload.Up, workload.Broken, workload.Revocable}
)

// verbsOf lists, for each field that is no verb, the verbs that it goes with.
var verbsOf = map[string][]string{
	"startsIn":       {verbApply},
	"runsFor":        {verbApply},
	"stopsIn":        {verbApply},
	"exits":          {verbApply},
	"fetchesFor":     {verbApply},
	"rerun":          {verbApply},
	"keepStarted":    {verbApply},
	"all":            {string(workload.Restart)},
	"for":            {verbUnhealthy},
	"attributes":     {string(workload.Up)},
	"instances":      {string(workload.Kill), string(workload.Restart), string(workload.Hold), string(workload.Release), verbUnhealthy},
	"to":             {string(workload.Scale)},
	"timeout":        {string(workload.Drain)},
	"resources":      {string(workload.Up), string(workload.Revocable)},
	"reconnectAfter": {verbFailover},
	"reconnectOver":  {verbFailover},
}

func eventType() strict.Type[event] {
	type e = event
	duration, spans := durationType(), spansType()
	fields := []strict.Field[e]{
		strict.NewField("at", duration, func(e *e) *time.Duration { return &e.at }, "It is the time from the start, such as 0s or 5m.").Required(),
		strict.NewField(verbApply, strict.List(strict.Raw()), func(e *e) *[]strict.Node { return &e.documents }, "Documents, applied all or none."),
		strict.NewField("startsIn", spans, func(e *e) *[]time.Duration { return &e.behaviour.StartsIn }, "From STARTING to RUNNING."),
		strict.NewField("runsFor", spans, func(e *e) *[]time.Duration { return &e.behaviour.RunsFor }, "From RUNNING to the exit."),
		strict.NewField("stopsIn", spans, func(e *e) *[]time.Duration { return &e.behaviour.StopsIn }, "From being told to stop to being gone."),
		strict.NewField("exits", strict.List(strict.Int()), func(e *e) *[]int { return &e.behaviour.Exits }, "The exit code."),
		strict.NewField("fetchesFor", spans, func(e *e) *[]time.Duration { return &e.behaviour.FetchesFor }, "How long its start makes progress."),
		strict.NewField("rerun", strict.Bool(), func(e *e) *bool { return &e.rerun }, "As --rerun."),
		strict.NewField("keepStarted", strict.Bool(), func(e *e) *bool { return &e.keepStarted }, "As --keep-started."),
		strict.NewField("all", strict.Bool(), func(e *e) *bool { return &e.all }, "As --all."),
		strict.NewField(verbUnhealthy, strict.Scalar("job", job.ParseKey), func(e *e) *job.Key { return &e.job }, "A job."),
		strict.NewField("for", strict.Pointer(duration), func(e *e) **time.Duration { return &e.lasts }, "How long it lasts."),
		strict.NewField("attributes", attributesType(), func(e *e) *map[string][]string { return &e.attributes }, "What the nodes now have."),
		strict.NewField("instances", strict.Scalar("instances", job.ParseInstances), func(e *e) *job.Instances { return &e.instances }, "Only these."),
		strict.NewField("to", strict.Pointer(strict.Int()), func(e *e) **int { return &e.to }, "The number of instances."),
		strict.NewField("timeout", duration, func(e *e) *time.Duration { return &e.timeout }, "When the drain forces."),
		strict.NewField("resources", resourcesType(), func(e *e) *resource.Resources { return &e.resources }, "What the nodes now offer."),
		strict.NewField(verbFailover, duration, func(e *e) *time.Duration { return &e.failover.Gap }, "How long there is no leader."),
		strict.NewField("reconnectAfter", duration, func(e *e) *time.Duration { return &e.failover.ReconnectAfter }, "When the first agent is back."),
		strict.NewField("reconnectOver", duration, func(e *e) *time.Duration { return &e.failover.ReconnectOver }, "How much later the last is."),
		strict.NewField(verbClock, strict.Scalar("duration", parseOffset), func(e *e) *time.Duration { return &e.clock }, "How far the leader's clock is ahead."),
		strict.NewField(verbSnapshot, strict.Bool(), func(e *e) *bool { return &e.snapshot }, "Compacts the log."),
	}
	for _, verb := range jobVerbs {
		fields = append(fields, strict.NewField(string(verb), strict.Scalar("job", job.ParseKey), func(e *e) *job.Key { return &e.job }, "A job."))
	}
	for _, verb := range slices.Concat(commandVerbs, changeVerbs) {
		fields = append(fields, strict.NewField(string(verb), strict.List(strict.String()), func(e *e) *[]string { return &e.nodes }, "Nodes."))
	}
	return strict.Object(nil, fields...)
}

func decodeEvent(t strict.Type[event], n strict.Node) (workload.Event, error) {
	var read event
	if err := t.Decode(n, &read); err != nil {
		return workload.Event{}, err
	}
	verb, err := verbOf(n)
	if err != nil {
		return workload.Event{}, err
	}
	action, err := read.action(verb)
	return workload.Event{At: read.at, Line: n.Position().Line, Action: action}, err
}

// verbOf returns an event's one verb, and checks that its other fields go with it.
func verbOf(n strict.Node) (verb strict.Entry, err error) {
	entries, err := n.Entries()
	if err != nil {
		return verb, err
	}
	for _, entry := range entries {
		switch {
		case entry.Name == "at" || verbsOf[entry.Name] != nil:
		case verb.Name != "":
			return verb, entry.Key.Errorf("an event does one thing, and this has both %s and %s; make it two events", verb.Name, entry.Name)
		case entry.Value.IsNull():
			return verb, entry.Key.Errorf("%s has no value; check the indentation of what follows it", entry.Name)
		default:
			verb = entry
		}
	}
	if verb.Name == "" {
		return verb, n.Errorf("this event does nothing; add apply, kill, drain, nodeDown, nodeUp, failover or another action")
	}
	for _, entry := range entries {
		if verbs := verbsOf[entry.Name]; verbs != nil && !slices.Contains(verbs, verb.Name) {
			return verb, entry.Key.Errorf("%s goes with %s, not with %s; remove it", entry.Name, strings.Join(verbs, " or "), verb.Name)
		}
	}
	return verb, nil
}

func (e *event) action(verb strict.Entry) (workload.Action, error) {
	jobVerb, nodeVerb := workload.JobVerb(verb.Name), workload.NodeVerb(verb.Name)
	switch {
	case verb.Name == verbFailover:
		return e.failover, nil
	case verb.Name == verbClock:
		return workload.SetClock{Ahead: e.clock}, nil
	case verb.Name == verbSnapshot && !e.snapshot:
		return nil, verb.Value.Errorf("write true, or remove the event")
	case verb.Name == verbSnapshot:
		return workload.Snapshot{}, nil
	case verb.Name == verbUnhealthy:
		return workload.Unhealthy{Job: e.job, Instances: e.instances, For: *cmp.Or(e.lasts, new(workload.Never))}, nil
	case e.rerun && e.keepStarted:
		return nil, verb.Key.Errorf("rerun and keepStarted exclude each other; keep one")
	case jobVerb == workload.Scale && e.to == nil:
		return nil, verb.Value.Errorf("add the number of instances, as in `to: 3`")
	case slices.Contains(jobVerbs, jobVerb):
		return workload.JobCommand{Verb: jobVerb, Job: e.job, Instances: e.instances, All: e.all, To: *cmp.Or(e.to, new(0))}, nil
	case len(e.documents) == 0 && len(e.nodes) == 0:
		return nil, verb.Value.Errorf("the list is empty; fill it, or remove the event")
	case verb.Name == verbApply:
		return e.apply()
	case slices.Contains(commandVerbs, nodeVerb):
		return workload.NodeCommand{Verb: nodeVerb, Nodes: e.nodes, Timeout: e.timeout}, nil
	case nodeVerb == workload.Revocable && e.resources == nil:
		return nil, verb.Value.Errorf("add the estimate, as in `resources: {cpus: 2}`")
	case nodeVerb == workload.Up && e.resources != nil:
		e.resources = withPorts(e.resources)
	}
	return workload.NodeChange{Verb: nodeVerb, Nodes: e.nodes, Resources: e.resources, Attributes: e.attributes}, nil
}

func (e *event) apply() (workload.Action, error) {
	apply := workload.Apply{Behaviour: e.behaviour, Documents: make([]document.Document, len(e.documents))}
	if len(e.behaviour.Exits) > 0 && len(e.behaviour.RunsFor) == 0 {
		apply.Behaviour.RunsFor = []time.Duration{0}
	}
	var invalid error
	for i, n := range e.documents {
		var err error
		apply.Documents[i], err = spec.Decode(n)
		if placed, ok := errors.AsType[*strict.Error](err); ok && placed.UnknownField {
			return nil, err
		}
		if spec := apply.Documents[i].Job; spec != nil && e.rerun {
			spec.IfStarted = job.Rerun
		} else if spec != nil && e.keepStarted {
			spec.IfStarted = job.KeepStarted
		}
		// The event's line is reported with the refusal, in place of the value's.
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			invalid = cmp.Or(invalid, error(refused))
		} else if err != nil {
			return nil, err
		}
	}
	if invalid != nil {
		return workload.Invalid{Err: invalid}, nil
	}
	return apply, nil
}
