package driver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/driver"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func start(t *testing.T) *servertest.Cluster {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	servertest.Must(c.PutDriver(t.Context(), &stintv1.PutDriverRequest{
		Holder: "first", Driver: &stintv1.Driver{Id: "d", Kind: "test", Roles: []string{"ml"}, Timeout: durationpb.New(time.Millisecond)},
	}))
	return c
}

func launch(cpus float64, keys ...string) *stintv1.Launch {
	l := &stintv1.Launch{Node: "n1"}
	for _, key := range keys {
		l.Jobs = append(l.Jobs, &stintv1.LaunchedJob{Spec: &stintv1.JobSpec{Job: key, Kind: "batch", Resources: map[string]float64{"cpus": cpus}, Command: &stintv1.Command{Shell: "work"}}})
	}
	return l
}

func TestEachLaunchStartsWholeOrIsRefused(t *testing.T) {
	c := start(t)
	response := servertest.Must(c.ChangeDriver(t.Context(), &stintv1.ChangeDriverRequest{Id: "d", Holder: "first", Launches: []*stintv1.Launch{
		launch(1, "ml/d/fits"), launch(2, "ml/d/one", "ml/d/two"), launch(1, "ml/prod/other"), launch(5, "ml/d/large"), launch(0.1, "ml/d/fits"),
	}}))
	var refused []string
	for _, r := range response.GetRefused() {
		refused = append(refused, fmt.Sprint(r.GetLaunch(), " ", r.GetCode()))
	}
	if got, want := strings.Join(refused, ", "), "1 resource_exhausted, 2 invalid_argument, 3 resource_exhausted, 4 failed_precondition"; got != want {
		t.Errorf("refused are %s, want %s", got, want)
	}
	// One of the pair had room for a moment, and its node must hear only that it is to stop.
	c.Do(func(e *engine.Engine) error { return e.State().Check() })
	if wanted := c.Replica.View().TaskCounts().Sum(func(s job.State) bool { return s.Active() && !s.Stopping() }); wanted != 1 {
		t.Errorf("%d tasks are to run: %v", wanted, c.Replica.View().TaskCounts())
	}
	_, err := c.ChangeDriver(t.Context(), &stintv1.ChangeDriverRequest{Id: "d", Holder: "other", Kill: []string{"ml/fits"}})
	if err == nil || !strings.Contains(err.Error(), "another holder") {
		t.Errorf("a holder that is not the driver's got %v", err)
	}
}

func TestADriverThatDetachesForTooLongIsEndedWithItsOwnJobsOnly(t *testing.T) {
	c := start(t)
	c.Submit(`{"job": {"job": "ml/d/native", "kind": "batch", "command": {"shell": "work"}}}`)
	watch := servertest.Must(c.WatchDriver(t.Context(), &stintv1.WatchDriverRequest{Id: "d", Holder: "first"}))
	servertest.Must(watch.Receive())
	servertest.Must(c.ChangeDriver(t.Context(), &stintv1.ChangeDriverRequest{
		Id: "d", Holder: "first", Put: []*stintv1.DriverEntry{{Name: "ml/native"}}, Launches: []*stintv1.Launch{launch(1, "ml/d/own")},
	}))
	for heard := false; !heard; {
		for _, entry := range servertest.Must(watch.Receive()).GetEntries() {
			heard = heard || entry.GetJob().GetTask().GetState() == "ASSIGNED"
		}
	}
	watch.Close()
	view := c.Await(func(s *state.State) bool { _, err := driver.Find(s, "d"); return err != nil })
	outcome := func(name string) state.Outcome {
		return view.JobByKey(job.Key{Role: "ml", Env: "d", Name: name}).Outcome
	}
	if outcome("own") != state.Killed || outcome("native") != state.Open {
		t.Errorf("its own job is %s, and the other %s", outcome("own"), outcome("native"))
	}
}

func TestARolesEntriesAreBounded(t *testing.T) {
	c := start(t)
	value, entries := make([]byte, driver.MaxValueBytes), driver.MaxRoleBytes/driver.MaxValueBytes
	// On an engine of its own, so that the values need not be written.
	e := engine.New(c.Replica.View(), c.Replica.Now(), engine.DefaultOptions())
	d := servertest.Must(driver.Find(e.State(), "d"))
	apply := func(change driver.Change) error { return change.Apply(e, access.Caller{Admin: true}, d) }
	put := func(i int) driver.Change { return driver.Change{Put: map[string][]byte{fmt.Sprint("ml/x/", i): value}} }
	for i := range entries {
		if err := apply(put(i)); (err != nil) != (i == entries-1) {
			t.Fatalf("entry %d: %v", i, err)
		}
	}
	// A full role can still replace what it deletes.
	swap := put(entries)
	if swap.Delete = []string{"ml/x/0", "ml/x/1"}; apply(swap) != nil {
		t.Error("deleting makes no room")
	}
	if more := put(entries + 1); apply(driver.Change{Put: more.Put, ByOthers: true}) == nil || apply(more) != nil {
		t.Error("the last of the room is not the holders' alone")
	}
}

func TestTasksThatWatchTheirEntriesDoNotUseUpTheirUsersCalls(t *testing.T) {
	t.Parallel()
	const open = 4
	c := servertest.Start(t, func(config *apiserver.Config) { config.Limits.OpenCalls = open })
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	servertest.Must(c.PutDriver(t.Context(), &stintv1.PutDriverRequest{Holder: "first", Driver: &stintv1.Driver{Id: "d", Kind: "test", Roles: []string{"ml"}}}))
	for i := range open + 1 {
		key := job.Key{Role: "ml", Env: "d", Name: fmt.Sprint("job", i)}
		l, prefix := launch(0.1, key.String()), "ml/note/"+key.Name+"/"
		l.Jobs[0].Spec.Api = string(job.APIEntries)
		servertest.Must(c.ChangeDriver(t.Context(), &stintv1.ChangeDriverRequest{Id: "d", Holder: "first", Launches: []*stintv1.Launch{l}}))
		view := c.Replica.View()
		task, _ := view.ActiveTask(state.KeyOf(view.JobByKey(key).ID, 0))
		own := c.Dial(auth.TaskSecret(view, make([]byte, 32), task))
		watch := servertest.Must(own.WatchDriver(t.Context(), &stintv1.WatchDriverRequest{Id: "d", Prefix: prefix}))
		servertest.Must(watch.Receive())
		servertest.Must(own.ChangeDriver(t.Context(), &stintv1.ChangeDriverRequest{Id: "d", Put: []*stintv1.DriverEntry{{Name: prefix + "1"}}}))
		for len(servertest.Must(watch.Receive()).GetEntries()) == 0 {
			continue
		}
	}
}
