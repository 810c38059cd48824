package spec

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// Quantities is amounts by resource name, as a mapping or in the text form.
func Quantities() strict.Type[resource.Quantities] {
	t := amounts(resource.ParseQuantities)
	decode := t.Decode
	t.Decode = func(n strict.Node, into *resource.Quantities) error {
		err := decode(n, into)
		maps.DeleteFunc(*into, func(_ string, amount resource.Amount) bool { return amount == 0 })
		return err
	}
	return t
}

// limits is like Quantities, but keeps a stated zero.
func limits() strict.Type[resource.Limits] { return amounts(resource.ParseLimits) }

func amounts[M ~map[string]resource.Amount](parse func(string) (M, error)) strict.Type[M] {
	text := strict.Scalar("", func(text string) (M, error) { return parseAmounts(text, parse) })
	amount := strict.Schema{Type: []string{"string", "number"}}
	return strict.Type[M]{
		Decode: func(n strict.Node, into *M) error {
			if !n.IsMap() && !n.IsList() {
				return text.Decode(n, into)
			}
			var err error
			*into, err = decodeByResource(n, resource.ParseAmount)
			return err
		},
		Encode: func(amounts M) any {
			m := strict.Mapping{}
			for _, name := range slices.Sorted(maps.Keys(amounts)) {
				if text := resource.FormatExact(name, amounts[name]); resource.IsSize(name) {
					m = m.With(name, text)
				} else {
					m = m.With(name, json.Number(text))
				}
			}
			return m
		},
		Schema: strict.Schema{
			Words:                "resources",
			Type:                 []string{"object", "string"},
			Properties:           map[string]strict.Schema{resource.CPUs: amount, resource.Mem: amount, resource.Disk: amount, resource.GPUs: amount},
			AdditionalProperties: amount,
		},
	}
}

// decodeByResource reads a mapping from resource names to what parse reads.
func decodeByResource[T any](n strict.Node, parse func(name, text string) (T, error)) (map[string]T, error) {
	entries, err := n.Entries()
	if err != nil {
		return nil, err
	}
	values := make(map[string]T, len(entries))
	for _, entry := range entries {
		if entry.Value.IsNull() {
			return nil, entry.Key.Errorf("%.60q has no amount; write it as in {cpus: 0.5, mem: 256MiB}, with a space after each colon", entry.Name)
		}
		if err := resource.CheckName(entry.Name); err != nil {
			return nil, entry.Key.Errorf("%v", err)
		}
		text, err := entry.Value.Text()
		if err == nil {
			values[entry.Name], err = parse(entry.Name, text)
		}
		if err != nil {
			return nil, entry.Value.Locate(err)
		}
	}
	return values, nil
}

// ParseQuantities reads "cpus:0.5;mem:256" and checks its names as in a document.
func ParseQuantities(text string) (resource.Quantities, error) {
	return parseAmounts(text, resource.ParseQuantities)
}

// ParseLimits reads "cpus:8;gpus:0" and checks its names as in a document.
func ParseLimits(text string) (resource.Limits, error) {
	return parseAmounts(text, resource.ParseLimits)
}

func parseAmounts[M ~map[string]resource.Amount](text string, parse func(string) (M, error)) (M, error) {
	parsed, err := parse(text)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(parsed)) {
		if err := resource.CheckName(name); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// size is a number of bytes, written like an amount of disk.
func size() strict.Type[int64] {
	const mib = 1 << 20
	t := strict.Scalar("size", func(text string) (int64, error) {
		amount, err := resource.ParseAmount(resource.Disk, text)
		if err != nil || amount > resource.MaxPerHolder {
			return math.MaxInt64, err
		}
		// An amount is in thousandths of a MiB, too coarse for KiB; so read those as MiB, and scale.
		if inMiB := strings.NewReplacer("k", "M", "K", "M").Replace(text); inMiB != text {
			amount, err = resource.ParseAmount(resource.Disk, inMiB)
			return int64(amount) * 1024 / int64(resource.One), err
		}
		return int64(amount) * mib / int64(resource.One), nil
	})
	t.Encode = func(bytes int64) any {
		if bytes%mib == 0 {
			return resource.FormatExact(resource.Disk, resource.Amount(bytes/mib)*resource.One)
		}
		return resource.Amount((bytes*int64(resource.One)+1023)/1024).String() + "KiB"
	}
	t.Show = func(bytes int64) string {
		return resource.Format(resource.Disk, resource.Amount(bytes)*resource.One/mib)
	}
	return t
}
