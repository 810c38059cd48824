package apiserver

import (
	"maps"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/time/rate"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
)

const (
	maxDocumentsBytes = 16 << 20 // of an Apply or a Plan
	maxRequestBytes   = 2 << 20  // of any other request
	maxRequestID      = 128
)

func maxBytesOf(procedure string) int {
	if procedure == stintv1connect.DocumentServiceApplyProcedure || procedure == stintv1connect.DocumentServicePlanProcedure {
		return maxDocumentsBytes
	}
	return maxRequestBytes
}

// Limits bound what one user can ask of a server.
type Limits struct {
	// CallsPerSecond is also how many may come at once after a quiet second.
	CallsPerSecond int
	// OpenCalls counts calls in progress, streams included.
	OpenCalls int
	// RequestMemory is roughly the bytes that the large requests of all users may take at once.
	RequestMemory int64
	// ReadTime is how long a request may take to arrive.
	ReadTime time.Duration
	// WriteTime is how long a reader may leave one response unread.
	WriteTime time.Duration
}

// DefaultLimits returns the limits of a server that is given none.
func DefaultLimits() Limits {
	return Limits{CallsPerSecond: 50_000, OpenCalls: 4096, RequestMemory: 512 << 20, ReadTime: 15 * time.Second, WriteTime: time.Minute}
}

// throttle holds each user to the limits on calls.
type throttle struct {
	limits Limits

	mu      sync.Mutex
	users   map[string]*allowance
	swept   time.Time
	claimed int64 // of RequestMemory
}

type allowance struct {
	pace  *rate.Limiter
	open  int
	turns turns
	share share
}

// enter admits a call, which must then leave.
func (t *throttle) enter(user string, mostOpen int, now time.Time) (*allowance, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.swept) > time.Minute {
		t.swept = now
		maps.DeleteFunc(t.users, func(_ string, a *allowance) bool {
			return a.open == 0 && a.pace.TokensAt(now) >= float64(a.pace.Burst())
		})
	}
	a := t.users[user]
	if a == nil {
		a = &allowance{pace: rate.NewLimiter(rate.Limit(t.limits.CallsPerSecond), t.limits.CallsPerSecond)}
		a.turns.taken = make(chan struct{}, maxTurns)
		a.share.planning = make(chan struct{}, 1)
		t.users[user] = a
	}
	switch {
	case a.open >= mostOpen:
		return nil, connect.Errorf(connect.CodeResourceExhausted, "user %s has %d calls open, the most allowed; close some streams or wait", user, a.open)
	case !a.pace.AllowN(now, 1):
		return nil, connect.Errorf(connect.CodeResourceExhausted, "user %s makes more than %d calls a second; slow down, or send many documents in one call", user, t.limits.CallsPerSecond)
	}
	a.open++
	return a, nil
}

func (t *throttle) leave(a *allowance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a.open--
}

// claim takes memory for a request if there is room, or gives some back.
func (t *throttle) claim(memory int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if memory > 0 && t.claimed+memory > t.limits.RequestMemory {
		return false
	}
	t.claimed += memory
	return true
}
