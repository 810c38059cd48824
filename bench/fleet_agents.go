//go:build linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/protocol"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

const (
	tasksPerNode = 100
	// standInsConnecting is how many of one process's stand-ins connect at once.
	// Their handshakes share the server's cores, as real agents' would not.
	standInsConnecting = 32
)

func init() {
	helpers["enrol"] = forEachNode(enrol)
	helpers["stand-ins"] = forEachNode(runStandIn)
}

func nodeName(number int) string { return fmt.Sprintf("n%05d", number) }

// turns lets only a few nodes connect at once.
type turns chan struct{}

func (t turns) take() (release func()) {
	t <- struct{}{}
	return sync.OnceFunc(func() { <-t })
}

// forEachNode makes a helper that takes a directory, a server's address, a join
// token, the number of its first node and the number after its last.
func forEachNode(run func(context.Context, int, cluster.Joining, turns) error) func([]string) error {
	return func(args []string) error {
		if err := giveWay(); err != nil {
			return err
		}
		from, _ := strconv.Atoi(args[3])
		to, _ := strconv.Atoi(args[4])
		connecting := make(turns, standInsConnecting)
		nodes, ctx := errgroup.WithContext(context.Background())
		for number := from; number < to; number++ {
			name := nodeName(number)
			joining := cluster.Joining{Dir: filepath.Join(args[0], name), Name: name, Servers: args[1:2], Token: args[2], Logger: slog.Default()}
			nodes.Go(func() error { return run(ctx, number, joining, connecting) })
		}
		return nodes.Wait()
	}
}

// giveWay takes as little as it can of the cores that stand-ins share with the
// server, and real agents would not.
func giveWay() error {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)
	// Priority is each thread's own, and a process group is the one way to name them all.
	if err := syscall.Setpgid(0, 0); err != nil {
		return err
	}
	return syscall.Setpriority(syscall.PRIO_PGRP, 0, 10)
}

// enrol trades the token for a certificate, as a node does once in its life.
func enrol(ctx context.Context, _ int, joining cluster.Joining, connecting turns) error {
	defer connecting.take()()
	_, err := cluster.Connect(ctx, joining)
	return err
}

func runStandIn(ctx context.Context, number int, joining cluster.Joining, connecting turns) error {
	release := connecting.take()
	defer func() { release() }()
	link, err := cluster.Connect(ctx, joining)
	if err != nil {
		return err
	}
	for a := (&standIn{number: number, link: link, tasks: map[uint64]job.State{}}); ctx.Err() == nil; release = connecting.take() {
		slog.Info("session ended", "node", joining.Name, "cause", a.session(ctx, release))
		release()
		time.Sleep(rand.N(time.Second))
	}
	return ctx.Err()
}

// standIn is an agent with its own key, connection and heartbeats, whose tasks
// start and stop as soon as it is told and are no processes.
type standIn struct {
	number int
	link   *cluster.Link
	tasks  map[uint64]job.State
	follower
}

func (a *standIn) hello() *stintv1.AgentHello {
	hello := &stintv1.AgentHello{
		Protocol: protocol.Version, Node: nodeName(a.number), Address: "127.0.0.1",
		Resources:  fmt.Sprintf("cpus:%d;mem:512GiB;disk:2TiB;ports:[20000-32000]", tasksPerNode),
		Attributes: map[string]string{"rack": fmt.Sprint("r", a.number/40), "zone": fmt.Sprint("z", a.number%3)},
	}
	for id, state := range a.tasks {
		hello.Tasks = append(hello.Tasks, &stintv1.AgentReport{Task: id, State: uint32(state)})
	}
	return hello
}

func (a *standIn) session(ctx context.Context, welcomed func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	transport, err := a.link.Session(ctx)
	if err != nil {
		return err
	}
	stream, err := stintv1connect.NewAgentServiceClient(connect.NewClient(transport)).Session(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	var sending sync.Mutex
	send := func(message *stintv1.SessionRequest) {
		sending.Lock()
		defer sending.Unlock()
		_ = stream.Send(message) // Receive has the cause
	}
	send(&stintv1.SessionRequest{Hello: a.hello()})
	var unsent []*stintv1.AgentReport
	for committing := false; ; {
		message, err := stream.Receive()
		if err != nil {
			return err
		}
		if message.GetWelcome() != nil {
			welcomed()
			go beat(ctx, send)
		}
		if follow := a.hear(message); follow != nil {
			send(&stintv1.SessionRequest{Follow: follow})
		}
		unsent = append(unsent, a.obey(message)...)
		if committing = committing && !message.GetReportsCommitted(); !committing && unsent != nil {
			send(&stintv1.SessionRequest{Reports: unsent})
			unsent, committing = nil, true
		}
	}
}

func (a *standIn) obey(message *stintv1.SessionResponse) (reports []*stintv1.AgentReport) {
	for _, launch := range message.GetLaunches() {
		a.tasks[launch.GetTask()] = job.Running
		reports = append(reports, &stintv1.AgentReport{Task: launch.GetTask(), State: uint32(job.Running)})
	}
	for _, id := range message.GetStop() {
		a.tasks[id] = job.Killed
		reports = append(reports, &stintv1.AgentReport{Task: id, State: uint32(job.Killed), Reason: uint32(job.ReasonKilled)})
	}
	for _, id := range message.GetDrop() {
		delete(a.tasks, id)
	}
	return reports
}

func beat(ctx context.Context, send func(*stintv1.SessionRequest)) {
	ticks := time.Tick(protocol.HeartbeatInterval)
	for number := uint64(1); ; number++ {
		select {
		case <-ticks:
			send(&stintv1.SessionRequest{Heartbeat: &stintv1.AgentHeartbeat{Number: number}})
		case <-ctx.Done():
			return
		}
	}
}
