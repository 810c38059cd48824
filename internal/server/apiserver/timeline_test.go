package apiserver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func limited(key string, instances, cpus, hours int) string {
	return fmt.Sprintf(`{"job": {"job": %q, "kind": "batch", "instances": %d, "resources": {"cpus": %d}, "timeLimit": "%ds", "command": {"shell": "work"}}}`,
		key, instances, cpus, hours*3600)
}

// pictureOf gives each stay with its times in hours from now.
func pictureOf(timeline *stintv1.GetTimelineResponse) (lines []string) {
	hours := func(at *timestamppb.Timestamp) string {
		if at == nil {
			return ""
		}
		return fmt.Sprint(at.AsTime().Sub(timeline.GetNow().AsTime()).Round(time.Hour).Hours())
	}
	for _, node := range timeline.GetNodes() {
		for _, s := range node.GetStays() {
			lines = append(lines, fmt.Sprintf("%s %s-%s %s %s %v", node.GetNode(), hours(s.GetStart()), hours(s.GetEnd()), s.GetKind(), s.GetName(), s.GetAmount()))
		}
	}
	for _, why := range timeline.GetWaiting() {
		lines = append(lines, fmt.Sprintf("%s waits until %s", why.GetJob(), hours(why.GetExpectedStart())))
	}
	return lines
}

func TestTimelineShowsWhatRunsIsHeldIsBookedAndIsExpected(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(limited("a/b/long", 1, 1, 2), limited("a/b/short", 2, 1, 1))
	c.Advance("a/b/long", 1, job.Assigned, running)
	c.Advance("a/b/short", 2, job.Assigned, running)
	c.AddNode("n2", "cpus:1;mem:4096", nil)
	// The second task follows the first without a gap, so the two are one stay.
	c.Submit(limited("a/b/wide", 2, 4, 1), `{"reservation": {"name": "repair", "nodes": ["n2"], "startAfter": "10800s", "duration": "3600s"}}`)

	request := &stintv1.GetTimelineRequest{Span: durationpb.New(8 * time.Hour)}
	onFirst := []string{"n1 0-2 running a/b/long 1", "n1 0-1 running a/b/short 2", "n1 0-2 held a/b/wide 4", "n1 2-4 expected a/b/wide 4"}
	want(t, pictureOf(must(c.GetTimeline(t.Context(), request))), append(onFirst, "n2 3-4 booked repair 1", "a/b/wide waits until 2"))
	request.Job = "a/b/wide"
	want(t, pictureOf(must(c.GetTimeline(t.Context(), request))), append(onFirst, "a/b/wide waits until 2"))
	request.Span = durationpb.New(-time.Hour)
	wantError(t, errorOf(c.GetTimeline(t.Context(), request)), connect.CodeInvalidArgument, "span")
}

func TestTimelineCountsAReservationsTasksInsideIt(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(`{"reservation": {"name": "course", "role": "a", "instances": 1, "resources": {"cpus": 3}, "startAfter": "3600s", "duration": "7200s"}}`)
	c.Submit(strings.Replace(limited("a/b/class", 1, 1, 1), `"kind"`, `"reservation": "course", "kind"`, 1))
	want(t, pictureOf(must(c.GetTimeline(t.Context(), &stintv1.GetTimelineRequest{}))),
		[]string{"n1 1-2 expected a/b/class 1", "n1 1-2 booked course 2", "n1 2-3 booked course 3", "a/b/class waits until 1"})
}

func TestTimelineOfACrowdedNodeKeepsItsSum(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:20;mem:4096", nil)
	for i := range 20 {
		c.Submit(limited(fmt.Sprint("a/b/j", i), 1, 1, 1))
	}
	c.Advance("a/b/j19", 1, job.Assigned, running)
	stays, sum := must(c.GetTimeline(t.Context(), &stintv1.GetTimelineRequest{})).GetNodes()[0].GetStays(), 0.0
	for _, s := range stays {
		if s.GetStart().AsTime().Equal(stays[0].GetStart().AsTime()) {
			sum += s.GetAmount()
		}
	}
	want(t, []any{stays[0].GetName(), stays[0].GetAmount(), sum}, []any{"", 8.0, 20.0})
}
