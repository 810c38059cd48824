package mesos

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/mesos/mesostest"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestATaskIsAnOrdinaryJobAndLeavesNothingBehind(t *testing.T) {
	for _, encoding := range []schema.Encoding{schema.JSON, schema.Protobuf} {
		t.Run(string(encoding), func(t *testing.T) {
			r := newRig(t, "n1")
			c := r.as("ann")
			c.Encoding = encoding
			f := r.subscribe(c, infoOf("ml"))
			f.launch(f.offer(4), 1, "one")
			f.offer(3)
			if spec := f.spec("one"); spec.GetQueue() != "root.ml" || spec.GetTitle() != "task one" || spec.GetTier() != "preemptible" || spec.GetResources()["cpus"] != 1 {
				t.Errorf("the job is %v", spec)
			}
			f.start("one")
			r.Advance(f.job("one"), 1, job.Running, finished)
			f.acknowledge("one TASK_FINISHED")
			f.offer(1)
			f.call(schema.Call{Type: "TEARDOWN"})
			for _, kind := range []string{"driver", "driver-entry", "driver-use"} {
				for record := range r.Replica.View().Records(kind, "") {
					t.Errorf("%s/%s is left", kind, record.Name)
				}
			}
			_, err := c.Subscribe(t.Context(), f.info)
			wantRefusal(t, err, http.StatusOK, "Framework has been removed")
		})
	}
}

func TestUpdatesComeInOrderUntilTheyAreAcknowledged(t *testing.T) {
	r := newRig(t, "n1")
	first := r.subscribe(r.as("ann"), infoOf("ml"))
	first.launch(first.offer(4), 1, "quick")
	r.Advance(first.job("quick"), 1, job.Assigned, engine.Report{State: job.Failed, Reason: job.ReasonExited, ExitCode: 3})
	running := first.update("quick TASK_RUNNING")
	first.none("UPDATE")

	second := r.subscribe(first.Client, first.info)
	if message := first.next("ERROR").Error.Message; message != "Framework failed over" {
		t.Errorf("the first scheduler is told %q", message)
	}
	wantRefusal(t, first.Call(t.Context(), mesostest.Acknowledgement(running)), http.StatusBadRequest, "stream ID")
	if again := second.acknowledge("quick TASK_RUNNING"); !bytes.Equal(again.UUID, running.UUID) {
		t.Error("the repeat has another id")
	}
	second.update("quick TASK_FAILED")

	third := r.subscribe(first.Client, first.info)
	if status := third.acknowledge("quick TASK_FAILED"); !strings.Contains(status.Message, "3") {
		t.Errorf("the message is %q", status.Message)
	}
	fourth := r.subscribe(first.Client, first.info)
	fourth.none("UPDATE")
	fourth.launch(fourth.offer(4), 1, "quick") // the id is free again
	fourth.start("quick")
}

func TestHealthIsReportedAndSurvivesAnotherSubscription(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	offer, task := f.offer(4), mesostest.Task("web", "n1", 1, "serve")
	task.HealthCheck = &schema.HealthCheck{Type: "HTTP", HTTP: &schema.HTTPHealth{Port: 31000, Path: "/it's"}}
	f.call(mesostest.Acceptance(offer.ID, mesostest.Launch(task)))
	r.Advance(f.job("web"), 1, job.Assigned, engine.Report{State: job.Starting})
	if f.acknowledge("web TASK_RUNNING").Healthy != nil {
		t.Error("it has a health before its first check")
	}
	r.Advance(f.job("web"), 1, job.Starting, engine.Report{State: job.Running})
	f.update("web TASK_RUNNING REASON_TASK_HEALTH")
	r.Advance(f.job("web"), 1, job.Running, engine.Report{State: job.Failed, Reason: job.ReasonUnhealthy})
	f = r.subscribe(f.Client, f.info)
	if !*f.acknowledge("web TASK_RUNNING REASON_TASK_HEALTH").Healthy || *f.acknowledge("web TASK_KILLED").Healthy {
		t.Error("want it healthy, and then killed for not being so")
	}
}

