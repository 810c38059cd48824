package yarn

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/format/hadoop"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const (
	conf    = "/scheduler-conf"
	applied = "Configuration change successfully applied."

	changeInXML = `<?xml version="1.0"?>
<sched-conf>
  <update-queue><queue-name>root.web</queue-name><params><entry><key>capacity</key><value>15</value></entry></params></update-queue>
  <add-queue>
    <queue-name>root.etl</queue-name>
    <params>
      <entry><key>capacity</key><value>10</value></entry>
      <entry><key>acl_submit_applications</key><value> ops</value></entry>
    </params>
  </add-queue>
  <remove-queue>root.ml.eval</remove-queue>
  <global-updates><entry><key>yarn.scheduler.capacity.maximum-applications</key><value>99</value></entry></global-updates>
</sched-conf>`
	changeInJSON = `{"update-queue": [{"queue-name": "root.web", "params": {"entry": {"key": "capacity", "value": "15"}}}],
		"add-queue": [{"queue-name": "root.etl", "params": {"entry": [{"key": "capacity", "value": "10"}, {"key": "acl_submit_applications", "value": " ops"}]}}],
		"remove-queue": ["root.ml.eval"], "subClusterId": "",
		"global-updates": [{"entry": [{"key": "yarn.scheduler.capacity.maximum-applications", "value": "99"}]}]}`
	changeInPlainJSON = `{"sched-conf": {"update-queue": {"queue-name": "root.web", "params": {"capacity": 15}},
		"add-queue": {"queue-name": "root.etl", "params": {"capacity": 10.0, "acl_submit_applications": " ops"}},
		"remove-queue": "root.ml.eval", "global-updates": {"yarn.scheduler.capacity.maximum-applications": 99}}}`
)

func (r *rig) config() *stintv1.QueuesSpec {
	return servertest.Must(r.GetQueueConfig(r.Context(), &stintv1.GetQueueConfigRequest{})).GetConfig()
}

func (r *rig) wantConfig(want *stintv1.QueuesSpec) {
	r.Helper()
	if got := r.config(); !proto.Equal(got, want) {
		r.Errorf("the tree is\n%v\nwant\n%v", got, want)
	}
}

func update(path, key, value string) string {
	return fmt.Sprintf(`{"update-queue": {"queue-name": %q, "params": {"entry": {"key": %q, "value": %q}}}}`, path, key, value)
}

func TestAChangeReadsAlikeInEachOfItsForms(t *testing.T) {
	r := newRig(t)
	want := r.config()
	web, ml := want.Root.Queues[0], want.Root.Queues[1]
	web.Capacity, ml.Queues, want.Root.MaxJobs = "15%", ml.Queues[:1], new(int32(99))
	want.Root.Queues = append(want.Root.Queues, &stintv1.QueueSpec{Name: "etl", Capacity: "10%", Submit: []string{"group:ops"}})
	for _, body := range []string{changeInXML, changeInJSON, changeInPlainJSON, "\uFEFF" + strings.ReplaceAll(changeInXML, "\n", "\r\n")} {
		r.Submit(queues)
		r.put(conf, body).is(http.StatusOK, applied)
		r.wantConfig(want)
	}
}

func TestWhatAGetShowsCanBePutBackAndLosesNothing(t *testing.T) {
	r := newRig(t)
	before := r.config()
	var shown confInfo
	servertest.Must(0, json.Unmarshal([]byte(r.get(conf).body), &shown))
	properties := map[string]string{}
	for _, p := range shown.Property {
		properties[p.Name] = p.Value
	}
	if got := properties[hadoop.Prefix+"root.ml.queues"]; got != "train,eval" {
		t.Errorf("root.ml.queues is %q", got)
	}
	properties[hadoop.Prefix+"root.web.maximum-capacity"], before.Root.Queues[0].Max = "80", "80%"
	r.put(conf, string(servertest.Must(json.Marshal(map[string]any{"global-updates": properties})))).is(http.StatusOK, applied)
	r.wantConfig(before)
}

