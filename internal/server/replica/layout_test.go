package replica

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the fixture of the present version, which only an unreleased version allows")

func TestDirectoriesOfEveryVersionOpen(t *testing.T) {
	t.Parallel()
	for version := 1; version <= layoutVersion; version++ {
		path := fmt.Sprintf("testdata/layout-v%d.tar.gz", version)
		if *rewrite && version == layoutVersion {
			pack(t, usedDir(t), path)
		}
		if view := openLeading(t, loneConfig(unpack(t, path))).View(); !hasNote(view, "early") || !hasNote(view, "late") {
			t.Errorf("%s lost a write", path)
		}
	}
}

func pack(t *testing.T, dir, path string) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	check(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), compressor.Close()))
	check(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func unpack(t *testing.T, path string) string {
	packed, err := os.ReadFile(path)
	check(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	dir := t.TempDir()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		check(t, err)
		if name := filepath.Join(dir, header.Name); header.Typeflag == tar.TypeDir {
			check(t, os.MkdirAll(name, 0o700))
		} else {
			data, err := io.ReadAll(archive)
			check(t, errors.Join(err, os.WriteFile(name, data, 0o600)))
		}
	}
}
