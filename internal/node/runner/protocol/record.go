package protocol

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
)

// RecordVersion is that of the records.
const RecordVersion = 2

// Record is what outlives a keeper of one task. Its file is a sequence of
// partial Records, each appended by one write and laid over those before it. A
// part that was cut short does not count, so each takes effect whole or not at all.
type Record struct {
	// The first part is written before the task is forked.
	Version int          `cbor:"1,keyasint,omitempty"`
	Launch  Launch       `cbor:"10,keyasint,omitzero"`
	Boot    string       `cbor:"3,keyasint,omitempty"`
	Group   cgroup.Group `cbor:"4,keyasint,omitzero"`
	Mark    proc.Mark    `cbor:"5,keyasint,omitempty"`

	Start  *Start  `cbor:"6,keyasint,omitempty"`
	Ending *Ending `cbor:"7,keyasint,omitempty"`
	// Code is the task's, noted while some of its processes are left.
	Code *int  `cbor:"8,keyasint,omitempty"`
	Exit *Exit `cbor:"9,keyasint,omitempty"`
	// WarnedOf is the time limit of which the task has had its checkpoint's warning.
	WarnedOf time.Duration `cbor:"14,keyasint,omitempty"`
	// Runs has one for each process of the plan.
	Runs []progress.Run `cbor:"11,keyasint,omitempty"`

	// These are only ever in a part. Reading it changes Runs and Launch.
	Step *Step `cbor:"12,keyasint,omitempty"`
	Edit *Edit `cbor:"13,keyasint,omitempty"`
}

// Step replaces one of a record's Runs.
type Step struct {
	Process int          `cbor:"1,keyasint,omitempty"`
	Run     progress.Run `cbor:"2,keyasint,omitzero"`
}

// Progress returns the plan with its runs, which it shares with the record.
func (r *Record) Progress() progress.Progress {
	if missing := len(r.Launch.Plan.Processes) - len(r.Runs); missing > 0 {
		r.Runs = append(r.Runs, make([]progress.Run, missing)...)
	}
	return progress.Progress{Plan: &r.Launch.Plan, Runs: r.Runs}
}

// Stage is how far the end of a task has come. Its numbers are stored.
type Stage uint8

// The stages, in order.
const (
	// Asking waits out the stop delay. Then it signals the main process, or runs
	// those of the Stop phase, and waits for the work to end.
	Asking Stage = iota
	// Terminating sends SIGTERM to the process group of each run, and waits for them.
	Terminating
	// Finalizing runs the Final processes.
	Finalizing
	// Clearing sends SIGTERM to all that is left, and at last SIGKILL.
	Clearing
)

// Ending is why a task is being ended, and the uptime at which it gets SIGKILL.
type Ending struct {
	Reason  job.Reason    `cbor:"1,keyasint"`
	Message string        `cbor:"2,keyasint"`
	KillAt  time.Duration `cbor:"3,keyasint"`
	Stage   Stage         `cbor:"4,keyasint"`
	// AskAt is the uptime at which the stop delay is over.
	AskAt time.Duration `cbor:"5,keyasint,omitempty"`
	// Asked is set once the main process has had its signal. Awaited are the
	// processes that must go before the others get theirs.
	Asked   bool      `cbor:"6,keyasint,omitempty"`
	Awaited []proc.ID `cbor:"7,keyasint,omitempty"`
}

// Status returns what the agent is told of the record.
func (r *Record) Status() Status {
	status := Status{ID: r.Launch.ID, Start: r.Start, Exit: r.Exit}
	if r.Exit == nil {
		status.Group, status.Mark = r.Group, r.Mark
		if r.Leaving() {
			status.Leaving = &Leaving{r.Ending.Reason, r.Ending.Message, r.Ending.Reason == job.ReasonExited && r.Code != nil && *r.Code == 0}
		}
		if r.Launch.Container != nil {
			status.Image = r.Launch.Container.Image
		}
	}
	return status
}

