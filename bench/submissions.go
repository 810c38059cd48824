//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
)

const submittingConnections = 16

func init() {
	stated := baseline{840, "Nomad"}
	register(workload{
		name: "submissions", about: "100,000 single-task jobs that must wait, one a request, over 16 connections",
		figures: []figure{
			{key: "rate", title: "durable submissions, from a load generator", unit: "a second", kind: rate, atLeast: 8000, stated: stated},
			{key: "client", title: "the same, from the Go client", unit: "a second", kind: rate, stated: stated},
			{key: "cpu", title: "server's CPU for a submission", unit: "µs", kind: each},
		},
		runs: runs{stint: runSubmissions, nomad: submitToNomad},
	})
}

// submitter sends the job of a number, and waits for the answer.
type submitter func(number int) error

func submission(number int) *stintv1.ApplyRequest {
	return batch(fmt.Sprint("job", number), 1, "/bin/true")
}

func runSubmissions(t *trial) {
	jobs := t.scaled(100_000)
	bodies := make([][]byte, jobs)
	for number := range bodies {
		request := submission(number)
		request.RequestId = rand.Text()
		var err error
		bodies[number], err = proto.Marshal(request)
		t.check(err)
	}
	var cpus []float64
	t.report("rate", median(t.rounds(), func() float64 {
		seconds, cpu := timeSubmissions(t, jobs, func(d *stintDaemon) submitter { return d.plainSubmitter(bodies) })
		cpus = append(cpus, cpu/float64(jobs)*1e6)
		return float64(jobs) / seconds
	}))
	t.report("cpu", middle(cpus))
	seconds, _ := timeSubmissions(t, jobs, func(d *stintDaemon) submitter {
		connection := d.connect()
		return func(number int) error {
			_, err := connection.Apply(t.ctx, submission(number))
			return err
		}
	})
	t.report("client", float64(jobs)/seconds)
}

// timeSubmissions gives a new server jobs, and then kills it to see that it has kept them all.
func timeSubmissions(t *trial, jobs int, connect func(*stintDaemon) submitter) (seconds, cpuSeconds float64) {
	d := t.startDev("--isolation", "none", "--resources", "cpus:0.5")
	var submitted atomic.Int64
	var callers errgroup.Group
	before := footprintOf(d.pid).cpu
	seconds = timed(func() {
		for range submittingConnections {
			submit := connect(d)
			callers.Go(func() (err error) {
				for n := submitted.Add(1); n <= int64(jobs) && err == nil; n = submitted.Add(1) {
					err = submit(int(n - 1))
				}
				return err
			})
		}
		t.check(callers.Wait())
	})
	cpuSeconds = (footprintOf(d.pid).cpu - before).Seconds()
	d.restart(syscall.SIGKILL)
	if kept := d.status().GetJobs(); int(kept) != jobs {
		t.fatalf("%d jobs were acknowledged, and %d outlived a kill", jobs, kept)
	}
	d.stop(syscall.SIGTERM)
	return seconds, cpuSeconds
}

// plainSubmitter sends what the Go client would, a request id too, but encoded
// beforehand and straight down one HTTP/1.1 connection. That leaves more of the
// machine to the server, as clients on other machines would.
func (d *stintDaemon) plainSubmitter(bodies [][]byte) submitter {
	host := strings.TrimPrefix(d.config.Address, "http://")
	conn, err := new(net.Dialer).DialContext(d.t.ctx, "tcp", host)
	d.t.check(err)
	context.AfterFunc(d.t.ctx, func() { conn.Close() })
	head := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/proto\r\nContent-Length: ",
		stintv1connect.DocumentServiceApplyProcedure, host, d.config.Token)
	head = slices.Grow(head, 1024)
	answers := bufio.NewReader(conn)
	return func(number int) error {
		body := bodies[number]
		request := append(strconv.AppendInt(head, int64(len(body)), 10), "\r\n\r\n"...)
		if _, err := conn.Write(append(request, body...)); err != nil {
			return err
		}
		return skipSuccess(answers)
	}
}

// skipSuccess reads one HTTP response, which must be a success of a stated length.
func skipSuccess(answers *bufio.Reader) error {
	line, err := answers.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200 ")) {
		status := string(line)
		rest, _ := answers.Peek(answers.Buffered())
		return fmt.Errorf("%s%s", status, rest)
	}
	length := -1
	for err == nil && len(line) > len("\r\n") {
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
		line, err = answers.ReadSlice('\n')
	}
	if err == nil {
		_, err = answers.Discard(length)
	}
	return err
}
