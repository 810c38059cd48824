// Package pmi serves version 1 of the Process Management Interface, by which the
// ranks of MPICH and its relatives learn their places and each other's addresses.
//
// A request or reply is a line of name=value words, the first of which is cmd.
// Ranks put values, meet at a barrier, and get the others' values:
//
//	cmd=put kvsname=stint key=address-3 value=2004A3
//	cmd=put_result rc=0
//
// A step has one Server, in its client. A gang has one on its first member's node.
package pmi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// The sizes that a rank is told, which are those that MPICH is used to.
	maxName, maxKey, maxValue = 256, 64, 1024
	maxLine                   = 2048
	// maxValuesPerRank bounds the store. MPICH puts a few.
	maxValuesPerRank = 64
	mappingKey       = "PMI_process_mapping"
)

// request is the words of one line.
type request map[string]string

func parse(line []byte) request {
	r := request{}
	for word := range strings.FieldsSeq(string(line)) {
		name, value, _ := strings.Cut(word, "=")
		r[name] = value
	}
	return r
}

// Mapping says which ranks share memory: those that have the same place.
func Mapping(places []string) string {
	// Each block is so many places, numbered on from first, with so many ranks each.
	type block struct{ first, places, ranks int }
	var blocks []block
	numbers := map[string]int{}
	for start, end := 0, 0; start < len(places); start = end {
		for end < len(places) && places[end] == places[start] {
			end++
		}
		number, known := numbers[places[start]]
		if !known {
			number = len(numbers)
			numbers[places[start]] = number
		}
		if last := len(blocks) - 1; last >= 0 && blocks[last].first+blocks[last].places == number && blocks[last].ranks == end-start {
			blocks[last].places++
		} else {
			blocks = append(blocks, block{number, 1, end - start})
		}
	}
	text := []byte("(vector")
	for _, b := range blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b.first, b.places, b.ranks)
	}
	if len(text) >= maxValue-maxKey {
		return fmt.Sprintf("(vector,(0,%d,1))", len(places)) // to share nothing is slower, but never wrong
	}
	return string(text) + ")"
}

// Server is the store and the barrier of one set of ranks.
type Server struct {
	mu     sync.Mutex
	values map[string]string
	// waiting holds, by rank, those at the barrier; arrived counts them.
	waiting []*Session
	arrived int
}

// NewServer returns a server for so many ranks, with their Mapping.
func NewServer(size int, mapping string) *Server {
	return &Server{values: map[string]string{mappingKey: mapping}, waiting: make([]*Session, size)}
}

// Session is one rank's connection. Only one goroutine may use it.
type Session struct {
	server            *Server
	rank              int
	reply             func(line []byte)
	held              []byte
	active, finalized bool
}

// Open begins a session, whose replies go to the function.
func (s *Server) Open(rank int, reply func(line []byte)) *Session {
	return &Session{server: s, rank: rank, reply: reply}
}

// Active reports whether the rank is between MPI_Init and MPI_Finalize, so that
// the others would wait for ever if it went.
func (s *Session) Active() bool { return s.active }

// Finalized reports whether the rank is past MPI_Finalize.
func (s *Session) Finalized() bool { return s.finalized }

// Abort is the error of a rank that has called MPI_Abort with that code.
type Abort int

func (a Abort) Error() string { return "called MPI_Abort with code " + strconv.Itoa(int(a)) }

// ExitCode is what the rank counts as having exited with, which is never a success.
func (a Abort) ExitCode() int { return max(int(a)&0xff, 1) }

func (r request) abort() Abort {
	code, _ := strconv.Atoi(r["exitcode"])
	return Abort(code)
}

// Receive takes what the rank has written. After an error its ranks cannot go on.
func (s *Session) Receive(data []byte) error {
	for s.held = append(s.held, data...); ; {
		line, rest, whole := bytes.Cut(s.held, []byte("\n"))
		if len(line) > maxLine {
			return errors.New("sent a PMI request that is too long")
		} else if !whole {
			return nil
		}
		s.held = rest
		if err := s.serve(parse(line)); err != nil {
			return err
		}
	}
}

func (s *Session) say(format string, args ...any) {
	s.reply(fmt.Appendf(nil, "cmd="+format+"\n", args...))
}

func (s *Session) serve(r request) error {
	server := s.server
	server.mu.Lock()
	defer server.mu.Unlock()
	switch r["cmd"] {
	case "init":
		if r["pmi_version"] != "1" {
			return fmt.Errorf("speaks version %.10q of PMI, and Stint only version 1; start it with its own mpirun", r["pmi_version"])
		}
		s.active, s.finalized = true, false
		s.say("response_to_init pmi_version=1 pmi_subversion=1 rc=0")
	case "get_maxes":
		s.say("maxes kvsname_max=%d keylen_max=%d vallen_max=%d", maxName, maxKey, maxValue)
	case "get_appnum":
		s.say("appnum appnum=0")
	case "get_universe_size":
		s.say("universe_size size=%d", len(server.waiting))
	case "get_my_kvsname":
		s.say("my_kvsname kvsname=stint")
	case "put":
		if _, known := server.values[r["key"]]; !known && len(server.values) > maxValuesPerRank*len(server.waiting) {
			s.say("put_result rc=-1 msg=too_many_keys")
			break
		}
		server.values[r["key"]] = r["value"]
		s.say("put_result rc=0 msg=success")
	case "get":
		if value, known := server.values[r["key"]]; known {
			s.say("get_result rc=0 msg=success value=%s", value)
		} else {
			s.say("get_result rc=-1 msg=key_not_found value=unknown")
		}
	case "barrier_in":
		server.arrive(s)
	case "finalize":
		s.active, s.finalized = false, true
		s.say("finalize_ack")
	case "abort":
		return r.abort()
	default:
		return fmt.Errorf("asked PMI for %.40q, which Stint does not serve; start it with its own mpirun", r["cmd"]+r["mcmd"])
	}
	return nil
}

func (s *Server) arrive(session *Session) {
	if s.waiting[session.rank] == nil {
		s.arrived++
	}
	if s.waiting[session.rank] = session; s.arrived < len(s.waiting) {
		return
	}
	// The first rank goes last, since a gang's server ends with it.
	for _, waiter := range slices.Backward(s.waiting) {
		waiter.say("barrier_out")
	}
	clear(s.waiting)
	s.arrived = 0
}
