// Package imagetest builds images and serves them from a registry on loopback.
package imagetest

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Credentials opens the repositories whose names begin with "private".
const Credentials = user + ":" + password

const user, password = "reader", "open:sesame"

// Entry is one member of a layer.
type Entry struct {
	tar.Header
	Content string
}

// File returns a regular file that anyone may run.
func File(path, content string) Entry {
	return Entry{tar.Header{Name: path, Typeflag: tar.TypeReg, Mode: 0o755, Size: int64(len(content))}, content}
}

// Dir returns a directory.
func Dir(path string, mode int64) Entry {
	return Entry{Header: tar.Header{Name: path, Typeflag: tar.TypeDir, Mode: mode}}
}

// Symlink returns a symbolic link.
func Symlink(path, target string) Entry {
	return Entry{Header: tar.Header{Name: path, Typeflag: tar.TypeSymlink, Linkname: target}}
}

// Archive returns the entries as a tar archive.
func Archive(t testing.TB, entries ...Entry) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		check(t, writer.WriteHeader(&entry.Header))
		_, err := io.WriteString(writer, entry.Content)
		check(t, err)
	}
	check(t, writer.Close())
	return archive.Bytes()
}

// Registry is a registry that lasts as long as a test.
type Registry struct {
	*httptest.Server
	// Downloads counts the blobs that it has served.
	Downloads atomic.Int64
	// Corrupt makes it serve the text "genuine" in any blob as "swapped".
	Corrupt atomic.Bool
	// Failures is how many requests it is yet to answer with 503, and Hung makes it answer none.
	Failures atomic.Int64
	Hung     atomic.Bool
	t        testing.TB
}

// NewRegistry starts a registry.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.Hung.Load() {
			<-request.Context().Done()
			return
		} else if r.Failures.Load() > 0 {
			r.Failures.Add(-1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		path := request.URL.Path
		if u, p, _ := request.BasicAuth(); (path == "/v2/" || strings.HasPrefix(path, "/v2/private")) && u+":"+p != Credentials {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if request.Method == http.MethodGet && strings.Contains(path, "/blobs/") {
			r.Downloads.Add(1)
			if r.Corrupt.Load() {
				recorder := httptest.NewRecorder()
				handler.ServeHTTP(recorder, request)
				_, _ = w.Write(bytes.ReplaceAll(recorder.Body.Bytes(), []byte("genuine"), []byte("swapped")))
				return
			}
		}
		handler.ServeHTTP(w, request)
	}))
	t.Cleanup(r.Close)
	return r
}

// Reference returns the full name of an image in this registry.
func (r *Registry) Reference(image string) string { return r.Listener.Addr().String() + "/" + image }

// Push publishes an image for this machine, and returns its reference. Each
// layer is an Archive, which may be compressed.
func (r *Registry) Push(image string, config v1.Config, layers ...[]byte) string {
	built, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	check(r.t, err)
	for _, layer := range layers {
		built, err = mutate.AppendLayers(built, static.NewLayer(layer, types.DockerLayer))
		check(r.t, err)
	}
	reference, err := name.ParseReference(r.Reference(image))
	check(r.t, err)
	check(r.t, remote.Write(reference, built, remote.WithAuth(&authn.Basic{Username: user, Password: password})))
	return r.Reference(image)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
