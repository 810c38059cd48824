package apiserver_test

import (
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestAFloodPushesOnlyItselfOutOfTheAuditTrail(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 1))
	c.Do(func(e *engine.Engine) error {
		err := e.Do(state.Audit{User: "eve", Action: "Exec", Target: "a/b/c"})
		for i := 0; i < 3*state.KeptAuditLines && err == nil; i++ {
			err = e.Do(state.Audit{User: "eve", Action: "CreateSignInCode"})
		}
		return err
	})
	var records []*stintv1.AuditRecord
	for request := (&stintv1.ListAuditRecordsRequest{Search: "a/b/c"}); ; {
		page := must(c.ListAuditRecords(t.Context(), request))
		records = append(records, page.GetRecords()...)
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			break
		}
	}
	if len(records) != 2 || records[0].GetAction() != "Exec" || records[1].GetUser() != "root" {
		t.Errorf("the trail has %v", records)
	}
	view := c.Replica.View()
	for newest := range view.AuditBefore(1 << 40) {
		want(t, newest.Seq, 3*state.KeptAuditLines+2)
		break
	}
	if kept := view.AuditLength(); kept < 80_000 || kept > state.KeptAuditLines {
		t.Errorf("it keeps %d lines", kept)
	}
}
