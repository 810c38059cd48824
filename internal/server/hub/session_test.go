//go:build linux

package hub_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent"
	"github.com/stint-scheduler/stint/internal/node/runner/image/imagetest"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/secret"
)

func TestASessionShowsAndAcknowledgesOnlyWhatIsCommitted(t *testing.T) {
	c := newCluster(t)
	s := c.addStandIn("n1")
	spec := batch("work", "work")
	spec.Instances = 3
	first := c.submit(spec)
	message := s.until(hasLaunches)
	equal(t, "launches and templates", fmt.Sprint(len(message.GetLaunches()), len(message.GetTemplates())), "3 1")
	equal(t, "when it is launched", c.task(first).State, job.Assigned)
	s.report(first, job.Running)
	equal(t, "when it is acknowledged", c.task(first).State, job.Running)

	version := c.replica.View().Version()
	for _, lease := range []bool{false, true} {
		must(t, s.stream.Send(&stintv1.SessionRequest{Heartbeat: &stintv1.AgentHeartbeat{Number: 9, Lease: lease}}))
		beat := s.until(func(m *stintv1.SessionResponse) bool { return m.GetHeartbeat() != nil }).GetHeartbeat()
		equal(t, "the heartbeat's answer", beat.GetNumber() == 9 && beat.GetLease() == lease, true)
	}
	equal(t, "the log after heartbeats", c.replica.View().Version(), version)

	c.kill("work")
	equal(t, "stops", len(s.until(func(m *stintv1.SessionResponse) bool { return m.GetStop() != nil }).GetStop()), 3)
}

func TestANewSessionGetsTheCompleteSetAndEndsTheOld(t *testing.T) {
	c := newCluster(t)
	old := c.addStandIn("n1")
	running, unheard, doomed, vanished := c.submit(batch("a", "x")), c.submit(batch("b", "x")), c.submit(batch("c", "x")), c.submit(batch("d", "x"))
	c.awaitTask(vanished, job.Assigned)
	for _, id := range []state.TaskID{running, doomed, vanished} {
		old.report(id, job.Running)
	}
	c.kill("c")

	const unknown = 999
	_, first, err := c.open(helloOf("n1", reportOf(running, job.Running), reportOf(doomed, job.Running), reportOf(unknown, job.Running)))
	must(t, err)
	for id, want := range map[state.TaskID]bool{running: true, unheard: true, doomed: false, vanished: false, unknown: false} {
		equal(t, "keeps "+id.String(), slices.Contains(first.GetWelcome().GetKeep(), uint64(id)), want)
	}
	equal(t, "launched again", state.TaskID(first.GetLaunches()[0].GetTask()), unheard)
	equal(t, "epoch", first.GetEpoch(), 2)
	equal(t, "the task that the node does not know", c.task(vanished).State, job.Lost)
	for err == nil {
		_, err = old.stream.Receive()
	}
	failsWith(t, err, "another session")
	equal(t, "agents", c.hub.Agents(), 1)
}

func TestHellosThatAreRefusedChangeNothing(t *testing.T) {
	c := newCluster(t)
	for want, change := range map[string]func(*stintv1.AgentHello){
		"not your node":             func(h *stintv1.AgentHello) { h.Node = "impostor" },
		"belongs to cluster theirs": func(h *stintv1.AgentHello) { h.ClusterId = "theirs" },
		"upgrade the servers":       func(h *stintv1.AgentHello) { h.Protocol++ },
		"cpus":                      func(h *stintv1.AgentHello) { h.Resources = "cpus:-1" },
		"../n1":                     func(h *stintv1.AgentHello) { h.Node = "../n1" },
		"which no agent sends":      func(h *stintv1.AgentHello) { h.Tasks = append(h.Tasks, reportOf(1, job.Pending)) },
	} {
		hello := helloOf("n1")
		change(hello)
		_, _, err := c.open(hello)
		failsWith(t, err, want)
	}
	equal(t, "nodes", c.replica.View().NodeCount(), 0)
}

