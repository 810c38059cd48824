package apiserver_test

import (
	"bytes"
	"encoding/binary"
	"net/http"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what pools held
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It weighs the whole process, so it does not run beside other tests.
func TestAnswersThatNobodyReadsTakeLittleMemoryAndMakeWay(t *testing.T) {
	const unread, watch = 200, `{"job": "a/b/c"}`
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 5000))
	token := c.Issue(auth.Token{Caller: access.Caller{User: "eve"}})
	careless := h2c()
	careless.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 10}
	defer careless.CloseIdleConnections()
	var answered atomic.Int32
	call := func(procedure, contentType string, body []byte) {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+procedure, bytes.NewReader(body)))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {contentType}, "Accept-Encoding": {"identity"}}
		if response, err := careless.Do(request); err == nil {
			defer response.Body.Close()
			if response.StatusCode == http.StatusOK {
				answered.Add(1)
			}
			<-t.Context().Done()
		}
	}
	before := liveHeap()
	for range unread / 2 {
		go call(stintv1connect.TaskServiceWatchTasksProcedure, "application/connect+json", append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(watch))), watch...))
		go call(stintv1connect.TaskServiceListTasksProcedure, "application/json", []byte(`{"pageSize": 2000}`))
	}
	// More have been answered than have turns, so the stalled ones were cut off.
	for deadline := time.Now().Add(time.Minute); answered.Load() < 32; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d were answered", answered.Load())
		}
	}
	time.Sleep(200 * time.Millisecond) // in which the rest would be answered too, were there no turns
	grown := liveHeap() - before
	if t.Logf("%d unread answers hold %d MiB", unread, grown>>20); grown > 48<<20 {
		t.Error("that is too much")
	}
	want(t, len(must(c.ListTasks(t.Context(), &stintv1.ListTasksRequest{PageSize: 1})).GetTasks()), 1)
}
