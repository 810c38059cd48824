package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"
)

// The reasons for which a body is not read, besides a broken connection.
var (
	ErrTooLarge = errors.New("the request is too large")
	ErrTooSlow  = errors.New("the request took too long to arrive")
	// ErrBusy passes by itself, so the client should try again.
	ErrBusy = errors.New("the server is busy with other requests; try again")
)

// Intake reads the bodies of requests, and bounds the memory of all in flight.
type Intake struct {
	maxBytes int64
	room     *semaphore.Weighted
	// patience is how long a request waits for room.
	patience time.Duration
}

// NewIntake takes bodies of up to maxBytes each and inFlightBytes together.
// Choose the second by what the protocol's bodies may grow to once decoded.
func NewIntake(maxBytes, inFlightBytes int64) *Intake {
	return &Intake{maxBytes: maxBytes, room: semaphore.NewWeighted(max(maxBytes, inFlightBytes)), patience: 5 * time.Second}
}

// Read returns a request's body. Unless it fails, call release once the
// request has been answered.
func (in *Intake) Read(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	held := r.ContentLength
	if held > in.maxBytes {
		return nil, nil, in.tooLarge()
	} else if held < 0 {
		held = in.maxBytes
	}
	if !in.room.TryAcquire(held) {
		ctx, cancel := context.WithTimeout(r.Context(), in.patience)
		defer cancel()
		if in.room.Acquire(ctx, held) != nil {
			return nil, nil, ErrBusy
		}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, held)); err != nil {
		in.room.Release(held)
		return nil, nil, in.explain(err)
	}
	size := int64(buffer.Len())
	in.room.Release(held - size)
	return buffer.Bytes(), func() { in.room.Release(size) }, nil
}

func (in *Intake) tooLarge() error {
	return fmt.Errorf("%w; the limit is %d KiB", ErrTooLarge, in.maxBytes>>10)
}

func (in *Intake) explain(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return in.tooLarge()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrTooSlow
	}
	return fmt.Errorf("cannot read the request: %w", err)
}
