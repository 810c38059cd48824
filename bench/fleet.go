//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/protocol"
)

var holdFlag = flag.Bool("hold", false, "once the fleet is full, print the path of its client.yaml and keep it until interrupted")

const (
	standInsPerProcess = 2500
	tasksPerJob        = 1000
	fleetTeams         = 20
)

func init() {
	register(workload{
		name: "fleet", about: "10,000 stand-in agents on TLS run 1,000,000 tasks; then a snapshot, a kill and a restart",
		figures: []figure{
			{key: "enrol", title: "fleet: server's CPU to give each node its certificate", unit: "s", kind: total},
			{key: "cpu", title: "fleet: server's CPU from first connection until all run", unit: "s", kind: total, atMost: 60},
			{key: "connect", title: "fleet: wall time for the agents to connect", unit: "s", kind: total},
			{key: "readsConnecting", title: "fleet: API reads while they connect, 99th percentile", unit: "ms", atMost: 50},
			{key: "start", title: "fleet: wall time to submit the jobs, until all run", unit: "s", kind: total, stated: baseline{1e6 / 3750, "Nomad"}},
			{key: "reads", title: "fleet: API reads while it fills, 99th percentile", unit: "ms", atMost: 50},
			{key: "stolen", title: "fleet: time that a hypervisor took from the cores meanwhile", unit: "s"},
			{key: "peak", title: "fleet: server's memory at its peak", unit: "MiB", kind: total, atMost: 2048},
			{key: "rest", title: "fleet: server's CPU at rest", unit: "% of a core", kind: total},
			{key: "snapshot", title: "snapshot of the fleet", unit: "s", kind: total, atMost: 2},
			{key: "bytes", title: "snapshot's size for a task", unit: "bytes", kind: each, atMost: 32},
			{key: "writeBefore", title: "slowest write before the snapshot", unit: "ms"},
			{key: "writeDuring", title: "slowest write during the snapshot", unit: "ms", atMost: 20},
			{key: "restore", title: "restart after a kill, to the first answer", unit: "s", kind: total, atMost: 3},
			{key: "return", title: "from then until every agent is back", unit: "s", kind: total},
		},
		runs: runs{stint: runFleet},
	})
}

type fleet struct {
	*stintDaemon
	admin       stintv1connect.ClusterServiceClient
	standIns    []*process
	nodes, jobs int
	connected   bool
}

func runFleet(t *trial) {
	f := &fleet{stintDaemon: t.startServer(), nodes: t.scaled(10_000)}
	f.admin, f.jobs = stintv1connect.NewClusterServiceClient(f.client.Connect()), f.nodes*tasksPerNode/tasksPerJob
	nodes := f.enrol()
	enrolled, stolen := footprintOf(f.pid).cpu, stolenSeconds()
	t.report("enrol", enrolled.Seconds())
	f.addQueues()
	f.submit(0) // for readers to look at
	f.timeWithReads("connect", "readsConnecting", func() {
		f.standIns = f.startHelpers("stand-ins", nodes)
		t.await(func() bool { return int(f.status().GetConnectedNodes()) == f.nodes })
	})
	f.connected = true
	f.timeWithReads("start", "reads", func() {
		for number := 1; number < f.jobs; number++ {
			f.submit(number)
		}
		t.await(func() bool { return f.allRun(f.status()) })
	})
	t.report("cpu", (footprintOf(f.pid).cpu - enrolled).Seconds())
	t.report("stolen", stolenSeconds()-stolen)
	if *holdFlag {
		log.Printf("The fleet is full. Until this is interrupted:\n  export STINT_CONFIG=%s", f.configPath())
		<-t.ctx.Done()
		t.skip("it was held")
	}
	f.rest()
	f.snapshot()
	t.report("peak", footprintOf(f.pid).peak/(1<<20))
	if dropped := strings.Count(f.printed(), "agent disconnected"); dropped > 0 {
		t.fatalf("%d agents lost their sessions", dropped)
	}
	f.recover()
}

func (d *stintDaemon) status() *stintv1.GetStatusResponse {
	status, err := d.client.GetStatus(d.t.ctx, &stintv1.GetStatusRequest{})
	d.t.check(err)
	return status
}

func (f *fleet) allRun(status *stintv1.GetStatusResponse) bool {
	return int(status.GetTasks()["RUNNING"]) == f.nodes*tasksPerNode
}

// enrol has every node join, and returns the arguments that lead helpers to them.
func (f *fleet) enrol() []string {
	t := f.t
	token, err := f.admin.CreateJoinToken(t.ctx, &stintv1.CreateJoinTokenRequest{})
	t.check(err)
	// Real agents would sync their keys to disks of their own.
	keys, err := os.MkdirTemp("/dev/shm", "stint-fleet")
	t.check(err)
	t.cleanup(func() { t.check(os.RemoveAll(keys)) })
	args := []string{keys, token.GetAddresses()[0], token.GetToken()}
	for _, p := range f.startHelpers("enrol", args) {
		select {
		case <-p.exited:
		case <-t.ctx.Done():
		}
		t.check(context.Cause(t.ctx))
	}
	return args
}

func (f *fleet) startHelpers(name string, args []string) (started []*process) {
	for from := 0; from < f.nodes; from += standInsPerProcess {
		share := []string{fmt.Sprint(from), fmt.Sprint(min(from+standInsPerProcess, f.nodes))}
		started = append(started, f.t.startHelper(name, slices.Concat(args, share)...))
	}
	return started
}

func fleetJob(number int) string { return fmt.Sprintf("team%d/prod/job%d", number%fleetTeams, number) }

