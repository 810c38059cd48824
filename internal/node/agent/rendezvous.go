package agent

// The members of a gang, or of a job with a leading group, find each other through
// the first of them. All derive its ports from its task's id, so nothing is asked of
// the scheduler. Its node then keeps them for it. If they are taken, that task is
// lost, and the next has others.

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
)

const (
	// The ports come in pairs from a range below those that agents offer by default. The
	// number of pairs is prime, so that a series of jobs of any one size goes through them all.
	leastMeetingPort, meetingPortPairs = 12000, 3989
	// ownFirstPort is the name by which a job has the scheduler assign the first of the pair.
	ownFirstPort = "master"
	// hostsFileName lists the members for mpirun, by their instances.
	hostsFileName = ".stint-hosts"
)

// place is where a task stands among its job's members.
type place struct {
	// localSize is 0 outside a gang, whose members come one by one.
	rank, localSize int
	// port and pmiPort are the first member's, or 0 if it has none.
	port, pmiPort uint32
}

// placeOf returns nil for a job whose tasks do not meet.
func (t *template) placeOf(launch *stintv1.AgentLaunch) *place {
	first := t.GetFirst()
	if first == nil {
		return nil
	}
	p := &place{rank: int(launch.GetMemberRank())}
	if peers := t.GetPeers(); len(peers) > 0 {
		if p.rank = slices.IndexFunc(peers, func(peer *stintv1.AgentPeer) bool { return peer.GetInstance() == launch.GetInstance() }); p.rank < 0 {
			return nil
		}
	}
	if !t.config.PlainEnv {
		if p.port = leastMeetingPort + 2*uint32(t.GetMeeting()%meetingPortPairs); len(t.GetGangKey()) > 0 {
			p.pmiPort = p.port + 1
		}
	}
	if i := slices.Index(t.portNames(first), ownFirstPort); i >= 0 && i < len(first.GetPorts()) {
		p.port = first.GetPorts()[i]
	}
	return p
}

// takePlace settles a member's local rank, and the ports that the node keeps for it.
// It fails if another task has one of those, which need not listen yet. The caller holds the lock.
func (a *Agent) takePlace(l *launch) error {
	p := l.place
	if p == nil {
		return nil
	}
	if len(l.GetPeers()) == 0 {
		l.LocalRank = a.freeLocalRank(l.Job)
	}
	for i, peer := range l.GetPeers() {
		if peer.GetNode() != l.GetPeers()[p.rank].GetNode() {
			continue
		}
		if p.localSize++; i < p.rank {
			l.LocalRank++
		}
	}
	if p.rank != 0 {
		return nil
	}
	wanted := slices.DeleteFunc([]uint32{p.port, p.pmiPort}, func(number uint32) bool { return number == 0 || slices.Contains(l.Ports, number) })
	for _, number := range wanted {
		for _, other := range a.tasks {
			if other.phase != ended && (slices.Contains(other.MeetingPorts, number) || slices.Contains(other.Ports, number)) {
				return fmt.Errorf("port %d is %w, of task %s; the next attempt gets another", number, port.ErrInUse, other.ID)
			}
		}
	}
	l.MeetingPorts = wanted
	return nil
}

// freeLocalRank returns the lowest that none of a job's tasks on the node has.
func (a *Agent) freeLocalRank(key string) (rank int) {
	taken := map[int]bool{}
	for _, other := range a.tasks {
		if other.Job == key && other.phase != ended {
			taken[other.LocalRank] = true
		}
	}
	for taken[rank] {
		rank++
	}
	return rank
}

// launchesMPI reports whether mpirun in the task can start ranks in the other members.
func (l launch) launchesMPI() bool {
	return len(l.GetPeers()) > 0 && l.Config.API == job.APISubmit && !l.Config.PlainEnv
}

func (l launch) hostsFile() []job.File {
	if !l.launchesMPI() {
		return nil
	}
	var hosts []byte
	for _, peer := range l.GetPeers() {
		hosts = fmt.Appendf(hosts, "%d\n", peer.GetInstance())
	}
	return []job.File{{Path: hostsFileName, Content: string(hosts)}}
}

