package sharedtest

import (
	"flag"

	"pgregory.net/rapid"
)

// Property tests try the same cases on every run, unless -rapid.seed gives
// another seed, or 0 for a fresh one.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// CheckProperty is rapid.Check with a fixed seed.
func CheckProperty(t rapid.TB, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
