// Package fetch downloads one of a task's inputs. It runs as a process of its
// own, as the task's account and in its sandbox, so a job can fetch nothing and
// write nothing that its task could not. A file gets its name only once its
// checksum is right.
package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Command is the hidden subcommand of Stint's binary that calls Main.
const Command = "fetch"

// stallTimeout ends a download that receives nothing for so long.
const stallTimeout = time.Minute

// Request is what Main reads, as JSON. It is not passed as arguments, since a
// URL may hold credentials.
type Request struct {
	Download job.Download
	MaxBytes int64
}

// Main fetches the Request on input into the working directory.
func Main(ctx context.Context, input io.Reader) error {
	var request Request
	if err := json.NewDecoder(input).Decode(&request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	return Into(ctx, ".", request)
}

// Into fetches a download into a directory.
func Into(ctx context.Context, dir string, request Request) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing came for %v", stallTimeout)) })
	defer stalled.Stop()

	body, err := open(ctx, request)
	if err != nil {
		return err
	}
	defer body.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return save(root, request, io.TeeReader(body, progress{stalled}))
}

func open(ctx context.Context, request Request) (io.ReadCloser, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, request.Download.URL, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	// The checksum is of the bytes as published, even if they are gzip.
	get.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(get)
	switch {
	case err != nil:
		return nil, withoutURL(err)
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case response.ContentLength > request.MaxBytes:
		err = tooLarge(request)
	default:
		return response.Body, nil
	}
	response.Body.Close()
	return nil, err
}

func save(root *os.Root, request Request, body io.Reader) error {
	download := request.Download
	if err := root.MkdirAll(filepath.Dir(download.Path), 0o755); err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if download.Executable {
		mode = 0o755
	}
	const partial = ".stint-download"
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer root.Remove(partial) //nolint:errcheck // it is gone once renamed
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(body, request.MaxBytes+1))
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if size > request.MaxBytes {
		return tooLarge(request)
	}
	// A job's downloads always have one. The URIs of a Mesos task have none.
	if sum := hex.EncodeToString(hash.Sum(nil)); download.SHA256 != "" && !strings.EqualFold(sum, download.SHA256) {
		return fmt.Errorf("its sha256 is %s, not %s", sum, download.SHA256)
	}
	return root.Rename(partial, download.Path)
}

func tooLarge(request Request) error {
	return fmt.Errorf("it is larger than the limit of %d bytes; state a larger disk in the job's resources", request.MaxBytes)
}

// withoutURL keeps a URL's credentials out of a task's message.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// progress puts off a timer whenever bytes arrive.
type progress struct{ timer *time.Timer }

func (p progress) Write(data []byte) (int, error) {
	p.timer.Reset(stallTimeout)
	return len(data), nil
}