func TestKillAndReconcile(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml", "PARTITION_AWARE", "TASK_KILLING_STATE"))
	f.launch(f.offer(4), 1, "a b:c")
	id := jobName("a b:c")
	f.call(schema.Call{Type: "RECONCILE", Reconcile: &schema.Reconcile{}})
	f.update("a b:c TASK_STAGING REASON_RECONCILIATION")
	r.Advance(f.job(id), 1, job.Assigned, engine.Report{State: job.Running})
	f.acknowledge("a b:c TASK_RUNNING")
	f.call(schema.Call{Type: "RECONCILE", Reconcile: &schema.Reconcile{Tasks: []schema.Kill{{TaskID: "a b:c"}, {TaskID: "other"}}}})
	if f.update("a b:c TASK_RUNNING REASON_RECONCILIATION").UUID != nil {
		t.Error("an answer asks to be acknowledged")
	}
	f.update("other TASK_UNKNOWN")
	f.call(schema.Call{Type: "KILL", Kill: &schema.Kill{TaskID: "a b:c"}})
	f.acknowledge("a b:c TASK_KILLING")
	r.Advance(f.job(id), 1, job.Killing, stopped)
	f.acknowledge("a b:c TASK_KILLED")
}

func TestAFrameworkThatStaysAwayLosesItsTasks(t *testing.T) {
	r := newRig(t, "n1")
	patient, hasty := r.subscribe(r.as("ann"), infoOf("ml")), infoOf("shop")
	patient.launch(patient.offer(4), 1, "stays")
	hasty.FailoverTimeout = 0.05
	f := r.subscribe(r.as("bob"), hasty)
	f.launch(f.offer(3), 1, "goes")
	patient.Close()
	f.Close()
	r.Advance(f.job("goes"), 1, job.Killing, stopped)
	r.subscribe(patient.Client, patient.info).start("stays")
}

func TestAServerThatStopsDoesNotEndItsFrameworks(t *testing.T) {
	r := newRig(t, "n1")
	hasty := infoOf("ml")
	hasty.FailoverTimeout = 0
	f := r.subscribe(r.as("ann"), hasty)
	f.launch(f.offer(4), 1, "stays")
	close(r.done)
	f.Close()
	for attached := true; attached; time.Sleep(shortestRound) {
		attached = servertest.Must(r.ListDrivers(t.Context(), &stintv1.ListDriversRequest{})).GetDrivers()[0].GetAttached()
	}
	r.subscribe(f.Client, f.info).start("stays")
}

func TestAFrameworkWhoseQueueClosesKeepsItsTasks(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	f.launch(f.offer(4), 1, "stays")
	f.offer(3)
	const queues = `{"queues": {"root": {"submit": [%q], "queues": [{"name": "ml", "capacity": "50%%"}, {"name": "shop", "capacity": "50%%"}]}}}`
	r.Submit(fmt.Sprintf(queues, "bob"))
	f.next("RESCIND")
	f.start("stays")
	r.Submit(fmt.Sprintf(queues, "*"))
	f.offer(3)
}

func TestUpdatesWaitForAReaderThatIsBehind(t *testing.T) {
	s := newSession(t.Context(), nil, "f", exchange.NewStream(exchange.Answer{Encoding: schema.Protobuf}))
	data, tasks := make([]byte, inside.MaxDataBytes), exchange.MaxUnread/inside.MaxDataBytes+2
	for i := range tasks {
		t := &task{entry: fmt.Sprint("ml/", i), job: &stintv1.DriverJob{}, relayed: []relayed{{status: schema.TaskStatus{State: schema.Running, Data: data}}}}
		t.TaskID = schema.ID(fmt.Sprint(i))
		s.track(t)
		s.due[t] = struct{}{}
	}
	s.reconcile(&schema.Reconcile{})
	if len(s.awaited) != 1 || len(s.due) != tasks || s.out.Unread() > 2*inside.MaxDataBytes {
		t.Errorf("%d updates were sent in %d bytes, and %d tasks wait", len(s.awaited), s.out.Unread(), len(s.due))
	}
}

