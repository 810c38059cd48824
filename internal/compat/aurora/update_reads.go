package aurora

import (
	"cmp"
	"slices"
	"strconv"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// maxDetailed bounds the updates whose details one answer gathers.
const maxDetailed = 1000

func lastChange(u *stintv1.Update) int64 {
	if len(u.History) == 0 {
		return millis(u.Started)
	}
	return millis(u.History[len(u.History)-1].Time)
}

func sentRequest(u *stintv1.Update) *schema.JobUpdateRequest {
	return schema.Unpack[schema.JobUpdateRequest](u.Annotations[requestAnnotation])
}

func updateSummary(u *stintv1.Update) *schema.JobUpdateSummary {
	summary := &schema.JobUpdateSummary{
		Key: &schema.JobUpdateKey{Job: keyOf(u.Job), ID: strconv.FormatUint(u.Id, 10)}, User: u.User,
		State: &schema.JobUpdateState{Status: schema.Named[schema.JobUpdateStatus](u.State), CreatedTimestampMs: millis(u.Started), LastModifiedTimestampMs: lastChange(u)},
	}
	if sent := sentRequest(u); sent != nil {
		summary.Metadata = sent.Metadata
	} else {
		summary.Metadata = describeAnnotations(u.Annotations)
	}
	return summary
}

// findUpdates returns the updates that match, those that changed last first.
func (c *call) findUpdates(query *schema.JobUpdateQuery) (found []*stintv1.Update, err error) {
	if err := checkWindow(query.Offset, query.Limit); err != nil {
		return nil, err
	}
	key, jobKey, statuses := valueOf(query.Key), valueOf(query.JobKey), filterOf(query.UpdateStatuses)
	patterns := []schema.JobKey{valueOf(key.Job), jobKey, {Role: query.Role}}
	request := &stintv1.ListUpdatesRequest{PageSize: pageSize}
	for _, pattern := range patterns {
		if name, err := keyText(&pattern); err == nil {
			request.Job = name
		}
		request.Role = cmp.Or(request.Role, pattern.Role)
	}
	err = eachPage(c, c.Updates.ListUpdates, request, &request.PageToken, func(page *stintv1.ListUpdatesResponse) bool {
		for _, u := range page.Updates {
			if (key.ID == "" || key.ID == strconv.FormatUint(u.Id, 10)) && cmp.Or(query.User, u.User) == u.User &&
				statuses.allows(schema.Named[schema.JobUpdateStatus](u.State)) &&
				!slices.ContainsFunc(patterns, func(pattern schema.JobKey) bool { return !matchesKey(pattern, u.Job) }) {
				found = append(found, u)
			}
		}
		return len(found) <= maxListed
	})
	if err != nil && !notFound(err) {
		return nil, err
	}
	if err := checkListed(len(found), "updates", "ask for one role, job or status"); err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, func(a, b *stintv1.Update) int { return cmp.Compare(lastChange(b), lastChange(a)) })
	found = found[min(int(query.Offset), len(found)):]
	return found[:min(int(cmp.Or(query.Limit, maxListed)), len(found))], nil
}

func (c *call) getJobUpdateSummaries(args *schema.SummariesArgs) (*schema.Result, error) {
	found, err := c.findUpdates(&args.JobUpdateQuery)
	if err != nil {
		return nil, err
	}
	result := new(schema.GetJobUpdateSummariesResult)
	for _, u := range found {
		result.UpdateSummaries = append(result.UpdateSummaries, *updateSummary(u))
	}
	return &schema.Result{GetJobUpdateSummariesResult: result}, nil
}

// getJobUpdateDetails takes a query, or from older clients one update's key.
func (c *call) getJobUpdateDetails(args *schema.DetailsArgs) (*schema.Result, error) {
	query, byKey := valueOf(args.Query), args.Key.ID != ""
	if byKey {
		query.Key = &args.Key
	}
	found, err := c.findUpdates(&query)
	switch {
	case err != nil:
		return nil, err
	case byKey && len(found) == 0:
		return nil, invalid("the job has no update %.40q; getJobUpdateSummaries shows those that it has", args.Key.ID)
	case len(found) > maxDetailed:
		return nil, invalid("%d updates match, and details are given for %d at a time; give the query a limit", len(found), maxDetailed)
	}
	result := &schema.GetJobUpdateDetailsResult{DetailsList: make([]schema.JobUpdateDetails, len(found))}
	for i, u := range found {
		if result.DetailsList[i], err = c.updateDetails(u); err != nil {
			return nil, err
		}
	}
	if byKey {
		result.Details = &result.DetailsList[0]
	}
	return &schema.Result{GetJobUpdateDetailsResult: result}, nil
}

