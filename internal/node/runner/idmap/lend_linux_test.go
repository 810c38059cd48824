package idmap

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFilesGoBackAndAreLentAgainHoweverManyLieBesideThem(t *testing.T) {
	owner, top := Owner{UID: 1000, GID: 1000, Block: firstBlock}, t.TempDir()
	if unix.Setxattr(top, "trusted.probe", nil, 0) != nil || os.Chown(top, firstBlock, -1) != nil {
		t.Skip("this needs root, and a file system with extended attributes")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.Chown(top, 1000, 1000))
	// Whichever directory is walked last has 21,000 files before it.
	var lent []string
	for dir := range 4 {
		crowd := filepath.Join(top, fmt.Sprint(dir))
		file := filepath.Join(crowd, "deep", "down", "file")
		must(os.MkdirAll(filepath.Dir(file), 0o755))
		must(os.WriteFile(file, nil, 0o600))
		must(os.Chown(file, firstBlock+999, firstBlock+999))
		must(os.WriteFile(crowd+"/other", nil, 0o600))
		for i := range 7000 {
			must(os.Link(crowd+"/other", fmt.Sprint(crowd, "/", i)))
		}
		lent = append(lent, file)
	}
	expect := func(when string, want uint32) {
		t.Helper()
		for _, file := range lent {
			var stat unix.Stat_t
			if must(unix.Stat(file, &stat)); stat.Uid != want || stat.Gid != want {
				t.Errorf("%s, %s belongs to %d:%d, want %d", when, file, stat.Uid, stat.Gid, want)
			}
		}
	}
	owner.Reclaim(top, "a/b/c")
	expect("after the container", 1000)
	owner.Lend(top, "a/b/other")
	expect("for another job", 1000)
	owner.Lend(top, "a/b/c")
	expect("for the same job", firstBlock+999)
}
