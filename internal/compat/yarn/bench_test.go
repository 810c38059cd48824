package yarn

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	api "github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// request is one that is ready to be sent.
type request struct {
	method, url, kind string
	body              []byte
}

// nativeCall is a call of Stint's own API.
type nativeCall struct {
	procedure string
	message   proto.Message
}

// BenchmarkCall times each call beside those of Stint's own API that a client
// would need for the same, in JSON and in protobuf. All go over HTTP on
// loopback, and no answer is decoded. The cluster has 200 nodes, 56 queues and
// 500 jobs.
func BenchmarkCall(b *testing.B) {
	r := newRig(b)
	var teams, jobs []string
	for i := range 5 {
		var leaves []string
		for j := range 10 {
			leaves = append(leaves, fmt.Sprintf(`{"name": "q%d", "capacity": "10%%", "submit": ["group:g%[1]d"]}`, 10*i+j))
		}
		teams = append(teams, fmt.Sprintf(`{"name": "team%d", "capacity": "20%%", "queues": [%s]}`, i, strings.Join(leaves, ",")))
	}
	r.Submit(`{"queues": {"root": {"queues": [` + strings.Join(teams, ",") + `]}}}`)
	for i := range 200 {
		r.AddNode(fmt.Sprint("n", i), "cpus:16;mem:65536", nil)
	}
	for i := range 500 {
		jobs = append(jobs, batch(fmt.Sprint("ml/dev/j", i), fmt.Sprint("q", i%50), 2, 1))
	}
	r.Submit(jobs...)

	yarn := func(method, path, body string) request {
		return request{method, r.root + path, "application/json", []byte(body)}
	}
	get := func(path string) []request { return []request{yarn(http.MethodGet, path, "")} }
	getConfig := nativeCall{api.QueueServiceGetQueueConfigProcedure, &stintv1.GetQueueConfigRequest{}}
	getJob := func(key string) nativeCall {
		return nativeCall{api.JobServiceGetJobProcedure, &stintv1.GetJobRequest{Job: key}}
	}
	// An edit is made and undone, so that each is a change.
	setLimit := func(limit int32) nativeCall {
		config := r.config()
		config.Root.Queues[0].MaxRunningJobs = &limit
		return nativeCall{api.DocumentServiceApplyProcedure, &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Queues{Queues: config}}}}}
	}
	putLimit := func(limit string) request {
		return yarn(http.MethodPut, conf, update("root.team0", "max-parallel-apps", limit))
	}

	for _, c := range []struct {
		name   string
		yarn   []request
		native []nativeCall
	}{
		{"info", get("/info"), []nativeCall{{api.StatusServiceGetStatusProcedure, &stintv1.GetStatusRequest{}}}},
		{"metrics", get("/metrics"), []nativeCall{{api.StatusServiceGetStatusProcedure, &stintv1.GetStatusRequest{CountJobs: true}}}},
		{"scheduler", get("/scheduler"), []nativeCall{getConfig, {api.QueueServiceGetQueueTreeProcedure, &stintv1.GetQueueTreeRequest{}}}},
		{"nodes", get("/nodes"), []nativeCall{{api.NodeServiceListNodesProcedure, &stintv1.ListNodesRequest{}}}},
		{"node", get("/nodes/n7:0"), []nativeCall{{api.NodeServiceGetNodeProcedure, &stintv1.GetNodeRequest{Name: "n7"}}}},
		{"apps", get("/apps"), []nativeCall{{api.JobServiceListJobsProcedure, &stintv1.ListJobsRequest{}}}},
		{"app", get("/apps/" + r.idOf("ml/dev/j7")), []nativeCall{getJob("ml/dev/j7")}},
		{"kill", []request{yarn(http.MethodPut, "/apps/"+r.idOf("ml/dev/j8")+"/state", `{"state": "KILLED"}`)},
			[]nativeCall{{api.JobServiceKillJobProcedure, &stintv1.KillJobRequest{Job: "ml/dev/j8"}}, getJob("ml/dev/j8")}},
		{"conf", get(conf), []nativeCall{getConfig}},
		{"edit", []request{putLimit("1000"), putLimit("1001")}, []nativeCall{getConfig, setLimit(1000), getConfig, setLimit(1001)}},
	} {
		native := func(kind string, marshal func(proto.Message) ([]byte, error)) (requests []request) {
			for _, call := range c.native {
				requests = append(requests, request{http.MethodPost, r.URL + call.procedure, kind, servertest.Must(marshal(call.message))})
			}
			return requests
		}
		b.Run(c.name+"/yarn", r.repeat(c.yarn))
		b.Run(c.name+"/json", r.repeat(native("application/json", protojson.Marshal)))
		b.Run(c.name+"/proto", r.repeat(native("application/proto", proto.Marshal)))
	}
}

func (r *rig) repeat(requests []request) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			for _, each := range requests {
				sent := servertest.Must(http.NewRequest(each.method, each.url, bytes.NewReader(each.body)))
				sent.Header = http.Header{"Authorization": r.header["Authorization"], "Content-Type": {each.kind}, "Accept-Encoding": {"identity"}}
				response := servertest.Must(http.DefaultClient.Do(sent))
				if _, err := io.Copy(io.Discard, response.Body); err != nil || response.Body.Close() != nil || response.StatusCode > http.StatusAccepted {
					b.Fatalf("%s: %s, %v", each.url, response.Status, err)
				}
			}
		}
	}
}