func TestAnAgentThatOnlyItsOperatorCanMendStops(t *testing.T) {
	c := newCluster(t)
	a, err := agent.New(agent.Config{
		Name: "n1", DataDir: t.TempDir(), Dev: true, Isolation: agent.IsolationNone, Pool: "no/such",
		Dial: func(context.Context) (connect.Transport, error) { return c.transport(), nil },
	})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	failsWith(t, a.Run(ctx), "the cluster refuses node n1")
}

func TestAnAgentSpeaksOnlyForItsOwnTasks(t *testing.T) {
	c := newCluster(t)
	c.addStandIn("n1")
	id := c.submit(batch("work", "work"))
	c.awaitTask(id, job.Assigned)
	c.addStandIn("n2").report(id, job.Finished)
	equal(t, "state", c.task(id).State, job.Assigned)
}

func TestAnAgentThatDoesNotReadHoldsUpNobodyAndMissesNothing(t *testing.T) {
	c := newCluster(t)
	slow := c.addStandIn("slow")
	const jobs = 35 // more than a stream's window holds
	for i := range jobs {
		spec := batch(fmt.Sprint("large", i), "work")
		spec.Config.Files = []job.File{{Path: "data", Content: strings.Repeat("x", 200<<10) + fmt.Sprint(i)}}
		c.awaitTask(c.submit(spec), job.Assigned)
	}
	launched := map[uint64]bool{}
	slow.until(func(message *stintv1.SessionResponse) bool {
		for _, launch := range message.GetLaunches() {
			launched[launch.GetTask()] = true
		}
		return len(launched) == jobs
	})
}

func TestANodeIsSentOnlyTheSecretsThatItsTasksName(t *testing.T) {
	c := newCluster(t)
	s := c.addStandIn("n1")
	for _, name := range []secret.Name{{Role: "shop", Name: "db"}, {Role: "shop", Name: "unused"}, {Role: "ml", Name: "key"}} {
		c.do(func(e *engine.Engine) error {
			commands, err := secret.Put(e.State(), clusterKey, name, []byte("value of "+name.String()), "ann")
			if err != nil {
				return err
			}
			return e.Do(commands...)
		})
	}
	templateWith := func(name string) *stintv1.AgentTemplate {
		spec := batch(name, "work")
		spec.Config.Secrets = []job.Secret{{Name: name, Env: "SECRET"}}
		c.submit(spec)
		return s.until(hasLaunches).GetTemplates()[0]
	}
	equal(t, "secrets", fmt.Sprintf("%s", templateWith("db").GetSecrets()), "map[db:value of shop/db]")
	equal(t, "another role's", templateWith("key").GetFailure(), "role shop has no secret key; create it with `stint secret set shop/key`")
}

func TestAGangsMembersAreAllToldTheSamePeers(t *testing.T) {
	c := newCluster(t)
	for i, address := range []string{"127.0.0.1", "127.0.0.2"} {
		c.addNode(fmt.Sprint("n", i), func(config *agent.Config) { config.Address = address })
	}
	spec := batch("gang", `printf '%s' "$STINT_PEERS_RPC"; printf '%s' "$STINT_ADDRESS:$STINT_PORT_RPC" >&2`)
	spec.Instances, spec.Policy.Gang = 2, true
	spec.Config.Ports, spec.Config.Resources = []string{"rpc"}, resource.Quantities{resource.CPUs: 3 * resource.One}
	id := c.submit(spec)
	peers0, self0, _ := strings.Cut(receive(t, c.follow(id, nil), "logs"), "|")
	peers1, self1, _ := strings.Cut(receive(t, c.follow(id+1, nil), "logs"), "|")
	equal(t, "member 0", peers0, self0+","+self1)
	equal(t, "member 1", peers1, peers0)
	equal(t, "on two nodes", strings.Contains(peers0, "127.0.0.1:") && strings.Contains(peers0, "127.0.0.2:"), true)
}

