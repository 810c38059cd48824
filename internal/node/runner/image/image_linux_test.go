package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
	"github.com/stint-scheduler/stint/internal/node/runner/image/imagetest"
)

var file, dir, symlink = imagetest.File, imagetest.Dir, imagetest.Symlink

func hardLink(path, target string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Name: path, Typeflag: tar.TypeLink, Linkname: target}}
}

func compress(t *testing.T, name string, data []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	writer.Name = name
	_, err := writer.Write(data)
	must(t, errors.Join(err, writer.Close()))
	return compressed.Bytes()
}

// listing maps each file to its content, and each link to "->" and its target.
func listing(t *testing.T, root string) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		if target, err := os.Readlink(path); err == nil {
			all[name] = "->" + target
		} else if !entry.IsDir() {
			content, _ := os.ReadFile(path)
			all[name] = string(content)
		}
		return err
	}))
	return all
}

func newTree(t *testing.T) *tree {
	return &tree{root: t.TempDir(), room: func(int64) error { return nil }}
}

func (tr *tree) lay(t *testing.T, entries ...imagetest.Entry) error {
	return tr.apply(bytes.NewReader(imagetest.Archive(t, entries...)))
}

func TestLayersReplaceAndHideWhatLiesBeneath(t *testing.T) {
	tr := newTree(t)
	setuid := file("usr/bin/su", "su")
	setuid.Mode = 0o4755
	must(t, tr.lay(t, dir("./", 0o755), setuid, symlink("bin", "/usr/bin"), file("gone/a", ""), file("opaque/old", ""),
		file("opaque/sub/old", ""), file("becomes/file", ""), file("first", "1"), hardLink("second", "first"),
		imagetest.Entry{Header: tar.Header{Name: "dev/disk", Typeflag: tar.TypeBlock, Devmajor: 8}}))
	must(t, tr.lay(t, file("bin/tool", "tool"), file(".wh.gone", ""), file("opaque/sub/new", "new"), file("opaque/.wh..wh..opq", ""),
		file("becomes", "file"), file("first", "2")))
	want := map[string]string{
		"bin": "->/usr/bin", "usr/bin/su": "su", "usr/bin/tool": "tool", "opaque/sub/new": "new", "becomes": "file", "first": "2", "second": "1",
	}
	if diff := cmp.Diff(want, listing(t, tr.root)); diff != "" {
		t.Error(diff)
	}
	if info, err := os.Stat(filepath.Join(tr.root, "usr/bin/su")); err != nil || info.Mode() != 0o755 {
		t.Errorf("the setuid file is %v, %v", info, err)
	}
}

func TestArchiveReachesNothingOutsideItsTree(t *testing.T) {
	outside := t.TempDir()
	victim := filepath.Join(outside, "victim")
	must(t, os.WriteFile(victim, []byte("intact"), 0o600))
	sibling := "../" + filepath.Base(outside)
	for name, entries := range map[string][]imagetest.Entry{
		"dots":                     {file(sibling+"/victim", "x")},
		"absolute name":            {file(victim, "x")},
		"absolute link":            {symlink("l", outside), file("l/victim", "x")},
		"relative link":            {symlink("l", sibling), file("l/victim", "x")},
		"file over a link":         {symlink("l", victim), file("l", "x")},
		"directory over a link":    {symlink("l", victim), dir("l", 0o777)},
		"hard link":                {hardLink("h", victim)},
		"hard link with dots":      {hardLink("h", sibling+"/victim")},
		"hard link through a link": {symlink("l", outside), hardLink("h", "l/victim")},
		"whiteout through a link":  {symlink("l", outside), file("l/.wh.victim", ""), file("l/.wh..wh..opq", "")},
		"whiteout of a link":       {symlink("l", outside), file(".wh.l", "")},
		"whiteout of the parent":   {file(".wh...", "")},
	} {
		tr := newTree(t)
		_ = tr.lay(t, entries...) // to refuse is as good as to confine
		info, err := os.Stat(victim)
		if diff := cmp.Diff(map[string]string{"victim": "intact"}, listing(t, outside)); diff != "" || err != nil || info.Mode() != 0o600 {
			t.Fatalf("%s: %v %v %s", name, info, err, diff)
		}
		if listing(t, tr.root)["h"] == "intact" {
			t.Errorf("%s: the tree holds the file", name)
		}
	}
}

