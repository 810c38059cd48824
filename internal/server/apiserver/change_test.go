package apiserver_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestRetryAppliesOnceAndGetsTheSameReply(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := servertest.StartOn(t, replicatest.StartIn(t, dir, engine.DefaultOptions()))
	request := &stintv1.ApplyRequest{RequestId: "1", Documents: servertest.Documents(batch("a/b/c", 1))}
	created := &stintv1.ApplyResponse{Outcomes: []*stintv1.Outcome{{Kind: "batch", Name: "a/b/c", Action: "created", Version: 1}}}
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { want(t, must(c.Apply(t.Context(), request)).GetOutcomes(), created.GetOutcomes()) })
	}
	calls.Wait()
	must(c.ScaleJob(t.Context(), &stintv1.ScaleJobRequest{Job: "a/b/c", Instances: new(int32(3))}))

	must(0, c.Replica.Close())
	wantError(t, errorOf(c.Apply(t.Context(), request)), connect.CodeUnavailable, "does not lead")
	c = servertest.StartOn(t, replicatest.StartIn(t, dir, engine.DefaultOptions()))
	want(t, must(c.Apply(t.Context(), request)).GetOutcomes(), created.GetOutcomes())
	want(t, must(c.GetJob(t.Context(), &stintv1.GetJobRequest{Job: "a/b/c"})).GetJob().GetInstances(), 3)
}

func TestRequestIDBelongsToOneUserAndOneRequest(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	request := &stintv1.ApplyRequest{RequestId: "1", Documents: servertest.Documents(batch("a/b/c", 1))}
	must(c.Apply(t.Context(), request))
	wantError(t, errorOf(c.As("eve").Apply(t.Context(), request)), connect.CodePermissionDenied, "not a member")
	request.Documents = servertest.Documents(batch("a/b/c", 2))
	wantError(t, errorOf(c.Apply(t.Context(), request)), connect.CodeInvalidArgument, "different request")
}

func TestRefusedApplyChangesNothingAndNamesThePlace(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	before := c.Replica.View().Version()
	production := `{"job": {"job": "a/b/d", "kind": "service", "tier": "production", "command": {"shell": "serve"}}}`
	_, err := c.Apply(t.Context(), &stintv1.ApplyRequest{Documents: servertest.Documents(batch("a/b/c", 1), production)})
	wantError(t, err, connect.CodeResourceExhausted, "quota")
	if refused, _ := errors.AsType[*refusal.Error](wire.ToError(err)); refused == nil || refused.Document != 2 || refused.Field != "resources" {
		t.Errorf("refused at %+v", refused)
	}
	want(t, c.Replica.View().Version(), before)
}

func TestEachChangeCommitsWithItsAuditLine(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, withClusterService)
	subscribed := make(chan struct{})
	c.Replica.Lead(func(term *replica.Term) {
		close(subscribed)
		before := term.First()
		for batches, ok := term.Next(); ok; batches, ok = term.Next() {
			for _, batch := range batches {
				if batch.View.JobCount() > before.JobCount() && batch.View.Counters().LastAudit == before.Counters().LastAudit {
					t.Error("an entry created a job and has no audit line")
				}
				before = batch.View
			}
		}
	})
	<-subscribed
	c.Submit(shopRole, batch("shop/b/c", 2))
	c.Submit(shopRole, batch("shop/b/c", 2))
	must(c.As("ann").KillJob(t.Context(), &stintv1.KillJobRequest{Job: "shop/b/c", Instances: "1"}))
	_, _ = stintv1connect.NewClusterServiceClient(c.Connect()).TakeSnapshot(t.Context(), &stintv1.TakeSnapshotRequest{})

	describe := func(r *stintv1.AuditRecord) string {
		return fmt.Sprintf("[%s|%s|%s|%s|%t]", r.GetUser(), r.GetAction(), r.GetTarget(), r.GetDetail(), r.GetTime().IsValid())
	}
	const kill = "[ann|KillJob|shop/b/c|instances 1|true]"
	want(t, listed(c.AuditRecords(t.Context(), &stintv1.ListAuditRecordsRequest{PageSize: 1}), describe),
		"[root|TakeSnapshot|||true] "+kill+" [root|Apply|shop/b/c|batch created|true] [root|Apply|shop|role created|true]")
	want(t, listed(c.AuditRecords(t.Context(), &stintv1.ListAuditRecordsRequest{User: "ann"}), describe), kill)
	want(t, listed(c.AuditRecords(t.Context(), &stintv1.ListAuditRecordsRequest{Search: "KILL"}), describe), kill)
}

func TestLongAuditTrailIsListedNewestFirst(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	const lines = 12_000
	c.Do(func(e *engine.Engine) (err error) {
		for range lines {
			err = errors.Join(err, e.Do(state.Audit{User: "ann"}))
		}
		return err
	})
	next := uint64(lines)
	for record, err := range c.AuditRecords(t.Context(), &stintv1.ListAuditRecordsRequest{PageSize: 1 << 30}) {
		if record.GetSequence() != next {
			t.Fatalf("got %v, %v; want line %d", record, err, next)
		}
		next--
	}
	want(t, next, 0)
}

func TestReadsDoNotWaitForTheEngine(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/c", 1))
	c.Do(func(*engine.Engine) error {
		return errorOf(c.GetJob(t.Context(), &stintv1.GetJobRequest{Job: "a/b/c"}))
	})
}
