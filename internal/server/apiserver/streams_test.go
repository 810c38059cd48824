package apiserver_test

import (
	"errors"
	"fmt"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// flood makes more events than the cluster keeps.
func flood(e *engine.Engine) (err error) {
	for range state.MostEvents + 5 {
		err = errors.Join(err, e.Do(state.SetRole{Name: "noise"}))
	}
	return err
}

func TestWatchFollowsAJobToItsEnd(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 2))
	next := pull(t, c.FollowJob(t.Context(), "a/b/c"))
	want(t, must(next()).GetTasks(), map[string]int32{"PENDING": 2})
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	want(t, must(next()).GetState(), "RUNNING")
	c.Advance("a/b/c", 2, job.Assigned, finished)
	j := must(next())
	for j.GetEnded() == nil {
		j = must(next())
	}
	want(t, fmt.Sprint(j.GetState(), j.GetSucceeded()), "SUCCEEDED2")
	wantError(t, errorOf(client.Collect(c.FollowJob(t.Context(), "a/b/d"))), connect.CodeNotFound, "a/b/d")
}

func TestTaskWatchSendsThePictureThenOnlyChanges(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 1500), batch("a/b/other", 1))
	next := pull(t, c.FollowTasks(t.Context(), "a/b/c"))
	shape := func() string {
		response := must(next())
		return fmt.Sprint(response.GetFirst(), len(response.GetTasks()), response.GetMore())
	}
	want(t, shape()+", "+shape(), "true 1000 true, false 500 false")

	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "a/b/other"}))
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "a/b/c", Instances: "7"}))
	changed := must(next()).GetTasks()
	want(t, fmt.Sprint(len(changed), changed[0].GetInstance(), changed[0].GetState()), "1 7KILLED")

	c.Do(func(e *engine.Engine) error {
		return errors.Join(e.Kill(access.Caller{Admin: true}, job.Key{Role: "a", Env: "b", Name: "c"}, job.OneInstance(8)), flood(e))
	})
	want(t, shape(), "false 1 false")
	// Only its own role's flood makes it start afresh.
	c.Do(func(e *engine.Engine) error {
		err := e.Kill(access.Caller{Admin: true}, job.Key{Role: "a", Env: "b", Name: "c"}, job.OneInstance(9))
		for range state.MostEvents {
			err = errors.Join(err, e.Do(state.SetRole{Name: "a"}))
		}
		return err
	})
	want(t, shape(), "true 1000 true")
}

func TestEventsResumeAfterACursor(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 1), batch("x/b/c", 1))
	describe := func(response *stintv1.StreamEventsResponse) (text string) {
		for _, event := range response.GetEvents() {
			text += fmt.Sprintf("%s %s %s;", event.GetKind(), event.GetJob(), event.GetState())
		}
		return text
	}
	past := must(pull(t, c.Events(t.Context(), &stintv1.StreamEventsRequest{Role: "a"}))())
	want(t, describe(past), "job a/b/c SUBMITTED;task a/b/c PENDING;")

	live := pull(t, c.Events(t.Context(), &stintv1.StreamEventsRequest{OnlyNew: true, Follow: true, Job: "a/b/c", Kinds: []string{"task"}}))
	want(t, describe(must(live())), "")
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "x/b/c"}))
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "a/b/c"}))
	want(t, describe(must(live())), "task a/b/c KILLED;")
	want(t, listed(c.Events(t.Context(), &stintv1.StreamEventsRequest{After: past.GetCursor(), Kinds: []string{"job"}}), describe), "job x/b/c KILLED;job a/b/c KILLED;")
	wantError(t, errorOf(client.Collect(c.Events(t.Context(), &stintv1.StreamEventsRequest{After: 1 << 40}))), connect.CodeInvalidArgument, "has not happened")
}

