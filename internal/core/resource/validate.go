package resource

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds on one node's resources.
const (
	// MaxEntries bounds the pairs of name and role.
	MaxEntries = 1024
	// MaxMembers bounds the items of one set, and the spans of one list of ranges.
	MaxMembers = 4096

	maxLabelLength = 128
	maxPort        = 65535
)

// Validate checks that r can be what a node offers.
func (r Resources) Validate() error {
	if len(r) > MaxEntries {
		return tooManyEntries()
	}
	for i, entry := range r {
		if err := cmp.Or(CheckName(entry.Name), entry.checkForm(), entry.checkKnown(), r[:i].checkKind(entry)); err != nil {
			return err
		}
		if entry.Amount() > MaxPerHolder {
			return tooMuchForNode(entry.Name)
		}
		for _, earlier := range r[:i] {
			if earlier.Name != entry.Name {
				continue
			}
			if earlier.Role == entry.Role {
				return invalid("%s is given twice for one role; add the two up", entry.Name)
			}
			if entry.Kind != KindScalar && entry.minus(earlier).Amount() != entry.Amount() {
				return invalid("%.80s overlaps %.80s; give each member to one role only", entry, earlier)
			}
		}
	}
	totals := r.Quantities()
	if len(totals) > MaxNames {
		return invalid("there are %d resource names; a cluster holds at most %d", len(totals), MaxNames)
	}
	for _, name := range totals.Names() {
		if totals[name] > MaxPerHolder {
			return tooMuchForNode(name)
		}
	}
	return nil
}

// checkForm accepts what the text form can express.
func (r Resource) checkForm() error {
	name := shown(r.Name)
	switch {
	case !isLabel(r.Name):
		return invalid("%s is not a resource name; write one such as cpus or mem", name)
	case r.Role != "" && (!isLabel(r.Role) || r.Role == anyRole):
		return invalid("%s: %.40q is not a role; write one such as %s(shop)", name, r.Role, name)
	case r.Kind > KindSet, r.Kind != KindScalar && r.Scalar != 0, r.Kind != KindRanges && len(r.Ranges) > 0, r.Kind != KindSet && len(r.Set) > 0:
		return invalid("%s must be exactly one of a number, ranges and a set", name)
	case r.Scalar < 0:
		return invalid("%s: %s is negative; write 0 or more", name, r.Scalar)
	case r.Amount() > MaxAmount:
		return tooMuch(r.Name)
	case len(r.Ranges) > MaxMembers || len(r.Set) > MaxMembers:
		return invalid("%s lists more than %d items; count them as a number instead", name, MaxMembers)
	case !r.Ranges.wellFormed():
		return invalid("%s: ranges %.80s must ascend without touching, such as [1-5, 7-9]", name, r.Ranges)
	}
	items := slices.Sorted(slices.Values(r.Set))
	for i, item := range items {
		if !isLabel(item) {
			return invalid("%s: %.40q cannot be an item of a set; use up to %d printable characters without brackets, ',', ':' or ';'", name, item, maxLabelLength)
		}
		if i > 0 && item == items[i-1] {
			return invalid("%s: the set holds %q twice; keep one", name, item)
		}
	}
	return nil
}

// checkKnown holds the known resources to the kinds that Stint hands out.
func (r Resource) checkKnown() error {
	switch {
	case r.Name == Ports && !r.isEmpty() && (r.Kind != KindRanges || r.Ranges[0].Begin == 0 || r.Ranges[len(r.Ranges)-1].End > maxPort):
		return invalid("%.80s: ports must be ranges within 1-%d, such as ports:[20000-32000]", r, maxPort)
	case r.Name != Ports && knownAs(r.Name) != "" && r.Kind != KindScalar:
		return invalid("%s is given as %s; write %s", r.Name, r.Kind, examples(r.Name))
	case r.Name == GPUs && r.Scalar%One != 0:
		return invalid("gpus: a node has whole devices, not %s; tasks may ask for a share of one", r.Scalar)
	}
	return nil
}

// checkKind refuses an entry whose name r already holds as another kind.
func (r Resources) checkKind(entry Resource) error {
	for _, earlier := range r {
		if earlier.Name == entry.Name && earlier.Kind != entry.Kind {
			return invalid("%s is given both as %s and as %s; choose one", shown(entry.Name), earlier.Kind, entry.Kind)
		}
	}
	return nil
}

// isLabel reports whether text survives the text form as a name, role or item.
func isLabel(text string) bool {
	return text != "" && len(text) <= maxLabelLength && utf8.ValidString(text) && text == strings.TrimSpace(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune("()[]{},:;", r) })
}

func tooMuch(name string) error {
	return invalid("%s comes to more than can be held, %s", shown(name), Format(name, MaxAmount))
}

func tooMuchForNode(name string) error {
	return invalid("%s is more than one node may have, %s; check the unit", name, Format(name, MaxPerHolder))
}

func tooManyEntries() error {
	return invalid("more than %d resources are listed; a node may have at most that many", MaxEntries)
}
