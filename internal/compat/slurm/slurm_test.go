package slurm

import (
	"testing"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

func TestARefusedQueueNamesSlurmsFlagForIt(t *testing.T) {
	for field, want := range map[string]string{"queue": "refused; --account chooses the queue", "pool": "refused"} {
		if got := describe(refusal.Field(field, "refused")); got != want {
			t.Errorf("a refusal of %s reads %q, want %q", field, got, want)
		}
	}
}
