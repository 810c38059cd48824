package apiserver_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// reportCPU reports the process's processor time, which other work on the machine disturbs less.
func reportCPU(b *testing.B) func() {
	spent := func() time.Duration {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := spent()
	b.ResetTimer()
	return func() { b.ReportMetric(float64((spent()-start).Microseconds())/float64(b.N), "cpu-µs/op") }
}

// BenchmarkSubmit counts the client's work too.
func BenchmarkSubmit(b *testing.B) {
	c := servertest.Start(b)
	var submitted atomic.Int64
	var connections sync.WaitGroup
	defer reportCPU(b)()
	for range 16 {
		client := c.Dial(c.Token)
		request := &stintv1.ApplyRequest{Documents: servertest.Documents(batch("a/b/c", 1))}
		connections.Go(func() {
			for n := submitted.Add(1); n <= int64(b.N); n = submitted.Add(1) {
				request.GetDocuments()[0].GetJob().Job = fmt.Sprint("a/b/", n)
				must(client.Apply(b.Context(), request))
			}
		})
	}
	connections.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}

func BenchmarkReadAmongAMillionTasks(b *testing.B) {
	c := servertest.Start(b)
	for i := range 100 {
		c.Submit(batch(fmt.Sprint("a/b/", i), 10_000))
	}
	list := func(request *stintv1.ListTasksRequest) func() error {
		return func() error { return errorOf(c.ListTasks(b.Context(), request)) }
	}
	for name, read := range map[string]func() error{
		"page":       list(&stintv1.ListTasksRequest{}),
		"job's page": list(&stintv1.ListTasksRequest{Job: "a/b/50", Instances: "9000-9999"}),
		"no match":   list(&stintv1.ListTasksRequest{Role: "nobody"}),
		"status":     func() error { return errorOf(c.GetStatus(b.Context(), &stintv1.GetStatusRequest{})) },
	} {
		b.Run(name, func(b *testing.B) {
			defer reportCPU(b)()
			for range b.N {
				must(0, read())
			}
		})
	}
}
