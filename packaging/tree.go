//go:build linux

package main

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tree holds a package's files. Errors in gathering them come out of write.
type tree struct {
	files []file
	err   error
}

type file struct {
	path    string
	mode    fs.FileMode
	content []byte
}

func (t *tree) note(err error) { t.err = errors.Join(t.err, err) }

func (t *tree) add(path string, mode fs.FileMode, content []byte) {
	t.files = append(t.files, file{path, mode, content})
}

// link adds a symbolic link, which is kept as a file whose content is its target.
func (t *tree) link(path, target string) { t.add(path, fs.ModeSymlink, []byte(target)) }

// copy adds the files that match a pattern, under their own names if to ends in a slash.
func (t *tree) copy(from fs.FS, pattern, to string, mode fs.FileMode) {
	matches, _ := fs.Glob(from, pattern)
	if matches == nil {
		t.note(fmt.Errorf("no file matches %s", pattern))
	}
	for _, match := range matches {
		content, err := fs.ReadFile(from, match)
		if t.note(err); strings.HasSuffix(to, "/") {
			t.add(to+filepath.Base(match), mode, content)
		} else {
			t.add(to, mode, content)
		}
	}
}

func (t *tree) copyAll(from fs.FS, to string) {
	t.note(fs.WalkDir(from, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.copy(from, path, to+path, 0o644)
		}
		return err
	}))
}

// inventory returns the sums that `dpkg --verify` reads, and the installed size.
func (t *tree) inventory() (md5sums []byte, kibibytes int) {
	slices.SortFunc(t.files, func(a, b file) int { return strings.Compare(a.path, b.path) })
	var sums bytes.Buffer
	for _, f := range t.files {
		// dpkg keeps the sums of configuration files by itself.
		if !strings.HasPrefix(f.path, "DEBIAN/") && !strings.HasPrefix(f.path, "etc/") && f.mode != fs.ModeSymlink {
			fmt.Fprintf(&sums, "%x  %s\n", md5.Sum(f.content), f.path)
			kibibytes += (len(f.content) + 1023) / 1024
		}
	}
	return sums.Bytes(), kibibytes
}

// write sets every mode and time, so that neither the umask nor the clock counts.
func (t *tree) write(root string, at time.Time) error {
	for _, f := range t.files {
		path := filepath.Join(root, f.path)
		if t.note(os.MkdirAll(filepath.Dir(path), 0o755)); f.mode == fs.ModeSymlink {
			t.note(os.Symlink(string(f.content), path))
		} else {
			t.note(errors.Join(os.WriteFile(path, f.content, f.mode), os.Chmod(path, f.mode)))
		}
	}
	t.note(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o755)
		}
		stamp := unix.NsecToTimeval(at.UnixNano())
		return errors.Join(err, unix.Lutimes(path, []unix.Timeval{stamp, stamp}))
	}))
	return t.err
}
