package keeper

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/node/runner/reaper"
)

// firstAgentWait is how long a new keeper waits for the agent that started it.
const firstAgentWait = 30 * time.Second

// To wake a thread costs as much as most of what it is woken for. So while the spawner
// has longQueue things to do, and needs nothing of the loop, that lets its work gather.
const longQueue, gatherFor = 8, 3 * time.Millisecond

// The keeper runs from here. Its loop needs the first thread (see
// children.orphans), and it has no use for what the binary's other packages set up.
func init() {
	switch {
	case len(os.Args) < 2:
	case os.Args[1] == Command:
		reaper.Exec(run)
	case os.Args[1] == AnchorCommand:
		reaper.Exec(anchor)
	}
}

type keeper struct {
	// loans is by the job that borrows.
	loans map[string]loan

	dir      protocol.Dir
	build    string
	boot     string
	cgroups  cgroup.Tree
	spares   cgroup.Spares
	pool     pool
	branches branches
	ports    ports
	shm      shm
	logs     *logfile.Disk
	// viewErr, if set, is why tasks cannot be given a View.
	viewErr error

	work     chan func()
	spawner  *spawner
	children children

	// tasks holds those that have not ended; due, those to advance next.
	tasks    map[string]*task
	due      map[*task]struct{}
	commands map[*command]struct{}
	marked   map[proc.Mark]*task
	// leasesFrom is the uptime from which leases count.
	leasesFrom time.Duration
	leases     *reaper.Leases
	// holdDue is set while the keeper is about to take hold of new fuses.
	holdDue bool

	agent *agent
	// parting is the last agent's connection, held open until the keeper exits.
	parting *protocol.Conn
	// wanted is set while there is, or is about to be, an agent of the same build.
	wanted bool
}

// run is the keeper's whole life. The arguments are the directory,
// the build, and "cgroups" or "no-cgroups".
func run(args []string) error {
	if err := reaper.Detach("stint-keeper"); err != nil {
		return err
	}
	socket := os.NewFile(reaper.SocketFD, "socket")
	listener, err := net.FileListener(socket)
	if err := errors.Join(err, socket.Close()); err != nil {
		return err
	}
	defer listener.Close()
	k := &keeper{
		dir: protocol.Dir(args[0]), build: args[1], wanted: true, pool: pool{weighed: -1},
		work: make(chan func(), 256), spawner: newSpawner(),
		tasks: map[string]*task{}, due: map[*task]struct{}{}, commands: map[*command]struct{}{}, marked: map[proc.Mark]*task{},
		cgroups: cgroup.NoTree("isolation is switched off"),
	}
	if k.boot, err = proc.BootID(); err != nil {
		return err
	}
	journal, err := reaper.OpenJournal(k.dir.Keeper(), Command)
	if err != nil {
		return err
	}
	k.children, k.leases = newChildren(journal), reaper.NewLeases(k.dir.Leases())
	k.viewErr = tryView()
	k.logs = logfile.NewDisk(func() (size, free int64) { return logfile.Space(k.dir.Tasks()) })
	name := fmt.Sprintf("stint-%.6x", sha256.Sum256([]byte(k.dir.Lock())))
	k.shm = shm{root: sharedMemory + "/" + name, tasks: map[string]int{}}
	if args[2] == "cgroups" {
		k.cgroups = cgroup.OpenTree(name)
	}
	k.branches.active = map[string]*branch{}
	k.ports = ports{guard: cgroup.PortGuard{Tree: k.cgroups}, owners: map[uint32]*task{}}
	if k.cgroups.Root.Dirs["memory"] != "" {
		// RDMA and GPUs pin memory, and a task's cgroup bounds that. It takes root.
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	}
	// At once, since no agent may come for long. One that does is told of any error.
	k.post(func() { _, _ = k.inventory() })
	go k.accept(listener.(*net.UnixListener))
	time.AfterFunc(firstAgentWait, func() { k.post(func() { k.wanted = k.wanted && k.agent != nil }) })
	k.loop()
	if k.agent != nil {
		k.agent.flush()
	}
	// What the spawner has yet to do needs the cgroups and the directory.
	idle := make(chan struct{})
	k.spawner.do(func() { close(idle) })
	<-idle
	if checkPrivate(k.shm.root) == nil {
		_ = os.RemoveAll(k.shm.root)
	}
	return k.cgroups.Close()
}

// post has the loop call f. The loop itself must not post.
func (k *keeper) post(f func()) { k.work <- f }

func (k *keeper) loop() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	pulses := time.Tick(reaper.PulseInterval)
	for k.wanted || len(k.tasks) > 0 || len(k.commands) > 0 {
		select {
		case f := <-k.work:
			f()
			k.catchUp()
		case <-exits:
			k.catchUp() // which may name the child
			k.reap()
		case <-pulses:
			_, _ = unix.Write(reaper.PulseFD, []byte{0})
			k.fitPool(true)
			k.lookAtUse()
			k.fitBranches(true)
			k.leases.Hold()
			if remove := k.spares.Drop(); remove != nil {
				k.spawner.do(remove)
			}
		}
		if k.spawner.waiting.Load() >= longQueue && len(k.work) == 0 {
			time.Sleep(gatherFor)
			k.catchUp()
			k.reap()
		}
		census := census{children: &k.children}
		for t := range k.due {
			k.advance(t, &census)
		}
		clear(k.due)
	}
}

// catchUp does the work that is waiting, so that all of it shares one look at the processes.
func (k *keeper) catchUp() {
	for range len(k.work) {
		(<-k.work)()
	}
}

func (k *keeper) reap() {
	if strangers := k.children.reap(k.credit); !strangers {
		return
	}
	for _, t := range k.tasks {
		if t.Code != nil {
			k.due[t] = struct{}{} // that may have been its last process
		}
	}
}

// mostParts bounds a record, which grows with each run of a task's processes.
// A plan of many processes may have as many more, since it is large anyway.
const mostParts = 100

// note adds to a task's record, which must have the change already.
func (k *keeper) note(t *task, part protocol.Record) {
	if t.parts++; t.parts > mostParts+len(t.Runs) && k.dir.ReplaceRecord(t.Record) == nil {
		t.parts = 0
		return
	}
	k.append(t.Launch.ID, part)
}

// append writes a part. The keeper goes on from memory if it cannot.
func (k *keeper) append(id string, part protocol.Record) {
	if err := k.dir.AppendRecord(id, part); err != nil {
		slog.Error("cannot write a task's record", "task", id, "error", err)
	}
}