// rendezvous tells a member of its place. release must be called once the task has started, or failed to.
func (a *Agent) rendezvous(l launch, start *runner.Launch) (release func(), err error) {
	p, first, release := l.place, l.GetFirst(), func() {}
	if p == nil {
		return release, nil
	}
	var env []string
	set := func(value any, names ...string) {
		for _, name := range names {
			env = append(env, fmt.Sprint(name, "=", value))
		}
	}
	set(p.rank, "STINT_RANK")
	set(l.LocalRank, "STINT_LOCAL_RANK")
	if p.localSize > 0 {
		set(p.localSize, "STINT_LOCAL_SIZE")
	}
	set(first.GetAddress(), "STINT_FIRST_ADDRESS")
	if p.port != 0 {
		set(p.port, "STINT_FIRST_PORT")
	}
	for i, name := range l.portNames(first) {
		if i < len(first.GetPorts()) {
			set(first.GetPorts()[i], "STINT_FIRST_PORT_"+job.VariableName(name))
		}
	}
	if start.Env, env = append(start.Env, env...), nil; l.Config.PlainEnv {
		return release, nil
	}
	if p.pmiPort != 0 {
		if start.Member, release, err = l.member(); err != nil {
			return nil, err
		}
		env = start.Member.Env()
	}

	// PyTorch takes the local rank for a device's number, and a member sees only its own devices.
	localRank, localSize := l.LocalRank, p.localSize
	if len(l.GPUs) > 0 {
		localRank, localSize = 0, 1
		set(len(l.GPUs), "PET_NPROC_PER_NODE")
	}
	set(localRank, "LOCAL_RANK")
	if localSize > 0 {
		set(localSize, "LOCAL_WORLD_SIZE")
	}
	// torchrun reads its options from those that begin with PET_.
	set(p.rank, "RANK", "PET_NODE_RANK")
	set(l.GetMembers(), "WORLD_SIZE", "PET_NNODES")
	set(first.GetAddress(), "MASTER_ADDR", "PET_MASTER_ADDR")
	set(p.port, "MASTER_PORT", "PET_MASTER_PORT")
	if l.launchesMPI() {
		set(a.runner.SandboxWithin(&l.Assignment)+"/"+hostsFileName, "HYDRA_HOST_FILE")
		set("rsh", "HYDRA_LAUNCHER", "HYDRA_LAUNCHER_EXTRA_ARGS")
		set(start.Getenv("STINT_BIN"), "HYDRA_LAUNCHER_EXEC")
		set("none", "HYDRA_ENV") // rsh passes the variables on, and leaves each member its own devices
		set(0, "HYDRA_LAUNCHER_AUTOFORK", "HYDRA_HOSTNAME_PROPAGATION")
	}
	start.Env = append(env, start.Env...) // the job's own win
	return release, nil
}

// member makes a gang's member a rank of MPI, on a port that is reserved until release.
func (l launch) member() (m *pmi.Member, release func(), err error) {
	local, release, err := reservePort()
	if err != nil {
		return nil, nil, fmt.Errorf("%w: find a port for MPI: %w", runner.ErrNodeFault, err)
	}
	id := sha256.Sum256(l.GetGangKey()) // which tells nothing of the key
	return &pmi.Member{
		Rank: l.place.rank, Size: int(l.GetMembers()), Mapping: l.mapping(), Key: l.GetGangKey(), ID: int32(binary.BigEndian.Uint32(id[:]) >> 1),
		Local: fmt.Sprint("127.0.0.1:", local), First: net.JoinHostPort(l.GetFirst().GetAddress(), strconv.Itoa(int(l.place.pmiPort))),
	}, release, nil
}

// mapping tells MPI which members share memory: those on one node, unless any may be in a container.
func (t *template) mapping() string {
	places := make([]string, len(t.GetPeers()))
	for i, peer := range t.GetPeers() {
		if places[i] = peer.GetNode(); t.config.Image != "" || t.config.Group != "" {
			places[i] = strconv.Itoa(i)
		}
	}
	return pmi.Mapping(places)
}

// reservePort binds a free port of the loopback address, and does not listen.
// Until release, the kernel then gives it to nobody else, and the keeper can take it.
func reservePort() (number int, release func(), err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, nil, err
	}
	syscall.CloseOnExec(socket)
	var bound syscall.Sockaddr
	if err = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		err = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	}
	if err == nil {
		bound, err = syscall.Getsockname(socket)
	}
	if err != nil {
		_ = syscall.Close(socket)
		return 0, nil, err
	}
	return bound.(*syscall.SockaddrInet4).Port, func() { _ = syscall.Close(socket) }, nil
}
