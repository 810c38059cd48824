package apiserver_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"
	"google.golang.org/protobuf/encoding/protowire"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// post calls as curl would, and returns the status and body in one line.
func post(t *testing.T, via *http.Client, c *servertest.Cluster, route string, body io.Reader, headers ...string) string {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+"/stint.v1."+route, body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+c.Token)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response := must(via.Do(request))
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", strings.ReplaceAll(string(must(io.ReadAll(response.Body))), "\u00a0", " "))
}

func wantReply(t *testing.T, got string, status int, text string) {
	t.Helper()
	if !strings.HasPrefix(got, fmt.Sprint(status)) || !strings.Contains(got, text) {
		t.Errorf("got %.300s, want %d with %q", got, status, text)
	}
}

func TestJSONOverPlainHTTP(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	for _, test := range []struct {
		route, body string
		status      int
		text        string
	}{
		{"DocumentService/Apply", `{"documents": [` + batch("a/b/c", 1) + `]}`, 200, `"created"`},
		{"JobService/GetJob", `{"job": "a/b/c"}`, 200, `"30s"`},
		{"JobService/GetJob", `{"job": "a/b/d"}`, 404, "a/b/d"},
		{"JobService/KillJob", `{"job": "a/b/c", "instance": "0"}`, 400, `unknown field \"instance\"`},
		{"JobService/ScaleJob", `{"job": "a/b/c"}`, 400, "instances is missing"},
		{"JobService/ListJobs", `{"states": ["started"]}`, 400, "use one of PENDING"},
		{"JobService/ListJobs", `{"pageToken": "?"}`, 400, "pageToken"},
		{"JobService/ListJobs", `{"pageSize": -1}`, 400, "pageSize"},
		{"DocumentService/Apply", `{"documents": [{"quota": {"role": "a", "quota": {"cpus": -1}}}]}`, 400, `"quota.cpus"`},
		{"DocumentService/Apply", `{"documents": [{"queues": {"root": ` + strings.Repeat(`{"queues": [`, 100_000), 400, "recursion"},
		{"DocumentService/Apply", `{"documents": [` + strings.Repeat(`{},`, 600_000) + `{}]}`, 400, "values"},
	} {
		wantReply(t, post(t, http.DefaultClient, c, test.route, strings.NewReader(test.body)), test.status, test.text)
	}
}

func TestGRPCWithReflection(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	grpc := connect.NewClient(connecthttp.NewTransport(h2c(), c.URL, connecthttp.WithGRPC()))
	ctx, info := connect.NewClientContext(t.Context())
	info.RequestHeader().Set("Authorization", "Bearer "+c.Token)
	want(t, must(stintv1connect.NewStatusServiceClient(grpc).GetStatus(ctx, &stintv1.GetStatusRequest{})).GetLeader(), "server-1")

	reflection := grpcreflect.NewClient(grpc).NewStream(ctx)
	defer reflection.Close()
	if services := must(reflection.ListServices()); !slices.Contains(services, stintv1connect.JobServiceName) {
		t.Errorf("reflection lists %v", services)
	}
	must(reflection.FileContainingSymbol(stintv1connect.JobServiceName))
}

func TestFieldOfANewerClientIsRefused(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	documents := servertest.Documents(batch("a/b/c", 1))
	documents[0].GetJob().ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	wantError(t, errorOf(c.Apply(t.Context(), &stintv1.ApplyRequest{Documents: documents})), connect.CodeInvalidArgument, "no field 999 of JobSpec")
}

func TestForeignPagesAreRefused(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	for headers, status := range map[[2]string]int{
		{"Host", "localhost:1"}: 200, {"Host", "[::1]:1"}: 200, {"Origin", c.URL}: 200,
		{"Host", "rebound.example"}: 403, {"Host", "localhost.example"}: 403,
		{"Origin", "https://other.example"}: 403, {"Origin", "http://127.0.0.1:1"}: 403, {"Origin", "null"}: 403,
	} {
		wantReply(t, post(t, http.DefaultClient, c, "StatusService/GetStatus", strings.NewReader("{}"), headers[:]...), status, "")
	}
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	wantError(t, errorOf(c.GetJob(t.Context(), &stintv1.GetJobRequest{Job: strings.Repeat("a", 3<<20)})), connect.CodeResourceExhausted, "2097152")

	var bomb bytes.Buffer
	zipper := must(gzip.NewWriterLevel(&bomb, gzip.BestSpeed))
	must(zipper.Write(make([]byte, 17<<20)))
	must(0, zipper.Close())
	wantReply(t, post(t, http.DefaultClient, c, "DocumentService/Apply", &bomb, "Content-Encoding", "gzip"), 429, "16777216")

	empties := bytes.Repeat([]byte{0x12, 0}, 1_000_001)
	wantReply(t, post(t, http.DefaultClient, c, "DocumentService/Apply", bytes.NewReader(empties), "Content-Type", "application/proto"), 400, "values")
}

func TestSlowRequestIsCutOff(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, func(config *apiserver.Config) { config.Limits.ReadTime = 50 * time.Millisecond })
	for _, via := range []*http.Client{http.DefaultClient, h2c()} {
		never, writer := io.Pipe()
		go writer.Write([]byte("{")) //nolint:errcheck // the reply tells
		wantReply(t, post(t, via, c, "StatusService/GetStatus", never), 504, "to arrive")
		writer.Close()
	}
}

func TestStreamOutlivesTheTimeToRead(t *testing.T) {
	t.Parallel()
	const readTime = time.Second
	c := servertest.Start(t, func(config *apiserver.Config) { config.Limits.ReadTime = readTime })
	c.Submit(batch("a/b/c", 1))
	ctx, info := connect.NewClientContext(t.Context())
	info.RequestHeader().Set("Authorization", "Bearer "+c.Token)
	http1 := stintv1connect.NewJobServiceClient(connect.NewClient(connecthttp.NewTransport(http.DefaultClient, c.URL)))
	watch := must(http1.WatchJob(ctx, &stintv1.WatchJobRequest{Job: "a/b/c"}))
	must(watch.Receive())
	time.Sleep(readTime * 3 / 2)
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "a/b/c"}))
	want(t, must(watch.Receive()).GetJob().GetState(), "KILLED")
}

func TestEachUserIsHeldToTheirOwnLimits(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, func(config *apiserver.Config) { config.Limits.CallsPerSecond, config.Limits.OpenCalls = 5, 2 })
	status := &stintv1.GetStatusRequest{}

	hasty := c.As("hasty")
	var err error
	for calls := 0; err == nil && calls < 1000; calls++ {
		_, err = hasty.GetStatus(t.Context(), status)
	}
	wantError(t, err, connect.CodeResourceExhausted, "user hasty")

	watcher := c.As("watcher")
	for range 2 {
		must(pull(t, watcher.Events(t.Context(), &stintv1.StreamEventsRequest{Follow: true}))())
	}
	wantError(t, errorOf(watcher.GetStatus(t.Context(), status)), connect.CodeResourceExhausted, "2 calls open")
	must(c.GetStatus(t.Context(), status))
}
