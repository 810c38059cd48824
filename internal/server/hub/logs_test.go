//go:build linux

package hub_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

// logs returns what a query gives, as "stdout|stderr".
func (c *cluster) logs(query hub.LogQuery, onChunk func()) string {
	var streams [2]bytes.Buffer
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	err := c.hub.Logs(ctx, query, func(chunk hub.LogChunk) error {
		if chunk.Stderr {
			streams[1].Write(chunk.Data)
		} else {
			streams[0].Write(chunk.Data)
		}
		if onChunk != nil {
			onChunk()
		}
		return nil
	})
	if err != nil {
		return "error: " + err.Error()
	}
	return streams[0].String() + "|" + streams[1].String()
}

func (c *cluster) follow(id state.TaskID, onChunk func()) <-chan string {
	output := make(chan string, 1)
	go func() {
		output <- c.logs(hub.LogQuery{Task: id, Stdout: true, Stderr: true, Tail: -1, Follow: true}, onChunk)
	}()
	return output
}

// gate returns a command that waits, and the function that lets it go on.
func gate(t *testing.T) (command string, open func()) {
	path := filepath.Join(t.TempDir(), "gate")
	return "until [ -e " + path + " ]; do sleep 0.02; done; ", func() { must(t, os.WriteFile(path, nil, 0o600)) }
}

func TestLogsFromBeforeTheStartToAfterTheEnd(t *testing.T) {
	c := newCluster(t)
	id := c.submit(batch("talk", "echo one; echo oops >&2; echo two; exit 3"))
	equal(t, "while it waits", c.logs(hub.LogQuery{Task: id, Stdout: true, Tail: -1}, nil), "|")
	followed := c.follow(id, nil)
	c.addNode("n1")
	equal(t, "followed", receive(t, followed, "the logs"), "one\ntwo\n|oops\n")
	equal(t, "exit code", c.awaitTask(id, job.Failed).ExitCode, 3)

	for want, query := range map[string]hub.LogQuery{
		"one\ntwo\n|oops\n": {Stdout: true, Stderr: true, Tail: -1},
		"two\n|":            {Stdout: true, Tail: 1, Follow: true},
		"|oops\n":           {Stderr: true, Tail: 5},
		"|":                 {Stdout: true, Stderr: true, Tail: 0},
		"wo\n|":             {Stdout: true, Tail: 0, StdoutFrom: new(int64(5))},
	} {
		query.Task = id
		equal(t, "after the end", c.logs(query, nil), want)
	}
}

func TestFollowingATaskThatNeverRunsEnds(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	missing, large := batch("missing", ""), batch("large", "true")
	missing.Config.Command.Args = []string{"no-such-program"}
	large.Config.Resources = resource.Quantities{resource.CPUs: 100 * resource.One}
	equal(t, "one that cannot start", receive(t, c.follow(c.submit(missing), nil), "the end"), "|")
	followed := c.follow(c.submit(large), nil)
	c.kill("large")
	equal(t, "one that is killed while it waits", receive(t, followed, "the end"), "|")
}

func numbers(last int) string {
	var text strings.Builder
	for i := range last {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

func TestFollowingLosesAndRepeatsNothingWhenTheAgentRestarts(t *testing.T) {
	c := newCluster(t)
	n := c.addNode("n1")
	wait, open := gate(t)
	id := c.submit(batch("count", "seq 1 100000; "+wait+"seq 100001 200000; echo done >&2"))
	begun := make(chan struct{}, 1)
	followed := c.follow(id, func() {
		select {
		case begun <- struct{}{}:
		default:
		}
	})
	receive(t, begun, "the first output")
	n.halt()
	open()
	n.start()
	equal(t, "output", receive(t, followed, "the logs"), numbers(200000)+"|done\n")
	c.awaitTask(id, job.Finished)
}

func TestStalledReadersHoldUpNothingElse(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	id := c.submit(batch("loud", "seq 1 300000"))
	c.awaitTask(id, job.Finished)
	// Together they have more to read than a connection's window holds.
	const readers = 12
	stalled, release := make(chan struct{}), make(chan struct{})
	var outputs []<-chan string
	for range readers {
		outputs = append(outputs, c.follow(id, func() {
			select {
			case stalled <- struct{}{}:
				<-release
			case <-release:
			}
		}))
		receive(t, stalled, "a reader to stall")
	}
	c.awaitTask(c.submit(batch("next", "true")), job.Finished)
	close(release)
	want := numbers(300000) + "|"
	for _, output := range outputs {
		equal(t, "output", receive(t, output, "the logs"), want)
	}
}

func (c *cluster) exec(ctx context.Context, id state.TaskID, input string, output io.Writer, command ...string) (int, error) {
	return c.hub.Exec(ctx, hub.Exec{
		Node: c.task(id).Node, Call: &stintv1.AgentExecCall{Task: uint64(id), Command: command},
		Input: func() (*stintv1.AnswerResponse, error) {
			if input == "" {
				return nil, io.EOF
			}
			defer func() { input = "" }()
			return &stintv1.AnswerResponse{Stdin: []byte(input)}, nil
		},
		Output: func(_ bool, data []byte) error { _, err := output.Write(data); return err },
	})
}

func TestExecCarriesInputOutputAndExitCode(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	id := c.submit(batch("host", "exec sleep 100"))
	c.awaitTask(id, job.Running)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	var output bytes.Buffer
	input := numbers(200000)
	code, err := c.exec(ctx, id, input, &output, "sh", "-c", `echo "$STINT_JOB"; cat; exit 7`)
	must(t, err)
	equal(t, "exit code", code, 7)
	equal(t, "output", output.String(), "shop/test/host\n"+input)

	_, err = c.exec(ctx, id, "", io.Discard, "no-such-program")
	failsWith(t, err, "no-such-program")
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) { f(data); return len(data), nil }

func TestAProgramWhoseCallerLeavesIsKilled(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	id := c.submit(batch("host", "exec sleep 100"))
	node := c.awaitTask(id, job.Running).Node
	ctx, leave := context.WithCancel(t.Context())
	// It reads none of its input, which must not keep the agent from noticing.
	_, err := c.exec(ctx, id, numbers(500000), writerFunc(func([]byte) { leave() }), "sh", "-c", "echo $$ > pid; echo up; exec sleep 100")
	failsWith(t, err, "canceled")

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = c.exec(ctx, id, "", io.Discard, "sh", "-c", "while kill -0 $(cat pid); do sleep 0.02; done")
	must(t, err)
	answer := c.hub.Usage(ctx, []state.NodeID{node})[0]
	if len(answer.Usage) != 1 || answer.Usage[0].GetMemoryBytes() == 0 || answer.Usage[0].GetProcesses() != 1 {
		t.Errorf("the task's use is %v, %v", answer.Usage, answer.Err)
	}
}

func TestOutputThatRotationDroppedIsMarked(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	spec := batch("chatty", "head -c 2048 /dev/zero; echo last")
	spec.Config.Logs = job.Logs{Files: 1, FileBytes: 1024}
	id := c.submit(spec)
	c.awaitTask(id, job.Finished)
	const cause = " bytes of output were dropped here, to keep the log within its bounds]\nlast\n|"
	equal(t, "from the start", c.logs(hub.LogQuery{Task: id, Stdout: true, Tail: -1}, nil), strings.Repeat("\x00", 256)+"\n[stint: 1792"+cause)
	equal(t, "resumed", c.logs(hub.LogQuery{Task: id, Stdout: true, StdoutFrom: new(int64(1048))}, nil), "\n[stint: 1000"+cause)
}
