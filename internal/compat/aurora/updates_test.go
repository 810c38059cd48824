package aurora

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func (c cluster) startUpdate(args schema.StartUpdateArgs) *schema.JobUpdateKey {
	c.T.Helper()
	return c.OK("startJobUpdate", args).StartJobUpdateResult.Key
}

func (c cluster) status(key *schema.JobUpdateKey) string {
	return schema.Name(c.Details(key).Update.Summary.State.Status)
}

func actionsOn(instance int32, details schema.JobUpdateDetails) string {
	events := slices.DeleteFunc(slices.Clone(details.InstanceEvents), func(e schema.JobInstanceUpdateEvent) bool { return e.InstanceID != instance })
	return each(events, func(e schema.JobInstanceUpdateEvent) any { return schema.Name(e.Action) })
}

func TestAServiceIsCreatedInGrowingBatchesWithPauses(t *testing.T) {
	t.Parallel()
	c, args := start(t), auroratest.Update(auroratest.Service("web", "serve"), 6)
	args.Message, args.Request.Metadata = "first", []schema.Metadata{{Key: "client", Value: "1"}}
	args.Request.Settings.UpdateStrategy = &schema.JobUpdateStrategy{
		VarBatchStrategy: &schema.VariableBatchJobUpdateStrategy{GroupSizes: []int32{1, 2, 3}, AutopauseAfterBatch: true},
	}
	key := c.startUpdate(args)
	c.run(web, 1)
	want(t, c.status(key), "ROLL_FORWARD_PAUSED")

	want(t, c.Expect(c.Call("startJobUpdate", args), schema.InvalidRequest, "active update").StartJobUpdateResult.Key, key)
	for method, during := range map[string]any{
		"startJobUpdate": auroratest.Update(args.Request.TaskConfig, 2), "createJob": auroratest.Job(args.Request.TaskConfig, 2), "killTasks": schema.KillArgs{Job: webKey},
		"restartShards": schema.RestartArgs{Job: webKey, ShardIDs: []int32{0}}, "addInstances": schema.AddArgs{Key: schema.InstanceKey{JobKey: &webKey}, Count: 1},
	} {
		c.Expect(c.Call(method, during), schema.JobUpdatingError, "active update")
	}
	c.refused("abortJobUpdate", schema.SteerArgs{Key: schema.JobUpdateKey{Job: &webKey, ID: "2"}}, "not active")
	c.refused("abortJobUpdate", schema.SteerArgs{Key: schema.JobUpdateKey{Job: &webKey, ID: "0"}}, "key.id")

	for _, batch := range []int{2, 3} {
		c.OK("resumeJobUpdate", schema.SteerArgs{Key: *key, Message: "go"})
		want(t, actionsOn(int32(2*batch-2), c.Details(key)), "INSTANCE_UPDATING")
		c.run(web, batch)
	}
	details := c.Details(key)
	want(t, each(details.UpdateEvents, func(e schema.JobUpdateEvent) any {
		return fmt.Sprint([]string{schema.Name(e.Status), valueOf(e.User), valueOf(e.Message)})
	}),
		"[ROLLING_FORWARD root first] [ROLL_FORWARD_PAUSED  paused after batch 1] [ROLLING_FORWARD root go] "+
			"[ROLL_FORWARD_PAUSED  paused after batch 2] [ROLLING_FORWARD root go] [ROLLED_FORWARD  all instances are updated]")
	want(t, details.Update.Summary.Metadata, args.Request.Metadata)
	want(t, details.Update.Instructions, &schema.JobUpdateInstructions{
		InitialState: []schema.InstanceTaskConfig{}, Settings: args.Request.Settings,
		DesiredState: &schema.InstanceTaskConfig{Task: args.Request.TaskConfig, Instances: []schema.Range{{Last: 5}}},
	})
	want(t, *c.OK("getJobUpdateDetails", schema.DetailsArgs{Key: *key}).GetJobUpdateDetailsResult.Details, details)
	want(t, c.as("eve").Details(key).Update.Summary.Metadata, nil)
}

func TestAFailedUpdateRollsBackAndTellsWhatItDid(t *testing.T) {
	t.Parallel()
	c := start(t)
	old := c.serve(2)
	key := c.startUpdate(auroratest.Update(auroratest.Service("web", "crash"), 2))
	c.stop(web, 1, job.Restarting)
	c.fail(web, job.Assigned)
	want(t, c.status(key), "ROLLING_BACK")
	c.run(web, 1)
	details := c.Details(key)
	want(t, c.status(key), "ROLLED_BACK")
	want(t, actionsOn(0, details), "INSTANCE_UPDATING INSTANCE_UPDATE_FAILED INSTANCE_ROLLING_BACK INSTANCE_ROLLED_BACK")
	want(t, actionsOn(1, details), "")
	want(t, details.Update.Instructions.InitialState, []schema.InstanceTaskConfig{{Task: old, Instances: []schema.Range{{Last: 1}}}})
	want(t, c.jobs()[0].TaskConfig, old)
}

