package agent

// A gang's members find each other through the first of them. All derive its
// ports from the gang's key, so nothing is asked of the scheduler or stored, and
// a gang that finds one taken gets others with its next attempt.

import (
	"context"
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
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
)

const (
	// The ports come in pairs from a range below those that agents offer by default.
	leastGangPort, gangPortPairs = 12000, 4000
	// ownFirstPort is the name by which a job has the scheduler assign the first of the pair.
	ownFirstPort = "master"
	// hostsFileName lists the members for mpirun, by their instances.
	hostsFileName = ".stint-hosts"
)

// gangPlace is where a task stands among its gang's members.
type gangPlace struct {
	rank, size, localRank, localSize int
	// address, port and pmiPort are the first member's.
	address       string
	port, pmiPort uint32
}

// gangPlace reports false for a task that is in no gang.
func (l launch) gangPlace() (p gangPlace, ok bool) {
	peers := l.GetPeers()
	p.rank = slices.IndexFunc(peers, func(peer *stintv1.AgentPeer) bool { return int(peer.GetInstance()) == l.Instance })
	if p.rank < 0 || len(l.GetGangKey()) == 0 {
		return p, false
	}
	for i, peer := range peers {
		if peer.GetNode() != peers[p.rank].GetNode() {
			continue
		}
		if p.localSize++; i < p.rank {
			p.localRank++
		}
	}
	first := peers[0]
	p.size, p.address, p.port = len(peers), first.GetAddress(), leastGangPort+2*(l.gangNumber("port")%gangPortPairs)
	p.pmiPort = p.port + 1
	if i := slices.Index(l.portNames(first), ownFirstPort); i >= 0 && i < len(first.GetPorts()) {
		p.port = first.GetPorts()[i]
	}
	return p, true
}

// gangNumber returns a number that tells nothing of the key, nor of those for other purposes.
func (t *template) gangNumber(purpose string) uint32 {
	sum := sha256.Sum256(slices.Concat(t.GetGangKey(), []byte(purpose)))
	return binary.BigEndian.Uint32(sum[:])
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

// rendezvous tells a gang's member of its place. release must be called once the task has started, or failed to.
func (a *Agent) rendezvous(ctx context.Context, l launch, start *runner.Launch) (release func(), err error) {
	p, ok := l.gangPlace()
	if !ok {
		return func() {}, nil
	}
	var env []string
	set := func(name string, value any) { env = append(env, fmt.Sprint(name, "=", value)) }
	set("STINT_RANK", p.rank)
	set("STINT_LOCAL_RANK", p.localRank)
	set("STINT_LOCAL_SIZE", p.localSize)
	set("STINT_FIRST_ADDRESS", p.address)
	set("STINT_FIRST_PORT", p.port)
	if start.Env, env = append(start.Env, env...), nil; l.Config.PlainEnv {
		return func() {}, nil
	}
	if p.rank == 0 {
		if err := awaitPorts(ctx, []uint32{p.port, p.pmiPort}, func(int) bool { return false }); err != nil {
			return nil, err
		}
	}
	local, release, err := reservePort()
	if err != nil {
		return nil, fmt.Errorf("%w: find a port for MPI: %w", runner.ErrNodeFault, err)
	}
	start.Member = &pmi.Member{
		Rank: p.rank, Size: p.size, Mapping: l.mapping(), Key: l.GetGangKey(), ID: int32(l.gangNumber("member") >> 1),
		Local: fmt.Sprint("127.0.0.1:", local), First: net.JoinHostPort(p.address, strconv.Itoa(int(p.pmiPort))),
	}
	env = start.Member.Env()

	// PyTorch takes the local rank for a device's number, and a member sees only its own devices.
	if len(l.GPUs) > 0 {
		p.localRank, p.localSize = 0, 1
		set("PET_NPROC_PER_NODE", len(l.GPUs))
	}
	set("RANK", p.rank)
	set("WORLD_SIZE", p.size)
	set("LOCAL_RANK", p.localRank)
	set("LOCAL_WORLD_SIZE", p.localSize)
	set("MASTER_ADDR", p.address)
	set("MASTER_PORT", p.port)
	// torchrun reads its options from these.
	set("PET_NNODES", p.size)
	set("PET_NODE_RANK", p.rank)
	set("PET_MASTER_ADDR", p.address)
	set("PET_MASTER_PORT", p.port)
	if l.launchesMPI() {
		set("HYDRA_HOST_FILE", a.runner.SandboxWithin(&l.Assignment)+"/"+hostsFileName)
		set("HYDRA_LAUNCHER", "rsh")
		set("HYDRA_LAUNCHER_EXEC", start.Getenv("STINT_BIN"))
		set("HYDRA_LAUNCHER_EXTRA_ARGS", "rsh")
		set("HYDRA_LAUNCHER_AUTOFORK", 0)
		set("HYDRA_ENV", "none") // rsh passes the variables on, and leaves each member its own devices
		set("HYDRA_HOSTNAME_PROPAGATION", 0)
	}
	start.Env = append(env, start.Env...) // the job's own win
	return release, nil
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
func reservePort() (port int, release func(), err error) {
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
