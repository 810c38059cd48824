// Package exchange is what Mesos's three APIs share of HTTP: the choice of an
// encoding, refusals in plain text, and streams of events.
package exchange

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// Refusal is an answer other than success.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refusef returns a Refusal.
func Refusef(status int, format string, args ...any) *Refusal {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// BadRequest returns the refusal of a call that is wrong in itself.
func BadRequest(format string, args ...any) *Refusal {
	return Refusef(http.StatusBadRequest, format, args...)
}

// Refuse sends a refusal.
func Refuse(w http.ResponseWriter, r *Refusal) {
	switch r.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="stint"`)
	case http.StatusMethodNotAllowed:
		if w.Header().Get("Allow") == "" {
			w.Header().Set("Allow", http.MethodPost)
		}
	}
	http.Error(w, r.Message, r.Status)
}

// EncodingOf returns that of a call's body.
func EncodingOf(r *http.Request) (schema.Encoding, error) {
	stated := r.Header.Get("Content-Type")
	media, _, _ := mime.ParseMediaType(stated)
	switch encoding := schema.Encoding(media); {
	case r.Method != http.MethodPost:
		return "", Refusef(http.StatusMethodNotAllowed, "Expecting one of { 'POST' }, but received '%.20s'", r.Method)
	case stated == "":
		return "", BadRequest("Expecting 'Content-Type' to be present")
	case encoding == schema.JSON || encoding == schema.Protobuf:
		return encoding, nil
	}
	return "", Refusef(http.StatusUnsupportedMediaType, "Expecting 'Content-Type' of %s or %s", schema.JSON, schema.Protobuf)
}

const recordIO = "application/recordio"

// Answer is how a request is to be answered.
type Answer struct {
	schema.Encoding
	// Framed is set for a client that asks for RecordIO by name, and for the encoding apart.
	Framed bool
}

// AnswerFor reads a request's Accept.
func AnswerFor(r *http.Request) (Answer, error) {
	if encoding, ok := preferred(r.Header.Values("Accept")); ok {
		return Answer{Encoding: encoding}, nil
	}
	if encoding, ok := preferred(r.Header.Values("Message-Accept")); ok && strings.Contains(r.Header.Get("Accept"), recordIO) {
		return Answer{encoding, true}, nil
	}
	return Answer{}, Refusef(http.StatusNotAcceptable, "Expecting 'Accept' to allow '%s' or '%s'", schema.Protobuf, schema.JSON)
}

// preferred returns the first encoding that is named, or else JSON if anything will do.
func preferred(accept []string) (schema.Encoding, bool) {
	anything := len(accept) == 0
	for item := range strings.SplitSeq(strings.Join(accept, ","), ",") {
		switch media, parameters, _ := mime.ParseMediaType(item); {
		case parameters["q"] == "0":
		case media == string(schema.JSON) || media == string(schema.Protobuf):
			return schema.Encoding(media), true
		case media == "*/*" || media == "application/*":
			anything = true
		}
	}
	return schema.JSON, anything
}

const (
	// A reader is given up on when it leaves MaxUnread bytes unread, or takes nothing for writeTime.
	MaxUnread = 32 << 20
	writeTime = time.Minute
)

// Stream holds events until their reader takes them, so that no sender waits for it.
type Stream struct {
	answer Answer
	ready  chan struct{}

	mu      sync.Mutex
	records [][]byte
	// queued is their bytes, and writing those that are on their way.
	queued, writing int
	closed          bool
}

// NewStream returns an empty stream.
func NewStream(answer Answer) *Stream { return &Stream{answer: answer, ready: make(chan struct{}, 1)} }

// Send queues an event, unless the stream is closed. It closes one whose reader is too far behind.
func (s *Stream) Send(event any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = s.closed || s.queued > MaxUnread; !s.closed {
		record := s.answer.AppendRecord(make([]byte, 0, 256), event)
		s.records, s.queued = append(s.records, record), s.queued+len(record)
	}
	s.wake()
}

func (s *Stream) wake() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// Close ends the stream after the events that it has.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.wake()
}

// Unread returns how many bytes the reader has yet to take.
func (s *Stream) Unread() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queued + s.writing
}

func (s *Stream) take() (events [][]byte, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	events, s.records, s.queued, s.writing = s.records, nil, 0, s.queued
	return events, s.closed
}

// Serve writes the stream as a response until it is closed or its reader has gone.
// Unless heartbeat is nil, it is sent at each interval.
func (s *Stream) Serve(ctx context.Context, w http.ResponseWriter, heartbeat any, interval time.Duration) {
	if w.Header().Set("Content-Type", string(s.answer.Encoding)); s.answer.Framed {
		w.Header().Set("Content-Type", recordIO)
		w.Header().Set("Message-Content-Type", string(s.answer.Encoding))
	}
	response := http.NewResponseController(w)
	_ = response.SetReadDeadline(time.Time{})
	var beats <-chan time.Time
	if heartbeat != nil {
		beats = time.Tick(interval)
	}
	for {
		events, last := s.take()
		// Each event is a chunk of its own, as from Mesos. Some clients count on that.
		for _, event := range events {
			_ = response.SetWriteDeadline(time.Now().Add(writeTime))
			if _, err := w.Write(event); err != nil || response.Flush() != nil {
				return
			}
		}
		if _ = response.SetWriteDeadline(time.Time{}); last {
			return
		} else if len(events) > 0 {
			continue
		}
		select {
		case <-s.ready:
		case <-beats:
			s.Send(heartbeat)
		case <-ctx.Done():
			return
		}
	}
}