func TestAFrameworkHasItsUsersRightsOnly(t *testing.T) {
	r := newRig(t, "n1")
	_, err := mesostest.Client{URL: r.url, Encoding: schema.JSON}.Subscribe(t.Context(), infoOf("ml"))
	wantRefusal(t, err, http.StatusUnauthorized, "no token")
	_, err = r.as("bob").Subscribe(t.Context(), infoOf("ml"))
	wantRefusal(t, err, http.StatusOK, "Not authorized to use role 'ml'")

	f := r.subscribe(r.as("ann"), infoOf("*"))
	f.launch(f.offer(4), 1, "one")
	f.info.Role = "ml" // the one that she is a member of
	f.start("one")
	stolen := infoOf("shop")
	stolen.ID = f.ID
	_, err = r.as("bob").Subscribe(t.Context(), stolen)
	wantRefusal(t, err, http.StatusOK, "belongs to user ann")
	other := mesostest.Framework{Stream: f.Stream, Client: r.as("bob"), ID: f.ID}
	wantRefusal(t, other.Call(t.Context(), schema.Call{Type: "TEARDOWN"}), http.StatusForbidden, "belongs to user ann")
	other.Client.Token = ""
	wantRefusal(t, other.Call(t.Context(), schema.Call{Type: "TEARDOWN"}), http.StatusUnauthorized, "no token")
	_, err = r.As("bob").ChangeDriver(t.Context(), &stintv1.ChangeDriverRequest{Id: string(f.ID), Delete: []string{"ml/one"}})
	if err == nil || !strings.Contains(err.Error(), "not a member of role ml") {
		t.Errorf("deleting another role's entry gave %v", err)
	}

	r.Submit(`{"role": {"role": "ml", "members": ["eve"]}}`)
	if message := f.next("ERROR").Error.Message; !strings.Contains(message, "not a member") {
		t.Errorf("once her right is gone, she is told %q", message)
	}
}

func TestCallsThatAreWrongAreRefusedAsInMesos(t *testing.T) {
	r := newRig(t)
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	of := `"framework_id": {"value": "` + string(f.ID) + `"}`
	for _, c := range []struct {
		method, contentType, accept, stream, body string
		want                                      int
	}{
		{"GET", "application/json", "", "", "", 405},
		{"POST", "", "", "", "{}", 400},
		{"POST", "text/plain", "", "", "{}", 415},
		{"POST", "application/json", "", "", "{", 400},
		{"POST", "application/x-protobuf", "", "", "\xff", 400},
		{"POST", "application/json", "text/html", "", `{"type": "SUBSCRIBE", "subscribe": {"framework_info": {"user": "", "name": ""}}}`, 406},
		{"POST", "application/json", "", f.Stream.ID, `{"type": "SUBSCRIBE", "subscribe": {"framework_info": {"user": "", "name": ""}}}`, 400},
		{"POST", "application/json", "", "", `{"type": "REVIVE", ` + of + `}`, 400},
		{"POST", "application/json", "", f.Stream.ID, `{"type": "REVIVE", "framework_id": {"value": "other"}}`, 403},
		{"POST", "application/json", "", f.Stream.ID, `{"type": "KILL", ` + of + `}`, 400},
		{"POST", "application/json", "", f.Stream.ID, `{"type": "FLY", ` + of + `}`, 400},
		{"POST", "application/json", "", f.Stream.ID, `{"type": "SUPPRESS", "suppress": {"roles": ["shop"]}, ` + of + `}`, 400},
		{"POST", "application/json; charset=utf-8", "", f.Stream.ID, `{"type": "REQUEST", "request": {}, ` + of + `}`, 202},
	} {
		request := servertest.Must(http.NewRequest(c.method, r.url+"/api/v1/scheduler", strings.NewReader(c.body)))
		request.Header.Set("Authorization", "Bearer "+f.Client.Token)
		for name, value := range map[string]string{"Content-Type": c.contentType, "Accept": c.accept, streamHeader: c.stream} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		response := servertest.Must(http.DefaultClient.Do(request))
		if response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%+v: got %d", c, response.StatusCode)
		}
	}
}

