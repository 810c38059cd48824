package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// amountText writes one of the API's amounts for people.
func amountText(name string, amount float64) string {
	return resource.Format(name, resource.Amount(math.Round(amount*float64(resource.One))))
}

// amountsText writes amounts as "cpus 0.5, mem 2GiB".
func amountsText(amounts map[string]float64) string {
	var items []string
	for _, name := range resourceNames(amounts) {
		items = append(items, name+" "+amountText(name, amounts[name]))
	}
	return strings.Join(items, ", ")
}

// resourceNames returns the names in any of the sets, the well-known ones first.
func resourceNames(sets ...map[string]float64) []string {
	var names []string
	for _, set := range sets {
		names = slices.AppendSeq(names, maps.Keys(set))
	}
	known := resource.KnownNames()
	slices.SortFunc(names, func(a, b string) int {
		// As an unsigned number, the -1 of an unknown name is the largest.
		return cmp.Or(cmp.Compare(uint(known.Index(a)), uint(known.Index(b))), strings.Compare(a, b))
	})
	return slices.Compact(names)
}

// usageTable shows what is used of each resource that there is.
func usageTable(used, capacity map[string]float64) *table {
	t := newTable("RESOURCE", "RESERVED", "CAPACITY", "")
	for _, name := range resourceNames(capacity, used) {
		t.row(name, amountText(name, used[name]), amountText(name, capacity[name]), bar(used[name], capacity[name]))
	}
	return t
}

const barWidth = 20

// bar draws part of a whole.
func bar(part, whole float64) string {
	filled := barCells(part, whole)
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
}

// barCells gives anything above zero at least one cell.
func barCells(part, whole float64) int {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return max(1, int(math.Round(min(part/whole, 1)*barWidth)))
}

// taskCounts writes counts by state as "2 pending, 3 running".
func taskCounts(tasks map[string]int32) string {
	var items []string
	for state := job.Throttled; state.Valid(); state++ {
		if n := tasks[state.String()]; n > 0 {
			items = append(items, fmt.Sprintf("%d %s", n, strings.ToLower(state.String())))
		}
	}
	return strings.Join(items, ", ")
}

// pairs writes a map as "a=1, b=2".
func pairs[V any](values map[string]V) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		items = append(items, fmt.Sprintf("%s=%v", name, values[name]))
	}
	return strings.Join(items, ", ")
}

// clockTime writes a time in the local zone, or nothing if it is unset.
func clockTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.DateTime)
}

// relativeTime writes "5m ago" or "in 2h", or nothing if the time is unset.
func relativeTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	since := time.Since(t.AsTime())
	if since < -time.Second {
		return "in " + roughly(-since)
	}
	return roughly(max(since, 0)) + " ago"
}

// fullTime writes a time both ways.
func fullTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return clockTime(t) + " (" + relativeTime(t) + ")"
}

func roughly(d time.Duration) string {
	precision := time.Second
	switch {
	case d >= 10*24*time.Hour:
		precision = 24 * time.Hour
	case d >= 10*time.Hour:
		precision = time.Hour
	case d >= 10*time.Minute:
		precision = time.Minute
	}
	return strict.FormatDuration(d.Round(precision))
}

// count writes "1 task" or "2 tasks".
func count[N int | int32 | uint64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// joinText joins the parts that are not empty.
func joinText(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// writeFacts prints labels and values, given in turn, leaving out empty values.
func writeFacts(w io.Writer, labelsAndValues ...string) {
	t := newTable()
	for fact := range slices.Chunk(labelsAndValues, 2) {
		if fact[1] != "" {
			t.row(fact[0], fact[1])
		}
	}
	t.write(w)
}

// writeSection prints a table after an empty line.
func writeSection(w io.Writer, t *table) {
	fmt.Fprintln(w)
	t.write(w)
}
