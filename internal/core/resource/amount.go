// Package resource is the algebra of what nodes offer and tasks ask for:
// scalars, ranges and sets, reserved for a role or not. All arithmetic is on
// integers, so every server computes the same result.
package resource

import (
	"math"
	"strconv"
	"strings"
)

// Amount is a scalar in thousandths. For mem and disk, One is a MiB.
type Amount int64

const (
	// One is a whole unit.
	One Amount = 1000
	// MaxAmount is the largest amount that can be written down.
	MaxAmount Amount = 1_000_000_000_000 * One
	// MaxPerHolder is the most of one resource that a node may have or a task
	// may ask for. It keeps sums over a whole cluster inside an int64.
	MaxPerHolder Amount = 1_000_000_000 * One
	// Unlimited is a ceiling that no use reaches, with room left to add to it.
	Unlimited Amount = math.MaxInt64 / 2
)

// String returns the amount as a plain decimal without trailing zeros.
func (a Amount) String() string {
	if a < 0 {
		return "-" + (-a).String()
	}
	whole := strconv.FormatInt(int64(a/One), 10)
	if a%One == 0 {
		return whole
	}
	return whole + "." + strings.TrimRight(strconv.FormatInt(int64(One+a%One), 10)[1:], "0")
}

// Bytes converts an amount of mem or disk, which counts MiB.
func (a Amount) Bytes() int64 { return int64(a) << 20 / int64(One) }

// FromBytes returns a size as an amount of mem or disk.
func FromBytes(size int64) Amount { return Amount(size/1024) * One / 1024 }