// Leaving reports whether the task has ports, and is ending without the leader's word.
func (r *Record) Leaving() bool {
	if r.Ending == nil || len(r.Launch.Ports) == 0 {
		return false
	}
	reason := r.Ending.Reason
	return reason == job.ReasonTimeLimit || reason == job.ReasonDiskLimit || reason == job.ReasonExited
}

// CreateRecord writes the first part, and fails if the task has a record.
func (d Dir) CreateRecord(first Record) error {
	first.Version = RecordVersion
	return writePart(d.Record(first.Launch.ID), os.O_CREATE|os.O_EXCL, first)
}

// ReplaceRecord writes a task's record as one part, in place of any that it had.
func (d Dir) ReplaceRecord(whole Record) error {
	whole.Version = RecordVersion
	draft := filepath.Join(d.Keeper(), whole.Launch.ID+".draft")
	defer os.Remove(draft)
	if err := writePart(draft, os.O_CREATE|os.O_TRUNC, whole); err != nil {
		return err
	}
	return os.Rename(draft, d.Record(whole.Launch.ID))
}

// AppendRecord adds a part to a task's record.
func (d Dir) AppendRecord(id string, part Record) error {
	return writePart(d.Record(id), os.O_APPEND, part)
}

func writePart(path string, flags int, part Record) error {
	// O_NONBLOCK does nothing to a file but spare os.OpenFile four system calls.
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK|flags, 0o600)
	if err != nil {
		return err
	}
	data, err := cbor.Marshal(part)
	if err == nil {
		var written int
		// Half a part, as on a full disk, would hide all that follow it.
		if written, err = file.Write(data); err != nil && written > 0 {
			if end, seekErr := file.Seek(0, io.SeekCurrent); seekErr == nil {
				_ = file.Truncate(end - int64(written))
			}
		}
	}
	return errors.Join(err, file.Close())
}

// ReadRecord reads a task's record. Of one that is all damage, only the id is known.
func (d Dir) ReadRecord(id string) (Record, error) {
	record, _, err := readRecord(d.Record(id))
	return record, err
}

// RecoverRecord is ReadRecord for the record's keeper. It cuts off a damaged
// end, so that parts can be appended again.
func (d Dir) RecoverRecord(id string) (Record, error) {
	record, whole, err := readRecord(d.Record(id))
	if err == nil {
		_ = os.Truncate(d.Record(id), int64(len(whole)))
	}
	return record, err
}

// readRecord also returns the bytes of the parts that are whole.
func readRecord(path string) (record Record, whole []byte, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return record, nil, err
	}
	// A newer record may differ in anything but the place of its version.
	var header struct {
		Version int `cbor:"1,keyasint"`
	}
	if _, err := decoding().UnmarshalFirst(data, &header); err == nil && header.Version > RecordVersion {
		return record, nil, fmt.Errorf("%s has format version %d, and this release reads up to %d; run the release that wrote it until its tasks have ended",
			path, header.Version, RecordVersion)
	}
	rest := data
	for len(rest) > 0 {
		next, err := decoding().UnmarshalFirst(rest, &record)
		if err != nil {
			break
		}
		rest = next
		record.fold()
	}
	record.Launch.ID, record.Step, record.Edit = filepath.Base(path), nil, nil
	return record, data[:len(data)-len(rest)], nil
}

// fold applies the fields that are only in parts.
func (r *Record) fold() {
	if runs, step := r.Progress().Runs, r.Step; step != nil && step.Process >= 0 && step.Process < len(runs) {
		runs[step.Process] = step.Run
	}
	if r.Start != nil && r.Start.MainMilli != 0 {
		r.Start.Preparing = false // a later part cannot unset it by leaving it out
	}
	if r.Edit != nil {
		r.Launch.Config.TimeLimit = r.Edit.TimeLimit
	}
	r.Step, r.Edit = nil, nil
}