func TestReaderWhoFellBehindIsToldWhatItMissed(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 2))
	c.Do(flood)
	read := func(request *stintv1.StreamEventsRequest) (missed, events, cursor uint64) {
		for _, response := range must(client.Collect(c.Events(t.Context(), request))) {
			missed, events, cursor = missed+response.GetMissed(), events+uint64(len(response.GetEvents())), response.GetCursor()
		}
		return missed, events, cursor
	}
	missed, events, last := read(&stintv1.StreamEventsRequest{After: 1})
	want(t, missed > 0 && 1+missed+events == last, true)
	missed, events, _ = read(&stintv1.StreamEventsRequest{})
	want(t, missed == 0 && events >= state.KeptEvents, true)
	missed, _, _ = read(&stintv1.StreamEventsRequest{After: 1, Role: "noise"})
	want(t, missed > 0, true)
	for _, others := range []*stintv1.StreamEventsRequest{{After: 1, Role: "a"}, {After: 1, Job: "a/b/c"}, {After: 1, Kinds: []string{"task"}}, {Job: "a/b/c", Kinds: []string{"task"}}} {
		missed, events, _ = read(others)
		want(t, [2]uint64{missed, events}, [2]uint64{0, 2})
	}
}

func TestStreamsEndWithLeadership(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	stream := must(c.StreamEvents(t.Context(), &stintv1.StreamEventsRequest{Follow: true}))
	must(stream.Receive())
	must(0, c.Replica.Close())
	wantError(t, errorOf(stream.Receive()), connect.CodeUnavailable, "does not lead")
}

func TestUpdateFromStartToRestore(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/web"
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:4096", nil)
	c.Submit(sharedQueues, service(key, 2, "one"), service("shop/prod/xyz", 0, "one"))
	c.Advance(key, 2, job.Assigned, running)
	want(t, c.Submit(service(key, 2, "two")).GetOutcomes()[0], &stintv1.Outcome{Kind: "service", Name: key, Action: "updated", Version: 2, Update: 1})

	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Restarting] == 1 })
	must(c.PauseUpdate(t.Context(), &stintv1.PauseUpdateRequest{Job: key}))
	next := pull(t, c.FollowUpdate(t.Context(), key, 0))
	update := must(next())
	want(t, update.GetState(), "ROLL_FORWARD_PAUSED")
	want(t, update.GetProgress(), []*stintv1.UpdateProgress{{Instances: "1", State: "waiting"}, {Instances: "0", State: "working"}})
	must(c.ResumeUpdate(t.Context(), &stintv1.ResumeUpdateRequest{Job: key}))
	for range 2 {
		c.Advance(key, 1, job.Restarting, killed)
		c.Advance(key, 1, job.Assigned, running)
	}
	for update.GetActive() {
		update = must(next())
	}
	want(t, fmt.Sprint(update.GetState(), update.GetDone(), update.GetTotal()), "ROLLED_FORWARD2 2")
	want(t, listed(c.Tasks(t.Context(), nil), func(task *stintv1.Task) string { return fmt.Sprint(task.GetVersion()) }), "1 1 2 2")

	want(t, must(c.RestoreVersion(t.Context(), &stintv1.RestoreVersionRequest{Job: key, Version: 1})).GetOutcome().GetUpdate(), 2)
	want(t, must(c.GetJob(t.Context(), &stintv1.GetJobRequest{Job: key})).GetSpec().GetCommand().GetShell(), "one")
	want(t, must(c.GetVersion(t.Context(), &stintv1.GetVersionRequest{Job: key, Version: 2})).GetSpec().GetCommand().GetShell(), "two")
	want(t, len(must(c.ListVersions(t.Context(), &stintv1.ListVersionsRequest{Job: key})).GetVersions()), 3)
	must(c.AbortUpdate(t.Context(), &stintv1.AbortUpdateRequest{Job: key}))
	want(t, listed(c.Updates(t.Context(), &stintv1.ListUpdatesRequest{Job: key, PageSize: 1}), (*stintv1.Update).GetState), "ABORTED ROLLED_FORWARD")
	want(t, listed(c.FollowUpdate(t.Context(), key, 1), (*stintv1.Update).GetState), "ROLLED_FORWARD")
}
