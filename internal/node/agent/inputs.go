package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/agent/fetch"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/protocol"
)

const (
	// defaultDownloadBytes bounds a task's inputs when its job states no disk.
	defaultDownloadBytes = 10 << 30
)

const defaultProgressInterval = time.Minute

// reportProgress keeps the leader from giving up on a task whose downloads or
// image are slow. Any pull counts, since the task may be waiting for another's;
// each gives up by itself when it stalls.
func (a *Agent) reportProgress(ctx context.Context, t *task) {
	fetched := func() int64 {
		used, _ := a.runner.DiskUse(t.ID)
		return used + a.runner.PulledBytes()
	}
	for before := fetched(); sleep(ctx, cmp.Or(a.config.progressInterval, defaultProgressInterval)); {
		now := fetched()
		a.mu.Lock()
		if now != before && t.phase == preparing {
			a.progressed(t)
		}
		a.mu.Unlock()
		before = now
	}
}

// progressed tells the leader to go on waiting for a task. The caller holds the lock.
func (a *Agent) progressed(t *task) {
	again := t.status
	again.progress = true
	a.outbox = append(a.outbox, again)
	a.unsent.raise()
}

// placeInputs fills a task's sandbox, if there is anything to put in it.
func (a *Agent) placeInputs(ctx context.Context, l launch, account *runner.Account) error {
	files, secrets := slices.Concat(l.Config.Files, l.peerFiles(), l.hostsFile()), map[string][]byte{}
	for _, secret := range l.Config.Secrets {
		if secret.Path != "" {
			secrets[secret.Path] = l.GetSecrets()[secret.Name]
		}
	}
	texts, err := l.templates.first(ctx)
	if err != nil {
		return err
	}
	for i, file := range files {
		if text, rendered := texts[file.Path]; rendered {
			files[i].Content = string(text)
		}
	}
	if l.Config.API != "" {
		// The token dies with the task, so it needs none of the work of erasing a secret.
		files = append(files, job.File{Path: job.ClientFile, Content: string(l.clientFile())})
	}
	if len(files)+len(secrets)+len(l.Config.Downloads) == 0 {
		return nil
	}
	sandbox, err := a.runner.Prepare(l.ID, account)
	if err != nil {
		return err
	}
	// Files go first: until a process of the account has run here, nothing can
	// have changed the sandbox beneath the agent.
	for _, file := range files {
		if len(file.TemplateSecrets()) > 0 {
			secrets[file.Path] = []byte(file.Content)
		} else if err := sandbox.WriteFile(file.Path, strings.NewReader(file.Content), file.Executable); err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
	}
	if err := sandbox.WriteSecrets(secrets); err != nil {
		return err
	}
	for _, file := range files {
		if _, secret := secrets[file.Path]; secret && file.Executable {
			if err := os.Chmod(filepath.Join(sandbox.Dir, file.Path), 0o700); err != nil {
				return err
			}
		}
	}
	for _, download := range l.Config.Downloads {
		if err := a.download(ctx, sandbox, l, download); err != nil {
			return fmt.Errorf("download %s: %w", download.Path, err)
		}
	}
	return nil
}

func (a *Agent) download(ctx context.Context, sandbox *runner.Sandbox, l launch, download job.Download) error {
	used, err := a.runner.DiskUse(l.ID)
	if err != nil {
		return fmt.Errorf("%w: %w", runner.ErrNodeFault, err)
	}
	limit := cmp.Or(l.Config.Resources[resource.Disk].Bytes(), defaultDownloadBytes)
	request, err := json.Marshal(fetch.Request{Download: download, MaxBytes: max(limit-used, 0)})
	if err != nil {
		return err
	}
	var complaint bytes.Buffer
	code, err := sandbox.Run(ctx, runner.Command{
		Argv: []string{runner.Self, fetch.Command}, Env: jobEnvironment(l),
		Stdin: bytes.NewReader(request), Stderr: &limitedWriter{&complaint, protocol.MaxMessage},
	})
	if err != nil || code == 0 {
		return err
	}
	cause := strings.TrimPrefix(strings.TrimSpace(complaint.String()), "stint: ")
	return fmt.Errorf("%s", cmp.Or(cause, fmt.Sprint("the download ended with code ", code)))
}

// limitedWriter drops what would take its buffer past a limit.
type limitedWriter struct {
	buffer *bytes.Buffer
	limit  int
}

func (w *limitedWriter) Write(data []byte) (int, error) {
	w.buffer.Write(data[:min(len(data), w.limit-w.buffer.Len())])
	return len(data), nil
}
