package resource

import (
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

// readsBack checks that what parse accepts is the same once written and read again.
func readsBack[T interface {
	String() string
	Equal(T) bool
}](t *testing.T, text string, parse func(string) (T, error)) {
	var parsed T
	var err error
	fuzztest.Linear(t, len(text), func() { parsed, err = parse(text) })
	if err != nil {
		fuzztest.Readable(t, err)
	} else if again, err := parse(parsed.String()); err != nil || !again.Equal(parsed) {
		t.Fatalf("%s reads back as %s, %v", parsed, again, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"cpus(a):1.5;mem:2Gi;ports:[1-5,[7-9]];z:{a,b}", "x:[0-18446744073709551615]", "{}", "a\x1b:1", "1.5e3 kb", jsonExample} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readsBack(t, text, ParseQuantities)
		readsBack(t, text, ParseLimits)
		readsBack(t, text, func(text string) (Resources, error) {
			parsed, err := ParseResources(text, "")
			if err == nil {
				err = parsed.Validate()
			}
			return parsed, err
		})
		for _, name := range []string{CPUs, Mem} {
			if amount, err := ParseAmount(name, text); err != nil {
				fuzztest.Readable(t, err)
			} else if again, err := ParseAmount(name, FormatExact(name, amount)); err != nil || again != amount {
				t.Fatalf("%s of %s reads back as %s, %v", amount, name, again, err)
			}
		}
	})
}
