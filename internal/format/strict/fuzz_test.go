package strict

import (
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"1h30m", "2 hours", ".5d 1ms", "0", ".1ms", "36499d1.001ms", "36499d23h59m59.9s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			fuzztest.Readable(t, err)
		} else if again, err := ParseDuration(FormatDuration(d)); err != nil || again != d {
			t.Fatalf("%s reads back as %s, %v", FormatDuration(d), again, err)
		}
	})
}
