package replica

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Term is one stretch of this server's leadership, as one function given to
// Lead sees it. It lasts as long as one engine does.
type Term struct {
	*leader
	first *state.State
	feed  *mailbox[engine.Batch]
}

// Number returns the Raft term. Two stretches on one server can share it.
func (t *Term) Number() uint64 { return t.number }

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// First returns the view that the first batch from Next follows.
func (t *Term) First() *state.State { return t.first }

// Next waits for the batches committed since the last call, in order. It
// reports false when the term is over. Batches pile up until they are taken;
// see Unsubscribe.
func (t *Term) Next() ([]engine.Batch, bool) {
	for {
		select {
		case <-t.ctx.Done():
			return nil, false
		case <-t.feed.ready:
			if batches := t.feed.take(math.MaxInt); len(batches) > 0 {
				return batches, true
			}
		}
	}
}

// Unsubscribe says that Next will not be called.
func (t *Term) Unsubscribe() { t.feed.close() }

// Do is Replica.Do for the server's own work. It never runs fn in a later term.
func (t *Term) Do(ctx context.Context, fn func(*engine.Engine) error) error {
	return t.do(ctx, fn, false)
}

func (t *Term) do(ctx context.Context, fn func(*engine.Engine) error, byUser bool) error {
	// The claim keeps fn from running after Do has returned, or while it does:
	// fn usually writes to its caller's variables.
	var claim sync.Mutex
	result := make(chan error, 1)
	t.queue(request{byUser: byUser, fn: func(e *engine.Engine) error {
		claim.Lock()
		defer claim.Unlock()
		if err := ctx.Err(); err != nil {
			return err
		}
		return fn(e)
	}, done: func(err error) { result <- err }})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		claim.Lock()
		defer claim.Unlock()
		return ctx.Err()
	}
}

// Go queues fn for the engine, in the order of the calls, and returns. Unless
// done is nil it is called with what Do would return; it must not block.
func (t *Term) Go(fn func(*engine.Engine) error, done func(error)) {
	t.queue(request{fn: fn, done: done})
}

func (t *Term) queue(r request) {
	if !t.requests.put(r) {
		r.finish(ErrNotLeader)
	}
}

// Lead has fn run on a goroutine of its own for each term in which this server
// leads, the present one included. It must return when the term's context ends.
func (r *Replica) Lead(fn func(*Term)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leadFunc = append(r.leadFunc, fn)
	if r.term != nil {
		r.term.subscribe(fn)
	}
}

func (r *Replica) leadWhenElected() {
	for r.ctx.Err() == nil {
		changed := r.changed.next()
		if r.raft.State() == raft.Leader && r.lead() {
			continue
		}
		r.declined.Store(nil)
		select {
		case <-changed:
		case <-r.ctx.Done():
		}
	}
}

// lead runs one engine until it can no longer be trusted. It reports false if
// leadership was gone before the engine started.
func (r *Replica) lead() bool {
	number := r.raft.CurrentTerm()
	stillLeading := func() bool { return r.raft.State() == raft.Leader && r.raft.CurrentTerm() == number }
	// After the barrier, whatever earlier leaders and engines proposed is
	// applied or gone for good.
	if err := r.await(r.ctx, r.raft.Barrier(0)); err != nil || !stillLeading() {
		if errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			r.pause(r.config.ElectionTimeout / 5) // a transfer that fails is not announced
			return true
		}
		return false
	}
	if !r.fitToLead() {
		return true
	}
	r.takeUpTime()
	l := newLeader(r, number)
	if l.faults.Pause != engine.PauseNothing {
		r.config.Logger.Error(l.faults.Warning(), "cause", l.faults.Cause, "retry_in", time.Until(l.faults.Retry).Round(time.Second))
		defer time.AfterFunc(time.Until(l.faults.Retry), func() { l.end(errRested) }).Stop()
	}
	r.setLeader(l)
	r.config.Logger.Info("leading", "term", number, "version", r.View().Version())
	l.workers.Go(l.work)
	l.workers.Go(l.commit)
	for l.ctx.Err() == nil {
		changed := r.changed.next()
		if !stillLeading() {
			l.end(raft.ErrLeadershipLost)
		}
		select {
		case <-changed:
		case <-l.ctx.Done():
		}
	}
	r.setLeader(nil)
	l.workers.Wait()
	r.machine.forgetProposals()
	r.config.Logger.Info("no longer leading", "term", number, "cause", context.Cause(l.ctx))
	if stillLeading() {
		r.pause(r.config.ElectionTimeout / 5) // whatever ended the term may well recur
	}
	return true
}

func (r *Replica) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

func (r *Replica) setLeader(l *leader) {
	r.mu.Lock()
	defer r.changed.fire()
	defer r.mu.Unlock()
	r.term = nil
	if l != nil {
		r.term = &Term{leader: l}
		for _, fn := range r.leadFunc {
			l.subscribe(fn)
		}
	}
}
