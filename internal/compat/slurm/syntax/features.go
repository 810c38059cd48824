package syntax

import (
	"fmt"
	"strings"
)

const maxFeatureBytes = 4096

// MatchFeatures evaluates a value of --constraint, such as (a100|h100)&ib, for a
// node that has the features for which has is true. As in Slurm, & and | bind
// alike, from the left. It calls has for every feature that the text names.
func MatchFeatures(text string, has func(feature string) bool) (bool, error) {
	if len(text) > maxFeatureBytes {
		return false, fmt.Errorf("the constraint is longer than %d bytes; shorten it", maxFeatureBytes)
	}
	if strings.Contains(text, "*") {
		return false, fmt.Errorf("%.60q counts the nodes with a feature, which is not supported; name features that all must have", text)
	}
	r := featureReader{rest: strings.NewReplacer(" ", "", ",", "&", "[", "(", "]", ")").Replace(text), has: has}
	if match := r.expression(); !r.failed && r.rest == "" {
		return match, nil
	}
	return false, fmt.Errorf("%.60q is not a constraint; join features with & and |, as in (a100|h100)&ib", text)
}

type featureReader struct {
	rest   string
	has    func(string) bool
	failed bool
}

func (r *featureReader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *featureReader) expression() bool {
	for match := r.term(); ; {
		switch {
		case r.skip("&"):
			match = r.term() && match
		case r.skip("|"):
			match = r.term() || match
		default:
			return match
		}
	}
}

func (r *featureReader) term() bool {
	if r.skip("!") {
		return !r.term()
	}
	if r.skip("(") {
		match := r.expression()
		r.failed = !r.skip(")") || r.failed
		return match
	}
	end := strings.IndexAny(r.rest+"&", "&|()")
	feature := r.rest[:end]
	r.rest, r.failed = r.rest[end:], r.failed || feature == ""
	return r.has(feature)
}
