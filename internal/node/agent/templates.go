package agent

// A task's templates are rendered before it starts, and again whenever endpoints
// that they read change. All that this needs is stored on the node, so the next
// agent carries on, and rewrites a file only if its text has changed meanwhile.
//
// A change is stored last, after the file is written and the signal sent. An
// agent that dies between them does both again, and never neither.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent/render"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

const (
	// templatesDir has a file of storedTemplates for each task that has any.
	templatesDir = "templates"
	// MaxFollowed bounds the jobs that one task's templates ask about.
	MaxFollowed = 64
	// After a rendering comes a pause of renderDuty times its length, within these.
	// The longest is well under the stop delay, in which a proxy must hear of a change.
	renderDuty                        = 10
	leastRenderPause, mostRenderPause = 100 * time.Millisecond, 500 * time.Millisecond
	// retryPause is the time until what has failed, or has not been answered, is tried again.
	retryPause = 5 * time.Second
)

var errUnheard = errors.New("the leader has yet to send the endpoints")

type storedTemplates struct {
	Files   []renderedFile    `cbor:"1,keyasint"`
	Env     [][]byte          `cbor:"2,keyasint"`
	Secrets map[string][]byte `cbor:"3,keyasint,omitempty"`
	// Outdated is set once a change has called for a restart.
	Outdated bool `cbor:"4,keyasint,omitempty"`
}

type renderedFile struct {
	File job.File `cbor:"1,keyasint"`
	// Sum is that of the text in the sandbox.
	Sum [sha256.Size]byte `cbor:"2,keyasint"`

	template *render.Template
}

// templates keeps one task's files up to date, from one goroutine.
type templates struct {
	*Agent
	storedTemplates
	task    *task
	changed signal
	// followed are the jobs that it has asked about.
	followed []string
	unheard  bool
	// spent is the time of the renderings since the last pause.
	spent time.Duration
	// unsignalled are the signals that rewritten files call for; unsaved is set until they are sent.
	unsignalled []job.Signal
	unsaved     bool
}

// prepare takes what the templates need from a launch. Like first and launched,
// it does nothing for a task that has none.
func (ts *templates) prepare(l launch, start runner.Launch) error {
	if ts == nil {
		return nil
	}
	stored := storedTemplates{Secrets: map[string][]byte{}}
	for _, pair := range ts.runner.Environment(start) {
		stored.Env = append(stored.Env, []byte(pair)) // a secret need not be text
	}
	for _, file := range l.Config.Files {
		if file.Template == "" {
			continue
		}
		stored.Files = append(stored.Files, renderedFile{File: file})
		for _, name := range file.TemplateSecrets() {
			if value, ok := l.GetSecrets()[name]; ok {
				stored.Secrets[name] = value
			}
		}
	}
	return ts.parse(stored)
}

