package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

type page struct {
	// name is its path in the repository.
	name string
	// prose is its lines, with those of blocks left empty.
	prose  []string
	blocks []block
}

type block struct {
	place, language, text string
	marks                 []string
}

func (b block) notRun() bool { return slices.Contains(b.marks, "not-run") }

// mark returns the value of a mark such as file=NAME.
func (b block) mark(name string) string {
	for _, mark := range b.marks {
		if value, ok := strings.CutPrefix(mark, name+"="); ok {
			return value
		}
	}
	return ""
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readFile(name string) string { return string(must(os.ReadFile(filepath.Join(root, name)))) }

func pages(t *testing.T) []page {
	names := []string{"README.md", "CHANGELOG.md"}
	for _, path := range must(filepath.Glob(root + "/docs/*.md")) {
		names = append(names, "docs/"+filepath.Base(path))
	}
	var all []page
	for _, name := range names {
		all = append(all, parsePage(t, name, readFile(name)))
	}
	return all
}

func parsePage(t *testing.T, name, text string) page {
	p := page{name: name}
	var open *block
	var indent string
	for line := range strings.Lines(text) {
		before, info, fence := strings.Cut(line, "```")
		switch fence = fence && strings.TrimSpace(before) == ""; {
		case fence && open == nil:
			open, indent = &block{place: fmt.Sprintf("%s:%d", name, len(p.prose)+1), language: "text"}, before
			if words := strings.Fields(info); len(words) > 0 {
				open.language, open.marks = words[0], words[1:]
			}
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		default:
			p.prose = append(p.prose, strings.TrimSuffix(line, "\n"))
			continue
		}
		p.prose = append(p.prose, "")
	}
	if open != nil {
		t.Errorf("%s: the block is not closed", open.place)
	}
	return p
}
