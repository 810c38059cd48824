package inside

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

func tarOf(headers ...tar.Header) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
	}
	_, _ = archive.Close(), zipped.Close()
	return data.Bytes()
}

func TestURIsAreFetchedAndUnpacked(t *testing.T) {
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	_, _ = archive.Create("z/from-zip")
	_ = archive.Close()
	files := map[string][]byte{
		"/app.tgz":     tarOf(tar.Header{Name: "./bin/run", Mode: 0o755}, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "bin/run"}),
		"/kept.tgz":    tarOf(tar.Header{Name: "unwanted"}),
		"/escapes.tgz": tarOf(tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/outside"}),
		"/a.zip":       zipped.Bytes(),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(files[r.URL.Path]) }))
	defer server.Close()
	dir := t.TempDir()
	err := fetchAll(t.Context(), dir, []schema.URI{
		{Value: server.URL + "/app.tgz?v=1"}, {Value: server.URL + "/a.zip"}, {Value: server.URL + "/kept.tgz", Extract: new(false)},
		{Value: "file://" + dir + "/kept.tgz", Executable: true, OutputFile: "in/tool"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, executable := range map[string]bool{"link": true, "z/from-zip": false, "kept.tgz": false, "in/tool": true} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o100 != 0 != executable {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if err := fetchAll(t.Context(), dir, []schema.URI{{Value: server.URL + "/escapes.tgz"}}); err == nil {
		t.Error("an archive has written through a link that leaves the sandbox")
	}
	for _, name := range []string{"unwanted", "../outside"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			t.Errorf("%s exists", name)
		}
	}
}
