// Package fuzztest holds the properties that every parser's fuzz test checks.
// Time is left to the fuzzer, which fails an input that takes ten seconds.
package fuzztest

import (
	"runtime/metrics"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// Allocating fails the test if parse allocates more than limit bytes in all. That
// bounds its memory and stands in for its work, alike on every machine.
func Allocating(t *testing.T, limit int, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if used := allocated() - before; used > uint64(limit) {
		t.Fatalf("parsing allocated %d bytes, over the bound of %d", used, limit)
	}
}

// Linear is Allocating with the bound for a format in which nothing repeats or
// expands: a fixed amount for each byte of the input.
func Linear(t *testing.T, size int, parse func()) {
	t.Helper()
	Allocating(t, 8<<20+size<<11, parse)
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Readable fails the test unless a refusal is one short line, whatever the input held.
func Readable(t *testing.T, err error) {
	t.Helper()
	if text := err.Error(); len(text) > 2000 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		t.Fatalf("the message is not one short line of text: %.2500q", text)
	}
}
