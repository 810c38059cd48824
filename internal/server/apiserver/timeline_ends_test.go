package apiserver

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestTaskBeyondTheForeseenIsDrawnToItsTimeLimit(t *testing.T) {
	const placed state.Time = 1
	var config state.Config
	config.TimeLimit = 2 * time.Hour
	limit, until := placed.Add(config.TimeLimit), placed.Add(4*time.Hour)
	for foreseen, want := range map[state.Time]state.Time{0: limit, placed.Add(time.Hour): limit, until: 0} {
		picture := timeline{now: placed, until: until, future: engine.Future{Until: foreseen}}
		if got := picture.endOf(1, &config, placed); got != want {
			t.Errorf("foreseen until %d, it ends at %d, want %d", foreseen, got, want)
		}
	}
}
