// Package bench measures the real binary from outside, as a user meets it.
// It holds only benchmarks; docs/performance.md has the command and the figures.
package bench
