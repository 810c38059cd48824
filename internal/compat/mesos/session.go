package mesos

// A session is one subscription. One goroutine runs it, in rounds: it takes the
// calls and the news that have come, commits what follows from them, sends the
// updates that are due, and looks for room. So it never offers room that it has
// itself just used, and the busier it is, the more each commit carries.
//
// It remembers nothing that must not be lost. The next session starts from the
// driver's entries.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

const (
	// callsInARound also bounds the calls that wait.
	callsInARound = 1024
	tick          = time.Second
	// gather is how long small changes wait for company. A commit and an offer for each short task would cost more than the task.
	gather = 10 * time.Millisecond
	// behind is how much a framework may leave unread and still be sent offers and updates.
	behind = 256 << 10
)

type session struct {
	*handler
	ctx context.Context
	id  schema.ID
	// stream is its id, and the holder of the driver.
	stream, authorization string
	out                   *exchange.Stream
	calls                 chan pendingCall
	done                  chan struct{}

	// The rest belongs to its goroutine.
	info  schema.FrameworkInfo
	roles []*role
	offering
	tracking
	inverse    map[string]*inverseOffer
	reserved   map[string]bag // by the name of the entry
	operations map[schema.ID]schema.OperationStatus
	batch      batch
	// written has the version from which on the watch knows of the session's own last change to an entry.
	written map[string]uint64
	serial  uint64
}

type pendingCall struct {
	// call is nil for one that only waits for those before it.
	call *schema.Call
	// answer, if set, is told once what the call changed has committed.
	answer chan error
}

func newSession(ctx context.Context, h *handler, id schema.ID, out *exchange.Stream) *session {
	return &session{
		handler: h, ctx: ctx, id: id, out: out, calls: make(chan pendingCall, callsInARound), done: make(chan struct{}),
		offering: newOffering(), tracking: newTracking(), inverse: map[string]*inverseOffer{}, reserved: map[string]bag{},
		operations: map[schema.ID]schema.OperationStatus{}, written: map[string]uint64{},
	}
}

// submit hands a call to the session. Unless it changes nothing that must last,
// it returns only once that has committed. An acknowledgement that is lost costs a repeat.
// A large call is always waited for, so that it counts as in flight for as long as it takes memory.
func (s *session) submit(ctx context.Context, call *schema.Call, size int) error {
	pending := pendingCall{call: call}
	if call == nil || size > smallBytes || call.Type != "ACKNOWLEDGE" && call.Type != "DECLINE" {
		pending.answer = make(chan error, 1)
	}
	select {
	case s.calls <- pending:
	case <-s.done:
		return errNotSubscribed()
	case <-ctx.Done():
		return ctx.Err()
	}
	if pending.answer == nil {
		return nil
	}
	select {
	case err := <-pending.answer:
		return err
	case <-s.done:
	}
	select {
	case err := <-pending.answer:
		return err
	default:
		return errNotSubscribed()
	}
}

var errTornDown = errors.New("the framework has torn itself down")

func (s *session) run() {
	defer close(s.done)
	// The driver stays attached until the last acknowledgements are written.
	attached, detach := context.WithCancel(context.WithoutCancel(s.ctx))
	defer detach()
	news := make(chan news)
	go s.watch(attached, news)
	err := s.rounds(news)
	if s.ctx.Err() != nil {
		defer s.expire(context.WithoutCancel(s.ctx))
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(attached, 2*time.Second)
		defer cancel()
		for range len(s.calls) {
			if pending := <-s.calls; pending.answer == nil {
				_ = s.take(pending)
			}
		}
		_ = s.commit()
	}
	s.mu.Lock()
	if s.sessions[s.id] == s {
		delete(s.sessions, s.id)
	}
	s.mu.Unlock()
	s.end(err)
}

// expire ends a framework that has left, unless it subscribes again within a timeout that is too short to leave to the leader.
func (s *session) expire(ctx context.Context) {
	select {
	case <-s.server.Done():
		return // it is not the framework that has left
	default:
	}
	if timeout := seconds(s.info.FailoverTimeout); timeout < patience {
		request := &stintv1.EndDriverRequest{Id: string(s.id), Holder: s.stream}
		time.AfterFunc(timeout, func() { _, _ = ask(ctx, s.api.Drivers.EndDriver, request) })
	}
}

// end closes the stream. Only a refusal is an ERROR, after which a scheduler gives up.
func (s *session) end(err error) {
	if isRefusal(err) && connect.CodeOf(err) != connect.CodeResourceExhausted || s.info.ID == "" {
		message := messageOf(err)
		switch connect.CodeOf(err) {
		case connect.CodeFailedPrecondition:
			message = "Framework failed over"
		case connect.CodeNotFound:
			if strings.Contains(message, "driver") {
				message = "Framework has been removed"
			}
		}
		s.out.Send(&schema.Event{Type: "ERROR", Error: &schema.Error{Message: message}})
	}
	s.out.Close()
}

