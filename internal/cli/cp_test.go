package cli

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestACopyWritesOnlyWholeFilesAndOnlyInItsDestination(t *testing.T) {
	outside := t.TempDir()
	for name, entries := range map[string][]tar.Header{
		"a name that leads out": {{Name: "../file", Typeflag: tar.TypeReg}},
		"a link that leads out": {{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "link/file", Typeflag: tar.TypeReg}},
		"a file cut short":      {{Name: "file", Typeflag: tar.TypeReg, Size: 10}},
	} {
		var data bytes.Buffer
		archive, destination := tar.NewWriter(&data), filepath.Join(outside, "copy")
		for _, header := range append([]tar.Header{{Name: ".", Typeflag: tar.TypeDir}}, entries...) {
			if err := archive.WriteHeader(&header); err != nil {
				t.Fatal(err)
			}
		}
		err := new(app).unpack(tar.NewReader(&data), destination)
		_ = os.Remove(filepath.Join(destination, "link"))
		beside, _ := os.ReadDir(outside)
		within, _ := os.ReadDir(destination)
		if err == nil || len(beside) != 1 || len(within) != 0 {
			t.Errorf("%s gave %v, and left %v and %v", name, err, beside, within)
		}
	}
}
