package manual

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	codeSpan    = regexp.MustCompile("`[^`]+`")
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func anchorOf(title string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

func TestLinksResolveAndTheREADMEListsEveryPage(t *testing.T) {
	anchors := map[string][]string{}
	for _, p := range pages(t) {
		for _, line := range p.prose {
			if title := heading.FindStringSubmatch(line); title != nil {
				anchors[p.name] = append(anchors[p.name], anchorOf(title[1]))
			}
		}
	}
	listed := map[string]bool{"README.md": true}
	for _, p := range pages(t) {
		for i, line := range p.prose {
			for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				if strings.Contains(found[1], "://") {
					continue
				}
				file, anchor, _ := strings.Cut(found[1], "#")
				target := p.name
				if file != "" {
					target = path.Join(path.Dir(p.name), file)
				}
				if _, err := os.Stat(path.Join(root, target)); err != nil || anchor != "" && !slices.Contains(anchors[target], anchor) {
					t.Errorf("%s:%d: %s leads nowhere", p.name, i+1, found[1])
				}
				listed[target] = listed[target] || p.name == "README.md"
			}
		}
	}
	for name := range anchors {
		if !listed[name] {
			t.Errorf("the README does not link to %s", name)
		}
	}
}
