package driver

// The jobs of a tied launch do not outlive one of them that fails or is killed.
// The leader sees to that, since their driver may be away. A job has its two
// records from its launch until its end has been dealt with, so a new leader
// finds the ends that the last one did not get to.

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func tie(e *engine.Engine, jobs []job.Spec) error {
	if len(jobs) < 2 {
		return nil
	}
	name := fmt.Sprint(e.State().Version(), "-", e.State().JobByKey(jobs[0].Key).ID)
	var commands []state.Command
	for i := range jobs {
		key := jobs[i].Key.String()
		commands = append(commands, state.PutRecord{RecordKind: tieKind, Name: key, Value: []byte(name)}, state.PutRecord{RecordKind: memberKind, Name: name + "/" + key})
	}
	return e.Do(commands...)
}

// endedInTie returns the name of a job's tie, if the job has ended and untie has yet to deal with that.
func endedInTie(s *state.State, key job.Key) (name string, due bool) {
	record, tied := s.Record(tieKind, key.String())
	return string(record.Value), tied && !isOpen(s, key)
}

// untie takes a job that has ended out of its tie. Unless it has succeeded, the others are killed.
func untie(e *engine.Engine, key job.Key, note string) error {
	s := e.State()
	name, due := endedInTie(s, key)
	if !due {
		return nil
	}
	leaving := []job.Key{key}
	if j := s.JobByKey(key); j != nil && j.Outcome != state.Succeeded {
		leaving = nil
		for record := range s.Records(memberKind, name+"/") {
			leaving = append(leaving, keyOf(record.Name[len(name)+1:]))
		}
	}
	for _, member := range leaving {
		if err := kill(e, member, note); err != nil {
			return err
		}
		if err := e.Do(state.DeleteRecord{RecordKind: tieKind, Name: member.String()}, state.DeleteRecord{RecordKind: memberKind, Name: name + "/" + member.String()}); err != nil {
			return err
		}
	}
	return nil
}

func keyOf(text string) job.Key {
	key, _ := job.ParseKey(text) // tie wrote it
	return key
}

// untieSoon has the leader deal with a tied job if it has ended.
func (t *Tracker) untieSoon(view *state.State, key job.Key) {
	if _, due := endedInTie(view, key); !due {
		return
	}
	term := t.term
	term.Go(func(e *engine.Engine) error {
		return untie(e, key, "job "+key.Name+", which it was launched with, has not succeeded")
	}, func(err error) {
		if err != nil && term.Context().Err() == nil {
			t.logger.Error("cannot end the jobs that are tied to one that has ended", "job", key, "error", err)
		}
	})
}
