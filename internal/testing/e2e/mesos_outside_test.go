//go:build linux && outside

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stint-scheduler/stint/internal/compat/mesos/mesostest"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// mesosGo builds the programs of mesos-go.
func mesosGo(t *testing.T) string {
	dir := t.TempDir()
	build := exec.Command("go", "build", "-C", "../mesosgo", "-buildvcs=false", "-ldflags=-w", "-o", dir, "tool")
	build.Env = append(os.Environ(), "CGO_ENABLED=1") // for msh
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

// program is one that runs in the background.
type program struct {
	*exec.Cmd
	t   *testing.T
	log string
}

func startProgram(t *testing.T, args ...string) *program {
	ctx, cancel := context.WithTimeout(context.Background(), 3*Patience)
	p := &program{exec.CommandContext(ctx, args[0], args[1:]...), t, filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.log)
	if err == nil {
		p.Stdout, p.Stderr = log, log
		err = p.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_, _ = p.Wait(), log.Close()
	})
	return p
}

func (p *program) printed() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (p *program) await(words string) {
	p.t.Helper()
	Eventually(p.t, func() error {
		if printed := p.printed(); !strings.Contains(printed, words) {
			return fmt.Errorf("%s has not printed %q:\n%s", p.Path, words, printed[max(len(printed)-3000, 0):])
		}
		return nil
	})
}

func (p *program) exits(code int) {
	p.t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != code {
		printed := p.printed()
		p.t.Fatalf("%s ended with %s, want %d:\n%s", p.Path, p.ProcessState, code, printed[max(len(printed)-3000, 0):])
	}
}

func TestMesosGoRunsUnmodified(t *testing.T) {
	t.Parallel()
	programs := mesosGo(t)
	d := StartDev(t, "--servers", "3", "--agents", "1")
	token := mesosClient(t, d).Token
	var servers []struct{ Name, Address string }
	d.JSON(&servers, "server", "list")
	leader, follower, other := leaderOf(d), "", ""
	for _, server := range servers {
		if server.Name != leader {
			follower, other = server.Address, follower
		}
	}
	msh := func(args ...string) *program {
		return startProgram(t, append([]string{programs + "/msh", "-master", "x:" + token + "@" + follower}, args...)...)
	}
	example := func(codec string, tasks int) *program {
		return startProgram(t, programs+"/example-scheduler", "-url", "http://"+other+"/api/v1/scheduler", "-codec", codec, "-tasks", fmt.Sprint(tasks), "-verbose",
			"-executor", programs+"/example-executor", "-metrics.port", "0", "-maxRefuseSeconds", "100ms",
			"-authmode", "basic", "-credentials.username", "x", "-credentials.passwordFile", d.File(token))
	}
	// The example's exit code is 1 even then.
	const accomplished = "mission accomplished"
	_, port, _ := strings.Cut(follower, ":")
	watch := startProgram(t, programs+"/mwatch", "-master", token+"@127.0.0.1", "-port", port)

	msh("/bin/echo", "hello").exits(0)
	msh("-pod", "/bin/true").exits(0)
	msh("/bin/false").exits(3)
	watch.await("TASK_FAILED")
	example("json", 3).await(accomplished)

	// All three are connected to followers, and carry on with the same subscriptions.
	gate := filepath.Join(t.TempDir(), "gate")
	waiting := msh("-task_name", "waits", "/bin/sh", "-c", "until test -e "+gate+"; do sleep 0.1; done")
	waiting.await("TASK_RUNNING")
	busy := example("protobuf", 20)
	busy.await("Task 2 is in state TASK_FINISHED")
	signalProcess(t, d, leader, syscall.SIGKILL)
	busy.await(accomplished)
	for task := 1; task <= 20; task++ {
		if n := strings.Count(busy.printed(), fmt.Sprintf("Task %d is in state", task)); n != 2 {
			t.Errorf("task %d had %d updates, want RUNNING and FINISHED", task, n)
		}
	}
	if err := os.WriteFile(gate, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	waiting.exits(0)
	watch.await("TASK_UPDATED {20} TASK_FINISHED")
}

func TestAMesosFrameworkOnAKilledLeaderCarriesOnElsewhere(t *testing.T) {
	t.Parallel()
	d := StartDev(t, "--servers", "3", "--agents", "1")
	var servers []struct{ Name, Address string }
	d.JSON(&servers, "server", "list")
	leader, first, second := leaderOf(d), mesosClient(t, d), mesosClient(t, d)
	for _, server := range servers {
		if server.Name == leader {
			first.URL = "http://" + server.Address
		} else {
			second.URL = "http://" + server.Address
		}
	}
	f := subscribeScheduler(t, first, schema.FrameworkInfo{Name: "moves", Role: "shop"})
	f.Client = second // a call may come to any server
	f.fill("exit 0", 4, 1)
	running := f.update(schema.Running)
	signalProcess(t, d, leader, syscall.SIGKILL)

	f = subscribeScheduler(t, second, schema.FrameworkInfo{Name: "moves", Role: "shop", ID: f.ID})
	again := f.update(schema.Running)
	if string(again.UUID) != string(running.UUID) {
		t.Error("the update that was not acknowledged has another id")
	}
	f.call(mesostest.Acknowledgement(again))
	f.update(schema.Finished)
}

func TestTheLateOfTwoMesosFrameworksGetsItsGuaranteeBack(t *testing.T) {
	t.Parallel()
	d := StartDev(t)
	d.Run("apply", d.File("{kind: queues, queues: [{name: early, capacity: 50%}, {name: late, capacity: 50%}]}"))
	early := subscribeScheduler(t, mesosClient(t, d), schema.FrameworkInfo{Name: "early", Role: "early"})
	early.fill("exec sleep 600", 4, 4)
	for range 4 {
		early.call(mesostest.Acknowledgement(early.update(schema.Running)))
	}
	late := subscribeScheduler(t, mesosClient(t, d), schema.FrameworkInfo{Name: "late", Role: "late"})
	late.fill("exec sleep 600", 2, 2)
	for range 2 {
		late.update(schema.Running)
		if status := early.update(schema.Lost); status.Reason != "REASON_CONTAINER_PREEMPTED" {
			t.Errorf("the early one is told %+v", status)
		}
	}
}

func TestAMesosExecutorInPythonWorksInItsTasksRoom(t *testing.T) {
	t.Parallel()
	d := StartDev(t)
	c := mesosClient(t, d)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "python3", "-u", "testdata/mesos/framework.py", strings.TrimPrefix(c.URL, "http://"))
	cmd.Env = append(os.Environ(), "TOKEN="+c.Token)
	result := Wait(t, cmd)
	// An executor that does not end a task which is killed is shut down.
	want := "fill TASK_RUNNING fill TASK_FINISHED 200 fail TASK_RUNNING fail TASK_FAILED wait TASK_RUNNING pong ping wait TASK_KILLED deaf TASK_RUNNING"
	if got := strings.Join(strings.Fields(result.Stdout), " "); result.Code != 0 || !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "executor py exited with 7") {
		t.Errorf("want %s, got %s", want, result)
	}
	states := map[string]string{}
	for _, task := range d.Tasks() {
		states[filepath.Base(task.Job)] = task.State
	}
	if states["fill"] != "FINISHED" || states["fail"] != "FAILED" || states["wait"] != "KILLED" {
		t.Errorf("in Stint the tasks are %v", states)
	}
}