func TestARefusedChangeChangesNothing(t *testing.T) {
	r := newBusyRig(t)
	before := r.config()
	r.as("eve").put(conf, update("root.web", "state", "STOPPED")).refuses(http.StatusForbidden, "ForbiddenException", "eve")
	r.with("Content-Type", "text/csv").put(conf, "{}").refuses(http.StatusUnsupportedMediaType, "WebApplicationException", "text/csv")
	r.put(conf, strings.Repeat(" ", MaxRequestBytes+1)).refuses(http.StatusRequestEntityTooLarge, badRequestException, "limit")
	for body, words := range map[string]string{
		update("root.web", "capacity", "35"):                     "110",
		update("root.web", "maximum-am-resource-percent", "0.5"): "root.web.maximum-am-resource-percent",
		update("web", "capacity", "25"):                          "web",
		update("root.nope", "state", ""):                         "root.nope",
		update("", "capacity", "1"):                              "queue-name",
		update("root.web", "", "1"):                              "no key",

		`{"remove-queue": "root.ml.train"}`:                          "root.ml.train",
		`{"global-updates": {"yarn.resourcemanager.address": "x"}}`:  "yarn.resourcemanager.address",
		`{"rename-queue": "root.web"}`:                               "rename-queue",
		`{"add-queue": {"queue-name": "root.x", "parms": {"a": 1}}}`: "parms",
		`{"add-queue": {"queue-name": ["root.x", "root.y"]}}`:        "more than one",
		`{"update-queue": "root.web"}`:                               "holds the text",
		"{\n\"update-queue\": }":                                     "line 2",
		"":                                                           "neither",
		"<configuration/>":                                           "<sched-conf>",
		"<sched-conf><add-queue></sched-conf>":                       "malformed",
		`<sched-conf><remove-queue name="root.web"/></sched-conf>`:   "attribute name",

		`<!DOCTYPE x [<!ENTITY e "root.web">]><sched-conf><remove-queue>&e;</remove-queue></sched-conf>`: "entity",
		`{"a": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}":                             "levels",
	} {
		r.put(conf, body).refuses(http.StatusBadRequest, badRequestException, words)
	}
	r.wantConfig(before)
}

func TestWhoeverAdministersRootMayChangeTheTree(t *testing.T) {
	r := newRig(t)
	r.put(conf, update("root", "acl_administer_queue", "ann")).is(http.StatusOK, applied)
	r.as("ann").put(conf, update("root.web", "state", "STOPPED")).is(http.StatusOK, applied)
	r.get(conf).is(http.StatusOK, `root.web.state","value":"STOPPED"`)
	r.get("/scheduler").has("scheduler.schedulerInfo.queues.queue.0", "state=STOPPED")
}

func TestChangesThatArriveTogetherAllHold(t *testing.T) {
	r := newRig(t)
	const n = 16
	var puts sync.WaitGroup
	for i := range n {
		puts.Go(func() {
			r.put(conf, fmt.Sprintf(`{"add-queue": {"queue-name": "root.q%d"}}`, i)).is(http.StatusOK, applied)
		})
	}
	puts.Wait()
	if got := len(r.config().GetRoot().GetQueues()); got != 2+n {
		t.Errorf("root has %d queues, want %d", got, 2+n)
	}
}

// overtaken lets something happen just before the first Apply.
type overtaken struct {
	stintv1connect.DocumentServiceClient
	first func()
}

func (o overtaken) Apply(ctx context.Context, request *stintv1.ApplyRequest) (*stintv1.ApplyResponse, error) {
	o.first()
	return o.DocumentServiceClient.Apply(ctx, request)
}

func TestAChangeDoesNotUndoAnApplyThatOvertookIt(t *testing.T) {
	r := newRig(t)
	want := r.config()
	api := gateway.NewAPI(r.Server.Services())
	api.Documents = overtaken{api.Documents, sync.OnceFunc(func() { r.Submit(strings.Replace(queues, `"maxJobs": 20`, `"maxJobs": 21`, 1)) })}
	listener := httptest.NewServer(New(api))
	defer listener.Close()
	r.root = listener.URL + Root
	r.put(conf, update("root.ml", "state", "STOPPED")).is(http.StatusOK, applied)
	want.Root.Queues[0].MaxJobs, want.Root.Queues[1].Stopped = new(int32(21)), true
	r.wantConfig(want)
}

func TestABodyOfTinyValuesIsRefusedUnderABoundOnMemory(t *testing.T) {
	const size = 512 << 10
	fill := func(item string) string { return strings.Repeat(item, size/len(item)) }
	for _, body := range []string{
		`{"a": [` + fill("1,") + "1]}",
		"<sched-conf>" + fill("<a/>") + "</sched-conf>",
		"<sched-conf" + fill(` a=""`) + "/>",
	} {
		data := []byte(body)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse(data, "sched-conf")
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !strings.Contains(fmt.Sprint(err), "values") || allocated > 40*size {
			t.Errorf("%.20s allocates %d MiB, and gives %v", body, allocated>>20, err)
		}
	}
}

// FuzzChange holds that a change is refused, or else gives a tree whose export changes nothing.
func FuzzChange(f *testing.F) {
	for _, body := range []string{changeInXML, changeInJSON, changeInPlainJSON, update("root.web", "accessible-node-labels.gpu.capacity", "[vcores=1]")} {
		f.Add([]byte(body))
	}
	base := servertest.Must(queue.Build(queue.Config{Root: queue.Spec{Queues: []queue.Spec{
		{Name: "web"}, {Name: "ml", Queues: []queue.Spec{{Name: "train"}, {Name: "eval"}}},
	}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var change *change
		var tree *queue.Tree
		body, err := parse(data, "sched-conf")
		if err == nil {
			change, err = readChange(body)
		}
		if err == nil {
			tree, err = hadoop.Edit(base, change.Mutation)
		}
		if err != nil {
			if statusOf(err) != http.StatusBadRequest {
				t.Fatalf("%v has the status %d", err, statusOf(err))
			}
			return
		}
		if again, err := hadoop.Edit(tree, hadoop.Mutation{Set: hadoop.Export(tree)}); err != nil || !again.Config().Equal(tree.Config()) {
			t.Fatalf("the export changes the tree, or fails: %v", err)
		}
	})
}
