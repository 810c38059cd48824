package hub

// A tag can move while a job's tasks start, and servers do not call registries.
// So the first node to look a tag up proposes its digest, the leader stores
// that, and every task of the same version runs it.

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"connectrpc.com/connect/v2"
	"github.com/fxamacker/cbor/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// pinKind is that of the record of each job that has images, named for its id.
	pinKind = "image"
	// mostPins leaves room for every group of a job, in several versions.
	mostPins = 4 * job.MaxGroups
)

// pin is stored in a list, oldest first.
type pin struct {
	Key    string `json:"key"`
	Digest string `json:"digest"`
}

var digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func pinName(id state.JobID) string { return strconv.FormatUint(uint64(id), 10) }

// pinKey is the same for tasks that must run the same image. Versions that
// differ only in what can change in place, or in their counts, have one key.
// A new run of a job has another.
func pinKey(view *state.State, task state.Task) string {
	j, config := view.Job(task.Job), view.Config(task.Config)
	templates := []*job.Template{&config.Template}
	for _, d := range slices.Backward(j.Versions) {
		if d.Has(config.ID) {
			templates = nil
			for _, g := range d.Groups {
				templates = append(templates, &view.Config(g.Config).Template)
			}
			break
		}
	}
	encoded, _ := stableForm().Marshal([]any{j.Submitted, config.Image, templates})
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}

// stableForm is the stored one, which a new field that is not set does not change.
var stableForm = sync.OnceValue(func() cbor.EncMode {
	mode, _ := cbor.CoreDetEncOptions().EncMode()
	return mode
})

// pinOf returns a job's pins, and a task's own, whose digest may be empty.
func pinOf(view *state.State, task state.Task) (pins []pin, own pin) {
	if record, ok := view.Record(pinKind, pinName(task.Job)); ok {
		_ = json.Unmarshal(record.Value, &pins) // only this file writes it
	}
	own.Key = pinKey(view, task)
	if i := slices.IndexFunc(pins, func(p pin) bool { return p.Key == own.Key }); i >= 0 {
		own = pins[i]
	}
	return pins, own
}

// ImageDigests returns the digests that the images of a job's present version are pinned to.
func ImageDigests(view *state.State, j *state.Job) map[string]string {
	digests := map[string]string{}
	for _, g := range j.Groups {
		if image := view.Config(g.Config).Image; image != "" {
			if _, own := pinOf(view, state.Task{Job: j.ID, Config: g.Config}); own.Digest != "" {
				digests[image] = own.Digest
			}
		}
	}
	return digests
}

// pin answers an agent's proposals, once the answers are in the log.
func (s *session) pin(proposals []*stintv1.AgentPin) error {
	if slices.ContainsFunc(proposals, func(p *stintv1.AgentPin) bool { return !digestForm.MatchString(p.GetDigest()) }) {
		return connect.NewError(connect.CodeFailedPrecondition, "the agent sent a digest that is none")
	}
	s.term.Go(func(e *engine.Engine) error {
		for _, proposal := range proposals {
			task, _ := e.State().Task(state.TaskID(proposal.GetTask()))
			if task.Node != s.node || !task.State.Placed() || e.State().Config(task.Config).Image == "" {
				continue
			}
			pins, own := pinOf(e.State(), task)
			if own.Digest != "" {
				proposal.Digest = own.Digest
				continue
			}
			value, _ := json.Marshal(append(pins[max(len(pins)+1-mostPins, 0):], pin{own.Key, proposal.GetDigest()}))
			if err := e.Do(state.PutRecord{RecordKind: pinKind, Name: pinName(task.Job), Value: value}); err != nil {
				return err
			}
		}
		return nil
	}, func(err error) {
		if err != nil {
			go s.leave(unavailable(err))
			return
		}
		s.update(func(p *pending) { p.pins, s.pinning = proposals, false })
	})
	return nil
}

func pinsAreSpent(view *state.State, id state.JobID) bool {
	if j := view.Job(id); j != nil && !j.Ended {
		return false
	}
	_, has := view.Record(pinKind, pinName(id))
	return has
}

// dropSpentPins deletes a job's pins if it has ended.
func dropSpentPins(term *replica.Term, view *state.State, id state.JobID) {
	if !pinsAreSpent(view, id) {
		return
	}
	term.Go(func(e *engine.Engine) error {
		if !pinsAreSpent(e.State(), id) {
			return nil
		}
		return e.Do(state.DeleteRecord{RecordKind: pinKind, Name: pinName(id)})
	}, nil)
}

// dropAllSpentPins catches up with the jobs that ended as the last leader did.
func dropAllSpentPins(term *replica.Term, view *state.State) {
	for record := range view.Records(pinKind, "") {
		id, _ := strconv.ParseUint(record.Name, 10, 64)
		dropSpentPins(term, view, state.JobID(id))
	}
}
