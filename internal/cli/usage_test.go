package cli

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func usageOf(user string, used, borrowed, preempted float64) *stintv1.Usage {
	usage := &stintv1.Usage{
		Role: "ml", User: user, Used: &stintv1.ResourceHours{CpuHours: used, MemGibHours: 4 * used},
		Borrowed: &stintv1.ResourceHours{CpuHours: borrowed}, Preempted: &stintv1.ResourceHours{CpuHours: preempted},
	}
	if preempted > 0 {
		usage.Preemptions = 3
	}
	return usage
}

func TestUsageShowsBorrowedAndPreemptedHoursApart(t *testing.T) {
	report := &stintv1.GetUsageResponse{Rows: []*stintv1.Usage{usageOf("ann", 120, 20, 1.5), usageOf("bo", 0.0004, 0, 0)}, Total: usageOf("", 120, 20, 1.5)}
	got := strings.Join(linesOf(usageReportTable(report, ownerColumns([]string{"User", "role"}))), "\n")
	const want = `ROLE     USER                       CPU HOURS  MEM GiB HOURS  GPU HOURS
ml       ann   used                 120.00     480.00         -
               borrowed             20.00      -              -
               preempted (3 tasks)  1.50       -              -
ml       bo    used                 0.00040    0.0016         -
(total)        used                 120.00     480.00         -
               borrowed             20.00      -              -
               preempted (3 tasks)  1.50       -              -`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{"=1+1": ",'=1+1,", "@sum": ",'@sum,", "-1": ",'-1,", `a,"b`: `,"a,""b",`, "a\nb": `,a\nb,`, "a-b": ",a-b,"} {
		var out strings.Builder
		err := writeUsageCSV(&out, &stintv1.GetUsageResponse{Rows: []*stintv1.Usage{usageOf(name, 1, 0, 0)}}, ownerColumns([]string{"user"}))
		if err != nil || !strings.Contains(out.String(), want+"1.000000,4.000000,") {
			t.Errorf("user %q gives %q and %v, want %s in it", name, out.String(), err, want)
		}
	}
}

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Time{
		"2026-11":                   time.Date(2026, 11, 1, 0, 0, 0, 0, time.Local),
		" 2026-11-30 ":              time.Date(2026, 11, 30, 0, 0, 0, 0, time.Local),
		"2026-11-30 14:00":          time.Date(2026, 11, 30, 14, 0, 0, 0, time.Local),
		"2026-11-30t14:00z":         time.Date(2026, 11, 30, 14, 0, 0, 0, time.UTC),
		"2026-11-30T14:00:00+02:00": time.Date(2026, 11, 30, 12, 0, 0, 0, time.UTC),
	} {
		var got *timestamppb.Timestamp
		if err := (timeFlag{&got}).Set(text); err != nil || !got.AsTime().Equal(want) {
			t.Errorf("%q gives %v and %v, want %v", text, got.AsTime(), err, want)
		}
	}
	for _, text := range []string{"11/12/2026", "2026-13", "2026", ""} {
		if err := (timeFlag{new(*timestamppb.Timestamp)}).Set(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
