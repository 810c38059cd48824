package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
	// entryBytes is charged for every entry, which so bounds their number too.
	entryBytes = 4096
	// mostPadding bounds what may follow the end of an archive.
	mostPadding = 1 << 20
)

// tree is a root file system being built up from layers. Nobody else can reach
// it meanwhile, so a path that has been resolved within it stays within it.
type tree struct {
	root string
	room func(bytes int64) error
	// fresh holds the paths that the present layer has written, and those above them.
	fresh map[string]bool
}

// apply lays one archive over the tree. It reads to the very end, which is
// where a wrong digest comes to light.
func (t *tree) apply(archive io.Reader) error {
	t.fresh = map[string]bool{}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := t.room(entryBytes + min(max(header.Size, 0), math.MaxInt64-entryBytes)); err != nil {
			return err
		}
		if err := t.add(header, reader); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
	switch _, err := io.CopyN(io.Discard, archive, mostPadding); {
	case err == nil:
		return errors.New("it goes on after the end of its archive")
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

// locate resolves all of a name but its last part, as the container will: with
// absolute links starting from the tree's root.
func (t *tree) locate(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", errors.New(`".." has no place in the names of an image`)
	}
	dir, base := path.Split(path.Clean("/" + name))
	parent, err := securejoin.SecureJoin(t.root, dir)
	return filepath.Join(parent, base), err
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	target, err := t.locate(header.Name)
	if err != nil || target == t.root {
		return err
	}
	dir, base := filepath.Dir(target), filepath.Base(target)
	if base == opaqueWhiteout {
		return t.hideChildren(dir)
	} else if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("a whiteout must name a file")
		}
		return t.hide(filepath.Join(dir, hidden))
	}
	if !slices.Contains([]byte{tar.TypeDir, tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink, tar.TypeLink}, header.Typeflag) {
		return nil // devices and FIFOs are not for an image to bring
	}
	if err := t.makeDirs(dir); err != nil {
		return err
	}
	for p := target; p != t.root; p = filepath.Dir(p) {
		t.fresh[p] = true
	}
	if old, err := os.Lstat(target); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
	}
	return t.create(target, header, content)
}

func (t *tree) create(target string, header *tar.Header, content io.Reader) (err error) {
	switch header.Typeflag {
	case tar.TypeLink:
		source, err := t.locate(header.Linkname)
		if err != nil {
			return err
		}
		return os.Link(source, target)
	case tar.TypeSymlink:
		return errors.Join(os.Symlink(header.Linkname, target), own(target, header))
	case tar.TypeDir:
		err = t.makeDirs(target)
	default:
		var file *os.File
		if file, err = os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, err = io.Copy(file, content)
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		return err
	}
	// Without setuid and setgid.
	mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
	return errors.Join(own(target, header), os.Chmod(target, mode), os.Chtimes(target, header.ModTime, header.ModTime))
}

func own(target string, header *tar.Header) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(target, header.Uid, header.Gid)
}

// makeDirs makes directories that any account can read, whatever the umask.
func (t *tree) makeDirs(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if dir != t.root {
		if err := errors.Join(t.room(entryBytes), t.makeDirs(filepath.Dir(dir))); err != nil {
			return err
		}
	}
	return errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755))
}

// hide deletes what earlier layers put at or beneath a path.
func (t *tree) hide(target string) error {
	if !t.fresh[target] {
		return os.RemoveAll(target)
	}
	return t.hideChildren(target)
}

func (t *tree) hideChildren(dir string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	children, err := os.ReadDir(dir)
	for _, child := range children {
		err = errors.Join(err, t.hide(filepath.Join(dir, child.Name())))
	}
	return err
}
