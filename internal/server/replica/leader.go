package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

const (
	// maxRequestsPerEntry keeps entries to a few hundred KiB in ordinary use.
	maxRequestsPerEntry = 1024
	// maxInFlight bounds how far the engine runs ahead of the followers.
	maxInFlight = 8
	// While requests come in crowds, entries are this far apart unless one of
	// fullEnough is ready sooner: an entry costs as much as several requests.
	entrySpacing      = time.Millisecond
	crowd, fullEnough = 3, 8
)

// leader is the machinery of one term: plan feeds the engine and proposes its
// entries, and commit acknowledges them in order.
type leader struct {
	replica *Replica
	number  uint64
	ctx     context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	// faults says how much of this term's engine is paused, and why.
	faults Faults

	requests *mailbox[request]
	inFlight chan proposal

	mu        sync.Mutex
	committed *state.State
	feeds     []*mailbox[engine.Batch]
}

type request struct {
	fn   func(*engine.Engine) error
	done func(error)
	// byUser is false for what the server asks of itself, and would ask again of the next engine.
	byUser bool
	err    error // fn's
}

func (r request) finish(err error) {
	if r.done != nil {
		r.done(err)
	}
}

func finishAll(requests []request, err error) {
	for _, r := range requests {
		r.finish(err)
	}
}

// proposal is an entry on its way through Raft. Requests that added no
// commands travel without one, so that they still wait their turn.
type proposal struct {
	batch    engine.Batch
	future   raft.ApplyFuture
	requests []request
}

func newLeader(r *Replica, number uint64) *leader {
	l := &leader{
		replica:   r,
		number:    number,
		faults:    r.breaker.next(),
		requests:  newMailbox[request](),
		inFlight:  make(chan proposal, maxInFlight),
		committed: r.View(),
	}
	l.ctx, l.end = context.WithCancelCause(r.ctx)
	return l
}

func (l *leader) subscribe(fn func(*Term)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	term := &Term{leader: l, first: l.committed, feed: newMailbox[engine.Batch]()}
	l.feeds = append(l.feeds, term.feed)
	l.workers.Go(func() {
		defer term.Unsubscribe()
		fn(term)
	})
}

// work is the engine's goroutine.
func (l *leader) work() {
	var waiting []request
	if err := guarded(func() error { return l.plan(&waiting) }); err != nil {
		l.fail(err, false)
	}
	close(l.inFlight)
	finishAll(append(waiting, l.requests.close()...), ErrNotLeader)
}

// plan runs an engine until the term ends or the engine fails. Requests run as
// they arrive, and an entry is sealed only when the disk has taken the one before:
// so each write carries all that came in during the last, while replication
// overlaps both. waiting holds those that have run and are not yet proposed.
func (l *leader) plan(waiting *[]request) error {
	options := l.replica.config.Engine
	options.Pause = l.faults.Pause
	var (
		e = l.replica.config.newEngine(l.replica.View(), l.replica.Now(), options)
		// written is not nil while the last entry has yet to reach the local disk.
		written <-chan struct{}
		timer   = time.NewTimer(0)
		// gatherUntil is when the next entry need wait no longer for company.
		gatherUntil time.Time
	)
	defer timer.Stop()
	// A fault that lies in the state must not be blamed on the first request.
	if err := cmp.Or(l.replica.keepTime(e), l.replica.config.step(e)); err != nil {
		return err
	}
	for l.ctx.Err() == nil {
		arrivals := l.requests.ready
		if len(*waiting) >= maxRequestsPerEntry {
			arrivals = nil
		}
		select {
		case <-l.ctx.Done():
			return nil
		case <-arrivals:
		case <-timer.C:
		case <-written:
			written = nil
		}
		if err := l.replica.keepTime(e); err != nil {
			return err
		}
		for _, r := range l.requests.take(maxRequestsPerEntry - len(*waiting)) {
			if l.run(e, &r) {
				*waiting = append(*waiting, r)
			}
		}
		if written != nil || l.ctx.Err() != nil {
			continue
		}
		if left := time.Until(gatherUntil); left > 0 && len(*waiting) < fullEnough {
			timer.Reset(left)
			continue
		}
		if len(*waiting) >= crowd {
			gatherUntil = time.Now().Add(entrySpacing)
		}
		if at, ok := e.NextStep(); ok && at <= l.replica.Now() {
			e.SetTime(l.replica.Now())
			if err := l.replica.config.step(e); err != nil {
				return err
			}
		}
		var err error
		if written, err = l.propose(e, *waiting); err != nil {
			return err
		}
		*waiting = nil
		pause := lookEvery
		if at, ok := e.NextStep(); ok && written == nil {
			pause = min(pause, at.Sub(l.replica.Now()))
		}
		timer.Reset(pause)
	}
	return nil
}

