package inside

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
)

// partingPatience is how long a step that has ended waits for an absent client
// once its task is being stopped.
const partingPatience = 2 * time.Second

// Attach returns the words which, put before a command, make it the step steplink.Main.
func Attach(binary, umask string) []string {
	return []string{binary, HoldCommand, steplink.Main, umask}
}

// holder is one step within one task.
type holder struct {
	link *steplink.Link
	// command, if set, is the job's own, which the step runs whatever the client says.
	command []string
	// ended is closed when all ranks have sent their last.
	ended chan struct{}

	mu sync.Mutex
	// ranks is nil until the step has started.
	ranks    map[uint32]*rank
	patience time.Duration
	// client is the newest stream; if there is none, left is since when.
	client net.Conn
	left   time.Time
}

// hold is a holder's whole life. Its exit code is the highest of its ranks'.
func hold(args []string) (int, error) {
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM)
	catchAll()
	address, err := socketOf(args[0])
	if err != nil {
		return 0, err
	}
	var listener net.Listener
	var command []string
	if args[0] == steplink.Main && len(args) > 2 {
		listener, err = listen(address)
		setUmask(args[1])
		command = args[2:]
	} else {
		inherited := os.NewFile(3, "socket")
		listener, err = net.FileListener(inherited)
		_ = inherited.Close()
	}
	if err != nil {
		return 0, err
	}
	defer os.Remove(address.Name)

	h := &holder{link: steplink.New(), command: command, ended: make(chan struct{}), patience: steplink.Patience, left: time.Now()}
	ctx, done := context.WithCancel(context.Background())
	defer done()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(ctx, conn)
		}
	}()
	go func() {
		for h.link.Receive(ctx, func(message *stintv1.StepMessage) { h.act(ctx, message) }) == nil {
		}
	}()
	go func() {
		<-h.ended
		_ = h.link.Flush(ctx)
		done()
	}()
	return h.await(ctx, stopping), nil
}

// await returns when ctx ends, or there is no more use in waiting for the client.
func (h *holder) await(ctx context.Context, stopping <-chan os.Signal) (code int) {
	stopped := false
	for looks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
		case <-looks:
		case <-stopping:
			stopped = true
		}
		h.mu.Lock()
		started, away, patience := h.ranks != nil, time.Duration(0), h.patience
		if h.client == nil {
			away = time.Since(h.left)
		}
		running := false
		for _, r := range h.ranks {
			rankCode, exited := r.outcome()
			code, running = max(code, rankCode), running || !exited
		}
		h.mu.Unlock()
		switch {
		case ctx.Err() != nil, stopped && started && !running && away > partingPatience:
			return code
		case stopped && !started:
			return 128 + int(syscall.SIGTERM)
		case away > patience:
			h.signal(syscall.SIGKILL)
			_, _ = io.WriteString(os.Stderr, "stint: the client has been away for "+patience.String()+", so its command is ended\n")
			return 128 + int(syscall.SIGHUP)
		}
	}
}

// serve carries the link over one stream, which replaces any earlier one.
func (h *holder) serve(ctx context.Context, conn net.Conn) {
	h.mu.Lock()
	if h.client != nil {
		_ = h.client.Close()
	}
	h.client = conn
	h.mu.Unlock()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		_ = h.link.Transmit(ctx, func(message *stintv1.StepMessage) error {
			frame, err := steplink.Frame(message)
			if err == nil {
				_, err = conn.Write(frame)
			}
			return err
		})
	}()
	var frames steplink.Frames
	for buffer := make([]byte, steplink.MaxData); ; {
		if n, err := conn.Read(buffer); err != nil || frames.Add(buffer[:n], h.link.Arrived) != nil {
			break
		}
	}
	_ = conn.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client == conn {
		h.client, h.left = nil, time.Now()
	}
}

// act never waits, so that a rank which is stuck holds up no message for the others.
func (h *holder) act(ctx context.Context, message *stintv1.StepMessage) {
	h.mu.Lock()
	r := h.ranks[message.GetRank()]
	h.mu.Unlock()
	switch body := message.GetBody().(type) {
	case *stintv1.StepMessage_Start:
		h.start(ctx, body.Start)
	case *stintv1.StepMessage_Signal:
		h.signal(syscall.Signal(body.Signal))
	default:
		if r != nil {
			r.take(message)
		}
	}
}

func (h *holder) start(ctx context.Context, start *stintv1.StepStart) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ranks != nil {
		return
	}
	h.ranks, h.patience = map[uint32]*rank{}, cmp.Or(time.Duration(start.GetPatienceSeconds())*time.Second, h.patience)
	setUmask(start.GetUmask())
	var opening, running sync.WaitGroup
	for _, wanted := range start.GetRanks() {
		if h.ranks[wanted.GetRank()] == nil {
			r := newRank(start, wanted, h.command, func(message *stintv1.StepMessage) {
				message.Rank = wanted.GetRank()
				_ = h.link.Send(ctx, message) // fails only as the holder exits
			})
			h.ranks[wanted.GetRank()] = r
		}
	}
	opening.Add(len(h.ranks))
	for _, r := range h.ranks {
		running.Go(func() { r.run(&opening) })
	}
	go func() {
		running.Wait()
		close(h.ended)
	}()
}

func (h *holder) signal(signal syscall.Signal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.ranks {
		r.signal(signal)
	}
}
