// Package state is the replicated state machine: all that a cluster knows, and
// the commands that change it.
//
// A command records a decision that was made elsewhere. Applying it checks it
// and either refuses it, changing nothing, or records it. That never depends on
// a clock, a float, a time zone or the order of a map, so every server and
// every later release gets the same state from the same log.
//
// What a State returns is read-only. On a frozen State it stays valid for ever;
// on one that is being written, until the next command.
package state

import (
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Counters are the scalars of a State.
type Counters struct {
	// Version is the number of commands applied so far.
	Version    uint64   `cbor:"1,keyasint,omitempty"`
	Now        Time     `cbor:"2,keyasint,omitempty"`
	LastTask   TaskID   `cbor:"3,keyasint,omitempty"`
	LastJob    JobID    `cbor:"4,keyasint,omitempty"`
	LastConfig ConfigID `cbor:"5,keyasint,omitempty"`
	LastNode   NodeID   `cbor:"6,keyasint,omitempty"`
	LastEvent  uint64   `cbor:"7,keyasint,omitempty"`
	LastAudit  uint64   `cbor:"8,keyasint,omitempty"`
}

// State is a cluster at one point of its log.
type State struct {
	counters Counters
	clock    Clock
	names    resource.Names
	queues   *queue.Tree

	configs      trie[ConfigID, *Config]
	roles        table[*Role]
	nodes        trie[NodeID, *Node]
	jobs         trie[JobID, *Job]
	instances    trie[InstanceKey, Instance]
	steps        trie[InstanceKey, Step]
	tasks        trie[TaskID, Task]
	details      trie[TaskID, Detail]
	allocations  trie[InstanceKey, Allocation]
	pruned       table[*PrunedJob]
	records      table[Record]
	reservations table[*Reservation]
	volumes      table[*Volume]
	replies      tail[Reply]
	audit        tail[AuditLine]
	// events are the newest, without a gap. olderEvents is replaced, never written to.
	events      tail[keptEvent]
	olderEvents []olderEvent
	dropped     DroppedEvents

	// The rest follows from the above, and is rebuilt from a snapshot.
	configByContent index[configContent, ConfigID]
	configUsers     trie[ConfigID, int]
	nodeByName      table[NodeID]
	jobByKey        table[JobID]
	replyByRequest  index[string, uint64]
	replyBytesOf    trie[uint64, int64]
	replyBytes      int64
	accounts        trie[accountID, *Account]
	accountByName   table[accountID]
	lastAccount     accountID
	pools           map[string]*pool
	taskCounts      TaskCounts

	owner *owner
	// journal is where a Writer collects changes; nil elsewhere.
	journal *[]Change
}

// New returns the state of a cluster that has nothing but root.default.
func New() *State {
	tree, err := queue.Build(queue.Default())
	if err != nil {
		panic("state: the default queue tree is invalid: " + err.Error())
	}
	s := &State{
		names: resource.KnownNames(), queues: tree, roles: newTable[*Role](), records: newTable[Record](), pruned: newTable[*PrunedJob](),
		reservations: newTable[*Reservation](), volumes: newTable[*Volume](), nodeByName: newTable[NodeID](), jobByKey: newTable[JobID](), accountByName: newTable[accountID](),
	}
	s.detach()
	return s
}

// Fork returns a writable copy in constant time. It only reads s, which must
// never be written to again.
func (s *State) Fork() *State {
	fork := *s
	fork.journal = nil
	fork.detach()
	fork.replies.fork()
	fork.events.fork()
	fork.audit.fork()
	return &fork
}

// Freeze returns a read-only copy in constant time, safe for any number of
// readers while s goes on changing.
func (s *State) Freeze() *State {
	view := *s
	view.journal = nil
	view.setOwner(nil)
	s.detach()
	return &view
}

func (s *State) detach() { s.setOwner(new(owner)) }

func (s *State) setOwner(o *owner) {
	s.owner = o
	for _, t := range [...]interface{ detach(*owner) }{
		&s.configs, &s.roles, &s.nodes, &s.jobs, &s.instances, &s.steps, &s.tasks, &s.details, &s.allocations,
		&s.pruned, &s.records, &s.reservations, &s.volumes, &s.replies, &s.events, &s.audit, &s.configByContent, &s.configUsers,
		&s.nodeByName, &s.jobByKey, &s.replyByRequest, &s.replyBytesOf, &s.accounts, &s.accountByName,
	} {
		t.detach(s.owner)
	}
}

// Version returns the number of commands applied so far.
func (s *State) Version() uint64 { return s.counters.Version }

// Now returns the time of the newest command.
func (s *State) Now() Time { return s.counters.Now }

// Counters returns the newest id of each kind.
func (s *State) Counters() Counters { return s.counters }
