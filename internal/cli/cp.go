package cli

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionWork, newCopyCommand) }

func newCopyCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cp SOURCE DESTINATION",
		Short: "Copy a file or directory from a task's sandbox, also an ended one's",
		Long: `Copy a file or directory from a task's sandbox. The source is JOB[/INSTANCE]:PATH,
for the newest task of that instance or of the lowest, or TASK:PATH. If the
destination is a directory, the copy goes into it; - prints a file. It is for
members of the job's role, and works for as long as the node keeps the sandbox.`,
		Example: `  stint cp ml/dev/train:model.pt .
  stint cp ml/dev/sweep/7:results results-7
  stint cp t42:metrics.json - | jq .loss`,
		Args: arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
			source, name, ok := strings.Cut(args[0], ":")
			if !ok || source == "" {
				return usagef("%q is no source; write JOB[/INSTANCE]:PATH or TASK:PATH", args[0])
			}
			request := &stintv1.CopyFilesRequest{Path: name}
			if !strings.Contains(source, "/") {
				request.Task = source
			} else if request.Job, request.Instance, err = findOneInstance(ctx, c, source); err != nil {
				return err
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			// The copy itself is not repeated, so a plain call first finds a server that answers.
			if _, err := c.GetIdentity(ctx, &stintv1.GetIdentityRequest{}); err != nil {
				return err
			}
			stream, err := c.CopyFiles(ctx, request)
			if err != nil {
				return err
			}
			archive, feed := io.Pipe()
			defer archive.Close()
			go func() {
				defer stream.Close()
				response, err := stream.Receive()
				for ; err == nil; response, err = stream.Receive() {
					if _, err := feed.Write(response.Data); err != nil {
						return
					}
				}
				feed.CloseWithError(err)
			}()
			destination := args[1]
			if info, err := os.Stat(destination); destination != "-" && (err == nil && info.IsDir() || strings.HasSuffix(destination, "/")) {
				destination = filepath.Join(destination, path.Base(path.Clean(name)))
			}
			return app.unpack(tar.NewReader(archive), destination)
		}),
	}
}

// unpack writes an archive whose first entry is the destination itself. Whatever
// names and links the archive has, nothing outside the destination is written.
func (a *app) unpack(archive *tar.Reader, destination string) error {
	header, err := archive.Next()
	if err != nil {
		return err
	}
	dir := destination
	switch isFile := header.Typeflag == tar.TypeReg; {
	case destination == "-" && isFile:
		_, err := io.Copy(guardTerminal(a.stdout), archive)
		return err
	case destination == "-":
		return errors.New("that is a directory, which cannot be printed; name a destination for it")
	case isFile:
		// Such as /dev/stdout, which must not be replaced.
		if info, err := os.Stat(destination); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a file; name one, or use - to print", destination)
		}
		dir, header.Name = filepath.Dir(destination), filepath.Base(destination)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if header.Typeflag == tar.TypeReg {
		return unpackEntry(root, header, archive)
	}
	for {
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = unpackEntry(root, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

// unpackEntry replaces what has the entry's name only once the new one is whole.
func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) (err error) {
	mode := fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(header.Name, mode|0o700)
	}
	draft := path.Join(path.Dir(header.Name), ".stint-"+rand.Text())
	defer root.Remove(draft) //nolint:errcheck // it is there only after another error
	if header.Typeflag == tar.TypeSymlink {
		err = root.Symlink(header.Linkname, draft)
	} else {
		var file *os.File
		if file, err = root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Close(), root.Chtimes(draft, header.ModTime, header.ModTime))
	}
	if err != nil {
		return err
	}
	return root.Rename(draft, header.Name)
}
