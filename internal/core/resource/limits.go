package resource

import "maps"

// Limits are ceilings by name. Absent means unlimited, and zero means none.
// Methods return new values and never write to their operands.
type Limits map[string]Amount

// ParseLimits reads "cpus:8;gpus:0". A repeated name is refused. Names are
// taken as they come; see CheckName.
func ParseLimits(text string) (Limits, error) {
	limits := Limits{}
	err := eachPair(text, func(name, value string) (err error) {
		if _, repeated := limits[name]; repeated {
			return invalid("%s is given twice; keep one", shown(name))
		}
		limits[name], err = ParseAmount(name, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return limits, nil
}

// Names returns the limited names in alphabetical order.
func (l Limits) Names() []string { return Quantities(l).Names() }

// Equal reports whether the two limit the same names to the same amounts.
func (l Limits) Equal(other Limits) bool { return maps.Equal(l, other) }

// Contains reports whether l allows everything that other allows.
func (l Limits) Contains(other Limits) bool {
	for name, limit := range l {
		if theirs, limited := other[name]; !limited || theirs > limit {
			return false
		}
	}
	return true
}

// Allows reports whether the quantities are within every limit.
func (l Limits) Allows(quantities Quantities) bool {
	for name, limit := range l {
		if quantities[name] > limit {
			return false
		}
	}
	return true
}

// Sub returns the limits that remain once quantities are used, stopping at zero.
func (l Limits) Sub(quantities Quantities) Limits {
	rest := make(Limits, len(l))
	for name, limit := range l {
		rest[name] = max(0, limit-quantities[name])
	}
	return rest
}

// String returns Mesos's text form, "cpus:8; gpus:0", or "{}".
func (l Limits) String() string { return Quantities(l).String() }
