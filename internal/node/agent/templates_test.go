//go:build linux

package agent

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/agent/render"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

func TestASlowTemplateHoldsUpOnlyItsOwnRoles(t *testing.T) {
	a := &Agent{rendering: map[string]chan struct{}{}}
	run := func(ctx context.Context, role string, meanwhile func()) error {
		template, err := render.New(job.File{Path: "f", Template: `{{env "X"}}`}, render.Inputs{Env: func(string) string { meanwhile(); return "" }})
		must(t, err)
		ts := &templates{Agent: a, task: &task{Assignment: &runner.Assignment{Job: role + "/dev/x"}}}
		_, err = ts.render(ctx, &renderedFile{template: template})
		return err
	}
	must(t, run(t.Context(), "shop", func() {
		must(t, run(t.Context(), "ops", func() {}))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		equal(t, "the role's second waits", errors.Is(run(ctx, "shop", func() {}), context.DeadlineExceeded), true)
	}))
	must(t, run(t.Context(), "shop", func() {}))
}
