package state

import (
	"errors"
	"fmt"
)

// Command is one decision in the log. What a kind of command checks and does
// is frozen once released: new behaviour takes a new kind.
type Command interface {
	Kind() Kind
	apply(*State) error
}

// Kind numbers a type of command in the log.
type Kind uint16

// The kinds of command. Their numbers are stored.
const (
	kindTick Kind = iota + 1
	kindSetQueues
	kindSetRole
	kindSetQuota
	kindDefineConfig
	kindPutJob
	kindUseVersion
	kindStartRun
	kindReleaseJob
	kindEndJob
	kindForgetJob
	kindSetInstances
	kindCloseInstances
	kindMarkRestart
	kindCountRun
	kindLaunch
	kindPlace
	kindMove
	kindMoveInstances
	kindRelease
	kindForgetTasks
	kindPutNode
	kindSetNodeStatus
	kindSetMaintenance
	kindSetRevocable
	kindSetNodeNotes
	kindSetAside
	kindForgetNode
	kindStartUpdate
	kindSetUpdateState
	kindPulse
	kindSetSteps
	kindFire
	kindSetFiring
	kindPutRecord
	kindDeleteRecord
	kindRemember
	kindAudit
	kindNoteUpdate
	kindReconfigure
	kindReinstate
	kindBind
	kindAllocate
	kindDeallocate
	kindSetClock
	kindSetFired
	kindTrimAudit
	kindForgetPruned
	kindCountLoss
	kindRetire
	kindThrottle
	kindSetHeld
	kindSetMessage
	kindPutReservation
	kindEndReservation
	kindTell
	kindSetVolumes
	kindCover
	kindSetDue

	// LastKind is the newest kind that this release knows.
	LastKind Kind = iota
)

// decoders maps each kind to a function that reads a command of that kind.
var decoders = [LastKind + 1]func(func(any) error) (Command, error){
	kindTick:           decodeAs[Tick],
	kindSetQueues:      decodeAs[SetQueues],
	kindSetRole:        decodeAs[SetRole],
	kindSetQuota:       decodeAs[SetQuota],
	kindDefineConfig:   decodeAs[DefineConfig],
	kindPutJob:         decodeAs[PutJob],
	kindUseVersion:     decodeAs[UseVersion],
	kindStartRun:       decodeAs[StartRun],
	kindReleaseJob:     decodeAs[ReleaseJob],
	kindEndJob:         decodeAs[EndJob],
	kindForgetJob:      decodeAs[ForgetJob],
	kindSetInstances:   decodeAs[SetInstances],
	kindCloseInstances: decodeAs[CloseInstances],
	kindMarkRestart:    decodeAs[MarkRestart],
	kindCountRun:       decodeAs[CountRun],
	kindLaunch:         decodeAs[Launch],
	kindPlace:          decodeAs[Place],
	kindSetMessage:     decodeAs[SetMessage],
	kindMove:           decodeAs[Move],
	kindMoveInstances:  decodeAs[MoveInstances],
	kindRelease:        decodeAs[Release],
	kindForgetTasks:    decodeAs[ForgetTasks],
	kindPutNode:        decodeAs[PutNode],
	kindSetNodeStatus:  decodeAs[SetNodeStatus],
	kindSetMaintenance: decodeAs[SetMaintenance],
	kindSetRevocable:   decodeAs[SetRevocable],
	kindSetNodeNotes:   decodeAs[SetNodeNotes],
	kindSetAside:       decodeAs[SetAside],
	kindForgetNode:     decodeAs[ForgetNode],
	kindStartUpdate:    decodeAs[StartUpdate],
	kindSetUpdateState: decodeAs[SetUpdateState],
	kindPulse:          decodeAs[Pulse],
	kindSetSteps:       decodeAs[SetSteps],
	kindFire:           decodeAs[Fire],
	kindSetFiring:      decodeAs[SetFiring],
	kindPutRecord:      decodeAs[PutRecord],
	kindDeleteRecord:   decodeAs[DeleteRecord],
	kindRemember:       decodeAs[Remember],
	kindAudit:          decodeAs[Audit],
	kindNoteUpdate:     decodeAs[NoteUpdate],
	kindReconfigure:    decodeAs[Reconfigure],
	kindReinstate:      decodeAs[Reinstate],
	kindBind:           decodeAs[Bind],
	kindAllocate:       decodeAs[Allocate],
	kindDeallocate:     decodeAs[Deallocate],
	kindSetClock:       decodeAs[SetClock],
	kindSetFired:       decodeAs[SetFired],
	kindTrimAudit:      decodeAs[TrimAudit],
	kindForgetPruned:   decodeAs[ForgetPruned],
	kindCountLoss:      decodeAs[CountLoss],
	kindRetire:         decodeAs[Retire],
	kindThrottle:       decodeAs[Throttle],
	kindSetHeld:        decodeAs[SetHeld],
	kindPutReservation: decodeAs[PutReservation],
	kindEndReservation: decodeAs[EndReservation],
	kindTell:           decodeAs[Tell],
	kindSetVolumes:     decodeAs[SetVolumes],
	kindCover:          decodeAs[Cover],
	kindSetDue:         decodeAs[SetDue],
}

func decodeAs[C Command](fill func(any) error) (Command, error) {
	var command C
	err := fill(&command)
	return command, err
}

// DecodeCommand returns a command of the given kind, which fill unmarshals
// through the pointer that it is given.
func DecodeCommand(kind Kind, fill func(pointer any) error) (Command, error) {
	if kind == 0 || kind > LastKind {
		return nil, fmt.Errorf("command kind %d is unknown to this release, which knows up to %d; run a newer one", kind, LastKind)
	}
	return decoders[kind](fill)
}

// Entry is the commands of one log entry.
type Entry struct {
	// After is the version of the state that they were decided on.
	After    uint64
	Commands []Command
}

// ErrStaleEntry is returned for an entry that was decided on another version
// of the state. It has changed nothing.
var ErrStaleEntry = errors.New("the entry follows another version of the state")

// ApplyEntry applies the commands in order. The leader logs only commands that
// it has applied itself, so any error but ErrStaleEntry means that this state
// has diverged and must not be used.
func (s *State) ApplyEntry(entry Entry) error {
	if entry.After != s.Version() {
		return ErrStaleEntry
	}
	for _, command := range entry.Commands {
		if err := s.apply(command); err != nil {
			return fmt.Errorf("command %d (%T): %w", s.Version()+1, command, err)
		}
	}
	return nil
}

func (s *State) apply(command Command) error {
	if s.owner == nil {
		panic("state: write to a frozen view")
	}
	if err := command.apply(s); err != nil {
		return err
	}
	s.counters.Version++
	return nil
}

// Tick sets the time of the commands that follow.
type Tick struct {
	Now Time `cbor:"1,keyasint"`
}

func (Tick) Kind() Kind { return kindTick }

func (c Tick) apply(s *State) error {
	if c.Now < s.Now() {
		return fmt.Errorf("time %d is before %d", c.Now, s.Now())
	}
	s.counters.Now = c.Now
	return nil
}
