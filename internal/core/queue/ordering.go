package queue

import (
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Ordering is how a leaf ranks work of equal priority.
type Ordering uint8

// The orderings. Their numbers are stored.
const (
	OrderDefault Ordering = iota // short and small work first, ageing the rest
	OrderFIFO                    // by arrival
	OrderFair                    // between users, by recent use
)

var orderingNames = [...]string{"default", "fifo", "fair"}

// ParseOrdering reads default, fifo or fair, in any letter case.
func ParseOrdering(text string) (Ordering, error) {
	for i, name := range orderingNames {
		if strings.EqualFold(strings.TrimSpace(text), name) {
			return Ordering(i), nil
		}
	}
	return 0, refusal.New(refusal.Invalid, "%.40q is not an ordering; use default, fifo or fair", text)
}

func (o Ordering) String() string {
	if o > OrderFair {
		return "unknown"
	}
	return orderingNames[o]
}
