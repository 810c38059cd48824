package cli

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func TestWhySaysAReasonOnceAndNoStartInThePast(t *testing.T) {
	var out strings.Builder
	now := time.Now()
	writeExplanation(&out, &stintv1.Explanation{
		Causes: []*stintv1.Cause{{
			Message: "the nodes that could take it are short of cpus (asks 4, in use 8, they have 8)",
			Nodes:   []*stintv1.NodeCount{{Reason: "short of cpus", Count: 2}, {Reason: "draining", Count: 1}},
		}},
		EarliestStart: timestamppb.New(now), ExpectedStart: timestamppb.New(now.Add(time.Hour)), LatestStart: timestamppb.New(now.Add(2 * time.Hour)),
	})
	if text := out.String(); strings.Count(text, "short of cpus") != 1 || !strings.Contains(text, "1 node: draining") || !strings.Contains(text, "between now and ") {
		t.Error(text)
	}
}
