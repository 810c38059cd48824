package manual

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// shownAddress is what pages call the session's cluster.
const shownAddress = "127.0.0.1:7420"

// step is one command of a console block.
type step struct {
	command, shown string
	code           int
}

var (
	exitCode = regexp.MustCompile(`#.*\bexits (\d+)`)
	// A session runs on a developer's machine, so it keeps to these programs and to its own cluster.
	harmless = regexp.MustCompile(`^(\w+=\S+ )*(stint|sbatch|sacct|go run ./cmd/stint|export|cat|echo|printf|sed|curl) `)
	address  = regexp.MustCompile(`://([^/\s"']+)`)
)

func parseSteps(text string) ([]step, error) {
	var steps []step
	for line := range strings.Lines(text) {
		command, isCommand := strings.CutPrefix(line, "$ ")
		if isCommand {
			steps = append(steps, step{command: command})
			continue
		} else if len(steps) == 0 {
			return nil, errors.New(`a console block starts with "$ " and a command`)
		}
		if last := &steps[len(steps)-1]; strings.HasSuffix(last.command, "\\\n") {
			last.command += line
		} else {
			last.shown += line
		}
	}
	for i, s := range steps {
		if !harmless.MatchString(s.command) {
			return nil, fmt.Errorf("a session does not run %q; mark the block not-run", s.command)
		}
		for _, host := range address.FindAllStringSubmatch(s.command, -1) {
			if host[1] != shownAddress {
				return nil, fmt.Errorf("a session reaches only %s, not %s; mark the block not-run", shownAddress, host[1])
			}
		}
		if code := exitCode.FindStringSubmatch(s.command); code != nil {
			steps[i].code = must(strconv.Atoi(code[1]))
		}
	}
	return steps, nil
}

// shows reports whether output is what the page shows.
func (s step) shows(output string) bool {
	if strings.TrimSpace(s.shown) == "" {
		return true
	}
	var pattern strings.Builder
	for line := range strings.Lines(folded(s.shown)) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(folded(output))
}

func folded(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return lines.String()
}

func TestOutputMustMatchButForSpacesAndEllipses(t *testing.T) {
	const output = "A  B\n\n1  t42\n2  t43\n"
	for shown, want := range map[string]bool{
		"A B\n1 t42\n2 t43": true, "A B\n…": true, "…\n2 t…": true, "": true,
		"A B": false, "A…t43": false, "A B\n1 t4.\n…": false, "…\n2 t43\n1 t42": false,
	} {
		if got := (step{shown: shown}).shows(output); got != want {
			t.Errorf("%q: got %v", shown, got)
		}
	}
}
