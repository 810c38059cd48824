package manual

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// commands maps each command, such as "stint job kill", to its flags. A noun that
// only has verbs has none.
type commands map[string][]string

var (
	listedFlag = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	// mention finds a command up to the next operator, comment or program of a task.
	mention = regexp.MustCompile(`(?m)(?:^|^\$ |[|(;&] ?|^\$ \w+=\S+ |cmd/)(stint [a-z].*?)(?: -- | #|[|;&<>)]|$)`)
	quoted  = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	verb    = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// readCommands reads the reference, which a test of package cli keeps current.
func readCommands() commands {
	known := commands{"stint": nil}
	for _, unlisted := range []string{"completion", "help", "keeper", "reaper", "thermos"} {
		known["stint "+unlisted] = []string{"--help"}
	}
	for _, section := range strings.Split(readFile("docs/cli.md"), "\n### ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		known[name] = []string{"-h", "--help", "-o", "--output"}
		for _, flag := range listedFlag.FindAllStringSubmatch(text, -1) {
			known[name] = append(known[name], flag[1:]...)
		}
		if noun := name[:strings.LastIndex(name, " ")]; known[noun] == nil {
			known[noun] = nil
		}
	}
	return known
}

func (c commands) check(text string) error {
	text = quoted.ReplaceAllString(strings.ReplaceAll(text, "\\\n", " "), "TEXT")
	for _, found := range mention.FindAllStringSubmatch(text, -1) {
		name, words := "stint", strings.Fields(found[1])[1:]
		for ; len(words) > 0; words = words[1:] {
			if _, known := c[name+" "+words[0]]; !known {
				break
			}
			name += " " + words[0]
		}
		if c[name] == nil && len(words) > 0 && verb.MatchString(words[0]) {
			return fmt.Errorf("there is no command `%s %s`", name, words[0])
		}
		for _, word := range words {
			if flag, _, _ := strings.Cut(word, "="); flag[0] == '-' && strings.Trim(flag, "-0123456789") != "" && !slices.Contains(c[name], flag) {
				return fmt.Errorf("`%s` has no flag %s", name, flag)
			}
		}
	}
	return nil
}

func TestEveryCommandAndFlagMentionedExists(t *testing.T) {
	known := readCommands()
	for _, bad := range []string{"stint jobs", "$ stint job delete a/b/c", "echo | stint apply --force -"} {
		if known.check(bad) == nil {
			t.Errorf("%q passes", bad)
		}
	}
	for _, p := range pages(t) {
		for i, line := range p.prose {
			for _, span := range codeSpan.FindAllString(line, -1) {
				if err := known.check(strings.Trim(span, "`")); err != nil {
					t.Errorf("%s:%d: %v", p.name, i+1, err)
				}
			}
		}
		for _, b := range p.blocks {
			text := b.text
			if _, examples, ok := strings.Cut(text, "\nExamples:\n"); ok {
				text = strings.ReplaceAll("\n"+examples, "\n  stint", "\nstint")
			} else if b.language != "console" && b.language != "sh" {
				continue
			}
			if err := known.check(text); err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		}
	}
}
