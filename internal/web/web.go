// Package web is the cluster's web page: files that are served as they were
// written, and a relay that outlasts any one server and trusts the cluster's authority.
//
// The page holds no state and has no rights of its own. It calls the public API
// with its user's session, loads nothing from elsewhere, and never parses text as markup.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
)

//go:embed page/*.html page/*.svg page/*.js page/styles page/parts page/views
var files embed.FS

// SignInRoute is where the page exchanges a code for a session.
const SignInRoute = "POST /ui/session"

// policy allows the page's own files and calls, and no way to turn text into markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not depend on the machine's own table, which may be wrong or missing.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount serves the page's files behind a guard. They hold nothing of the cluster, so they need no token.
func Mount(mux *http.ServeMux, guard func(http.Handler) http.Handler) {
	handler := guard(http.HandlerFunc(serveFile))
	mux.Handle("GET /{$}", handler)
	mux.Handle("GET /ui/{file...}", handler)
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name, caching := r.PathValue("file"), "no-cache"
	if folder, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(folder, editionPrefix) {
		// During an upgrade, another server's index may ask for an edition that this one lacks.
		if name = rest; folder == thisEdition().folder {
			caching = "max-age=31536000, immutable"
		}
	}
	content, err := files.ReadFile("page/" + name)
	if r.PathValue("file") == "" {
		name, content, err = "index.html", thisEdition().index, nil
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", caching)
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// SignInLink returns the address that signs a browser in and shows a job, or the
// overview for "". The code is in the fragment, which a browser sends to nobody.
func SignInLink(address, job, code string) string {
	view := "/"
	if job != "" {
		view = (&url.URL{Path: "/jobs/" + job}).EscapedPath()
	}
	return strings.TrimRight(address, "/") + "/#" + view + "?code=" + url.QueryEscape(code)
}
