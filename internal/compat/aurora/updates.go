package aurora

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// requestAnnotation holds an update's settings and metadata as they were sent.
const requestAnnotation = "aurora.request"

// updateSpec translates an update's request, and returns the instances that it is limited to.
func updateSpec(request *schema.JobUpdateRequest) (*stintv1.JobSpec, job.Instances, error) {
	switch {
	case request.TaskConfig == nil || request.Settings == nil:
		return nil, nil, invalid("the request needs both a taskConfig and settings")
	case !request.TaskConfig.IsService:
		return nil, nil, invalid("taskConfig.isService is not set, and only a service can be updated; use createJob or scheduleCronJob")
	}
	spec, err := taskSpec(request.TaskConfig, request.InstanceCount)
	if err != nil {
		return nil, nil, err
	}
	settings := request.Settings
	var spans []job.Span
	for _, r := range settings.UpdateOnlyTheseInstances {
		spans = append(spans, job.Span{First: uint32(r.First), Last: uint32(r.Last)})
	}
	only, err := job.NewInstances(spans)
	if err != nil {
		return nil, nil, invalid("settings.updateOnlyTheseInstances: %v", err)
	}
	// Aurora has no deadline, so the default one starts after all the waiting that was asked for.
	watch := time.Duration(settings.MinWaitInInstanceRunningMs) * time.Millisecond
	deadline := max(watch, 0) + max(spec.Availability.GetUpFor().AsDuration(), 0) + job.NewSpec(job.Key{}, job.Service).Policy.Update.Deadline
	spec.Update = &stintv1.UpdatePolicy{
		Watch: durationpb.New(watch), Deadline: durationpb.New(min(deadline, job.MaxDuration)),
		Pulse:               durationpb.New(time.Duration(valueOf(settings.BlockIfNoPulsesAfterMs)) * time.Millisecond),
		MaxInstanceFailures: min(settings.MaxPerInstanceFailures, job.MaxInstances), MaxFailedInstances: min(settings.MaxFailedInstances, job.MaxInstances),
		Rollback: &settings.RollbackOnFailure, Instances: only.String(),
	}
	setStrategy(spec.Update, settings)
	return spec, only, nil
}

func setStrategy(policy *stintv1.UpdatePolicy, settings *schema.JobUpdateSettings) {
	inBatches, sizes := settings.WaitForBatchCompletion, []int32{cmp.Or(settings.UpdateGroupSize, 1)}
	switch s := valueOf(settings.UpdateStrategy); {
	case s.QueueStrategy != nil:
		inBatches, sizes = false, []int32{s.QueueStrategy.GroupSize}
	case s.BatchStrategy != nil:
		inBatches, sizes, policy.PauseAfterBatch = true, []int32{s.BatchStrategy.GroupSize}, s.BatchStrategy.AutopauseAfterBatch
	case s.VarBatchStrategy != nil:
		inBatches, sizes, policy.PauseAfterBatch = true, s.VarBatchStrategy.GroupSizes, s.VarBatchStrategy.AutopauseAfterBatch
	}
	if policy.Strategy = string(job.Window); inBatches {
		policy.Strategy = string(job.Batches)
	}
	for _, size := range sizes {
		policy.Batch = append(policy.Batch, min(size, job.MaxInstances))
	}
}

func (c *call) startJobUpdate(args *schema.StartUpdateArgs) (*schema.Result, error) {
	request := &args.Request
	spec, _, err := updateSpec(request)
	if err != nil {
		return nil, err
	}
	existing, err := c.jobToChange(request.TaskConfig.Job)
	if _, active := errors.AsType[updating](err); active {
		return c.refuseSecondUpdate(request, existing.Job, err)
	} else if err != nil {
		return nil, err
	}
	// A configuration whose sets come in another order is no change, and must restart nothing.
	if running := sentConfig(existing.Spec); running != nil && schema.Equal(running, request.TaskConfig) {
		request.TaskConfig = running
		if spec, _, err = updateSpec(request); err != nil {
			return nil, err
		}
		spec.Annotations = existing.Spec.Annotations
	}
	keepQueue(spec, existing)
	started, err := c.Updates.StartUpdate(c.ctx, &stintv1.StartUpdateRequest{Spec: spec, Note: args.Message, Annotations: map[string]string{
		requestAnnotation: schema.Pack(schema.JobUpdateRequest{Settings: request.Settings, Metadata: request.Metadata}),
	}})
	if err != nil {
		return nil, c.unlessUpdating(spec.Job, err)
	} else if started.Update == nil {
		c.details = []string{"Job is unchanged by proposed update."}
		return nil, nil
	}
	c.details = started.Warnings
	return startResult(started.Update), nil
}

func startResult(u *stintv1.Update) *schema.Result {
	summary := updateSummary(u)
	return &schema.Result{StartJobUpdateResult: &schema.StartJobUpdateResult{Key: summary.Key, UpdateSummary: summary}}
}