// run calls a request's function, and reports false if that finished it.
func (l *leader) run(e *engine.Engine, r *request) (ok bool) {
	switch {
	case l.ctx.Err() != nil:
		r.finish(ErrNotLeader)
		return false
	case e.Paused() == engine.PauseAll && !r.byUser:
		r.finish(ErrAllPaused)
		return false
	}
	err := guarded(func() error {
		r.err = r.fn(e)
		return e.Err()
	})
	if err != nil {
		l.fail(err, r.byUser)
		r.finish(fmt.Errorf("internal error, and nothing changed: %s", err.Error()))
	}
	return err == nil
}

// propose hands what the engine has buffered to Raft. If that is an entry, it
// returns a channel that is closed when the disk has taken it.
func (l *leader) propose(e *engine.Engine, requests []request) (written <-chan struct{}, err error) {
	r := l.replica
	p := proposal{requests: requests}
	var ok bool
	if p.batch, ok = e.Flush(); e.Err() != nil {
		return nil, e.Err()
	}
	if ok {
		data, err := codec.EncodeEntry(p.batch.Entry)
		if err != nil {
			return nil, err
		}
		written = r.storage.written.next()
		p.future = r.raft.ApplyLog(raft.Log{Data: data, Extensions: r.machine.expect(l.number, p.batch.View)}, 0)
	} else if len(requests) == 0 {
		return nil, nil
	}
	l.inFlight <- p
	return written, nil
}

func (l *leader) commit() {
	for p := range l.inFlight {
		if err := l.outcome(p); err != nil {
			l.end(err)
			finishAll(p.requests, err)
			continue
		}
		if p.future != nil {
			l.publish(p.batch)
		}
		for _, r := range p.requests {
			r.finish(r.err)
		}
	}
}

func (l *leader) outcome(p proposal) error {
	if p.future == nil {
		// Even "nothing to do" is an answer that a deposed leader must not give.
		return l.confirm(l.ctx)
	}
	err := context.Cause(l.ctx)
	if err == nil {
		err = l.replica.await(l.ctx, p.future)
	}
	switch {
	case errors.Is(err, raft.ErrLeadershipLost) && l.replica.storage.trouble() == nil:
		return fmt.Errorf("%w: the leader lost touch with a majority of the servers", ErrUnknownOutcome)
	case err != nil:
		if trouble := l.replica.storage.trouble(); trouble != nil {
			err = trouble
		}
		return fmt.Errorf("%w: %s", ErrUnknownOutcome, err.Error())
	case p.future.Response() == skipped:
		return ErrNotLeader
	case p.future.Response() != applied:
		return fmt.Errorf("%w: the server has halted", ErrUnknownOutcome)
	}
	return nil
}

func (l *leader) publish(batch engine.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed = batch.View
	for _, feed := range l.feeds {
		feed.put(batch)
	}
}

// confirm checks that no other server can have become leader.
func (l *leader) confirm(ctx context.Context) error {
	r := l.replica
	if l.ctx.Err() == nil && r.alone() {
		return nil
	}
	if l.ctx.Err() != nil || r.await(ctx, r.raft.VerifyLeader()) != nil || r.raft.CurrentTerm() != l.number {
		if ctx != l.ctx && ctx.Err() != nil {
			return ctx.Err()
		}
		return ErrNotLeader
	}
	return nil
}
