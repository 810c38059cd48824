package manual

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/sim/scenario"
)

// skeletons are the least that makes a document of each kind.
var skeletons = map[string]map[string]string{
	"service": {"job": "a/b/c", "command": "work"},
	"batch":   {"job": "a/b/c", "command": "work"},
	"cron":    {"job": "a/b/c", "command": "work", "schedule": `"@daily"`},
	"queues":  {"queues": "[{name: web}, {name: train}]"},
}

var (
	knownMark = regexp.MustCompile(`^(not-run|in=(service|batch|cron|queues)|file=[\w.-]+)$`)
	ourJSON   = regexp.MustCompile(`^[\s\[]*\{\s*"kind"`)
)

func TestEveryBlockIsValidOrMarkedAsNotRun(t *testing.T) {
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if err := b.check(); err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		}
	}
}

func TestBadBlocksAreFound(t *testing.T) {
	for _, text := range []string{
		"yaml\nkind: batch\njob: a/b/c\ncomand: x", "yaml in=service\ngang: true", "yaml\nkind: scenario\nends: 1h", "json\n{",
		"sh\nstint status", "text notrun\nx", "console\nstint status", "console\n$ sudo reboot", "console\n$ curl https://example.com",
	} {
		if err := parsePage(t, "page", "```"+text+"\n```\n").blocks[0].check(); err == nil {
			t.Errorf("this passes:\n%s", text)
		}
	}
}

func (b block) check() error {
	for _, mark := range b.marks {
		if !knownMark.MatchString(mark) {
			return fmt.Errorf("unknown mark %q; doc.go lists them", mark)
		}
	}
	switch {
	case b.notRun() || b.language == "text":
		return nil
	case b.language == "console":
		_, err := parseSteps(b.text)
		return err
	case b.language == "json" && !ourJSON.MatchString(b.text):
		return json.Unmarshal([]byte(b.text), new(any))
	case b.language == "yaml" || b.language == "json" || b.language == "xml":
		return readDocuments(b.text, b.mark("in"))
	}
	return fmt.Errorf("a block of %s is not checked; make it a console block, or mark it not-run", b.language)
}

func readDocuments(text, partOf string) error {
	if strings.Contains(text, "kind: scenario") {
		_, err := scenario.Read("scenario", text)
		return err
	}
	if partOf != "" {
		text += "kind: " + partOf + "\n"
		for field, value := range skeletons[partOf] {
			if !strings.Contains("\n"+text, "\n"+field+":") {
				text += field + ": " + value + "\n"
			}
		}
	}
	_, err := spec.Read([]string{"-"}, strings.NewReader(text))
	return err
}
