package client_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/pki"
)

// flaky is a server that fails as it is told to.
type flaky struct {
	stintv1connect.UnimplementedJobServiceHandler
	stintv1connect.UnimplementedTaskServiceHandler

	mu       sync.Mutex
	failures []func(context.Context) error
	ids      []string
}

func (f *flaky) KillJob(ctx context.Context, request *stintv1.KillJobRequest) (*stintv1.KillJobResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ids = append(f.ids, request.GetRequestId()); len(f.ids) <= len(f.failures) {
		return nil, f.failures[len(f.ids)-1](ctx)
	}
	return &stintv1.KillJobResponse{}, nil
}

func (f *flaky) seen() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ids)
}

// ListJobs has four pages, of which the second is empty.
func (*flaky) ListJobs(_ context.Context, request *stintv1.ListJobsRequest) (*stintv1.ListJobsResponse, error) {
	page, _ := strconv.Atoi(request.GetPageToken())
	response := new(stintv1.ListJobsResponse)
	if page != 1 {
		response.Jobs = []*stintv1.Job{{Job: fmt.Sprint(request.GetRole(), page)}}
	}
	if page < 3 {
		response.NextPageToken = strconv.Itoa(page + 1)
	}
	return response, nil
}

// StreamLogs dies after each byte.
func (*flaky) StreamLogs(_ context.Context, request *stintv1.StreamLogsRequest, stream stintv1connect.TaskServiceStreamLogsServerStream) error {
	const output = "abc"
	at := request.GetStdoutFrom()
	if at == int64(len(output)) {
		return nil
	}
	if err := stream.Send(&stintv1.StreamLogsResponse{Task: "7", Data: []byte{output[at]}, End: at + 1}); err != nil {
		return err
	}
	panic(http.ErrAbortHandler)
}

func (*flaky) WatchJob(ctx context.Context, _ *stintv1.WatchJobRequest, stream stintv1connect.JobServiceWatchJobServerStream) error {
	err := stream.Send(&stintv1.WatchJobResponse{Job: &stintv1.Job{}})
	<-ctx.Done()
	return err
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func (f *flaky) serve(t *testing.T) string { return serve(t, f.handler()) }

func (f *flaky) handler() http.Handler {
	services, mux := connect.NewServer(), http.NewServeMux()
	stintv1connect.RegisterJobServiceHandler(services, f)
	stintv1connect.RegisterTaskServiceHandler(services, f)
	connecthttp.Mount(mux, services)
	return mux
}

// frozenServer has a port that takes connections, and reads nothing.
func frozenServer(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return "http://" + listener.Addr().String()
}

// deadServer closes every connection.
func deadServer(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return "http://" + listener.Addr().String()
}

func dial(t *testing.T, retryFor time.Duration, addresses ...string) *client.Client {
	c := must(client.New(client.Config{Addresses: addresses, Token: "t"}, client.WithRetryFor(retryFor)))
	t.Cleanup(c.Close)
	return c
}

func failWith(code connect.Code, message string) func(context.Context) error {
	return func(context.Context) error { return connect.NewError(code, message) }
}

func TestChangeIsRetriedUnderOneRequestID(t *testing.T) {
	t.Parallel()
	server := &flaky{failures: []func(context.Context) error{
		failWith(connect.CodeUnavailable, "no leader"),
		func(context.Context) error { panic(http.ErrAbortHandler) },
		func(ctx context.Context) error {
			info, _ := connect.CallInfoForServerContext(ctx)
			info.ResponseHeader().Set("Retry-After", "1")
			return connect.NewError(connect.CodeResourceExhausted, "too frequent")
		},
	}}
	c := dial(t, time.Minute, deadServer(t), server.serve(t))
	request := &stintv1.KillJobRequest{Job: "a/b/c"}
	must(c.KillJob(t.Context(), request))
	must(c.KillJob(t.Context(), request))
	ids := server.seen()
	if len(ids) != 5 || ids[0] == "" || len(slices.Compact(slices.Clone(ids))) != 2 || ids[3] == ids[4] {
		t.Errorf("want four attempts with one id, then a new id; got %q", ids)
	}
}

func TestRefusalIsNotRetried(t *testing.T) {
	t.Parallel()
	server := &flaky{failures: []func(context.Context) error{failWith(connect.CodeResourceExhausted, "over quota")}}
	_, err := dial(t, time.Minute, server.serve(t)).KillJob(t.Context(), &stintv1.KillJobRequest{RequestId: "mine"})
	if connect.CodeOf(err) != connect.CodeResourceExhausted || !slices.Equal(server.seen(), []string{"mine"}) {
		t.Errorf("got %v after attempts %q", err, server.seen())
	}
}

func TestRetriesEndWithTheServersWord(t *testing.T) {
	t.Parallel()
	server := &flaky{failures: slices.Repeat([]func(context.Context) error{failWith(connect.CodeUnavailable, "no quorum")}, 1000)}
	_, err := dial(t, 100*time.Millisecond, server.serve(t), deadServer(t)).KillJob(t.Context(), &stintv1.KillJobRequest{})
	if connect.CodeOf(err) != connect.CodeUnavailable || !strings.Contains(err.Error(), "no quorum; the change may yet take effect") {
		t.Errorf("got %v", err)
	}
}

func TestFrozenServerIsPassedOver(t *testing.T) {
	t.Parallel()
	if _, err := dial(t, time.Minute, frozenServer(t), new(flaky).serve(t)).KillJob(t.Context(), &stintv1.KillJobRequest{}); err != nil {
		t.Error(err)
	}
}

func TestBusyServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	server := &flaky{failures: []func(context.Context) error{func(context.Context) error {
		time.Sleep(6 * time.Second) // longer than a frozen server is given
		return connect.NewError(connect.CodeNotFound, "at last")
	}}}
	if _, err := dial(t, 0, server.serve(t)).KillJob(t.Context(), &stintv1.KillJobRequest{}); connect.CodeOf(err) != connect.CodeNotFound {
		t.Errorf("got %v", err)
	}
}

