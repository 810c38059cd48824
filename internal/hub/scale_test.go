//go:build linux

package hub_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/agent/protocol"
	"github.com/stint-scheduler/stint/internal/job"
	"github.com/stint-scheduler/stint/internal/resource"
	"github.com/stint-scheduler/stint/internal/state"
)

var agentCount = flag.Int("agents", 100, "stand-in agents in BenchmarkManyAgents, each of which gets 100 tasks")

func init() { programs["stand-ins"] = runStandIns }

// BenchmarkManyAgents gives the server's cost of stand-in agents, which run in
// another process with a TLS connection each, and of starting 100 jobs on all.
func BenchmarkManyAgents(b *testing.B) {
	const jobs = 100
	for b.Loop() {
		c := newCluster(b)
		self, err := os.Executable()
		must(b, err)
		agents := exec.Command(self, "stand-ins", strconv.Itoa(*agentCount), c.server.URL, base64.StdEncoding.EncodeToString(c.server.Certificate().Raw))
		agents.Stderr = os.Stderr
		lifeline, err := agents.StdinPipe()
		must(b, err)
		began := cpuTime()
		must(b, agents.Start())
		b.Cleanup(func() {
			lifeline.Close()
			must(b, agents.Wait())
		})
		c.await("the agents", func(view *state.State) bool { return view.NodeCount() == *agentCount })
		connected, submitted := cpuTime(), time.Now()

		for i := range jobs {
			spec := batch(fmt.Sprint("job", i), "work")
			spec.Instances, spec.Config.Resources = *agentCount, resource.Quantities{resource.CPUs: resource.One}
			c.submit(spec)
		}
		c.await("all tasks to run", func(view *state.State) bool { return int(view.TaskCounts()[job.Running]) == jobs**agentCount })
		running := cpuTime()
		b.ReportMetric(time.Since(submitted).Seconds(), "start-wall-s")
		time.Sleep(protocol.HeartbeatInterval)

		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		b.ReportMetric((connected - began).Seconds(), "connect-cpu-s")
		b.ReportMetric((running - connected).Seconds(), "start-cpu-s")
		b.ReportMetric(100*float64(cpuTime()-running)/float64(protocol.HeartbeatInterval), "%cpu-idle")
		b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
	}
}

// runStandIns runs agents until its input ends.
func runStandIns(args []string) {
	count, _ := strconv.Atoi(args[0])
	raw, _ := base64.StdEncoding.DecodeString(args[2])
	certificate, err := x509.ParseCertificate(raw)
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	connecting := make(chan struct{}, 64)
	for i := range count {
		connecting <- struct{}{}
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
		go func() {
			log.Fatal(runStandIn(fmt.Sprint("n", i), connecthttp.NewTransport(client, args[1]), func() { <-connecting }))
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// runStandIn says that every task runs, at the pace that the protocol allows.
func runStandIn(name string, transport connect.Transport, welcomed func()) error {
	stream, err := stintv1connect.NewAgentServiceClient(connect.NewClient(transport)).Session(context.Background())
	if err != nil {
		return err
	}
	var sending sync.Mutex
	send := func(message *stintv1.SessionRequest) {
		sending.Lock()
		defer sending.Unlock()
		_ = stream.Send(message) // Receive has the cause
	}
	send(&stintv1.SessionRequest{Hello: &stintv1.AgentHello{Protocol: protocol.Version, Node: name, Resources: "cpus:100;mem:65536"}})
	var unsent []*stintv1.AgentReport
	for committing := false; ; {
		message, err := stream.Receive()
		if err != nil {
			return err
		}
		if message.GetWelcome() != nil {
			welcomed()
			go func() {
				for range time.Tick(protocol.HeartbeatInterval) {
					send(&stintv1.SessionRequest{Heartbeat: &stintv1.AgentHeartbeat{}})
				}
			}()
		}
		for _, launch := range message.GetLaunches() {
			unsent = append(unsent, reportOf(state.TaskID(launch.GetTask()), job.Running))
		}
		if committing = committing && !message.GetReportsCommitted(); !committing && unsent != nil {
			send(&stintv1.SessionRequest{Reports: unsent})
			unsent, committing = nil, true
		}
	}
}
