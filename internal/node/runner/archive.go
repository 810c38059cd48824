package runner

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// ErrNoSandbox means that a task never ran here, or that its remains have been removed.
var ErrNoSandbox = errors.New("the task has no sandbox on this node")

// maxArchiveDepth bounds the directories within each other that are copied.
const maxArchiveDepth = 256

// Archive writes a file or directory of a task's sandbox as a tar archive, in
// which it is named ".". The task may be changing it meanwhile.
//
// The agent reads with more rights than the task has, so nothing here leaves the
// sandbox. A symbolic link within the tree is copied as a link, and a file must
// be the task's own, lest a hard link lend it another's.
func (r *Runner) Archive(id, name string, w io.Writer) error {
	if err := checkID(id); err != nil {
		return err
	}
	sandbox, err := r.dir.OpenSandbox(id)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNoSandbox
	} else if err != nil {
		return err
	}
	defer sandbox.Close()
	owner, _ := r.Owner(id)
	// A container has users of its own, and sees its sandbox as a mount, which no hard link can leave.
	_, noContainer := os.Lstat(r.dir.Bundle(id))
	a := archive{sandbox, tar.NewWriter(w), func(uid uint32) bool { return uid == owner || noContainer == nil }}
	if err := a.add(path.Clean(name), ".", 0); err != nil {
		return err
	}
	return a.tar.Close()
}

type archive struct {
	sandbox *os.Root
	tar     *tar.Writer
	owns    func(uid uint32) bool
}

// add writes what is at a path of the sandbox, under a name.
func (a archive) add(source, name string, depth int) error {
	look := a.sandbox.Lstat
	if depth == 0 {
		look = a.sandbox.Stat
	}
	info, err := look(source)
	switch {
	case errors.Is(err, fs.ErrNotExist) && depth > 0:
		return nil // deleted just now
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the sandbox has no %q; copy . for all that it has", source)
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := a.sandbox.Readlink(source)
		if err != nil {
			return err
		}
		return a.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, ModTime: info.ModTime()})
	case !info.Mode().IsRegular() && !info.IsDir() && depth > 0:
		return nil // a socket or a FIFO holds nothing
	case depth > maxArchiveDepth:
		return fmt.Errorf("%.80q lies more than %d directories deep; copy a part of the tree", source, maxArchiveDepth)
	}
	names, err := a.addOpened(source, name)
	slices.Sort(names)
	for _, entry := range names {
		if err == nil {
			err = a.add(path.Join(source, entry), path.Join(name, entry), depth+1)
		}
	}
	return err
}

// addOpened goes by what it has opened, whatever was there before. Of a directory it returns the names.
func (a archive) addOpened(source, name string) (names []string, err error) {
	file, err := a.sandbox.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case !a.owns(statOf(info).Uid):
		return nil, fmt.Errorf("%q belongs to another account than the task's; copy the other files by name", source)
	case info.IsDir():
		if err := a.tar.WriteHeader(header); err != nil {
			return nil, err
		}
		return file.Readdirnames(-1)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is neither a file nor a directory", source)
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := a.tar.WriteHeader(header); err != nil {
		return nil, err
	}
	if _, err = io.CopyN(a.tar, file, header.Size); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%q shrank while it was copied; try again", source)
	}
	return nil, err
}