func (c *call) updateDetails(listed *stintv1.Update) (details schema.JobUpdateDetails, err error) {
	full, err := c.Updates.GetUpdate(c.ctx, &stintv1.GetUpdateRequest{Job: listed.Job, Id: listed.Id, WithSteps: true})
	if err != nil {
		return details, err
	}
	u := full.Update
	instructions, err := c.instructions(u, full.Steps)
	details.Update = &schema.JobUpdate{Summary: updateSummary(u), Instructions: instructions}
	for _, change := range u.History {
		details.UpdateEvents = append(details.UpdateEvents, schema.JobUpdateEvent{
			Status: schema.Named[schema.JobUpdateStatus](change.State), TimestampMs: millis(change.Time), User: unlessZero(change.User), Message: unlessZero(change.Message),
		})
	}
	details.InstanceEvents = instanceEvents(full.Steps)
	return details, err
}

func instanceEvents(steps []*stintv1.UpdateStep) (events []schema.JobInstanceUpdateEvent) {
	for _, step := range steps {
		add := func(pass *stintv1.UpdatePass, began, done, failed schema.JobUpdateAction) {
			if pass != nil {
				events = append(events, schema.JobInstanceUpdateEvent{InstanceID: int32(step.Instance), TimestampMs: millis(pass.Began), Action: began})
			}
			if pass.GetFailed() {
				done = failed
			}
			if pass.GetEnded() != nil {
				events = append(events, schema.JobInstanceUpdateEvent{InstanceID: int32(step.Instance), TimestampMs: millis(pass.Ended), Action: done})
			}
		}
		add(step.Forward, schema.InstanceUpdating, schema.InstanceUpdated, schema.InstanceUpdateFailed)
		add(step.Back, schema.InstanceRollingBack, schema.InstanceRolledBack, schema.InstanceRollbackFailed)
	}
	slices.SortStableFunc(events, func(a, b schema.JobInstanceUpdateEvent) int { return cmp.Compare(a.TimestampMs, b.TimestampMs) })
	return events
}

// instructions gives an update that no longer has its steps all the instances of its two versions.
func (c *call) instructions(u *stintv1.Update, steps []*stintv1.UpdateStep) (*schema.JobUpdateInstructions, error) {
	instructions := &schema.JobUpdateInstructions{Settings: updateSettings(u)}
	before, after := map[uint32][]schema.Range{}, []schema.Range(nil)
	var versions []uint32
	for _, step := range steps {
		if !step.Addition {
			if before[step.FromVersion] == nil {
				versions = append(versions, step.FromVersion)
			}
			before[step.FromVersion] = extend(before[step.FromVersion], step.Instance)
		}
		if !step.Removal {
			after = extend(after, step.Instance)
		}
	}
	if len(steps) == 0 {
		versions = []uint32{u.FromVersion}
	}
	for _, version := range versions {
		if side, err := c.side(u.Job, version, before[version]); err != nil {
			return nil, err
		} else if side != nil {
			instructions.InitialState = append(instructions.InitialState, *side)
		}
	}
	var err error
	if len(steps) == 0 || after != nil {
		instructions.DesiredState, err = c.side(u.Job, u.ToVersion, after)
	}
	return instructions, err
}

// side returns a version with some instances, or with none all of its own. It is nil if it has none or is forgotten.
func (c *call) side(key string, version uint32, instances []schema.Range) (*schema.InstanceTaskConfig, error) {
	found, err := c.Updates.GetVersion(c.ctx, &stintv1.GetVersionRequest{Job: key, Version: version})
	switch {
	case notFound(err):
		return nil, nil
	case err != nil || instances == nil && found.Version.Instances == 0:
		return nil, err
	case instances == nil:
		instances = []schema.Range{{Last: found.Version.Instances - 1}}
	}
	return &schema.InstanceTaskConfig{Task: taskConfig(found.Spec), Instances: instances}, nil
}

// updateSettings returns those that were sent, or else describes the update's policy.
func updateSettings(u *stintv1.Update) *schema.JobUpdateSettings {
	if sent := sentRequest(u); sent != nil {
		return sent.Settings
	}
	p := u.Policy
	settings := &schema.JobUpdateSettings{
		UpdateGroupSize: p.Batch[0], MaxPerInstanceFailures: p.MaxInstanceFailures, MaxFailedInstances: p.MaxFailedInstances, RollbackOnFailure: p.GetRollback(),
		MinWaitInInstanceRunningMs: int32(p.Watch.AsDuration().Milliseconds()), BlockIfNoPulsesAfterMs: unlessZero(int32(p.Pulse.AsDuration().Milliseconds())),
		WaitForBatchCompletion: p.Strategy == string(job.Batches) || len(p.Batch) > 1 || p.PauseAfterBatch, SlaAware: new(true), UpdateStrategy: new(schema.JobUpdateStrategy),
	}
	switch strategy := settings.UpdateStrategy; {
	case len(p.Batch) > 1:
		strategy.VarBatchStrategy = &schema.VariableBatchJobUpdateStrategy{GroupSizes: p.Batch, AutopauseAfterBatch: p.PauseAfterBatch}
	case settings.WaitForBatchCompletion:
		strategy.BatchStrategy = &schema.BatchJobUpdateStrategy{GroupSize: p.Batch[0], AutopauseAfterBatch: p.PauseAfterBatch}
	default:
		strategy.QueueStrategy = &schema.QueueJobUpdateStrategy{GroupSize: p.Batch[0]}
	}
	return settings
}