func TestUpdatesArePulsedPausedAbortedRolledBackAndFound(t *testing.T) {
	t.Parallel()
	c, args := start(t), auroratest.Update(auroratest.Service("web", "serve"), 2)
	args.Request.Settings.BlockIfNoPulsesAfterMs = new(int32(3_600_000))
	first := c.startUpdate(args)
	pulse := func() schema.JobUpdatePulseStatus {
		return c.OK("pulseJobUpdate", schema.PulseArgs{Key: *first}).PulseJobUpdateResult.Status
	}
	want(t, c.status(first), "ROLL_FORWARD_AWAITING_PULSE")
	want(t, pulse(), schema.PulseOK)
	want(t, c.status(first), "ROLLING_FORWARD")
	c.OK("pauseJobUpdate", schema.SteerArgs{Key: *first})
	want(t, c.status(first), "ROLL_FORWARD_PAUSED")
	c.run(web, 1)
	c.OK("abortJobUpdate", schema.SteerArgs{Key: *first})
	second := c.startUpdate(args)
	want(t, pulse(), schema.PulseFinished)
	want(t, c.status(second), "ROLL_FORWARD_AWAITING_PULSE")
	c.OK("rollbackJobUpdate", schema.RollbackArgs{Key: *second})
	want(t, c.Details(first).Update.Instructions.DesiredState.Instances, []schema.Range{{Last: 1}})

	type query = schema.JobUpdateQuery
	for i, test := range []struct {
		query
		found string
	}{
		{query{Key: &schema.JobUpdateKey{}, JobKey: &schema.JobKey{}}, "2:ROLLED_BACK 1:ABORTED"},
		{query{Role: "www", User: "root", Limit: 1}, "2:ROLLED_BACK"},
		{query{JobKey: &webKey, Offset: 1}, "1:ABORTED"},
		{query{Key: first}, "1:ABORTED"},
		{query{Key: first, UpdateStatuses: []schema.JobUpdateStatus{schema.Named[schema.JobUpdateStatus]("ROLLED_BACK")}}, ""},
		{query{JobKey: keyOf("no/such/job")}, ""},
		{query{Role: "ml"}, ""},
		{query{User: "ann"}, ""},
	} {
		summaries := c.OK("getJobUpdateSummaries", schema.SummariesArgs{JobUpdateQuery: test.query}).GetJobUpdateSummariesResult.UpdateSummaries
		if found := each(summaries, func(s schema.JobUpdateSummary) any { return s.Key.ID + ":" + schema.Name(s.State.Status) }); found != test.found {
			t.Errorf("query %d found %q, want %q", i, found, test.found)
		}
	}
}

func TestAnUpdateChangesOnlyWhatItsDiffSays(t *testing.T) {
	t.Parallel()
	c := start(t)
	reordered := c.serve(3)
	slices.Reverse(reordered.Resources)
	want(t, c.Expect(c.Call("startJobUpdate", auroratest.Update(reordered, 3)), schema.OK, "unchanged"), nil)
	diff := func(args schema.StartUpdateArgs) string {
		d := c.OK("getJobUpdateDiff", schema.DiffArgs{Request: args.Request}).GetJobUpdateDiffResult
		return each([][]schema.ConfigGroup{d.Add, d.Remove, d.Update, d.Unchanged}, func(groups []schema.ConfigGroup) any {
			return "<" + each(groups, func(g schema.ConfigGroup) any { return g.Instances }) + ">"
		})
	}
	want(t, diff(auroratest.Update(reordered, 2)), "<> <[{2 2}]> <> <[{0 1}]>")

	canary := auroratest.Update(auroratest.Service("web", "serve better"), 5)
	canary.Request.Settings.UpdateOnlyTheseInstances = []schema.Range{{First: 2, Last: 3}}
	want(t, diff(canary), "<[{3 3}]> <> <[{2 2}]> <[{0 1}]>")
	key := c.startUpdate(canary)
	c.run(web, 1)
	c.stop(web, 1, job.Restarting)
	c.run(web, 1)
	want(t, c.status(key), "ROLLED_FORWARD")
	groups := c.OK("getConfigSummary", schema.JobArgs{Job: webKey}).ConfigSummaryResult.Summary.Groups
	want(t, groups[1], schema.ConfigGroup{Config: canary.Request.TaskConfig, Instances: []schema.Range{{First: 2, Last: 3}}})
}

func TestAnUpdateLeavesAJobInItsQueue(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.stint.Submit(`{"queues": {"root": {"queues": [{"name": "default", "capacity": "50%"}, {"name": "web", "capacity": "50%"}]}}}`,
		`{"job": {"job": "www/prod/web", "kind": "service", "queue": "web", "command": {"shell": "serve"}}}`)
	c.startUpdate(auroratest.Update(auroratest.Service("web", "serve"), 1))
	want(t, c.spec(web).Queue, "root.web")
}