func TestATaskThatCannotBeHonouredIsAnError(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	docker := func(d schema.DockerInfo) *schema.ContainerInfo {
		return &schema.ContainerInfo{Type: "DOCKER", Docker: &d}
	}
	for words, spoil := range map[string]func(*schema.TaskInfo){
		"more resources":  func(t *schema.TaskInfo) { t.Resources[0] = mesostest.Scalar("cpus", 5) },
		"out of range":    func(t *schema.TaskInfo) { t.Resources[0] = mesostest.Scalar("cpus", -1) },
		"no resources":    func(t *schema.TaskInfo) { t.Resources = nil },
		"offer is of":     func(t *schema.TaskInfo) { t.AgentID = "n2" },
		"not both":        func(t *schema.TaskInfo) { t.Executor = &schema.ExecutorInfo{ExecutorID: "e"} },
		"network HOST":    func(t *schema.TaskInfo) { t.Container = docker(schema.DockerInfo{Image: "i", Network: "BRIDGE"}) },
		"privileged":      func(t *schema.TaskInfo) { t.Container = docker(schema.DockerInfo{Image: "i", Privileged: true}) },
		"http or https":   func(t *schema.TaskInfo) { t.Command.URIs = []schema.URI{{Value: "hdfs://a/b"}} },
		"within the sand": func(t *schema.TaskInfo) { t.Command.URIs = []schema.URI{{Value: "/a", OutputFile: "../b"}} },
		"NUL byte":        func(t *schema.TaskInfo) { t.Command.Value = "a\x00" },
		"a limit of":      func(t *schema.TaskInfo) { t.Limits = map[string]schema.Scalar{"mem": {Value: 999}} },
	} {
		task := mesostest.Task("t", "n1", 1, "work")
		spoil(&task)
		f.call(mesostest.Acceptance(f.offer(4).ID, mesostest.Launch(task)))
		if message := f.update("t TASK_ERROR REASON_TASK_INVALID").Message; !strings.Contains(message, words) {
			t.Errorf("got %q, want %q", message, words)
		}
		f.call(schema.Call{Type: "REVIVE"})
	}
	offer := f.offer(4)
	f.launch(offer, 1, "twice", "twice")
	f.update("twice TASK_ERROR")
	f.launch(offer, 1, "late")
	f.update("late TASK_LOST REASON_INVALID_OFFERS")
	if n := r.Replica.View().TaskCounts(); *n != (state.TaskCounts{job.Assigned: 1}) {
		t.Errorf("the cluster's tasks are %v", *n)
	}
}

func TestAnImageAndItsSettingsReachTheJob(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	task := mesostest.Task("web", "n1", 1, "nginx")
	task.Command.Shell, task.Command.Arguments = new(false), []string{"-g", "daemon off;"}
	task.Command.Environment = &schema.Environment{Variables: []schema.Variable{{Name: "A", Value: new("b")}}}
	task.Container = &schema.ContainerInfo{Type: "DOCKER", Docker: &schema.DockerInfo{Image: "nginx:1"}, Volumes: []schema.Volume{{ContainerPath: "/data", HostPath: "/srv", Mode: "RO"}}}
	task.Resources = append(task.Resources, schema.Resource{Name: "ports", Type: "RANGES", Ranges: &schema.Ranges{Range: []schema.Range{{Begin: 31002, End: 31002}}}})
	f.call(mesostest.Acceptance(f.offer(4).ID, mesostest.Launch(task)))
	spec := f.spec("web")
	if spec.GetImage() != "nginx:1" || spec.GetCommand() != nil || strings.Join(spec.GetImageArgs(), "|") != "nginx|-g|daemon off;" || spec.GetEnv()["A"] != "b" ||
		spec.GetMounts()[0].GetSource() != "/srv" || spec.GetMounts()[0].GetWritable() || spec.GetFixedPorts()["port0"] != 31002 {
		t.Errorf("the job is %v", spec)
	}
	if left := servertest.Must(bagOf(f.offer(3).Resources)).String(); !strings.Contains(left, "ports:[31000-31001, 31003-31009]") {
		t.Errorf("what is left is %s", left)
	}
}

func TestATaskGroupStartsAndFailsAsOne(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	pod := func(cpus float64) schema.Operation {
		return schema.Operation{Type: "LAUNCH_GROUP", LaunchGroup: &schema.LaunchGroup{
			Executor:  schema.ExecutorInfo{Type: "DEFAULT", ExecutorID: "pod"},
			TaskGroup: schema.TaskGroup{Tasks: []schema.TaskInfo{mesostest.Task("a", "n1", cpus, "work"), mesostest.Task("b", "n1", cpus, "work")}},
		}}
	}
	f.call(mesostest.Acceptance(f.offer(4).ID, pod(3), pod(1)))
	f.update("a TASK_ERROR REASON_TASK_GROUP_INVALID")
	f.update("b TASK_ERROR REASON_TASK_GROUP_INVALID")
	f.start("a")
	f.start("b")
	if ids := f.offer(2).ExecutorIDs; len(ids) != 1 || ids[0] != "pod" {
		t.Errorf("the executors are %v", ids)
	}
	r.Advance(f.job("a"), 1, job.Running, engine.Report{State: job.Failed, Reason: job.ReasonOutOfMemory})
	f.acknowledge("a TASK_FAILED REASON_CONTAINER_LIMITATION_MEMORY")
	r.Advance(f.job("b"), 1, job.Killing, stopped)
	f.acknowledge("b TASK_KILLED")
}