func TestMembersOfGroupsFindTheirRanksAndEachOther(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	spec := batch("ray", `echo $STINT_GROUP $STINT_GROUP_RANK/$STINT_GROUP_SIZE of $STINT_GANG_SIZE $STINT_GROUP_GPU_WORKER_PEERS
		echo $STINT_GROUP_HEAD_PEERS_GCS $STINT_PEERS_GCS $STINT_PEERS_RPC; cat .stint-groups`)
	spec.Policy.Gang = true
	spec.SetGroups([]job.Group{{Name: "head", Instances: 1, Ports: []string{"ui", "gcs"}}, {Name: "gpu-worker", Instances: 2, Ports: []string{"rpc"}}})
	head := c.submit(spec)
	c.awaitTask(head+2, job.Finished)
	port := func(id state.TaskID, i int) int { return int(c.replica.View().Detail(id).Ports[i]) }
	rest := fmt.Sprintf(` of 3 127.0.0.1,127.0.0.1
127.0.0.1:%[2]d 127.0.0.1:%[2]d 127.0.0.1:%[3]d,127.0.0.1:%[4]d
head 0 127.0.0.1 ui=%[1]d gcs=%[2]d
gpu-worker 1 127.0.0.1 rpc=%[3]d
gpu-worker 2 127.0.0.1 rpc=%[4]d
|`, port(head, 0), port(head, 1), port(head+1, 0), port(head+2, 0))
	for i, own := range []string{"head 0/1", "gpu-worker 0/2", "gpu-worker 1/2"} {
		equal(t, own, receive(t, c.follow(head+state.TaskID(i), nil), "logs"), own+rest)
	}
}

func TestAnEditedTimeLimitReachesARunningTask(t *testing.T) {
	c := newCluster(t)
	n := c.addNode("n1")
	limit := func(name string, limit time.Duration) state.TaskID {
		spec := batch(name, "exec sleep 100")
		spec.Config.TimeLimit = limit
		return c.submit(spec)
	}
	connected, away := limit("connected", 0), limit("away", time.Hour)
	c.awaitTask(connected, job.Running)
	c.awaitTask(away, job.Running)

	limit("connected", time.Second)
	equal(t, "with its agent there", c.awaitTask(connected, job.Failed).Reason, job.ReasonTimeLimit)
	n.halt()
	limit("away", time.Second)
	n.start()
	equal(t, "edited while its agent was away", c.awaitTask(away, job.Failed).Reason, job.ReasonTimeLimit)
}

func TestWhenAllChecksFailOnlyWhatAvailabilityAllowsIsReplaced(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	outage := t.TempDir() + "/outage"
	spec := job.NewSpec(keyOf("web"), job.Service)
	spec.Instances, spec.Policy.Availability.MinUp, spec.Config.Command.Shell = 4, 3, "exec sleep 100"
	spec.Config.Health = job.NewHealth()
	spec.Config.Health.Command.Shell, spec.Config.Health.Timeout = "! test -e "+outage, patience
	spec.Config.Health.Grace, spec.Config.Health.Interval = 0, 100*time.Millisecond
	first := c.submit(&spec)
	count := func(view *state.State, wanted func(state.Task) bool) (n int) {
		for id := first; id < first+4; id++ {
			if task, _ := view.Task(id); wanted(task) {
				n++
			}
		}
		return n
	}
	running := func(task state.Task) bool { return task.State == job.Running }
	failed := func(task state.Task) bool { return task.State == job.Failed && task.Reason == job.ReasonUnhealthy }
	c.await("all to be up", func(view *state.State) bool { return count(view, running) == 4 })
	must(t, os.WriteFile(outage, nil, 0o600))
	c.await("all to be down", func(view *state.State) bool { return count(view, running) == 0 && count(view, failed) > 0 })
	must(t, os.Remove(outage))
	c.await("all to be up again", func(view *state.State) bool { return view.JobByKey(spec.Key).Tasks[job.Running] == 4 })
	equal(t, "tasks that were replaced", count(c.replica.View(), failed), 1)
	equal(t, "tasks that ran on", count(c.replica.View(), running), 3)
}