func (s *session) rounds(arrivals <-chan news) error {
	select {
	case first := <-arrivals:
		if first.err != nil {
			return first.err
		}
		s.load(first.entries)
		s.learn(first)
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for nextTick := time.Now(); ; {
		var err error
		select {
		case pending := <-s.calls:
			err = s.take(pending)
		case n := <-arrivals:
			if err = n.err; err == nil {
				s.learn(n)
			}
		case <-timer.C:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		for i := len(s.calls); i > 0 && err == nil; i-- {
			err = s.take(<-s.calls)
		}
		if now := time.Now(); now.After(nextTick) {
			nextTick = now.Add(tick)
			s.repeatUpdates(now)
			s.forgetOld(now)
			s.askNodesBack(now)
			s.forceKills(now)
		}
		for s.sendUpdates(); err == nil && s.batch.isDue(); s.sendUpdates() {
			err = s.commit()
		}
		if err == nil {
			err = s.offerRoom()
		}
		if err != nil {
			return err
		}
		wake := s.nextLook(nextTick)
		if s.batch.changes() > 0 && s.batch.writeBy.Before(wake) {
			wake = s.batch.writeBy
		}
		if len(s.due) > 0 { // they wait for the reader
			wake = time.Now().Add(gather)
		}
		timer.Reset(time.Until(wake))
	}
}

// news is a whole picture from the watch, or why there will be no more.
type news struct {
	entries []*stintv1.DriverEntry
	version uint64
	err     error
}

// watch attaches the driver, and again whenever the leader changes.
func (s *session) watch(ctx context.Context, arrivals chan<- news) {
	deliver := func(n news) error {
		select {
		case arrivals <- n:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var err error
	for err == nil && ctx.Err() == nil {
		_, err = persist(ctx, patience, func() (any, error) { return nil, s.watchOnce(ctx, deliver) })
	}
	_ = deliver(news{err: err})
}

// watchOnce returns nil if it heard anything before it broke.
func (s *session) watchOnce(ctx context.Context, deliver func(news) error) error {
	stream, err := s.api.Drivers.WatchDriver(ctx, &stintv1.WatchDriverRequest{Id: string(s.id), Holder: s.stream})
	if err != nil {
		return err
	}
	defer stream.Close()
	var entries []*stintv1.DriverEntry
	for heard := false; ; {
		message, err := stream.Receive()
		if err != nil {
			if heard {
				return nil
			}
			return err
		}
		if entries = append(entries, message.GetEntries()...); !message.GetMore() {
			if err := deliver(news{entries: entries, version: message.GetVersion()}); err != nil {
				return err
			}
			entries, heard = nil, true
		}
	}
}

// load takes in what earlier sessions wrote. From then on this one is the only writer of it.
func (s *session) load(entries []*stintv1.DriverEntry) {
	for _, entry := range entries {
		if entry.GetJob() != nil {
			if t := (&task{entry: entry.GetName()}); schema.Protobuf.Decode(entry.GetValue(), &t.record) == nil {
				s.track(t)
			}
		} else if _, kind, _ := inside.SplitEntry(entry.GetName()); kind == reservedEntry {
			s.loadReserved(entry)
		}
	}
}

func (s *session) learn(n news) {
	current := slices.DeleteFunc(n.entries, func(entry *stintv1.DriverEntry) bool { return n.version < s.written[entry.GetName()] })
	// What an executor has said comes before the end of its job, or of a task's.
	for _, entry := range current {
		switch role, kind, executor := inside.SplitEntry(entry.GetName()); {
		case entry.GetDeleted():
			delete(s.messages, entry.GetName())
		case kind == inside.FromExecutor:
			s.hearExecutor(entry)
		case kind == inside.CheckResult:
			s.hearCheck(s.tasks[role+"/"+executor], entry)
		case kind == inside.ToExecutor && s.tasks[role+"/"+executor] == nil:
			s.removeEntry(entry.GetName())
		case kind == inside.ToExecutor:
			s.messages[entry.GetName()] = role + "/" + executor
		}
	}
	for _, entry := range current {
		if t := s.tasks[entry.GetName()]; t != nil && entry.GetJob() != nil && !t.launching {
			s.follow(t, entry.GetJob())
		}
	}
	maps.DeleteFunc(s.written, func(_ string, version uint64) bool { return version <= n.version })
	s.askNodesBack(time.Now())
}

func (s *session) send(event *schema.Event) { s.out.Send(event) }
