// Package step runs programs inside running tasks, many at once, as a client of
// the public API. It is what `stint run --here`, srun and mpirun are built on.
//
// A step has a part in each of its tasks, where a holder keeps the ranks and their
// streams (see node/inside). So the ranks go on, and nothing is lost or repeated,
// when a server or an agent restarts: the part only attaches again.
package step

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
)

// killPatience is how long Run waits for ranks that it has killed.
const killPatience = 10 * time.Second

// Step is a set of ranks that start together.
type Step struct {
	// Name is steplink.Main for the command of an attached job. Otherwise it is left empty.
	Name    string
	Command []string
	// Env is NAME=value pairs, over each task's own. A NAME alone unsets that.
	Env []string
	// Dir is absolute. If it is empty, ranks start in their job's workdir or their task's sandbox.
	Dir string
	// Umask is in octal, as Umask returns it; empty is the node's.
	Umask string
	// Ranks are numbered by their places here.
	Ranks []Rank
	// Stdin is copied to each rank that asks for it, as fast as the slowest reads.
	Stdin io.Reader
	// Terminal, if set, gives the first rank a terminal, whose output all goes to its Stdout.
	Terminal *Terminal
	// PMI lets the ranks find each other through MPI. All are then killed if one
	// calls MPI_Abort, or if they use MPI and one fails before MPI_Finalize.
	PMI bool
	// Signals go to all ranks.
	Signals <-chan os.Signal
	// Exited, if set, is told of each rank's end, after its output.
	Exited func(rank int, exit Exit)
	// Patience is how long ranks and client wait for each other; 0 is steplink.Patience.
	Patience time.Duration
}

// Rank is one process. A task may have any number.
type Rank struct {
	Task *stintv1.Task
	// Command replaces the step's, and Env adds to it.
	Command, Env []string
	// Stdin asks for the step's input, in place of /dev/null.
	Stdin bool
	// Stdout and Stderr may be nil. No two writers of a step, nor Exited, are called at once.
	Stdout, Stderr io.Writer
	// Files, opened in the task, replace the streams that have a path there.
	Files *stintv1.Output
}

// Exit is how a rank ended.
type Exit struct {
	// Code is as a shell gives it, and never 0 beside Err. Signal is the one that killed it, if any.
	Code, Signal int
	// Err says that it could not start, was lost with its task, or broke off MPI.
	Err error
}

// run is a step under way.
type run struct {
	Step
	client *client.Client
	parts  []*part
	// members are by rank.
	members []*member
	// fail kills all ranks, and has Run return the cause.
	fail context.CancelCauseFunc
	// calling is held during calls of the step's writers and of Exited.
	calling sync.Mutex
	// usesMPI is set once any rank has spoken PMI, and deserted once any has failed without MPI_Finalize.
	usesMPI, deserted atomic.Bool
}

// member is a rank under way. Only its part's goroutine changes it.
type member struct {
	part *part
	exit Exit
	// ended is closed once exit is final.
	ended chan struct{}
	// untaken has an element for each piece of input on its way.
	untaken chan struct{}
	pmi     *pmi.Session
}

// errMPI marks an end that the ranks' own exits explain.
var errMPI = errors.New("a rank has left MPI")

// Run returns, with each rank's exit, once all have ended. If ctx ends or a
// writer fails, it kills them and returns that error too.
func Run(ctx context.Context, c *client.Client, s Step) ([]Exit, error) {
	s.Name, s.Patience = cmp.Or(s.Name, rand.Text()), cmp.Or(s.Patience, steplink.Patience)
	r := &run{Step: s, client: c}
	// life outlasts ctx, to carry the kill and the last output.
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	r.divide(life)
	if s.Terminal != nil {
		restore, err := s.Terminal.take(life, func(size *stintv1.StepTerminal) {
			r.members[0].part.send(&stintv1.StepMessage{Body: &stintv1.StepMessage_Resize{Resize: size}})
		})
		if err != nil {
			return nil, err
		}
		defer restore()
	}
	var parts sync.WaitGroup
	for _, p := range r.parts {
		parts.Go(p.run)
	}
	go r.copyInput()
	go func() {
		r.passSignals(ctx)
		time.AfterFunc(killPatience, func() { end(errors.New("it was to be killed, and its node has not answered")) })
		for _, p := range r.parts {
			go p.signal(syscall.SIGKILL)
		}
	}()
	parts.Wait()
	exits := make([]Exit, len(r.members))
	for i, m := range r.members {
		exits[i] = m.exit
	}
	if err := context.Cause(ctx); !errors.Is(err, errMPI) {
		return exits, err
	}
	return exits, nil
}

