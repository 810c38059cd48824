package protocol

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

// RecordVersion is that of the records.
const RecordVersion = 1

// Record is what outlives a keeper of one task. Its file is a sequence of
// partial Records, each appended by one write and laid over those before it. A
// part that was cut short does not count, so each takes effect whole or not at all.
type Record struct {
	// The first part is written before the task is forked.
	Version int          `cbor:"1,keyasint,omitempty"`
	Launch  Launch       `cbor:"2,keyasint,omitzero"`
	Boot    string       `cbor:"3,keyasint,omitempty"`
	Group   cgroup.Group `cbor:"4,keyasint,omitzero"`
	Mark    proc.Mark    `cbor:"5,keyasint,omitempty"`

	Start  *Start  `cbor:"6,keyasint,omitempty"`
	Ending *Ending `cbor:"7,keyasint,omitempty"`
	// Code is the main process's, noted while other processes outlive it.
	Code *int  `cbor:"8,keyasint,omitempty"`
	Exit *Exit `cbor:"9,keyasint,omitempty"`
}

// Ending is why a task is being ended, and the uptime at which it gets SIGKILL.
type Ending struct {
	Reason  job.Reason    `cbor:"1,keyasint"`
	Message string        `cbor:"2,keyasint"`
	KillAt  time.Duration `cbor:"3,keyasint"`
}

// Status returns what the agent is told of the record.
func (r *Record) Status() Status {
	status := Status{ID: r.Launch.ID, Meta: r.Launch.Meta, Start: r.Start, Exit: r.Exit}
	if r.Exit == nil {
		status.Group, status.Mark = r.Group, r.Mark
		if r.Launch.Container != nil {
			status.Image = r.Launch.Container.Image
		}
	}
	return status
}

// CreateRecord writes the first part, and fails if the task has a record.
func (d Dir) CreateRecord(first Record) error {
	first.Version = RecordVersion
	return writePart(d.Record(first.Launch.ID), os.O_CREATE|os.O_EXCL, first)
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
	return errors.Join(cbor.NewEncoder(file).Encode(part), file.Close())
}

// RecoverRecord reads a task's record, and cuts off a damaged end so that parts
// can be appended again. Of a record that is all damage, only the id is known.
func (d Dir) RecoverRecord(id string) (Record, error) {
	path := d.Record(id)
	data, err := os.ReadFile(path)
	if err != nil {
		return Record{}, err
	}
	// A newer record may differ in anything but the place of its version.
	var header struct {
		Version int `cbor:"1,keyasint"`
	}
	if _, err := decoding().UnmarshalFirst(data, &header); err == nil && header.Version > RecordVersion {
		return Record{}, fmt.Errorf("%s has format version %d, and this release reads up to %d; run the release that wrote it until its tasks have ended",
			path, header.Version, RecordVersion)
	}
	var record Record
	for rest := data; len(rest) > 0; {
		next, err := decoding().UnmarshalFirst(rest, &record)
		if err != nil {
			_ = os.Truncate(path, int64(len(data)-len(rest)))
			break
		}
		rest = next
	}
	record.Launch.ID = id
	return record, nil
}
