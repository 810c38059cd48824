//go:build linux

package runner

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
)

// unusedPort returns a port that is free now, at or above the given one.
func unusedPort(from uint32) uint32 {
	for port.InUse(from) {
		from++
	}
	return from
}

// listens is a line of shell that succeeds if the port can be bound, and leaves a server there.
func listens(number uint32) string { return fmt.Sprint("busybox httpd -p 127.0.0.1:", number) }

func TestATaskCanBindItsOwnPortsAndNoOtherRoles(t *testing.T) {
	t.Parallel()
	needRoot(t)
	staticBusybox(t)
	n := newCgroupNode(t, Options{})
	low, high, meeting := unusedPort(901), unusedPort(18101), unusedPort(18151)
	owner := shell("owner", fmt.Sprint(untilGo, "; ", listens(low), " && ", listens(high), " && ! ", listens(low+1)))
	owner.Account, owner.Ports, owner.MeetingPorts = tenant, []uint32{low, high}, []uint32{meeting}
	n.start(owner)
	try := func(id string, number uint32) string {
		task := shell(id, listens(number)+" 2>/dev/null && echo bound; true")
		task.Account = neighbour
		return n.output(task)
	}
	wantEqual(t, try("low", low)+try("high", high)+try("meeting", meeting), "")
	n.killKeeper(n.keeper())
	wantEqual(t, try("after-keeper", high)+try("meeting-after-keeper", meeting), "")
	n.release("owner")
	n.wantExit("owner", job.ReasonExited, 0)
	wantEqual(t, try("freed", high)+try("met", meeting), "bound\nbound\n")

	early, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", high))
	must(t, err)
	defer early.Close()
	owner.ID = "late"
	wantEqual(t, errors.Is(n.Start(t.Context(), owner), port.ErrInUse), true)
}

func TestAMemberWhosePortForMPIIsTakenDoesNotStart(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	other, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer other.Close()
	task := shell("a", "true")
	task.Member = &pmi.Member{Size: 1, Local: other.Addr().String()}
	wantError(t, n.Start(t.Context(), task), "serve MPI")
}

func TestAnImageListensOnTheWellKnownPortThatItExpects(t *testing.T) {
	n := newContainerNode(t, Options{})
	// The image's port is one that the test holds, as a server of the node might.
	expected, fixed, assigned := unusedPort(921), unusedPort(941), unusedPort(18201)
	nodes, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", expected))
	must(t, err)
	defer nodes.Close()
	image := n.registry.Push("web:1", v1.Config{ExposedPorts: map[string]struct{}{fmt.Sprint(expected, "/tcp"): {}}}, n.layer)
	get := func(number uint32) string { return fmt.Sprint("; wget -qO- http://127.0.0.1:", number, "/greeting") }
	run := func(id, script string, ports ...uint32) string {
		task := n.shell(id, "set -e; cd /app; "+script)
		task.Config.Image, task.Ports = image, ports
		return n.output(task)
	}
	wantEqual(t, run("assigned", listens(expected)+get(assigned)+get(expected), assigned), "hello\nhello\n")
	wantEqual(t, run("fixed", listens(fixed)+get(fixed), fixed), "hello\n")
	run("none", listens(expected))

	// A further process of a container is bound by the same rules.
	task := n.shell("exec", untilGo)
	task.Config.Image, task.Ports = image, []uint32{assigned}
	n.start(task)
	wantEqual(t, n.exec("exec", "cd /app; "+listens(expected)+" >/dev/null 2>&1"+get(assigned), 0), "hello\n")
	n.release("exec")
}

func TestAnImagesPortsStandForTheJobs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		exposed, numbers []uint32
		names            []string
		want             []cgroup.Alias
	}{
		"unstated":  {nil, []uint32{2000, 2001}, []string{"a", "b"}, []cgroup.Alias{{From: 80, To: 2000}}},
		"by name":   {[]uint32{25, 80}, []uint32{2000, 2001}, []string{"http", "mail"}, []cgroup.Alias{{From: 80, To: 2000}, {From: 25, To: 2001}}},
		"fixed":     {[]uint32{80, 443}, []uint32{80, 2001}, []string{"a", "b"}, []cgroup.Alias{{From: 443, To: 2001}}},
		"it has it": {[]uint32{5432}, []uint32{5432}, []string{"db"}, nil},
	} {
		task := program("a")
		task.Ports, task.Config.Ports = c.numbers, c.names
		if got := containerBinds(task, nil, c.exposed).Aliases; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
