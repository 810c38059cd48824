package trace

import (
	"regexp"
	"strings"
	"sync"

	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// detectBytes is how much of a file decides its format.
const detectBytes = 64 << 10

var (
	slsStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\s|\[|//.*)*\{(\s|//.*)*"((am|job|num)\.|rack")|(?s)^\s*\{.*"(job\.tasks|node)"\s*:`)
	})
	swfStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*(;|\d+[ \t]+-?\d)`) })
)

// Detect tells the format of a trace, or of its list of nodes, from its first lines.
func Detect(text string) (workload.Format, bool) {
	head := text[:min(len(text), detectBytes)]
	if _, _, _, ok := findHeader(head, openbColumn); ok {
		return workload.Openb, true
	}
	switch {
	case swfStart().MatchString(head):
		return workload.SWF, true
	case !strings.Contains(head, `"kind"`) && slsStart().MatchString(head):
		return workload.SLS, true
	}
	return "", false
}