// divide makes a part for each task, with its first message.
func (r *run) divide(life context.Context) {
	byTask := map[string]*part{}
	places := make([]string, len(r.Ranks))
	for i, rank := range r.Ranks {
		places[i] = rank.Task.GetId()
	}
	server := pmi.NewServer(len(r.Ranks), pmi.Mapping(places))
	for i, rank := range r.Ranks {
		p := byTask[places[i]]
		if p == nil {
			p = newPart(life, r, rank.Task)
			byTask[places[i]], r.parts = p, append(r.parts, p)
		}
		wanted := &stintv1.StepRank{Rank: uint32(i), Command: words(rank.Command), Env: words(rank.Env), Stdin: rank.Stdin && r.Stdin != nil, Output: rank.Files}
		if i == 0 && r.Terminal != nil {
			wanted.Terminal = r.Terminal.size()
		}
		m := &member{part: p, ended: make(chan struct{}), untaken: make(chan struct{}, steplink.InputWindow)}
		if r.PMI {
			wanted.Env = append(wanted.Env, []byte("PMI_FD=3"), fmt.Append(nil, "PMI_RANK=", i), fmt.Append(nil, "PMI_SIZE=", len(r.Ranks)))
			m.pmi = server.Open(i, func(line []byte) {
				p.send(&stintv1.StepMessage{Rank: uint32(i), Body: &stintv1.StepMessage_Pmi{Pmi: line}})
			})
		}
		p.start.Ranks, r.members = append(p.start.Ranks, wanted), append(r.members, m)
	}
	for _, p := range r.parts {
		p.send(&stintv1.StepMessage{Body: &stintv1.StepMessage_Start{Start: p.start}})
	}
}

func words(texts []string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func (r *run) passSignals(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-r.Signals:
			if number, ok := signal.(syscall.Signal); ok {
				for _, p := range r.parts {
					p.signal(number)
				}
			}
		}
	}
}

// copyInput reads only while some rank is there to take it.
func (r *run) copyInput() {
	var readers []int
	for i, rank := range r.Ranks {
		if rank.Stdin && r.Stdin != nil && rank.Files.GetStdin() == "" {
			readers = append(readers, i)
		}
	}
	offer := func(data []byte) (taken bool) {
		for _, i := range readers {
			if m := r.members[i]; !m.hasEnded() {
				select {
				case m.untaken <- struct{}{}:
					m.part.send(&stintv1.StepMessage{Rank: uint32(i), Body: &stintv1.StepMessage_Stdin{Stdin: data}})
					taken = true
				case <-m.ended:
				}
			}
		}
		return taken
	}
	for more := len(readers) > 0; more; {
		buffer := make([]byte, steplink.MaxData)
		n, err := r.Stdin.Read(buffer)
		if more = n == 0 || offer(buffer[:n]); err != nil {
			offer([]byte{})
			return
		}
	}
}

func (m *member) hasEnded() bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

// act takes one message of a rank.
func (r *run) act(rank int, message *stintv1.StepMessage) {
	m := r.members[rank]
	switch body := message.GetBody().(type) {
	case *stintv1.StepMessage_Stdout:
		r.write(r.Ranks[rank].Stdout, body.Stdout)
	case *stintv1.StepMessage_Stderr:
		r.write(r.Ranks[rank].Stderr, body.Stderr)
	case *stintv1.StepMessage_Taken:
		select {
		case <-m.untaken:
		default:
		}
	case *stintv1.StepMessage_Pmi:
		if m.pmi != nil && m.exit.Err == nil {
			if m.exit.Err = m.pmi.Receive(body.Pmi); m.exit.Err != nil {
				r.fail(errMPI)
			}
			r.usesMPI.Store(true)
			r.checkMPI()
		}
	case *stintv1.StepMessage_Exit:
		exit := Exit{Code: int(body.Exit.GetCode()), Signal: int(body.Exit.GetSignal()), Err: m.exit.Err}
		if cause := body.Exit.GetError(); cause != "" {
			exit.Err = errors.New(cause)
		} else if code, aborted := errors.AsType[pmi.Abort](exit.Err); aborted {
			exit.Code, exit.Signal = code.ExitCode(), 0
		}
		r.end(rank, exit)
	}
}

func (r *run) write(to io.Writer, data []byte) {
	r.calling.Lock()
	defer r.calling.Unlock()
	if to != nil {
		if _, err := to.Write(data); err != nil {
			r.fail(err)
		}
	}
}

func (r *run) end(rank int, exit Exit) {
	m := r.members[rank]
	if m.pmi != nil && m.pmi.Active() && exit.Code == 0 && exit.Err == nil {
		exit.Err = errors.New("ended without calling MPI_Finalize")
	}
	if exit.Err != nil {
		exit.Code = cmp.Or(exit.Code, 1)
	}
	m.exit = exit
	close(m.ended)
	if m.pmi != nil && !m.pmi.Finalized() && exit.Code != 0 {
		r.deserted.Store(true)
		r.checkMPI()
	}
	if r.Exited != nil {
		r.calling.Lock()
		defer r.calling.Unlock()
		r.Exited(rank, exit)
	}
}

// checkMPI ends ranks that would wait for ever for one that has gone.
func (r *run) checkMPI() {
	if r.usesMPI.Load() && r.deserted.Load() {
		r.fail(errMPI)
	}
}
