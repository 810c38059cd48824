//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/node/agent"
)

// Each second, enough jobs come and go that every default bound on history is
// reached within six minutes. A smaller size scales the rates and the bounds
// that have flags; the audit trail and the remembered replies then still grow.
const (
	churnSeconds = 600
	churnRun     = 30  // jobs that run and print
	churnKilled  = 400 // jobs that wait, and are killed
)

func init() {
	register(workload{
		name: "churn", about: "ten minutes of jobs that come and go, and a service that is updated", onRequest: true,
		figures: []figure{
			{key: "memory", title: "churn: most memory in the last fifth", unit: "MB"},
			{key: "memoryGrowth", title: "churn: that, over the fifth before", unit: "times", atMost: 1.1},
			{key: "disk", title: "churn: most disk in the last fifth", unit: "MB"},
			{key: "diskGrowth", title: "churn: that, over the fifth before", unit: "times", atMost: 1.1},
		},
		runs: runs{stint: runChurn},
	})
}

func runChurn(t *trial) {
	bounds := control.DefaultOptions()
	d := t.startDev("--isolation", "none", "--resources", "cpus:32;mem:32GiB", "--sandboxes", fmt.Sprint(t.scaled(agent.DefaultSandboxes)),
		"--history-jobs", fmt.Sprint(t.scaled(bounds.EndedJobs)), "--history-tasks", fmt.Sprint(t.scaled(bounds.EndedTasks)))
	seconds := churnSeconds
	if t.size == quick {
		seconds = 2
	}
	var memory, disk []float64
	for second, began := 0, time.Now(); second < seconds; second++ {
		t.check(d.churn(second))
		if second%5 == 0 || t.size == quick {
			resident, server, node := d.footprint().resident/1e6, diskMB(d.dataDir, "raft"), diskMB(d.dataDir, "agent")
			memory, disk = append(memory, resident), append(disk, server+node)
			if second%30 == 0 {
				log.Printf("churn at %3.0f s: %.0f MB of memory; %.0f MB of disk for the server, %.0f MB for the node", time.Since(began).Seconds(), resident, server, node)
			}
		}
		t.sleep(time.Until(began.Add(time.Duration(second+1) * time.Second)))
	}
	// Both rise and fall, with garbage collection and with snapshots, so peaks are compared.
	for key, samples := range map[string][]float64{"memory": memory, "disk": disk} {
		fifth := max(len(samples)/5, 1)
		samples = samples[len(samples)-2*fifth:]
		t.report(key, slices.Max(samples[fifth:]))
		t.report(key+"Growth", slices.Max(samples[fifth:])/slices.Max(samples[:fifth]))
	}
}

// churn does one second's work. No two jobs have the same name or configuration.
func (d *stintDaemon) churn(second int) error {
	var calls errgroup.Group
	calls.SetLimit(submittingConnections)
	run := d.t.scaled(churnRun)
	for i := range run + d.t.scaled(churnKilled) {
		name := fmt.Sprintf("job%d-%d", second, i)
		document := batch(name, 1, "/bin/echo", name).Documents[0]
		calls.Go(func() error {
			if i < run {
				return d.apply(document)
			}
			spec := document.GetJob()
			*spec.Instances, spec.Resources["cpus"] = 3, 64
			if err := d.apply(document); err != nil {
				return err
			}
			_, err := d.client.KillJob(d.t.ctx, &stintv1.KillJobRequest{Job: spec.GetJob()})
			return err
		})
	}
	if second%2 == 0 {
		document := batch("service", 2, "/bin/sleep", fmt.Sprint(1000+second)).Documents[0]
		spec := document.GetJob()
		spec.Kind, spec.Update = "service", &stintv1.UpdatePolicy{Watch: durationpb.New(100 * time.Millisecond)}
		if err := d.apply(document); err != nil && connect.CodeOf(err) != connect.CodeFailedPrecondition { // the last update may still run
			return errors.Join(err, calls.Wait())
		}
	}
	return calls.Wait()
}

// diskMB counts the blocks that the files under a path take.
func diskMB(path ...string) (sum float64) {
	_ = filepath.WalkDir(filepath.Join(path...), func(name string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(name, &stat) == nil { // it may have just been removed
			sum += float64(stat.Blocks) * 512 / 1e6
		}
		return nil
	})
	return sum
}
