package codec

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"runtime"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func liveBytes() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}

func BenchmarkSnapshot(b *testing.B) {
	for _, tasks := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) {
			before := liveBytes()
			view := crowd(b, tasks)
			inMemory := liveBytes() - before
			data := snapshotOf(b, view)
			b.Run("write", func(b *testing.B) {
				for b.Loop() {
					snapshotOf(b, view)
				}
				b.ReportMetric(float64(len(data))/float64(tasks), "bytes/task")
				b.ReportMetric(inMemory/float64(tasks), "memory-bytes/task")
			})
			b.Run("read", func(b *testing.B) {
				for b.Loop() {
					_, _, err := ReadSnapshot(bytes.NewReader(data))
					check(b, err)
				}
			})
		})
	}
}

// BenchmarkSubmit takes single-task jobs, each with a command of its own, from
// their document to the bytes of a log entry, 16 to an entry. None finds room.
func BenchmarkSubmit(b *testing.B) {
	for _, jobs := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint("jobs=", jobs), func(b *testing.B) {
			var d *driver
			var before, after runtime.MemStats
			empty := liveBytes()
			runtime.ReadMemStats(&before)
			for b.Loop() {
				d = newDriver(b, 1, "cpus:0.01;mem:1")
				for i := range jobs {
					spec := specOf(fmt.Sprintf("c%d-%d", i%16, i), job.Batch, 1)
					d.apply(document.Document{Job: spec})
					check(b, d.Do(state.Audit{User: "ann", Action: "Apply", Target: spec.Key.String()}))
					check(b, d.Do(state.Remember{Request: rand.Text(), Body: make([]byte, 48)}))
					if i%16 == 15 {
						check(b, d.Step())
						batch, _ := d.Flush()
						must(EncodeEntry(batch.Entry))
					}
				}
			}
			runtime.ReadMemStats(&after)
			all := float64(b.N * jobs)
			b.ReportMetric(float64(b.Elapsed().Microseconds())/all, "µs/job")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/all, "allocated-bytes/job")
			b.ReportMetric((liveBytes()-empty)/float64(jobs), "memory-bytes/job")
			runtime.KeepAlive(d)
		})
	}
}
