package resource

import (
	"maps"
	"slices"
	"strings"
)

// Quantities are amounts by name. Absent means zero, and zeros vanish.
// Methods return new values and never write to their operands.
type Quantities map[string]Amount

// ParseQuantities reads "cpus:0.5;mem:2GiB". Repeated names add up. Names are
// taken as they come; see CheckName.
func ParseQuantities(text string) (Quantities, error) {
	quantities := Quantities{}
	err := eachPair(text, func(name, value string) error {
		amount, _, err := parseRounded(name, value)
		if err != nil || amount == 0 {
			return err
		}
		if quantities[name] += amount; quantities[name] > MaxAmount {
			return tooMuch(name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return quantities, nil
}

// Names returns the names in alphabetical order.
func (q Quantities) Names() []string { return SortedKeys(q) }

// SortedKeys returns a map's keys in order, or nil. Unlike slices.Sorted it allocates only once.
func SortedKeys[V any](m map[string]V) []string {
	keys := slices.Grow([]string(nil), len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// Add returns the sum.
func (q Quantities) Add(other Quantities) Quantities { return q.addTimes(other, 1) }

// Sub returns the difference, stopping at zero.
func (q Quantities) Sub(other Quantities) Quantities { return q.addTimes(other, -1) }

func (q Quantities) addTimes(other Quantities, n Amount) Quantities {
	sum := make(Quantities, len(q))
	maps.Copy(sum, q)
	for name, amount := range other {
		sum[name] += n * amount
	}
	maps.DeleteFunc(sum, func(_ string, amount Amount) bool { return amount <= 0 })
	return sum
}

// Contains reports whether q has at least as much of everything as other.
func (q Quantities) Contains(other Quantities) bool {
	for name, amount := range other {
		if q[name] < amount {
			return false
		}
	}
	return true
}

// Equal reports whether the two hold the same amounts.
func (q Quantities) Equal(other Quantities) bool { return q.Contains(other) && other.Contains(q) }

// String returns Mesos's text form, "cpus:0.5; mem:2048", or "{}".
func (q Quantities) String() string {
	return joinPairs(q.Names(), func(name string) string { return name + ":" + q[name].String() })
}

// Readable returns the amounts for people: "cpus 0.5, mem 2GiB", or "nothing".
func (q Quantities) Readable() string {
	if len(q) == 0 {
		return "nothing"
	}
	parts := q.Names()
	for i, name := range parts {
		parts[i] = shown(name) + " " + Format(name, q[name])
	}
	return strings.Join(parts, ", ")
}
