package web

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

func TestBrowsersKeepOnlyFilesThatAreNamedAfterTheirContent(t *testing.T) {
	mux := http.NewServeMux()
	Mount(mux, apiserver.Guard)
	index := ask(mux, http.MethodGet, "http://localhost/").Body.String()
	if !strings.Contains(index, "/parts/grid.js") {
		t.Errorf("the index does not announce nested modules: %s", index)
	}
	for _, link := range regexp.MustCompile(`(?:href|src)="(.*?)"`).FindAllStringSubmatch(index, -1) {
		if got := ask(mux, http.MethodGet, "http://localhost/"+link[1]); got.Code != http.StatusOK || !strings.Contains(got.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: %d %v", link[1], got.Code, got.Header())
		}
	}
	for _, address := range []string{"", "ui/app.js", "ui/edition-0123/app.js"} {
		if got := ask(mux, http.MethodGet, "http://localhost/"+address); got.Code != http.StatusOK || got.Header().Get("Cache-Control") != "no-cache" {
			t.Errorf("/%s: %d %v", address, got.Code, got.Header())
		}
	}
}

func TestAChangedFileMakesANewEdition(t *testing.T) {
	folder := func(script string) string {
		e, err := editionOf(fstest.MapFS{"page/index.html": {}, "page/parts/grid.js": {Data: []byte(script)}})
		if err != nil {
			t.Fatal(err)
		}
		return e.folder
	}
	if first, again, changed := folder("a"), folder("a"), folder("b"); first != again || first == changed {
		t.Errorf("%s, then %s unchanged and %s changed", first, again, changed)
	}
}
