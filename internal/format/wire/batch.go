package wire

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// fromBatch adds the fields that say when a job's tasks start, and start again.
func fromBatch(spec *job.Spec, message *stintv1.JobSpec) {
	p := &spec.Policy
	message.MaxRunning, message.RetryOn, message.Hold, message.Nice = narrow(p.MaxRunning), p.RetryOn, spec.Hold, narrow(spec.Config.Nice)
	if spec.Indices != nil {
		message.Instances, message.Indices = nil, spec.Indices.Stepped()
	}
	if p.NoRerun {
		message.Rerun = new(false)
	}
	if p.Begin != 0 {
		message.Begin = &timestamppb.Timestamp{Seconds: int64(p.Begin)}
	}
	if c := spec.Config.Checkpoint; c != nil {
		message.Checkpoint = &stintv1.Checkpoint{Signal: string(c.Signal), Before: durationpb.New(c.Before), To: string(c.To)}
	}
	if n := p.Notify; n != nil {
		message.Notify = &stintv1.Notify{When: each(n.When, func(o job.Occasion) string { return string(o) }), Mail: n.Mail}
	}
	if !slices.ContainsFunc(p.After, func(d job.Dependency) bool { return !d.IsPlain() }) {
		message.After = each(p.After, job.Dependency.String)
		return
	}
	message.Dependencies = each(p.After, func(d job.Dependency) *stintv1.Dependency {
		return &stintv1.Dependency{Job: d.Key.String(), When: d.When.String(), Instances: d.Instances}
	})
}

// setBatch is the inverse of fromBatch. It follows setGroups.
func setBatch(spec *job.Spec, message *stintv1.JobSpec) (err error) {
	p := &spec.Policy
	p.MaxRunning, p.NoRerun, p.Begin = int(message.GetMaxRunning()), message.Rerun != nil && !message.GetRerun(), ToMoment(message.GetBegin())
	spec.Hold, spec.Config.Nice = message.GetHold(), int(message.GetNice())
	if len(message.GetRetryOn()) > 0 {
		if p.RetryOn = message.GetRetryOn(); message.MaxFailures == nil {
			p.MaxFailures = job.TriesWithRetryOn
		}
	}
	if n := message.GetNotify(); n != nil {
		p.Notify = job.NewNotify()
		if p.Notify.Mail = n.GetMail(); len(n.GetWhen()) > 0 {
			p.Notify.When = each(n.GetWhen(), func(name string) job.Occasion { return job.Occasion(name) })
		}
	}
	if m := message.GetCheckpoint(); m != nil {
		c := job.NewCheckpoint()
		setDuration(&c.Before, m.GetBefore())
		setText(&c.To, m.GetTo())
		if c.Signal, err = job.ParseSignal(cmp.Or(m.GetSignal(), string(c.Signal))); err != nil {
			return refusal.Field("checkpoint.signal", "%v", err)
		}
		spec.Config.Checkpoint = c
	}
	plain := each(message.GetAfter(), func(key string) *stintv1.Dependency { return &stintv1.Dependency{Job: key} })
	for i, d := range append(plain, message.GetDependencies()...) {
		key, err := job.ParseKey(d.GetJob())
		if err != nil {
			return refusal.Field(fmt.Sprintf("after[%d]", i), "%v", err)
		}
		p.After = append(p.After, job.Dependency{Key: key, When: job.WhenNamed(d.GetWhen()), Instances: d.GetInstances()})
	}
	switch spec.Indices, err = ToInstances("indices", message.GetIndices()); {
	case spec.Indices == nil:
	case message.Instances != nil:
		return job.ErrInstancesBesideIndices
	case len(spec.Groups) == 0:
		spec.SetIndices(spec.Indices)
	}
	return err
}

// ToMoment rounds a time up, so that nothing starts early. Unset is 0.
func ToMoment(t *timestamppb.Timestamp) job.Moment {
	if t.GetNanos() > 0 {
		return job.Moment(t.GetSeconds() + 1)
	}
	return job.Moment(t.GetSeconds())
}
