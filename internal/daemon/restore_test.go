package daemon

import (
	"errors"
	"slices"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

func TestARestoreRevivesNoTokenAndReusesNoEventsNumber(t *testing.T) {
	now, secret := time.Now(), auth.NewSecret()
	e := engine.New(state.New(), state.TimeOf(now), engine.DefaultOptions())
	if err := e.Do(auth.Put(secret, auth.Token{Caller: access.Caller{User: "ann"}}), state.SetRole{Name: "shop"}); err != nil {
		t.Fatal(err)
	}
	saved := e.State().Freeze()
	for _, keep := range []bool{false, true} {
		view, _, err := bringForward(saved, now.Add(time.Minute), keep)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := auth.Lookup(view, secret, now); errors.Is(err, auth.ErrUnknown) == keep {
			t.Errorf("keeping tokens %t, the old one gives %v", keep, err)
		}
		if events := slices.Collect(view.Events(0)); len(events) != 1 || events[0].Seq < 60_000_000 {
			t.Errorf("the events are %+v", events)
		}
	}
}

func TestARestoreGivesNoJobANumberThatALostOneHad(t *testing.T) {
	now := time.Now()
	submit := func(e *engine.Engine, members int) state.JobID {
		spec, err := wire.ToJobSpec(&stintv1.JobSpec{
			Kind: "batch", Job: "lab/slurm/job", Instances: new(int32(members)), Command: &stintv1.Command{Args: []string{"true"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		spec.Key, spec.NumberInstances = e.NumberedKey(spec.Key), true
		outcome, err := e.Create(access.Caller{User: "ann", Admin: true}, *spec)
		if err != nil {
			t.Fatal(err)
		}
		return outcome.Job
	}
	old := engine.New(state.New(), state.TimeOf(now), engine.DefaultOptions())
	kept := submit(old, 3)
	saved := old.State().Freeze()
	lost := submit(old, 1000)
	view, _, err := bringForward(saved, now.Add(time.Minute), false)
	if err == nil {
		view, err = state.Restore(view.Image())
	}
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New(view, state.TimeOf(now.Add(time.Minute)), engine.DefaultOptions())
	next := submit(e, 2)
	if next < lost+1000 {
		t.Errorf("job %d follows the lost array %d", next, lost)
	}
	for number, want := range map[state.JobID]state.JobID{kept + 2: kept, lost: 0, lost + 999: 0, next - 1: 0, next + 1: next, next + 2: 0} {
		if j := e.State().JobNumbered(number); (j == nil) != (want == 0) || j != nil && j.ID != want {
			t.Errorf("number %d finds %+v, not job %d", number, j, want)
		}
	}
}