// scheduler is a framework that a test leads step by step.
type scheduler struct {
	*mesostest.Framework
	t *testing.T
}

func subscribeScheduler(t *testing.T, c mesostest.Client, info schema.FrameworkInfo) scheduler {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	f, err := c.Subscribe(ctx, info)
	if err != nil {
		t.Fatal(err)
	}
	return scheduler{f, t}
}

func (s scheduler) call(call schema.Call) {
	s.t.Helper()
	if err := s.Call(s.t.Context(), call); err != nil {
		s.t.Fatal(err)
	}
}

func (s scheduler) next(kind schema.EventType) (event schema.Event) {
	s.t.Helper()
	for event.Type != kind {
		event = schema.Event{}
		if err := s.Read(&event); err != nil {
			s.t.Fatalf("no %s came: %v", kind, err)
		}
	}
	return event
}

func (s scheduler) update(want schema.TaskState) schema.TaskStatus {
	s.t.Helper()
	status := s.next("UPDATE").Update.Status
	if status.State != want {
		s.t.Fatalf("got %+v, want %s", status, want)
	}
	return status
}

// fill launches tasks of one cpu in the next offer, which must have so many cpus.
func (s scheduler) fill(line string, cpus float64, tasks int) {
	s.t.Helper()
	offer := s.next("OFFERS").Offers.Offers[0]
	if got := mesostest.Amount(offer.Resources, "cpus"); got != cpus {
		s.t.Fatalf("the offer has %v cpus, want %v", got, cpus)
	}
	var infos []schema.TaskInfo
	for i := range tasks {
		infos = append(infos, mesostest.Task(fmt.Sprint(i), offer.AgentID, 1, line))
	}
	s.call(mesostest.Acceptance(offer.ID, mesostest.Launch(infos...)))
}
