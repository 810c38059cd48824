package fetch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

const content = "#!/bin/sh\necho fetched\n"

func serve(t *testing.T) (url, sum string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/tool":
			_, _ = io.WriteString(w, content)
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, content)
			}
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, fmt.Sprintf("%X", sha256.Sum256([]byte(content)))
}

func TestADownloadGetsItsNameAndMode(t *testing.T) {
	url, sum := serve(t)
	dir := t.TempDir()
	download := job.Download{URL: url + "/tool", Path: "bin/tool", SHA256: sum, Executable: true}
	if err := Into(t.Context(), dir, Request{download, int64(len(content))}); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(filepath.Join(dir, "bin/tool"))
	info, err := os.Stat(filepath.Join(dir, "bin/tool"))
	if err != nil || string(got) != content || info.Mode()&0o100 == 0 {
		t.Errorf("got %q, %v, %v", got, info, err)
	}
}

func TestAFailedDownloadLeavesNothingAndSaysWhy(t *testing.T) {
	url, sum := serve(t)
	for want, request := range map[string]Request{
		"its sha256 is":        {job.Download{URL: url + "/tool", Path: "f", SHA256: strings.Repeat("0", 64)}, 1000},
		"404":                  {job.Download{URL: url + "/gone?key=hunter2", Path: "f", SHA256: sum}, 1000},
		"limit of 5 bytes":     {job.Download{URL: url + "/tool", Path: "f", SHA256: sum}, 5},
		"limit of 100000 byte": {job.Download{URL: url + "/endless", Path: "f", SHA256: sum}, 100_000},
		"escapes":              {job.Download{URL: url + "/tool", Path: "../f", SHA256: sum}, 1000},
		"unsupported protocol": {job.Download{URL: "file:///f?key=hunter2", Path: "f", SHA256: sum}, 1000},
	} {
		dir := t.TempDir()
		err := Into(t.Context(), dir, request)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s: left %v", want, left)
		}
	}
}