type fixture struct {
	*Cache
	t        *testing.T
	registry *imagetest.Registry
}

func newFixture(t *testing.T, limit int64) *fixture {
	t.Parallel()
	f := &fixture{Cache: &Cache{dir: t.TempDir(), limit: limit}, t: t, registry: imagetest.NewRegistry(t)}
	f.reopen()
	return f
}

func (f *fixture) reopen() {
	cache, err := OpenCache(f.dir, f.limit, func(string) bool { return false })
	must(f.t, err)
	f.Cache = cache
}

func (f *fixture) push(image, content string) string {
	return f.registry.Push(image, v1.Config{}, compress(f.t, "", imagetest.Archive(f.t, file("file", content))))
}

// read returns the file of an image that push made.
func (f *fixture) read(reference, credentials string) (string, error) {
	image, release, err := f.Pull(f.t.Context(), Request{Reference: reference, Credentials: credentials})
	if err != nil {
		return "", err
	}
	defer release()
	content, err := os.ReadFile(filepath.Join(image.Root, "file"))
	return string(content), err
}

func (f *fixture) want(reference, credentials, want string) {
	f.t.Helper()
	if got, err := f.read(reference, credentials); err != nil || got != want {
		f.t.Errorf("%s holds %.20q, %v", reference, got, err)
	}
}

func (f *fixture) wantError(reference, credentials, want string) {
	f.t.Helper()
	if _, err := f.read(reference, credentials); err == nil || !strings.Contains(err.Error(), want) {
		f.t.Errorf("%s: got error %v, want one with %q", reference, err, want)
	}
}

func (f *fixture) wantEntries(want int) {
	f.t.Helper()
	if entries, _ := os.ReadDir(f.dir); len(entries) != want || len(f.entries) != want {
		f.t.Errorf("the cache has %d entries on disk and %d in memory, want %d", len(entries), len(f.entries), want)
	}
}

func TestImageIsDownloadedOnceUntilItsTagMoves(t *testing.T) {
	f := newFixture(t, 1<<20)
	reference := f.push("app:1", "old")
	var pulls sync.WaitGroup
	for range 8 {
		pulls.Go(func() { f.want(reference, "", "old") })
	}
	pulls.Wait()
	must(t, os.MkdirAll(filepath.Join(f.dir, "interrupted", "root"), 0o700))
	f.reopen()
	f.wantEntries(1)
	f.want(reference, "", "old")
	if got := f.registry.Downloads.Load(); got != 2 {
		t.Errorf("%d downloads, for one configuration and one layer", got)
	}
	f.want(f.push("app:1", "new"), "", "new")
}

func TestCachedImageOpensOnlyToItsCredentialsEvenInAnOutage(t *testing.T) {
	f := newFixture(t, 1<<20)
	reference := f.push("private:1", "secret")
	f.want(reference, imagetest.Credentials+"\n", "secret")
	f.want(reference, imagetest.Credentials, "secret")
	f.wantError(reference, "", "wants credentials")
	f.wantError(reference, "reader:wrong", "refused the credentials")
	f.wantError(reference, "token", "must hold user:password")
	// The same manifest in another repository is another image.
	f.want(f.push("public:1", "secret"), "", "secret")
	f.wantEntries(2)

	f.registry.Close()
	f.reopen()
	f.want(reference, imagetest.Credentials, "secret")
	f.wantError(reference, "", "connection refused")
}

func TestABriefOutageIsWaitedOutAndAHungRegistryBlocksNothingCached(t *testing.T) {
	f := newFixture(t, 1<<20)
	reference := f.push("app:1", "old")
	f.registry.Failures.Store(4) // more than the client retries by itself
	image, release, err := f.Pull(t.Context(), Request{Reference: reference, Patience: time.Minute})
	must(t, err)
	release()

	f.registry.Hung.Store(true)
	f.want(reference, "", "old")
	f.want(f.registry.Reference("app@"+image.Digest), "", "old")
}

