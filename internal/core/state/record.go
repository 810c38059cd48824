package state

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// Record is something that the layers above keep in the state, such as a token.
// Its value means nothing here.
type Record struct {
	Kind    string `cbor:"1,keyasint"`
	Name    string `cbor:"2,keyasint"`
	Value   []byte `cbor:"3,keyasint,omitempty"`
	Changed Time   `cbor:"4,keyasint,omitempty"`
}

func recordKey(kind, name string) string { return kind + "/" + name }

// Record returns a record.
func (s *State) Record(kind, name string) (Record, bool) { return s.records.Get(recordKey(kind, name)) }

// Records yields the records of a kind whose name starts with prefix, in order of name.
func (s *State) Records(kind, prefix string) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for record := range s.records.values(recordKey(kind, prefix)) {
			if record.Kind != kind || !strings.HasPrefix(record.Name, prefix) || !yield(record) {
				return
			}
		}
	}
}

// PutRecord creates or replaces a record.
type PutRecord struct {
	RecordKind string `cbor:"1,keyasint"`
	Name       string `cbor:"2,keyasint"`
	Value      []byte `cbor:"3,keyasint,omitempty"`
}

func (PutRecord) Kind() Kind { return kindPutRecord }

func (c PutRecord) apply(s *State) error {
	if c.RecordKind == "" || strings.Contains(c.RecordKind, "/") {
		return fmt.Errorf("%q cannot be a kind of record", c.RecordKind)
	}
	key := recordKey(c.RecordKind, c.Name)
	s.records.Set(key, Record{c.RecordKind, c.Name, c.Value, s.Now()})
	s.note(Change{Kind: RecordChanged, Name: key})
	return nil
}

// DeleteRecord drops a record if there is one.
type DeleteRecord struct {
	RecordKind string `cbor:"1,keyasint"`
	Name       string `cbor:"2,keyasint"`
}

func (DeleteRecord) Kind() Kind { return kindDeleteRecord }

func (c DeleteRecord) apply(s *State) error {
	key := recordKey(c.RecordKind, c.Name)
	s.records.Delete(key)
	s.note(Change{Kind: RecordChanged, Name: key})
	return nil
}

// A reply is remembered this long, unless this many come after it.
const (
	ReplyLifetime = 10 * time.Minute
	KeptReplies   = 250_000
)

// Reply is the answer that a request got, so that a retry gets it again.
type Reply struct {
	Request string `cbor:"1,keyasint"`
	Body    []byte `cbor:"2,keyasint,omitempty"`
	At      Time   `cbor:"3,keyasint,omitempty"`
}

// Reply returns the answer to a request that was already carried out.
func (s *State) Reply(request string) ([]byte, bool) {
	for _, number := range s.replyByRequest.candidates(request) {
		if reply := s.replies.at(number); reply.Request == request {
			return reply.Body, true
		}
	}
	return nil, false
}

// Remember stores the answer to a request, and drops those that are too old.
type Remember struct {
	Request string `cbor:"1,keyasint"`
	Body    []byte `cbor:"2,keyasint,omitempty"`
}

func (Remember) Kind() Kind { return kindRemember }

func (c Remember) apply(s *State) error {
	if _, known := s.Reply(c.Request); known {
		return fmt.Errorf("request %q was already answered", c.Request)
	}
	for s.replies.len() > 0 {
		oldest := s.replies.at(s.replies.first)
		if s.replies.len() < KeptReplies && s.Now() < oldest.At.Add(ReplyLifetime) {
			break
		}
		s.replyByRequest.remove(oldest.Request, s.replies.first)
		s.replies.dropOldest()
	}
	s.addReply(Reply{c.Request, c.Body, s.Now()})
	return nil
}

func (s *State) addReply(reply Reply) {
	s.replyByRequest.add(reply.Request, s.replies.next)
	s.replies.append(reply, KeptReplies)
}
