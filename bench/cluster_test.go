//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/e2e"
)

// TestMain builds the binary only if there is a benchmark to run.
func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" {
		e2e.Main(m)
	}
}

// cluster is a durable `stint dev` with a Go client.
type cluster struct {
	*e2e.Dev
	client *client.Client
	b      *testing.B
}

func startCluster(b *testing.B, flags ...string) *cluster {
	c := &cluster{Dev: e2e.StartDev(b, flags...), b: b}
	c.client = c.connect()
	return c
}

func (c *cluster) connect() *client.Client {
	config, err := client.ReadConfig(c.Config())
	check(c.b, err)
	connection, err := client.New(config)
	check(c.b, err)
	c.b.Cleanup(connection.Close)
	return connection
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func batch(name string, instances int32, args ...string) *stintv1.ApplyRequest {
	spec := &stintv1.JobSpec{
		Job: "bench/dev/" + name, Kind: "batch", Instances: &instances,
		Resources: map[string]float64{"cpus": 1, "mem": 64}, Command: &stintv1.Command{Args: args},
	}
	return &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: spec}}}}
}

// runUntil submits a job and follows it until done accepts it.
func (c *cluster) runUntil(request *stintv1.ApplyRequest, done func(*stintv1.Job) bool) {
	_, err := c.client.Apply(c.b.Context(), request)
	check(c.b, err)
	for job, err := range c.client.FollowJob(c.b.Context(), request.Documents[0].GetJob().Job) {
		if check(c.b, err); job.Failed > 0 {
			c.b.Fatalf("%s failed: %s", job.Job, job.Message)
		}
		if done(job) {
			return
		}
	}
}

func ended(job *stintv1.Job) bool { return job.Ended != nil }

// footprint is what Stint's own processes use, without the tasks.
type footprint struct {
	// residentMB counts once the pages that they share, such as the binary's.
	residentMB float64
	cpu        time.Duration
}

func (c *cluster) footprint() footprint {
	var sum footprint
	for _, pid := range c.Processes() {
		read := func(name string) []string {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // a task may have just ended
			return strings.Fields(string(text))
		}
		if name := read("comm"); len(name) == 0 || name[0] == "sleep" || name[0] == "true" {
			continue
		}
		memory := read("smaps_rollup")
		kibibytes, _ := strconv.Atoi(memory[slices.Index(memory, "Pss:")+1])
		sum.residentMB += float64(kibibytes<<10) / 1e6
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for _, thread := range threads {
			if stat := read("task/" + thread.Name() + "/schedstat"); len(stat) > 0 {
				nanoseconds, _ := strconv.ParseInt(stat[0], 10, 64)
				sum.cpu += time.Duration(nanoseconds)
			}
		}
	}
	return sum
}
