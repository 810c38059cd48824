package resource

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// maxAmountLength bounds the text of one amount.
const maxAmountLength = 64

// maxExponent is beyond any amount that fits in maxAmountLength digits.
const maxExponent = 200

// amountSyntax captures the whole digits, the fraction, the exponent and the unit.
var amountSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\+?([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))? ?([A-Za-z]*)$`)
})

// IsSize reports whether a resource is counted in MiB and takes binary units.
func IsSize(name string) bool { return name == Mem || name == Disk }

// ParseAmount reads an amount of the named resource as people write it: 0.5 or
// 500m, and for mem and disk 512Mi, 2GiB, 2g or bare MiB. It rounds to the
// nearest thousandth, and refuses what would round to nothing.
func ParseAmount(name, text string) (Amount, error) {
	amount, vanished, err := parseRounded(name, text)
	if vanished {
		return 0, invalid("%s: %q is too small; write 0, or at least %s", shown(name), text, Format(name, 1))
	}
	return amount, err
}

// parseRounded also reports whether a positive number was rounded to zero.
func parseRounded(name, text string) (amount Amount, vanished bool, err error) {
	text = strings.TrimSpace(text)
	if len(text) > maxAmountLength {
		return 0, false, invalid("%s: %.20q... is too long for an amount; use at most %d characters", shown(name), text, maxAmountLength)
	}
	parts := amountSyntax().FindStringSubmatch(strings.TrimPrefix(text, "-"))
	if parts == nil || parts[1]+parts[2] == "" {
		return 0, false, invalid("%s: %q is not an amount; write %s", shown(name), text, examples(name))
	}
	if text[0] == '-' {
		return 0, false, invalid("%s: %s is negative; write 0 or more", shown(name), text)
	}
	unit, known := unitOf(name, parts[4])
	if !known {
		if meant := knownAs(name); meant != "" && meant != name {
			return 0, false, CheckName(name) // in "memory:4G" the name is at fault, not the unit
		}
		return 0, false, invalid("%s: %q has the unknown unit %q; write %s", shown(name), text, parts[4], examples(name))
	}
	exact := decimal(parts[1], parts[2], parts[3])
	exact.Mul(exact, unit)
	positive := exact.Sign() > 0
	exact.Add(exact, big.NewRat(1, 2))
	rounded := new(big.Int).Quo(exact.Num(), exact.Denom())
	if !rounded.IsInt64() || Amount(rounded.Int64()) > MaxAmount {
		return 0, false, invalid("%s: %s is too large; the most that can be held is %s", shown(name), text, Format(name, MaxAmount))
	}
	return Amount(rounded.Int64()), positive && rounded.Sign() == 0, nil
}

// decimal returns the exact value of digits that amountSyntax has matched.
func decimal(whole, fraction, exponent string) *big.Rat {
	digits, _ := new(big.Int).SetString(whole+fraction, 10)
	// Atoi gives 0 for no exponent and saturates on a huge one; both suit.
	power, _ := strconv.Atoi(exponent)
	power = max(-maxExponent, min(power, maxExponent)) - len(fraction)
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(power, -power))), nil)
	if power < 0 {
		return new(big.Rat).SetFrac(digits, scale)
	}
	return new(big.Rat).SetInt(digits.Mul(digits, scale))
}

// unitOf returns how many thousandths one of a unit is.
func unitOf(name, unit string) (*big.Rat, bool) {
	switch {
	case unit == "":
		return big.NewRat(int64(One), 1), true
	case !IsSize(name):
		return big.NewRat(1, 1), unit == "m"
	}
	unit = strings.ToLower(unit)
	power := strings.IndexByte("bkmgtp", unit[0])
	rest := unit[1:]
	if power < 0 || rest != "" && (power == 0 || rest != "i" && rest != "b" && rest != "ib") {
		return nil, false
	}
	return big.NewRat(int64(One)<<(10*power), 1<<20), true
}

func examples(name string) string {
	if IsSize(name) {
		return "a size such as 512MiB or 2GiB (a bare number is MiB)"
	}
	return "a number such as 2, 0.5 or 500m"
}

// Format returns an amount for people to read: 0.5, 256MiB, 1.5GiB. A size
// takes the largest unit that it fills and is rounded to two decimals there.
func Format(name string, amount Amount) string {
	if amount < 0 {
		return "-" + Format(name, -amount)
	}
	if !IsSize(name) || amount == 0 {
		return amount.String()
	}
	shift, unit := sizeUnit(func(shift int) bool { return amount>>shift >= One })
	if shift == 0 {
		return amount.String() + unit
	}
	return ((amount>>shift + 5) / 10 * 10).String() + unit
}

// FormatExact is like Format but never rounds, so ParseAmount reads the result
// back as the same amount.
func FormatExact(name string, amount Amount) string {
	if !IsSize(name) || amount == 0 {
		return amount.String()
	}
	shift, unit := sizeUnit(func(shift int) bool { return amount>>shift >= One && amount%(1<<shift) == 0 })
	return (amount >> shift).String() + unit
}

// sizeUnit returns the largest unit that suits, as a shift from MiB.
func sizeUnit(suits func(shift int) bool) (shift int, unit string) {
	switch {
	case suits(30):
		return 30, "PiB"
	case suits(20):
		return 20, "TiB"
	case suits(10):
		return 10, "GiB"
	}
	return 0, "MiB"
}

func invalid(format string, args ...any) error {
	return refusal.New(refusal.Invalid, format, args...)
}
