package inside

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/agent/fetch"
)

// source is where a URI leads, and what becomes of it.
type source struct {
	// local is a path of the node, or empty for a download.
	local, name string
	extract     bool
}

func sourceOf(uri schema.URI) (s source, err error) {
	address, err := url.Parse(uri.Value)
	switch {
	case path.IsAbs(uri.Value):
		s.local, address = uri.Value, &url.URL{Path: uri.Value}
	case err == nil && address.Scheme == "file" && path.IsAbs(address.Path):
		s.local = address.Path
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return s, errors.New("a URI must be an http or https address, or an absolute path on the node")
	}
	s.name, s.extract = cmp.Or(uri.OutputFile, path.Base(address.Path)), !uri.Executable && (uri.Extract == nil || *uri.Extract)
	if !filepath.IsLocal(s.name) || path.Clean(s.name) == "." {
		return s, errors.New("a URI must end in a file's name, or have an output_file within the sandbox")
	} else if s.extract && hasSuffix(s.name, ".tar.xz", ".txz") {
		return s, errors.New("an archive in xz cannot be extracted; use gzip, or set extract to false and unpack it in the command")
	}
	return s, nil
}

func hasSuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// CheckURIs refuses what Fetch would.
func CheckURIs(uris []schema.URI) error {
	if len(uris) > job.MaxInputs {
		return fmt.Errorf("the command has %d URIs; give up to %d", len(uris), job.MaxInputs)
	}
	for _, uri := range uris {
		if _, err := sourceOf(uri); err != nil {
			return err
		}
	}
	return nil
}

// Fetch puts a command's URIs into the sandbox. It runs as the task, and so within its rights and its disk.
func Fetch(ctx context.Context) error {
	var command schema.CommandInfo
	if err := readFile(FetchFile, &command); err != nil {
		return err
	}
	return fetchAll(ctx, sandbox(), command.URIs)
}

func fetchAll(ctx context.Context, dir string, uris []schema.URI) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, uri := range uris {
		s, err := sourceOf(uri)
		switch {
		case err != nil:
		case s.local != "":
			err = copyIn(root, s, uri.Executable)
		default:
			err = fetch.Into(ctx, dir, fetch.Request{Download: job.Download{URL: uri.Value, Path: s.name, Executable: uri.Executable}, MaxBytes: math.MaxInt64 - 1})
		}
		if err == nil && s.extract {
			err = extract(root, s.name)
		}
		if err != nil {
			return fmt.Errorf("fetch %s: %w", s.name, err)
		}
	}
	return nil
}

func copyIn(root *os.Root, s source, executable bool) error {
	file, err := os.Open(s.local)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if executable {
		return writeFile(root, s.name, 0o755, file)
	}
	return writeFile(root, s.name, info.Mode(), file)
}

func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	_ = root.Remove(name) // a later entry replaces an earlier
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm()|0o400)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

// extract unpacks a file into the top of the sandbox, if its name says that it is an archive.
func extract(root *os.Root, name string) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	switch {
	case hasSuffix(name, ".zip"):
		return extractZip(root, file)
	case hasSuffix(name, ".tar.bz2", ".tbz2"):
		content = bzip2.NewReader(file)
	case hasSuffix(name, ".gz", ".tgz"):
		if content, err = gzip.NewReader(file); err != nil {
			return err
		} else if !hasSuffix(name, ".tar.gz", ".tgz") {
			return writeFile(root, strings.TrimSuffix(name, ".gz"), 0o644, content)
		}
	case !hasSuffix(name, ".tar"):
		return nil
	}
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case header.Typeflag == tar.TypeLink:
			err = root.Link(path.Clean(header.Linkname), path.Clean(header.Name))
		case header.Typeflag != tar.TypeXGlobalHeader:
			err = extractEntry(root, header.Name, header.FileInfo().Mode(), header.Linkname, archive)
		}
		if err != nil {
			return err
		}
	}
}

func extractZip(root *os.Root, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	for i := 0; err == nil && i < len(archive.File); i++ {
		entry := archive.File[i]
		var content io.ReadCloser
		if content, err = entry.Open(); err != nil {
			break
		}
		var target []byte
		if entry.Mode()&fs.ModeSymlink != 0 {
			target, err = io.ReadAll(io.LimitReader(content, 4096))
		}
		err = cmp.Or(err, extractEntry(root, entry.Name, entry.Mode(), string(target), content), content.Close())
	}
	return err
}

// extractEntry passes over devices and the like. The root refuses a name that leads out of the sandbox.
func extractEntry(root *os.Root, name string, mode fs.FileMode, target string, content io.Reader) error {
	switch name = path.Clean(strings.TrimLeft(name, "/")); {
	case mode.IsDir():
		return root.MkdirAll(name, mode.Perm()|0o700)
	case mode&fs.ModeSymlink != 0:
		_ = root.Remove(name)
		return cmp.Or(root.MkdirAll(path.Dir(name), 0o755), root.Symlink(target, name))
	case mode.IsRegular():
		return writeFile(root, name, mode, content)
	}
	return nil
}