func (f *fleet) addQueues() {
	root := &stintv1.QueueSpec{Name: "root"}
	for team := range fleetTeams {
		root.Queues = append(root.Queues, &stintv1.QueueSpec{Name: fmt.Sprint("team", team), Capacity: "1w"})
	}
	f.t.check(f.apply(&stintv1.Document{Kind: &stintv1.Document_Queues{Queues: &stintv1.QueuesSpec{Root: root}}}))
}

// submit adds one of the services and batch jobs, of several sizes and in several queues, that together take every cpu.
func (f *fleet) submit(number int) {
	document := batch("", tasksPerJob, "/bin/work", "--input", fmt.Sprint("/data/", number)).Documents[0]
	spec := document.GetJob()
	spec.Job, spec.Queue, spec.Resources["mem"] = fleetJob(number), fmt.Sprint("team", number%fleetTeams), float64(1024+number%7*512)
	if number%3 == 0 {
		spec.Kind = "service"
	}
	f.t.check(f.apply(document))
}

// timeWithReads reports the wall time of some work, and the 99th percentile of reads beside it.
func (f *fleet) timeWithReads(workKey, readsKey string, work func()) {
	reads := f.timeMeanwhile(20*time.Millisecond, f.read, func() { f.t.report(workKey, timed(work)) })
	f.t.report(readsKey, reads[len(reads)*99/100])
}

func (d *stintDaemon) apply(document *stintv1.Document) error {
	_, err := d.client.Apply(d.t.ctx, &stintv1.ApplyRequest{Documents: []*stintv1.Document{document}})
	return err
}

// read makes the calls of someone who looks around the cluster, in turn.
func (f *fleet) read(turn int) (err error) {
	const page = 100
	switch c, ctx := f.client, f.t.ctx; turn % 7 {
	case 0:
		_, err = c.GetStatus(ctx, &stintv1.GetStatusRequest{})
	case 1:
		_, err = c.ListJobs(ctx, &stintv1.ListJobsRequest{PageSize: page})
	case 2:
		_, err = c.GetJob(ctx, &stintv1.GetJobRequest{Job: fleetJob(0)})
	case 3:
		_, err = c.ListTasks(ctx, &stintv1.ListTasksRequest{Job: fleetJob(0), PageSize: page})
	case 4:
		_, err = c.ListNodes(ctx, &stintv1.ListNodesRequest{PageSize: page})
	case 5:
		_, err = c.ListTasks(ctx, &stintv1.ListTasksRequest{Node: nodeName(rand.N(f.nodes)), PageSize: page})
		if connect.CodeOf(err) == connect.CodeNotFound && !f.connected {
			return nil // it has yet to connect
		}
	default:
		_, err = c.GetQueueTree(ctx, &stintv1.GetQueueTreeRequest{})
	}
	return err
}

// timeMeanwhile starts a call at every tick while work runs, whether or not the
// last has ended. It returns their times in milliseconds, in rising order.
func (f *fleet) timeMeanwhile(every time.Duration, call func(turn int) error, work func()) (times []float64) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	done := make(chan struct{})
	calls.Go(func() {
		for turn, ticks := 0, time.Tick(every); ; turn++ {
			calls.Go(func() {
				seconds := timed(func() {
					if err := call(turn); err != nil {
						f.t.fail(err)
					}
				})
				mu.Lock()
				defer mu.Unlock()
				times = append(times, 1000*seconds)
			})
			select {
			case <-ticks:
			case <-done:
				return
			}
		}
	})
	func() {
		defer close(done)
		work()
	}()
	calls.Wait()
	slices.Sort(times)
	return times
}

func (f *fleet) rest() {
	span := protocol.HeartbeatInterval
	if f.t.size == quick {
		span /= 10
	}
	before := footprintOf(f.pid).cpu
	f.t.sleep(span)
	f.t.report("rest", 100*(footprintOf(f.pid).cpu-before).Seconds()/span.Seconds())
}

func (f *fleet) snapshot() {
	t, cpus := f.t, 0
	slowestWrite := func(work func()) float64 {
		cpus += 1_000_000
		return slices.Max(f.timeMeanwhile(5*time.Millisecond, func(turn int) error {
			quota := &stintv1.QuotaSpec{Role: "writer", Quota: map[string]float64{"cpus": float64(cpus + turn)}}
			return f.apply(&stintv1.Document{Kind: &stintv1.Document_Quota{Quota: quota}})
		}, work))
	}
	t.report("writeBefore", slowestWrite(func() { t.sleep(time.Second) }))
	t.report("writeDuring", slowestWrite(func() {
		t.report("snapshot", timed(func() {
			taken, err := f.admin.TakeSnapshot(t.ctx, &stintv1.TakeSnapshotRequest{})
			t.check(err)
			t.report("bytes", float64(taken.GetSnapshot().GetBytes())/float64(taken.GetSnapshot().GetTasks()))
		}))
	}))
}

// recover kills the server and starts it again. The stand-ins are held still
// until it answers, since their tries would take its cores.
func (f *fleet) recover() {
	t := f.t
	signal := func(signal syscall.Signal) {
		for _, p := range f.standIns {
			_ = syscall.Kill(p.pid, signal) // one that has ended has failed the trial
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	t.report("restore", f.restart(syscall.SIGKILL))
	signal(syscall.SIGCONT)
	t.report("return", timed(func() {
		// The state shows a node as up until it is given up on, so only the log tells.
		t.await(func() bool { return strings.Count(f.printed(), "agent connected") >= f.nodes })
	}))
	if status := f.status(); !f.allRun(status) {
		t.fatalf("after the restart, the tasks are %v", status.GetTasks())
	}
}
