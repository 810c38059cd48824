package queue

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Decimal is a number in millionths: a percentage, a weight or a factor.
type Decimal int64

const (
	// Whole is the Decimal 1.
	Whole Decimal = 1_000_000
	// MaxDecimal is the largest weight or factor.
	MaxDecimal Decimal = 100_000_000 * Whole

	hundred = 100 * Whole
)

// ParseDecimal reads a number that is not negative, rounding to six decimals.
func ParseDecimal(text string) (Decimal, error) {
	text = strings.TrimSpace(text)
	// Only short, plain numbers reach big.Rat, which would also take 1/3 or 1e999999.
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	plain := len(text) <= 64 && len(exponent) <= 3 && strings.Trim(text, "0123456789.eE+-") == "" && !strings.HasPrefix(text, "-")
	exact := new(big.Rat)
	if plain {
		_, plain = exact.SetString(text)
	}
	if !plain {
		return 0, refusal.New(refusal.Invalid, "%.40q is not a number of 0 or more; write one such as 2 or 12.5", text)
	}
	if exact.Mul(exact, big.NewRat(int64(Whole), 1)).Cmp(big.NewRat(int64(MaxDecimal), 1)) > 0 {
		return 0, refusal.New(refusal.Invalid, "%s is too large; use at most %s", text, MaxDecimal)
	}
	exact.Add(exact, big.NewRat(1, 2))
	return Decimal(new(big.Int).Quo(exact.Num(), exact.Denom()).Int64()), nil
}

// String returns a plain decimal without trailing zeros.
func (d Decimal) String() string {
	whole, fraction := strconv.FormatInt(int64(d/Whole), 10), max(d%Whole, -(d%Whole))
	if d < 0 && d > -Whole {
		whole = "-0"
	}
	return strings.TrimSuffix(whole+"."+strings.TrimRight(strconv.FormatInt(int64(Whole+fraction), 10)[1:], "0"), ".")
}

// Unit is what a Portion is measured in.
type Unit uint8

// The units. Their numbers are stored.
const (
	UnitNone     Unit = iota // nothing is stated
	UnitPercent              // Value is a Decimal percentage
	UnitWeight               // Value is a Decimal weight
	UnitAbsolute             // Value is a resource.Amount
)

// Portion is a part of what a parent has.
type Portion struct {
	Unit  Unit  `cbor:"1,keyasint,omitempty"`
	Value int64 `cbor:"2,keyasint,omitempty"`
}

// ParsePortion reads a portion of the named resource: 40%, 2w, or an amount.
func ParsePortion(name, text string) (Portion, error) {
	text = strings.TrimSpace(text)
	number, unit := cutUnit(text)
	if unit == UnitNone {
		amount, err := resource.ParseAmount(name, text)
		return Portion{UnitAbsolute, int64(amount)}, err
	}
	value, err := ParseDecimal(number)
	return Portion{unit, int64(value)}, err
}

func cutUnit(text string) (number string, unit Unit) {
	if number, found := strings.CutSuffix(text, "%"); found {
		return number, UnitPercent
	}
	if number, found := strings.CutSuffix(strings.ToLower(text), "w"); found {
		return number, UnitWeight
	}
	return text, UnitNone
}

// Format returns the text that ParsePortion reads back, for the named resource.
func (p Portion) Format(name string) string {
	switch p.Unit {
	case UnitPercent:
		return Decimal(p.Value).String() + "%"
	case UnitWeight:
		return Decimal(p.Value).String() + "w"
	case UnitAbsolute:
		return resource.FormatExact(name, resource.Amount(p.Value))
	}
	return ""
}

// Capacity is a queue's capacity or max: one percentage or weight for all
// resources, or a portion of each resource that it names, never both.
type Capacity struct {
	All        Portion            `cbor:"1,keyasint,omitempty"`
	ByResource map[string]Portion `cbor:"2,keyasint,omitempty"`
}

// Percent returns the capacity that is one percentage of every resource.
func Percent(percent Decimal) Capacity { return Capacity{All: Portion{UnitPercent, int64(percent)}} }

