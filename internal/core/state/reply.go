package state

import (
	"fmt"
	"time"
)

// A reply is remembered this long, unless there are too many or they take too
// much. Then the oldest of the users who have most make way, so that a flood of
// requests cannot make another user's retry apply twice.
const (
	ReplyLifetime  = 10 * time.Minute
	KeptReplies    = 250_000
	keptReplyBytes = 128 << 20
)

// Reply is the answer that a request got, so that a retry gets it again.
type Reply struct {
	Request string `cbor:"1,keyasint"`
	Body    []byte `cbor:"2,keyasint,omitempty"`
	At      Time   `cbor:"3,keyasint,omitempty"`
	// User is a hash of the name of who asked.
	User uint64 `cbor:"4,keyasint,omitempty"`
}

// bytes makes KeptReplies small replies weigh nearly keptReplyBytes, so that one measure serves both bounds.
func (r *Reply) bytes() int64 { return int64(max(keptReplyBytes/KeptReplies, len(r.Body))) }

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
	User    uint64 `cbor:"3,keyasint,omitempty"`
}

func (Remember) Kind() Kind { return kindRemember }

func (c Remember) apply(s *State) error {
	if _, known := s.Reply(c.Request); known {
		return fmt.Errorf("request %q was already answered", c.Request)
	}
	for s.replies.len() > 0 {
		oldest := *s.replies.at(s.replies.first)
		fresh := s.Now() < oldest.At.Add(ReplyLifetime)
		if fresh && s.replies.len() < KeptReplies && s.replyBytes <= keptReplyBytes {
			break
		}
		// Those below half of the mean hold less than half of all, so the loop ends soon.
		spared := fresh && 2*s.replyBytesOf.at(oldest.User)*int64(s.replyBytesOf.size) < s.replyBytes
		s.replyByRequest.remove(oldest.Request, s.replies.first)
		s.replies.dropOldest()
		if s.postReply(&oldest, -1); spared {
			s.addReply(oldest)
		}
	}
	s.addReply(Reply{c.Request, c.Body, s.Now(), c.User})
	return nil
}

func (s *State) addReply(reply Reply) {
	s.replyByRequest.add(reply.Request, s.replies.next)
	s.replies.append(reply, KeptReplies)
	s.postReply(&reply, 1)
}

func (s *State) postReply(reply *Reply, sign int64) {
	s.replyBytes += sign * reply.bytes()
	own := s.replyBytesOf.slot(reply.User)
	if *own += sign * reply.bytes(); *own == 0 {
		s.replyBytesOf.remove(reply.User)
	}
}
