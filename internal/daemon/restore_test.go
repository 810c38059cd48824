package daemon

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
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