func TestARegistryThatStallsHalfwayIsAnOutage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write(make([]byte, 1<<16))
		<-request.Context().Done()
	}))
	defer server.Close()
	response, err := (&http.Client{Transport: guardedTransport{patience: 300 * time.Millisecond, local: true}}).Get(server.URL)
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if !isOutage(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnyLoopbackAddressMayServePlainHTTP(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.push("app:1", "there")
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	must(t, err)
	server := &http.Server{Handler: f.registry.Config.Handler}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	f.want(listener.Addr().String()+"/app:1", "", "there")
}

func TestAJobLearnsNothingFromALoopbackPortThatIsNoRegistry(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "private words", http.StatusBadRequest)
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	_, _, err := newFixture(t, 1<<20).Pull(t.Context(), Request{Reference: address + "/app:1"})
	if got := fmt.Sprint(err); !strings.Contains(got, "400") || strings.Contains(got, "private") {
		t.Errorf("the error is %q", got)
	}

	// As after a redirect from a registry elsewhere.
	if response, err := (&http.Client{Transport: guardedTransport{patience: time.Minute}}).Get(server.URL); !errors.Is(err, errLeadsToLoopback) {
		t.Errorf("got %v, %v", response, err)
	}

	if os.Geteuid() != 0 {
		return
	}
	conn, err := guardedTransport{account: idmap.Owner{UID: 1234, GID: 1234}}.dialAsAccount(t.Context(), "tcp", address)
	must(t, err)
	defer conn.Close()
	socket, err := conn.(*net.TCPConn).File()
	must(t, err)
	defer socket.Close()
	info, err := socket.Stat()
	must(t, err)
	if uid := info.Sys().(*syscall.Stat_t).Uid; uid != 1234 {
		t.Errorf("the socket is user %d's", uid)
	}
}

func TestAnImagesUserIsFoundInItsOwnTables(t *testing.T) {
	for stated, want := range map[string]string{
		"": "{root 0 0 []}", "redis": "{redis 999 998 [5]}", "999": "{redis 999 998 [5]}", "redis:tty": "{redis 999 5 [5]}", "1000:7": "{user 1000 7 []}",
		"nobody": `the user "nobody"`, "redis:wheel": `the group "wheel"`,
	} {
		tr := newTree(t)
		must(t, tr.lay(t, file("etc/passwd", "redis:x:999:998::/data:/bin/sh"), file("etc/group", "tty:x:5:other,redis\n")))
		user, err := tr.findUser(stated)
		if got := fmt.Sprint(user, err); !strings.Contains(got, want) {
			t.Errorf("%q is %s, want %s", stated, got, want)
		}
		if _, row, _ := lookUp(tr.table("/etc/passwd"), user.Name); err == nil && row == nil {
			t.Errorf("%q is not in /etc/passwd", stated)
		}
	}
}

func TestContentThatFailsItsDigestIsNotCached(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.registry.Corrupt.Store(true)
	archive := imagetest.Archive(t, file("file", "genuine"))
	f.wantError(f.registry.Push("layer:1", v1.Config{}, archive), "", "checksum")
	f.wantError(f.registry.Push("config:1", v1.Config{Cmd: []string{"genuine"}}), "", "checksum")
	// Outside the compressed data, where gzip's own check does not look.
	f.wantError(f.registry.Push("gzip:1", v1.Config{}, compress(t, "genuine", imagetest.Archive(t, file("file", "x")))), "", "checksum")
	f.wantEntries(0)
}

func TestCacheEvictsTheLongestUnusedAndRefusesWhatCannotFit(t *testing.T) {
	f := newFixture(t, 1<<20)
	content := strings.Repeat("x", 400<<10)
	a, b, c := f.push("a:1", content), f.push("b:1", content), f.push("c:1", content)
	for _, reference := range []string{a, b, a, c} {
		f.want(reference, "", content)
	}
	before := f.registry.Downloads.Load()
	f.want(a, "", content)
	if f.registry.Downloads.Load() != before {
		t.Error("the image used last but one was evicted")
	}
	f.wantError(f.push("big:1", strings.Repeat("x", 4<<20)), "", "more than this node's image cache of 1 MiB")
	f.wantEntries(2)
}

func TestMissingOrMisspeltImageIsAClearCause(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.wantError(f.registry.Reference("absent:1"), "", "not found in its registry")
	f.wantError(f.registry.Reference("No Such"), "", "not a reference")
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for address, allowed := range map[string]bool{
		"http://127.0.0.1:5000": true, "http://[::1]:5000": true, "http://localhost": true, "https://registry.example": true,
		"http://10.0.0.1:5000": false, "http://localhost.example": false,
	} {
		parsed, err := url.Parse(address)
		must(t, err)
		if err := checkEncrypted(parsed); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