func TestClustersOwnAuthorityIsTrustedAtAnyAddress(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{pki.ServerName}, NotAfter: time.Now().Add(time.Hour)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	server := httptest.NewUnstartedServer(new(flaky).handler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, NextProtos: []string{"h2", "http/1.1"}}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	c := must(client.New(client.Config{Address: server.URL, Token: "t", CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))}))
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{}))
	for job, err := range c.FollowJob(t.Context(), "a/b/c") {
		must(job, err)
		break
	}
}

func TestUnknownAuthorityGetsNoRequest(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request came") }))
	defer server.Close()
	_, err := dial(t, time.Hour, server.URL).GetStatus(t.Context(), &stintv1.GetStatusRequest{})
	if err == nil || !strings.Contains(err.Error(), "check `ca`") {
		t.Errorf("got %v", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token went elsewhere") }))
	c := dial(t, time.Minute, serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect)))
	if _, err := c.GetStatus(t.Context(), &stintv1.GetStatusRequest{}); err == nil {
		t.Error("a redirect passed for an answer")
	}
}

func TestIteratorWalksEveryPage(t *testing.T) {
	t.Parallel()
	c := dial(t, time.Minute, new(flaky).serve(t))
	for request, want := range map[*stintv1.ListJobsRequest]string{nil: "023", {Role: "r"}: "r0r2r3"} {
		got := ""
		for _, job := range must(client.Collect(c.Jobs(t.Context(), request))) {
			got += job.GetJob()
		}
		if got != want || request.GetPageToken() != "" {
			t.Errorf("got %q, want %q; the request is now %v", got, want, request)
		}
	}
}

func TestBrokenStreamResumesWhereItWas(t *testing.T) {
	t.Parallel()
	got := ""
	for _, response := range must(client.Collect(dial(t, time.Minute, new(flaky).serve(t)).Logs(t.Context(), nil))) {
		got += string(response.GetData())
	}
	if got != "abc" {
		t.Errorf("got %q", got)
	}
}

func TestWatchEndsWithItsLoopOrItsContext(t *testing.T) {
	t.Parallel()
	c := dial(t, time.Minute, new(flaky).serve(t))
	for _, err := range c.FollowJob(t.Context(), "a/b/c") {
		if err != nil {
			t.Error(err)
		}
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, last = range c.FollowJob(ctx, "a/b/c") {
		cancel()
	}
	if connect.CodeOf(last) != connect.CodeCanceled {
		t.Errorf("ended with %v", last)
	}
}
