package inside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// subscribeTime is how long an executor may take to subscribe, as in Mesos.
const subscribeTime = time.Minute

// host runs one executor.
type host struct {
	Charter
	post *post
	// shutDown asks the executor to end, and makes it after its grace.
	shutDown context.CancelCauseFunc

	mu sync.Mutex
	// stream is nil until the executor subscribes; events wait for that in unsent.
	stream *exchange.Stream
	unsent []*schema.ExecutorEvent
	tasks  map[schema.ID]*hosted
	groups map[string][]*hosted
}

// hosted is a task whose stand-in is there.
type hosted struct {
	Handover
	standIn line
	// launch is the event that hands it over. heard is set by its first update, and over by its last.
	launch              *schema.ExecutorEvent
	heard, over, killed bool
	updates             map[string]bool
}

// Host runs the executor of its job, and returns that one's exit code. When ctx ends it shuts the executor down.
func Host(ctx context.Context, drivers stintv1connect.DriverServiceClient) (int, error) {
	var charter Charter
	if err := readFile(ExecutorFile, &charter); err != nil {
		return 0, err
	}
	return runHost(ctx, charter, drivers)
}

func runHost(ctx context.Context, charter Charter, drivers stintv1connect.DriverServiceClient) (int, error) {
	ctx, shutDown := context.WithCancelCause(ctx)
	defer shutDown(nil)
	h := &host{Charter: charter, shutDown: shutDown, tasks: map[schema.ID]*hosted{}, groups: map[string][]*hosted{}}
	h.Subscribed.ContainerID = schema.ID(os.Getenv("STINT_TASK"))
	standIns, err := net.Listen("unix", socketName(h.Secret))
	if err != nil {
		return 0, err
	}
	defer standIns.Close()
	api, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	h.post = startPost(drivers, string(h.Subscribed.FrameworkInfo.ID), h.Entry, func(data []byte) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.send(&schema.ExecutorEvent{Type: "MESSAGE", Message: &schema.DataForExecutor{Data: data}})
	})
	defer h.post.close()
	go func() { _ = server.Serve(ownAccount{api}) }()
	go h.acceptStandIns(standIns)
	if command := h.Subscribed.ExecutorInfo.Command; command != nil {
		if err := fetchAll(ctx, sandbox(), command.URIs); err != nil {
			return 0, err
		}
	}
	return h.runExecutor(ctx, api.Addr().String())
}

func (h *host) runExecutor(ctx context.Context, endpoint string) (int, error) {
	cmd := exec.CommandContext(ctx, h.Argv[0], h.Argv[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdout, os.Stderr, max(time.Duration(h.Grace), time.Millisecond)
	checkpoint := "0"
	if *cmp.Or(h.Subscribed.FrameworkInfo.Checkpoint, new(false)) {
		checkpoint = "1"
	}
	// The token is the host's. The executor could read it, and could then do no more than through the host.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "STINT_CONFIG=") }),
		"MESOS_AGENT_ENDPOINT="+endpoint, "MESOS_CHECKPOINT="+checkpoint, "MESOS_RECOVERY_TIMEOUT=15mins", "MESOS_SUBSCRIPTION_BACKOFF_MAX=2secs",
		fmt.Sprintf("MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD=%dms", time.Duration(h.Grace).Milliseconds()))
	cmd.Cancel = func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.stream == nil {
			return cmd.Process.Kill()
		}
		h.send(&schema.ExecutorEvent{Type: "SHUTDOWN"})
		return nil
	}
	defer time.AfterFunc(subscribeTime, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.stream == nil {
			h.shutDown(fmt.Errorf("the executor did not subscribe within %s; it must use the v1 HTTP API, not libmesos", subscribeTime))
		}
	}).Stop()
	err := cmd.Run()
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		fmt.Fprintln(os.Stderr, "stint: shut the executor down:", cause)
	}
	if cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// send is called with the lock held.
func (h *host) send(event *schema.ExecutorEvent) {
	if h.stream == nil {
		h.unsent = append(h.unsent, event)
	} else {
		h.stream.Send(event)
	}
}

func (h *host) acceptStandIns(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			standIn := newLine(conn)
			if handover, err := greet(standIn, h.Secret); err == nil {
				h.attend(&hosted{Handover: handover, standIn: standIn})
			}
		}()
	}
}

// attend looks after a task until its stand-in has gone.
func (h *host) attend(t *hosted) {
	h.mu.Lock()
	h.tasks[t.Task.TaskID] = t
	h.launch(t)
	h.mu.Unlock()
	for t.standIn.hear() == killLine {
		h.mu.Lock()
		if t.killed = true; t.launch == nil {
			t.over = true
			t.standIn.say(string(schema.Killed))
		} else if !t.over {
			h.send(t.killEvent())
		}
		h.mu.Unlock()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tasks[t.Task.TaskID] == t {
		delete(h.tasks, t.Task.TaskID)
	}
	// The rest of a task group is of no use without it.
	for _, other := range h.groups[t.Group] {
		other.standIn.say(string(schema.Killed))
	}
	delete(h.groups, t.Group)
	if t.launch != nil && !t.over {
		h.shutDown(fmt.Errorf("it has not ended task %s, whose room is gone", t.Task.TaskID))
	}
}

func (t *hosted) killEvent() *schema.ExecutorEvent {
	return &schema.ExecutorEvent{Type: "KILL", Kill: &schema.ExecutorKill{TaskID: t.Task.TaskID, KillPolicy: t.Task.KillPolicy}}
}

// launch hands a task to the executor, or a task group once all of it is there.
func (h *host) launch(t *hosted) {
	if t.Group == "" {
		t.launch = &schema.ExecutorEvent{Type: "LAUNCH", Launch: &schema.ExecutorLaunch{Task: t.Task}}
		h.send(t.launch)
		return
	}
	if h.groups[t.Group] = append(h.groups[t.Group], t); len(h.groups[t.Group]) < int(t.GroupSize) {
		return
	}
	event := &schema.ExecutorEvent{Type: "LAUNCH_GROUP", LaunchGroup: &schema.ExecutorLaunchGroup{}}
	for _, member := range h.groups[t.Group] {
		member.launch, event.LaunchGroup.TaskGroup.Tasks = event, append(event.LaunchGroup.TaskGroup.Tasks, member.Task)
	}
	delete(h.groups, t.Group)
	h.send(event)
}