// refuseSecondUpdate names the active update. A client that retried knows its own by the
// metadata, and looks for that under INVALID_REQUEST.
func (c *call) refuseSecondUpdate(request *schema.JobUpdateRequest, j *stintv1.Job, refusal error) (*schema.Result, error) {
	active, err := c.Updates.GetUpdate(c.ctx, &stintv1.GetUpdateRequest{Job: j.Job, Id: j.Update})
	if err != nil {
		return nil, err
	}
	result := startResult(active.Update)
	if len(request.Metadata) > 0 && schema.Equal(request.Metadata, result.StartJobUpdateResult.UpdateSummary.Metadata) {
		refusal = invalid("%v", refusal)
	}
	return result, refusal
}

// updateNumber returns the job and the number that a key names.
func updateNumber(key *schema.JobUpdateKey) (string, uint64, error) {
	name, err := keyText(key.Job)
	number, badID := strconv.ParseUint(key.ID, 10, 63)
	if err == nil && (badID != nil || number == 0) {
		err = invalid("key.id %.40q is no update's id; getJobUpdateSummaries shows those of job %s", key.ID, name)
	}
	return name, number, err
}

func (c *call) pauseJobUpdate(args *schema.SteerArgs) error {
	name, number, err := updateNumber(&args.Key)
	if err == nil {
		_, err = c.Updates.PauseUpdate(c.ctx, &stintv1.PauseUpdateRequest{Job: name, Id: number, Note: args.Message})
	}
	return inAurorasWords(err)
}

func (c *call) resumeJobUpdate(args *schema.SteerArgs) error {
	name, number, err := updateNumber(&args.Key)
	if err == nil {
		_, err = c.Updates.ResumeUpdate(c.ctx, &stintv1.ResumeUpdateRequest{Job: name, Id: number, Note: args.Message})
	}
	return inAurorasWords(err)
}

func (c *call) abortJobUpdate(args *schema.SteerArgs) error {
	name, number, err := updateNumber(&args.Key)
	if err == nil {
		_, err = c.Updates.AbortUpdate(c.ctx, &stintv1.AbortUpdateRequest{Job: name, Id: number, Note: args.Message})
	}
	return inAurorasWords(err)
}

func (c *call) rollbackJobUpdate(args *schema.RollbackArgs) error {
	name, number, err := updateNumber(&args.Key)
	if err == nil {
		_, err = c.Updates.RollBackUpdate(c.ctx, &stintv1.RollBackUpdateRequest{Job: name, Id: number, Note: args.Message})
	}
	return inAurorasWords(err)
}

// pulseJobUpdate answers FINISHED for any update that wants no pulse, whether it has ended or never did.
func (c *call) pulseJobUpdate(args *schema.PulseArgs) (*schema.Result, error) {
	name, number, err := updateNumber(&args.Key)
	if err == nil {
		_, err = c.Updates.PulseUpdate(c.ctx, &stintv1.PulseUpdateRequest{Job: name, Id: number})
	}
	status := schema.PulseOK
	if notFound(err) || connect.CodeOf(err) == connect.CodeFailedPrecondition {
		status = schema.PulseFinished
	} else if err != nil {
		return nil, err
	}
	return &schema.Result{PulseJobUpdateResult: &schema.PulseJobUpdateResult{Status: status}}, nil
}

func (c *call) getJobUpdateDiff(args *schema.DiffArgs) (*schema.Result, error) {
	request := &args.Request
	spec, only, err := updateSpec(request)
	if err == nil {
		err = check(spec)
	}
	if err != nil {
		return nil, err
	}
	var add, remove, update, unchanged configGroups
	count, next, same := uint32(request.InstanceCount), uint32(0), map[*schema.TaskConfig]bool{}
	chosen := func(instance uint32) bool { return len(only) == 0 || only.Contains(instance) }
	addBelow := func(end uint32) {
		for ; next < min(end, count); next++ {
			if chosen(next) {
				add.add(request.TaskConfig, next)
			}
		}
	}
	err = c.eachActive(request.TaskConfig.Job, func(instance uint32, config *schema.TaskConfig) {
		addBelow(instance)
		next = instance + 1
		if _, compared := same[config]; !compared {
			same[config] = schema.Equal(config, request.TaskConfig)
		}
		switch {
		case !chosen(instance), instance < count && same[config]:
			unchanged.add(config, instance)
		case instance >= count:
			remove.add(config, instance)
		default:
			update.add(config, instance)
		}
	})
	if err != nil {
		return nil, err
	}
	addBelow(count)
	return &schema.Result{GetJobUpdateDiffResult: &schema.GetJobUpdateDiffResult{Add: add.set(), Remove: remove.set(), Update: update.set(), Unchanged: unchanged.set()}}, nil
}