// Weight returns the capacity that is one weight for every resource.
func Weight(weight Decimal) Capacity { return Capacity{All: Portion{UnitWeight, int64(weight)}} }

// Absolute returns the capacity that is the given amounts.
func Absolute(amounts map[string]resource.Amount) Capacity {
	portions := make(map[string]Portion, len(amounts))
	for name, amount := range amounts {
		portions[name] = Portion{UnitAbsolute, int64(amount)}
	}
	return Capacity{ByResource: portions}
}

// ParseCapacity reads "40%", "2w" or "cpus:64;mem:50%". A bare number is a
// percentage, as in YARN, and "" is no capacity stated.
func ParseCapacity(text string) (Capacity, error) {
	if text = strings.TrimSpace(text); text == "" {
		return Capacity{}, nil
	}
	if strings.Contains(text, ":") {
		return parseByResource(text)
	}
	number, unit := cutUnit(text)
	value, err := ParseDecimal(number)
	if err != nil {
		return Capacity{}, refusal.New(refusal.Invalid,
			"%.40q is not a capacity; write a percentage (40%%), a weight of up to %s (2w) or amounts ({cpus: 64, mem: 256GiB}), none negative", text, MaxDecimal)
	}
	if unit == UnitWeight {
		return Weight(value), nil
	}
	return Percent(value), nil
}

// ParseMax is ParseCapacity that also takes -1, YARN's way to state no max.
func ParseMax(text string) (Capacity, error) {
	if number, negative := strings.CutPrefix(strings.TrimSpace(text), "-"); negative {
		if value, err := ParseDecimal(number); err == nil && value == Whole {
			return Capacity{}, nil
		}
	}
	return ParseCapacity(text)
}

func parseByResource(text string) (Capacity, error) {
	portions := map[string]Portion{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(text, ";"), ";") {
		name, value, _ := strings.Cut(pair, ":")
		name = strings.TrimSpace(name)
		if err := resource.CheckName(name); err != nil {
			return Capacity{}, err
		}
		if _, repeated := portions[name]; repeated {
			return Capacity{}, refusal.New(refusal.Invalid, "%s is given twice; keep one", name)
		}
		portion, err := ParsePortion(name, value)
		if err != nil {
			return Capacity{}, err
		}
		portions[name] = portion
	}
	return Capacity{ByResource: portions}, nil
}

// String returns the text that ParseCapacity reads back.
func (c Capacity) String() string {
	if len(c.ByResource) == 0 {
		return c.All.Format("")
	}
	pairs := c.Names()
	for i, name := range pairs {
		pairs[i] = name + ":" + c.ByResource[name].Format(name)
	}
	return strings.Join(pairs, ";")
}

// IsZero reports whether nothing is stated, which is not the same as 0%.
func (c Capacity) IsZero() bool { return c.All == Portion{} && len(c.ByResource) == 0 }

// Equal reports whether the two state the same.
func (c Capacity) Equal(other Capacity) bool {
	return c.All == other.All && maps.Equal(c.ByResource, other.ByResource)
}

// Names returns the resources that it names, in alphabetical order.
func (c Capacity) Names() []string { return slices.Sorted(maps.Keys(c.ByResource)) }

// Uses reports whether any portion is measured in unit.
func (c Capacity) Uses(unit Unit) bool {
	return c.has(func(p Portion) bool { return p.Unit == unit })
}

// IsNothing reports whether every portion is zero.
func (c Capacity) IsNothing() bool {
	return !c.has(func(p Portion) bool { return p.Value != 0 })
}

func (c Capacity) has(matches func(Portion) bool) bool {
	for _, portion := range c.ByResource {
		if matches(portion) {
			return true
		}
	}
	return len(c.ByResource) == 0 && matches(c.All)
}

// of returns the portion of one resource; UnitNone where it is left out.
func (c Capacity) of(name string) Portion {
	if len(c.ByResource) > 0 {
		return c.ByResource[name]
	}
	return c.All
}
