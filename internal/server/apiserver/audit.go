package apiserver

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (s *Server) ListAuditRecords(ctx context.Context, request *stintv1.ListAuditRecordsRequest) (*stintv1.ListAuditRecordsResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	before, err := p.number()
	if err != nil {
		return nil, err
	}
	if end := r.view.Counters().LastAudit + 1; before == 0 || before > end {
		before = end
	}
	search := strings.ToLower(request.GetSearch())
	position := func(line state.AuditLine) string { return strconv.FormatUint(line.Seq, 10) }
	response := new(stintv1.ListAuditRecordsResponse)
	response.Records, response.NextPageToken = fill(p, auditBefore(r.view, before), position, func(line state.AuditLine) *stintv1.AuditRecord {
		if !matches(request.GetUser(), line.User) || search != "" && !strings.Contains(strings.ToLower(line.Action+" "+line.Target+" "+line.Detail), search) {
			return nil
		}
		return &stintv1.AuditRecord{Sequence: line.Seq, Time: r.timestamp(line.At), User: line.User, Action: line.Action, Target: line.Target, Detail: line.Detail}
	})
	return response, nil
}

// auditBefore yields the lines numbered below before, newest first. The trail
// reads only forwards, so it is taken a stretch at a time.
func auditBefore(view *state.State, before uint64) iter.Seq[state.AuditLine] {
	return func(yield func(state.AuditLine) bool) {
		for {
			var stretch []state.AuditLine
			for line := range view.AuditLines(before - min(before, maxPageSize)) {
				if line.Seq >= before {
					break
				}
				stretch = append(stretch, line)
			}
			if len(stretch) == 0 {
				return
			}
			for _, line := range slices.Backward(stretch) {
				if !yield(line) {
					return
				}
			}
			before = stretch[0].Seq
		}
	}
}