func TestATaskGroupFailsAsOneWhileItsFrameworkIsAway(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	pod := &schema.LaunchGroup{Executor: schema.ExecutorInfo{Type: "DEFAULT", ExecutorID: "pod"}}
	for _, id := range []string{"done", "fails", "left"} {
		pod.TaskGroup.Tasks = append(pod.TaskGroup.Tasks, mesostest.Task(id, "n1", 1, "work"))
	}
	f.call(mesostest.Acceptance(f.offer(4).ID, schema.Operation{Type: "LAUNCH_GROUP", LaunchGroup: pod}))
	f.Close()
	records := func(s *state.State) int {
		return len(slices.Collect(s.Records("driver-tie", ""))) + len(slices.Collect(s.Records("driver-tied", "")))
	}
	r.Advance(f.job("done"), 1, job.Assigned, finished)
	r.Await(func(s *state.State) bool { return records(s) == 4 })
	r.Advance(f.job("fails"), 1, job.Assigned, engine.Report{State: job.Failed, Reason: job.ReasonExited, ExitCode: 1})
	r.Advance(f.job("left"), 1, job.Killing, stopped)
	if n := records(r.Replica.View()); n != 0 {
		t.Errorf("%d records of the group are left", n)
	}
}

func TestAnExecutorsTokenIsOnlyForItsOwnEntries(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	task := mesostest.Task("one", "n1", 1, "")
	task.Command, task.Executor = nil, &schema.ExecutorInfo{ExecutorID: "e", Command: &schema.CommandInfo{Value: "serve"}}
	f.call(mesostest.Acceptance(f.offer(4).ID, mesostest.Launch(task)))
	view, name, id, ctx := r.Replica.View(), f.spec("one").GetLendsTo(), string(f.ID), t.Context()
	running, _ := view.ActiveTask(state.KeyOf(view.JobByKey(job.Key{Role: "ml", Env: id, Name: name}).ID, 0))
	executor := r.Dial(auth.TaskSecret(view, make([]byte, 32), running))
	change := func(request *stintv1.ChangeDriverRequest) error {
		_, err := executor.ChangeDriver(ctx, request)
		return err
	}
	put := func(driver, name string) error {
		return change(&stintv1.ChangeDriverRequest{Id: driver, Put: []*stintv1.DriverEntry{{Name: name}}})
	}
	if err := put(id, "ml/from/"+name+"/1"); err != nil {
		t.Error(err)
	}
	errorOf := func(_ any, err error) error { return err }
	for what, err := range map[string]error{
		"another job's entry": put(id, "ml/from/"+name+"x/1"),
		"a task's record":     put(id, "ml/one"),
		"another driver":      put("other", "ml/from/"+name+"/1"),
		"a kill":              change(&stintv1.ChangeDriverRequest{Id: id, Kill: []string{"ml/one"}}),
		"the holder's part":   change(&stintv1.ChangeDriverRequest{Id: id, Holder: f.Stream.ID}),
		"a watch of all":      errorOf(servertest.Must(executor.WatchDriver(ctx, &stintv1.WatchDriverRequest{Id: id, Prefix: "ml/"})).Receive()),
		"a teardown":          errorOf(executor.EndDriver(ctx, &stintv1.EndDriverRequest{Id: id})),
		"the role's jobs":     errorOf(executor.KillJob(ctx, &stintv1.KillJobRequest{Job: f.job("one")})),
		"a list":              errorOf(executor.ListJobs(ctx, &stintv1.ListJobsRequest{})),
	} {
		if connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestADrainSendsAnInverseOffer(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	f.launch(f.offer(4), 1, "one")
	f.start("one")
	rest := f.offer(3)
	servertest.Must(r.SetMaintenance(t.Context(), &stintv1.SetMaintenanceRequest{Nodes: []string{"n1"}, Maintenance: "DRAINING"}))
	inverse := f.next("INVERSE_OFFERS").InverseOffers.InverseOffers[0]
	if inverse.AgentID != "n1" || f.next("RESCIND").Rescind.OfferID != rest.ID {
		t.Errorf("got %+v, or the offer is not rescinded", inverse)
	}
	servertest.Must(r.SetMaintenance(t.Context(), &stintv1.SetMaintenanceRequest{Nodes: []string{"n1"}, Maintenance: "IN_SERVICE"}))
	if f.next("RESCIND_INVERSE_OFFER").RescindInverseOffer.InverseOfferID != inverse.ID {
		t.Error("another inverse offer is rescinded")
	}
}
