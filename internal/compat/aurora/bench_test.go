package aurora

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// race makes the same call natively and through the gateway, JSON against JSON and protobuf against
// binary. They take turns, so that both meet the same load and state. Requests are encoded outside
// the timing and answers are not decoded, which leaves the server's work and HTTP's.
func (c cluster) race(b *testing.B, procedure string, native func(n int) proto.Message, method string, args func(n int) any) {
	made := 0
	for name, protocol := range map[string]schema.Protocol{"json": schema.JSON, "binary": schema.Binary} {
		nativeType, marshal := "application/json", protojson.Marshal
		if c.Protocol = protocol; protocol == schema.Binary {
			nativeType, marshal = "application/proto", proto.Marshal
		}
		b.Run(name, func(b *testing.B) {
			var wall, cpu [2]time.Duration
			post := func(side int, route, contentType string, body []byte) {
				request := servertest.Must(http.NewRequest(http.MethodPost, c.URL+route, bytes.NewReader(body)))
				request.Header = http.Header{"Content-Type": {contentType}, "Authorization": {"Bearer " + c.Token}}
				began, spent := time.Now(), processorTime()
				response := servertest.Must(http.DefaultClient.Do(request))
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				wall[side] += time.Since(began)
				cpu[side] += processorTime() - spent
				if response.StatusCode != http.StatusOK {
					b.Fatal(response.Status)
				}
			}
			for b.Loop() {
				made += 2
				post(0, procedure, nativeType, servertest.Must(marshal(native(made))))
				post(1, Route, string(protocol), auroratest.Encode(protocol, method, args(made+1)))
			}
			made += 2
			c.OK(method, args(made))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(wall[0].Microseconds())/float64(b.N), "native-µs")
			b.ReportMetric(float64(wall[1].Microseconds())/float64(b.N), "gateway-µs")
			b.ReportMetric(float64(wall[1])/float64(wall[0]), "x-time")
			b.ReportMetric(float64(cpu[1])/float64(cpu[0]), "x-cpu")
		})
	}
}

// BenchmarkRead lists a job's running tasks, as monitors do. The native call leaves out their configuration.
func BenchmarkRead(b *testing.B) {
	for _, tasks := range []int32{10, 100, 1000} {
		b.Run(fmt.Sprint(tasks, "-tasks"), func(b *testing.B) {
			c := start(b)
			c.serve(tasks)
			query := schema.TaskQuery{JobKeys: []schema.JobKey{webKey}, Statuses: []schema.ScheduleStatus{schema.Named[schema.ScheduleStatus]("RUNNING")}}
			c.race(b, stintv1connect.TaskServiceListTasksProcedure, func(int) proto.Message {
				return &stintv1.ListTasksRequest{Job: web, States: []string{"RUNNING"}, PageSize: pageSize}
			}, "getTasksWithoutConfigs", func(int) any { return schema.QueryArgs{Query: query} })
		})
	}
}

// BenchmarkWrite creates a job. The native call applies the same, already translated.
func BenchmarkWrite(b *testing.B) {
	created := func(n int) schema.DescriptionArgs {
		return auroratest.Job(auroratest.Service(fmt.Sprint("j", n), "serve"), 1)
	}
	start(b).race(b, stintv1connect.DocumentServiceApplyProcedure, func(n int) proto.Message {
		spec := servertest.Must(jobSpec(new(created(n).Description)))
		spec.Annotations = nil
		return &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: spec}}}}
	}, "createJob", func(n int) any { return created(n) })
}