func (ts *templates) parse(stored storedTemplates) error {
	own, err := job.ParseKey(ts.task.Job)
	if err != nil {
		return err
	}
	env := map[string]string{}
	for _, pair := range stored.Env {
		name, value, _ := strings.Cut(string(pair), "=")
		env[name] = value
	}
	ts.storedTemplates, ts.changed = stored, make(signal, 1)
	for i := range ts.Files {
		f := &ts.Files[i]
		f.template, err = render.New(f.File, render.Inputs{
			Secrets: stored.Secrets, Env: func(name string) string { return env[name] },
			Endpoints: func(name, port string) ([]render.Endpoint, error) {
				key, err := own.ResolveJob(name)
				if err != nil {
					return nil, err
				} else if key == own && f.File.OnChange == job.Restart {
					return nil, errors.New("each restart changes the job's own endpoints, so restarts would never end; give onChange a signal")
				}
				return ts.endpoints(key.String(), port)
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (ts *templates) endpoints(key, port string) ([]render.Endpoint, error) {
	if !slices.Contains(ts.followed, key) {
		if len(ts.followed) == MaxFollowed {
			return nil, fmt.Errorf("a task may follow at most %d jobs; ask about fewer", MaxFollowed)
		}
		ts.followed = append(ts.followed, key)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	endpoints, known := ts.directory.read(ts.changed, key, port)
	if !known {
		ts.unheard = true // and on, to ask about all of the jobs at once
		ts.unsent.raise()
	}
	return endpoints, nil
}

// render waits for its role's turn, so that however many tasks a role has, their
// templates take one cpu and the memory of one rendering.
func (ts *templates) render(ctx context.Context, f *renderedFile) ([]byte, error) {
	ts.mu.Lock()
	turn := ts.rendering[ts.task.Role()]
	if turn == nil {
		turn = make(chan struct{}, 1)
		ts.rendering[ts.task.Role()] = turn
	}
	ts.mu.Unlock()
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ts.unheard = false
	began := time.Now()
	text, err := f.template.Render()
	ts.spent += time.Since(began)
	if ts.unheard {
		return nil, errUnheard
	}
	return text, err
}

// first returns the texts that the task starts with, by path.
func (ts *templates) first(ctx context.Context) (map[string][]byte, error) {
	if ts == nil {
		return nil, nil
	}
	texts := map[string][]byte{}
	for i := range ts.Files {
		f := &ts.Files[i]
		text, err := ts.render(ctx, f)
		for ; errors.Is(err, errUnheard); text, err = ts.render(ctx, f) {
			select {
			case <-ts.changed:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		if err != nil {
			return nil, err
		}
		texts[f.File.Path], f.Sum = text, sha256.Sum256(text)
	}
	if len(ts.followed) == 0 {
		return texts, nil // nothing that they read can change
	}
	if err := ts.save(); err != nil {
		return nil, fmt.Errorf("%w: %w", runner.ErrNodeFault, err)
	}
	return texts, nil
}

// save need not sync, since the task does not outlive its machine.
func (ts *templates) save() error {
	data, err := cbor.Marshal(ts.storedTemplates)
	if err != nil {
		return err
	}
	path := ts.path(templatesDir, ts.task.ID)
	if err := cmp.Or(os.MkdirAll(ts.path(templatesDir), 0o700), os.WriteFile(path+".new", data, 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// resumeTemplates follows those of the tasks that an earlier agent left running,
// and deletes all others. The caller holds the lock.
func (a *Agent) resumeTemplates(ctx context.Context) {
	entries, _ := os.ReadDir(a.path(templatesDir))
	for _, entry := range entries {
		path := a.path(templatesDir, entry.Name())
		id, _ := state.ParseTaskID(entry.Name())
		t := a.tasks[id]
		if t == nil || t.phase != started {
			_ = os.Remove(path)
			continue
		}
		var stored storedTemplates
		ts := &templates{Agent: a, task: t}
		data, err := os.ReadFile(path)
		if err = cmp.Or(err, cbor.Unmarshal(data, &stored)); err == nil {
			err = ts.parse(stored)
		}
		if err != nil {
			a.remark(t, func(r *remarks) { r.template = "its files are no longer kept up to date; restart it: " + err.Error() })
			continue
		}
		ts.start(ctx)
	}
}

// launched takes in the outcome of the task's start. If the agent is stopping, the
// task may run all the same, and the next agent sees to it.
func (ts *templates) launched(ctx context.Context, err error) {
	if ts == nil {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err == nil && len(ts.followed) > 0:
		ts.start(ctx)
	default:
		ts.discard()
	}
}

// start follows the templates of a task that has started. The caller holds the lock.
func (ts *templates) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	if ts.task.endTemplates = cancel; ts.task.phase == ended {
		cancel()
	}
	ts.workers.Go(func() {
		defer cancel()
		ts.follow(ctx)
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if ts.task.phase == ended {
			ts.discard()
		}
	})
}

// discard forgets the templates of a task that does not run. The caller holds the lock.
func (ts *templates) discard() {
	for _, key := range ts.followed {
		ts.directory.leave(ts.changed, key)
	}
	ts.unsent.raise()
	_ = os.Remove(ts.path(templatesDir, ts.task.ID))
}

func (ts *templates) follow(ctx context.Context) {
	for asked := time.Now(); ctx.Err() == nil; {
		ts.spent = 0
		fault := ts.rewrite(ctx)
		pause := renderPause(ts.spent)
		fault = cmp.Or(fault, ts.notify())
		ts.mu.Lock()
		ts.remark(ts.task, func(r *remarks) {
			if r.template, r.outdated = "", ts.Outdated; fault != nil {
				r.template = "a file keeps its last text: " + fault.Error()
			}
		})
		// The leader passes over a task whose successor has started, which a rollback may bring back.
		if ts.Outdated && time.Since(asked) >= retryPause && len(ts.outbox) == 0 {
			ts.repeatRemarks(ts.task)
			asked = time.Now()
		}
		ts.mu.Unlock()
		var again <-chan time.Time
		if len(ts.unsignalled) > 0 {
			again = time.After(0)
		} else if fault != nil || ts.Outdated {
			again = time.After(retryPause)
		}
		if !sleep(ctx, pause) {
			return
		}
		select {
		case <-ts.changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func renderPause(took time.Duration) time.Duration {
	if took > mostRenderPause {
		return renderDuty * took // no proxy's configuration is so slow, and the agent's time is not the task's
	}
	return min(max(renderDuty*took, leastRenderPause), mostRenderPause)
}

// rewrite replaces the files whose text has changed. One that fails holds up no other.
func (ts *templates) rewrite(ctx context.Context) (fault error) {
	for i := range ts.Files {
		f := &ts.Files[i]
		text, err := ts.render(ctx, f)
		sum := sha256.Sum256(text)
		if errors.Is(err, errUnheard) || errors.Is(err, context.Canceled) || err == nil && sum == f.Sum {
			continue
		} else if err == nil {
			err = ts.runner.ReplaceFile(ts.task.ID, f.File.Path, text, len(f.File.TemplateSecrets()) > 0)
		}
		if err != nil {
			fault = cmp.Or(fault, err)
			continue
		}
		f.Sum, ts.unsaved = sum, true
		if action := f.File.OnChange; action == job.Restart {
			ts.Outdated = true
		} else if action != "" && !slices.Contains(ts.unsignalled, job.Signal(action)) {
			ts.unsignalled = append(ts.unsignalled, job.Signal(action))
		}
	}
	return fault
}

// notify sends the signals that are due, and keeps those for which it is too soon.
func (ts *templates) notify() (fault error) {
	ts.unsignalled = slices.DeleteFunc(ts.unsignalled, func(signal job.Signal) bool {
		err := ts.runner.Reload(ts.task.ID, signal)
		if !errors.Is(err, runner.ErrNotRunning) {
			fault = cmp.Or(fault, err)
		}
		return err == nil
	})
	if ts.unsaved && len(ts.unsignalled) == 0 {
		fault = ts.save()
		ts.unsaved = fault != nil
	}
	return fault
}
