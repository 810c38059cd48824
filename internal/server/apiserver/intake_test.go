package apiserver_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestLargeRequestsShareABoundOnMemory(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, func(config *apiserver.Config) { config.Limits.RequestMemory = 5 << 20 })
	const route = "JobService/ListJobs"
	spaces := strings.Repeat(" ", 1<<20)
	large := func() string { return post(t, h2c(), c, route, strings.NewReader(spaces+"{}")) }
	for range 3 { // each gives its share back
		wantReply(t, large(), 200, "")
	}

	// Called directly, the server has read all that is written to the pipe.
	body, sender := io.Pipe()
	request, held, ended := httptest.NewRequest(http.MethodPost, c.URL+"/stint.v1."+route, body), httptest.NewRecorder(), make(chan struct{})
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.Token}}
	go func() {
		defer close(ended)
		c.Server.ServeHTTP(held, request)
	}()
	must(io.WriteString(sender, spaces))
	wantReply(t, large(), 429, "too many large requests")
	must(c.GetStatus(t.Context(), &stintv1.GetStatusRequest{}))
	must(io.WriteString(sender, "{}"))
	sender.Close()
	<-ended
	want(t, held.Code, 200)
	wantReply(t, large(), 200, "")
}

func TestASmallRequestIsCountedAtWhatItUnfoldsTo(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, func(config *apiserver.Config) { config.Limits.RequestMemory = 5 << 20 })
	empties := bytes.Repeat([]byte{0x12, 0}, 30_000)
	wantReply(t, post(t, http.DefaultClient, c, "DocumentService/Apply", bytes.NewReader(empties), "Content-Type", "application/proto"), 429, "large requests")
	for spaces, status := range map[int]int{10: 200, 3 << 19: 429} {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		must(io.WriteString(zipper, strings.Repeat(" ", spaces)+"{}"))
		must(0, zipper.Close())
		wantReply(t, post(t, http.DefaultClient, c, "JobService/ListJobs", &packed, "Content-Encoding", "gzip"), status, "")
	}
}
