package apiserver

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// reader describes one view as one caller may see it.
type reader struct {
	view   *state.State
	caller access.Caller
}

// read returns a reader of a view that has every acknowledged change.
func (s *Server) read(ctx context.Context) (reader, error) {
	view, err := s.config.Replica.Current(ctx)
	return reader{view, CallerFrom(ctx)}, err
}

func (s *Server) readPage(ctx context.Context, request pageRequest) (reader, page, error) {
	p, err := pageOf(request)
	if err != nil {
		return reader{}, p, err
	}
	r, err := s.read(ctx)
	return r, p, err
}

func (s *Server) readJob(ctx context.Context, key string) (reader, *state.Job, error) {
	r, err := s.read(ctx)
	if err != nil {
		return r, nil, err
	}
	j, err := findJob(r.view, key)
	return r, j, err
}

// watchJob shows look a job now, and whenever it or one of its tasks may have changed.
func (s *Server) watchJob(ctx context.Context, key string, look func(reader, *state.Job) (done bool, err error)) error {
	return s.watch(ctx, func(view *state.State) (bool, error) {
		j, err := findJob(view, key)
		if err != nil {
			return false, err
		}
		return look(reader{view, CallerFrom(ctx)}, j)
	})
}

func findJob(view *state.State, text string) (*state.Job, error) {
	key, err := job.ParseKey(text)
	if err != nil {
		return nil, err
	}
	return engine.FindJob(view, key)
}

// seesInside reports whether the caller may know what a job runs.
func (r reader) seesInside(j *state.Job) bool {
	return r.caller.Admin || j != nil && r.caller.RequireJob(r.view, j) == nil
}

// message hides a message about a job from outsiders, as it may quote a command or its output.
func (r reader) message(j *state.Job, text string) string {
	if text == "" || !r.seesInside(j) {
		return ""
	}
	return wire.Text(text)
}

func (r reader) amounts(v resource.Vector) map[string]float64 {
	return wire.FromAmounts(r.view.Names().Quantities(v))
}

// timestamp shows a time of the state by the wall clock, and leaves 0 unset.
func (r reader) timestamp(t state.Time) *timestamppb.Timestamp {
	if t == 0 {
		return nil
	}
	return wallTimestamp(r.view.Wall(t))
}

// wallTimestamp is for a time that is by the wall clock already.
func wallTimestamp(t state.Time) *timestamppb.Timestamp {
	if t == 0 {
		return nil
	}
	return timestamppb.New(t.UTC())
}

func countsByState(counts *state.TaskCounts, wanted func(job.State) bool) map[string]int32 {
	byState := map[string]int32{}
	for s, n := range counts {
		if n > 0 && wanted(job.State(s)) {
			byState[job.State(s).String()] = n
		}
	}
	return byState
}
