package apiserver

import (
	"context"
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
	response.Records, response.NextPageToken = fill(p, r.view.AuditBefore(before), position, func(line state.AuditLine) *stintv1.AuditRecord {
		if !matches(request.GetUser(), line.User) || search != "" && !strings.Contains(strings.ToLower(line.Action+" "+line.Target+" "+line.Detail), search) {
			return nil
		}
		return &stintv1.AuditRecord{Sequence: line.Seq, Time: r.timestamp(line.At), User: line.User, Action: line.Action, Target: line.Target, Detail: line.Detail}
	})
	return response, nil
}
