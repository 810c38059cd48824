package protocol

// This file is all that knows the files of version 1. A keeper of that version
// has a lock, a socket and records of its own, so it can run beside today's. It
// understands all of today's messages but a Request's Start, Edit and Adopt.

import (
	"encoding/json"
	"os"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
)

// DirV1 is a Dir as a keeper of version 1 uses it.
type DirV1 Dir

// Lock is held for as long as there is such a keeper.
func (d DirV1) Lock() string { return Dir(d).join("keeper", "lock") }

// Records is the directory of its records.
func (d DirV1) Records() string { return Dir(d).join("records") }

// Record is the record of one of its tasks.
func (d DirV1) Record(id string) string { return Dir(d).join("records", id) }

// Dial connects to it, and sends it the greeting and the files.
func (d DirV1) Dial(hello Hello, files ...*os.File) (*Conn, error) {
	return Dir(d).dial("socket", hello, files)
}

// ReadRecord reads one of its records as one of today's.
func (d DirV1) ReadRecord(id string) (Record, error) {
	record, whole, err := readRecord(d.Record(id))
	var first struct {
		Launch launchV1 `cbor:"2,keyasint"`
	}
	if _, damage := decoding().UnmarshalFirst(whole, &first); err != nil || damage != nil {
		return record, err
	}
	record.Launch = first.Launch.translate(id)
	runs := record.Progress()
	if record.Start != nil {
		runs.Runs[0] = progress.Run{State: progress.Running, Leader: record.Start.Main}
		if record.Code != nil {
			runs.End(0, *record.Code, record.Start.Uptime)
		}
	}
	return record, nil
}

type launchV1 struct {
	Program    Program         `cbor:"2,keyasint"`
	Container  *Container      `cbor:"3,keyasint"`
	Limits     cgroup.Limits   `cbor:"4,keyasint"`
	Denied     []cgroup.Device `cbor:"5,keyasint"`
	Logs       job.Logs        `cbor:"6,keyasint"`
	KillGrace  time.Duration   `cbor:"7,keyasint"`
	TimeLimit  time.Duration   `cbor:"8,keyasint"`
	Lease      time.Duration   `cbor:"9,keyasint"`
	Meta       []byte          `cbor:"10,keyasint"`
	Supervised bool            `cbor:"11,keyasint"`
}

// metaV1 is the JSON that the agent kept in a launch.
type metaV1 struct {
	Job        string
	Instance   int
	Health     *job.Health
	HealthPort uint32
	Disk       resource.Amount
}

func (old launchV1) translate(id string) Launch {
	var meta metaV1
	_ = json.Unmarshal(old.Meta, &meta) // without it, the task can still be stopped and its end reported
	l := Launch{
		Assignment: Assignment{ID: id, Job: meta.Job, Instance: meta.Instance},
		Env:        old.Program.Env, User: old.Program.User, Container: old.Container, Denied: old.Denied,
	}
	c := &l.Config
	c.Command, c.Health, c.Logs = job.Command{Args: old.Program.Argv}, meta.Health, old.Logs
	c.KillGrace, c.TimeLimit, c.AtMostOnce, c.LostAfter = old.KillGrace, old.TimeLimit, old.Lease > 0, old.Lease
	c.CPUCap, c.MaxProcesses = old.Limits.CPUCap, old.Limits.Processes
	if old.Limits.Revocable {
		c.Tier = job.Revocable
	}
	if meta.Health != nil && meta.HealthPort != 0 {
		c.Ports, l.Ports = []string{meta.Health.Port}, []uint32{meta.HealthPort}
	}
	l.Plan = c.Plan()
	if old.Supervised {
		// Its one process ran a Thermos payload, and stops the others in its own order.
		l.Plan.Processes[0].Name, l.Plan.HelperBytes = "thermos", 32<<20
	}
	c.Resources = resource.Quantities{resource.CPUs: resource.Amount(old.Limits.MilliCPUs)}
	if old.Limits.MemoryBytes > 0 {
		c.Resources[resource.Mem] = resource.FromBytes(old.Limits.MemoryBytes - l.Plan.HelperBytes)
	}
	if meta.Disk > 0 {
		c.Resources[resource.Disk] = meta.Disk
	}
	l.Spend()
	return l
}
