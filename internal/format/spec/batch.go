package spec

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// dependencyType is a job's name, or a mapping that says more.
func dependencyType() strict.Type[job.Dependency] {
	type d = job.Dependency
	key := strict.Scalar("job", job.ParseKey)
	when := strict.Convert(strict.Enum(job.WhenNames()...), job.WhenNamed)
	when.Encode = func(w job.When) any { return w.String() }
	object := strict.Object(nil,
		strict.NewField("job", key, func(d *d) *job.Key { return &d.Key },
			"The job to wait for.").Required(),
		strict.NewField("when", when, func(d *d) *job.When { return &d.When },
			"What to wait for: its success, which for a service is to be up; any other end; either; its start; or, for each instance, the success of its instance of that number. Unset, it is success.").KnownAs("on", "condition"),
		strict.NewField("instances", strict.String(), func(d *d) *string { return &d.Instances },
			"Waits only for these of its instances, such as 4 or 0-2,7."),
	)
	schema := object.Schema
	schema.Words, schema.Type = "job or mapping", []string{"string", "object"}
	encode := func(d d) any {
		if d.IsPlain() {
			return key.Encode(d.Key)
		}
		return object.Encode(d)
	}
	return strict.Type[d]{Schema: schema, Encode: encode, Decode: func(n strict.Node, into *d) error {
		if n.IsMap() {
			return object.Decode(n, into)
		}
		return key.Decode(n, &into.Key)
	}}
}

func checkpointType() strict.Type[*job.Checkpoint] {
	type c = job.Checkpoint
	signal := strict.Scalar("signal", job.ParseSignal)
	signal.Show = func(s job.Signal) string { return string(s) }
	return strict.Pointer(strict.Object(func() c { return *job.NewCheckpoint() },
		strict.NewField("signal", signal, func(c *c) *job.Signal { return &c.Signal },
			"The signal that warns."),
		strict.NewField("before", strict.Duration(), func(c *c) *time.Duration { return &c.Before },
			"The time from the warning to the stop. A preemption or a drain waits at most 5m."),
		strict.NewField("to", strict.Enum(job.ToMain, job.ToSteps, job.ToAll), func(c *c) *job.Target { return &c.To },
			"Who gets it: the process that the command started, those of the task's steps, or every process."),
	))
}

func notifyType() strict.Type[*job.Notify] {
	type n = job.Notify
	return strict.Pointer(strict.Object(func() n { return *job.NewNotify() },
		strict.NewField("when", strict.List(strict.Enum(job.AtStart, job.AtEnd, job.AtFailure)), func(n *n) *[]job.Occasion { return &n.When },
			"What to tell of. A failure is any end but a success.").KnownAs("on"),
		strict.NewField("mail", strict.String(), func(n *n) *string { return &n.Mail },
			"Sends each notice to this address too, which must be in one of the cluster's mail domains.").KnownAs("email", "to"),
	))
}

// finishBatch settles the fields that depend on whether another was stated.
func finishBatch(n strict.Node, spec *job.Spec) error {
	stated := func(name string) bool {
		value, found := n.Get(name)
		return found && !value.IsNull()
	}
	if len(spec.Policy.RetryOn) > 0 && !stated("maxFailures") {
		spec.Policy.MaxFailures = job.TriesWithRetryOn
	}
	if spec.Indices == nil {
		return nil
	}
	if stated("instances") {
		return job.ErrInstancesBesideIndices
	}
	if len(spec.Groups) == 0 {
		spec.SetIndices(spec.Indices)
	}
	return nil
}

// opposite is a flag that is kept as its negation, so that it is true by default.
func opposite() strict.Type[bool] {
	t := strict.Convert(strict.Bool(), func(set bool) bool { return !set })
	t.Encode = func(kept bool) any { return !kept }
	t.Show = func(kept bool) string { return strict.Bool().Show(!kept) }
	return t
}
