package codec

// This file is all that knows version 1 of the log and of snapshots. There a job
// had one configuration and a count, which is one group today, and an instance
// had neither an outgoing task nor a node. All else has only gained fields.

import (
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

type putJobV1 struct {
	Key       job.Key        `cbor:"1,keyasint"`
	JobKind   job.Kind       `cbor:"2,keyasint"`
	Config    state.ConfigID `cbor:"3,keyasint"`
	Instances int            `cbor:"4,keyasint,omitempty"`
	Policy    job.Policy     `cbor:"5,keyasint,omitzero"`
}

// fillV1 wraps what fills a command, so that it reads version 1.
func fillV1(fill func(command any) error) func(any) error {
	return func(command any) error {
		if define, ok := command.(*state.DefineConfig); ok {
			// Every resource that a job asked for took a position.
			err := fill(define)
			define.Named = define.Config.Resources
			return err
		}
		put, isPutJob := command.(*state.PutJob)
		if !isPutJob {
			return fill(command)
		}
		var old putJobV1
		err := fill(&old)
		*put = state.PutJob{Key: old.Key, JobKind: old.JobKind, Groups: state.OneGroup(old.Config, old.Instances), Policy: old.Policy}
		return err
	}
}

// jobV1's Versions hide those of the job in it.
type jobV1 struct {
	state.Job
	Versions []definitionV1 `cbor:"4,keyasint"`
}

type definitionV1 struct {
	Version   int            `cbor:"1,keyasint"`
	Config    state.ConfigID `cbor:"2,keyasint"`
	Instances int            `cbor:"3,keyasint,omitempty"`
	Policy    job.Policy     `cbor:"4,keyasint,omitzero"`
	At        state.Time     `cbor:"5,keyasint,omitempty"`
}

func readJobsV1(r *sectionReader) iter.Seq[*state.Job] {
	return func(yield func(*state.Job) bool) {
		for old := range readRecords[jobV1](r, jobSection) {
			for _, d := range old.Versions {
				old.Job.Versions = append(old.Job.Versions,
					&state.Definition{Version: d.Version, Groups: state.OneGroup(d.Config, d.Instances), Policy: d.Policy, At: d.At})
			}
			if !yield(&old.Job) {
				return
			}
		}
	}
}

// instanceLayoutV1 has only the first columns.
var instanceLayoutV1 = layout[keyedInstance]{
	width: 8,
	build: func(row []uint64) keyedInstance {
		var wide [12]uint64
		copy(wide[:], row)
		return instanceLayout.build(wide[:])
	},
}
