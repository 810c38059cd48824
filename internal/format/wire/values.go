package wire

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// FromAmount returns the nearest float, which ToAmounts reads back exactly.
func FromAmount(amount resource.Amount) float64 { return float64(amount) / float64(resource.One) }

// FromAmounts converts quantities or limits.
func FromAmounts(amounts map[string]resource.Amount) map[string]float64 {
	if len(amounts) == 0 {
		return nil
	}
	floats := make(map[string]float64, len(amounts))
	for name, amount := range amounts {
		floats[name] = FromAmount(amount)
	}
	return floats
}

// ToAmounts reads the quantities or limits in the named field.
func ToAmounts(field string, floats map[string]float64) (map[string]resource.Amount, error) {
	if len(floats) == 0 {
		return nil, nil
	}
	if len(floats) > resource.MaxNames {
		return nil, refusal.Field(field, "%s names %d resources; a cluster holds at most %d", field, len(floats), resource.MaxNames)
	}
	amounts := make(map[string]resource.Amount, len(floats))
	for _, name := range slices.Sorted(maps.Keys(floats)) {
		value := floats[name]
		amount := resource.Amount(math.Round(value * float64(resource.One)))
		if amount < 0 || amount > resource.MaxAmount || FromAmount(amount) != value {
			// Rounding and refusing are done as for an amount in a file.
			var err error
			if amount, err = resource.ParseAmount(name, strconv.FormatFloat(value, 'g', -1, 64)); err != nil {
				return nil, refusal.Field(field+"."+name, "%v", err)
			}
		}
		amounts[name] = amount
	}
	return amounts, nil
}

// fromDuration leaves out a duration of zero.
func fromDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// setDuration keeps the default unless the duration is present. One too long to
// hold becomes the longest, which the core refuses.
func setDuration(into *time.Duration, d *durationpb.Duration) {
	if d != nil {
		*into = d.AsDuration()
	}
}

func set[T any](into, value *T) {
	if value != nil {
		*into = *value
	}
}

func setInt(into *int, n *int32) {
	if n != nil {
		*into = int(*n)
	}
}

func setText[T ~string](into *T, text string) {
	if text != "" {
		*into = T(text)
	}
}

// narrow saturates, so that a number too large is refused rather than wrapped.
func narrow(n int) int32 { return int32(max(math.MinInt32, min(n, math.MaxInt32))) }

// each converts a list, and keeps an empty one nil.
func each[From, To any](list []From, convert func(From) To) []To {
	var converted []To
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}