func TestTheFirstDigestOfATagHoldsForAVersion(t *testing.T) {
	c := newCluster(t)
	s := c.addStandIn("n1")
	first, second := "sha256:"+strings.Repeat("1", 64), "sha256:"+strings.Repeat("2", 64)
	propose := func(id state.TaskID, digest string) string {
		must(t, s.stream.Send(&stintv1.SessionRequest{Pins: []*stintv1.AgentPin{{Task: uint64(id), Digest: digest}}}))
		return s.until(func(m *stintv1.SessionResponse) bool { return m.GetPins() != nil }).GetPins()[0].GetDigest()
	}
	spec := batch("work", "work")
	spec.Instances, spec.Config.Image = 2, "app:latest"
	launched := func() string {
		c.submit(spec)
		return s.until(hasLaunches).GetTemplates()[0].GetImageDigest()
	}
	equal(t, "before any node has looked", launched(), "")
	equal(t, "the first to look", propose(1, first), first)
	equal(t, "one that looks after the tag has moved", propose(2, second), first)
	c.await("the digest to show with the job", func(view *state.State) bool {
		task, _ := view.Task(1)
		return hub.ImageDigests(view, view.Job(task.Job))["app:latest"] == first
	})
	spec.Instances, spec.Config.TimeLimit = 3, time.Hour
	equal(t, "after a scale and an edit in place", launched(), first)
	spec.Instances, spec.Config.Env, spec.IfStarted = 4, map[string]string{"RELEASE": "2"}, job.KeepStarted
	equal(t, "a version that runs something else", launched(), "")

	c.kill("work")
	for id := range state.TaskID(4) {
		s.report(id+1, job.Killed)
	}
	c.await("the pins to go with the job", func(view *state.State) bool { return len(slices.Collect(view.Records("image", ""))) == 0 })
}

func TestATaskThatStartsAfterItsTagHasMovedRunsWhatTheOthersDo(t *testing.T) {
	busybox, err := os.ReadFile("/bin/busybox")
	if (err != nil || os.Geteuid() != 0) && os.Getenv("CI") == "" {
		t.Skip("needs root, runc and busybox-static")
	}
	c := newCluster(t)
	c.addNode("n1", func(config *agent.Config) { config.Isolation = agent.IsolationAuto })
	registry, layer := imagetest.NewRegistry(t), imagetest.Archive(t, imagetest.File("bin/sh", string(busybox)))
	spec := batch("work", "echo $RELEASE; while :; do sleep 1; done")
	spec.Config.Image, spec.Config.KillGrace = registry.Push("app:latest", v1.Config{Env: []string{"RELEASE=1"}}, layer), 0
	first := c.submit(spec)
	equal(t, "the first task's release", c.pid(first), 1)
	registry.Push("app:latest", v1.Config{Env: []string{"RELEASE=2"}}, layer)
	spec.Instances = 2
	c.submit(spec)
	c.awaitTask(first+1, job.Running)
	equal(t, "the second task's release", c.pid(first+1), 1)
}

func TestRevocableWorkRunsOnSlackUntilItsOwnerLeaves(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	owner, borrower := batch("owner", "exec sleep 100"), batch("borrower", "exec sleep 100")
	owner.Config.Resources = resource.Quantities{resource.CPUs: 4 * resource.One}
	borrower.Config.Resources, borrower.Config.Tier = resource.Quantities{resource.CPUs: 2 * resource.One}, job.Revocable
	c.submit(owner)
	id := c.submit(borrower)
	c.awaitTask(id, job.Running)
	c.kill("owner")
	equal(t, "reason", c.awaitTask(id, job.Killed).Reason, job.ReasonRevoked)
}
