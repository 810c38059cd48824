package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

func init() { register(sectionShare, newUsageCommand) }

func newUsageCommand(app *app) *cobra.Command {
	request := &stintv1.GetUsageRequest{}
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Report cpu, memory and GPU hours by queue, role or user",
		Long: `Report the cpu, memory and GPU hours that tasks reserved in a period. Borrowed
hours are the part above the queue's guarantee. Preempted hours are the whole runs
of the tasks that were preempted in the period.

A time is a date, a month, a date and time, or how long ago. The period is widened
to whole hours, and does not include --until.`,
		Example: `  stint usage --since 7d
  stint usage --by role,user --queue ml
  stint usage --since 2026-11 --until 2026-12 -o csv > november.csv`,
		Args: arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			report, err := c.GetUsage(ctx, request)
			if err != nil {
				return err
			}
			columns := ownerColumns(request.By)
			if app.format == formatCSV {
				return writeUsageCSV(app.stdout, report, columns)
			}
			return app.print(plain{report}, func(w io.Writer) {
				if len(report.Rows) == 0 {
					app.notef("No usage from %s to %s.", clockTime(report.Since), clockTime(report.Until))
					return
				}
				app.notef("From %s to %s:", clockTime(report.Since), clockTime(report.Until))
				usageReportTable(report, columns).write(w)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&request.By, "by", []string{"queue"}, "a line for each `queue`, role or user, or for several of them together")
	flags.Var(timeFlag{&request.Since}, "since", "when the period begins (default 30 days before it ends)")
	flags.Var(timeFlag{&request.Until}, "until", "when the period ends (default now)")
	flags.StringVar(&request.Queue, "queue", "", "only this queue and those below it")
	flags.StringVar(&request.Role, "role", "", "only this role")
	flags.StringVar(&request.User, "user", "", "only this user")
	flags.VarP(orCSV{&app.format}, "output", "o", "print the result as text, json or csv")
	completeFlag(cmd, "by", "queue", "role", "user")
	completeFlag(cmd, "output", string(formatText), string(formatJSON), string(formatCSV))
	return cmd
}

const formatCSV outputFormat = "csv"

// orCSV is --output where the result is also a spreadsheet.
type orCSV struct{ *outputFormat }

func (f orCSV) Set(text string) error {
	if strings.EqualFold(text, string(formatCSV)) {
		*f.outputFormat = formatCSV
	} else if f.outputFormat.Set(text) != nil {
		return errors.New("use text, json or csv")
	}
	return nil
}

// timeFlag is a moment, in the local zone unless it names one.
type timeFlag struct{ value **timestamppb.Timestamp }

func (f timeFlag) Type() string   { return "time" }
func (f timeFlag) String() string { return clockTime(*f.value) }

func (f timeFlag) Set(text string) error {
	if ago, err := strict.ParseDuration(text); err == nil {
		*f.value = timestamppb.New(time.Now().Add(-ago))
		return nil
	}
	if t, ok := job.ParseTime(text, time.Local, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, "2006-01"); ok {
		*f.value = timestamppb.New(t)
		return nil
	}
	return errors.New(`write it as 2026-11, 2026-11-30, "2026-11-30 14:00" or 2026-11-30T14:00Z, or as how long ago, such as 7d`)
}

type ownerColumn struct {
	name  string
	value func(*stintv1.Usage) string
}

func ownerColumns(by []string) []ownerColumn {
	all := []ownerColumn{{"queue", (*stintv1.Usage).GetQueue}, {"role", (*stintv1.Usage).GetRole}, {"user", (*stintv1.Usage).GetUser}}
	chosen := slices.DeleteFunc(slices.Clone(all), func(c ownerColumn) bool { return !slices.Contains(upper(by), strings.ToUpper(c.name)) })
	if len(chosen) == 0 {
		return all[:1]
	}
	return chosen
}

// usageReportTable has a line for what each owner used, and beneath it lines for
// what was borrowed or preempted.
func usageReportTable(report *stintv1.GetUsageResponse, columns []ownerColumn) *table {
	var headings []string
	for _, column := range columns {
		headings = append(headings, strings.ToUpper(column.name))
	}
	t := newTable(append(headings, "", "CPU HOURS", "MEM GiB HOURS", "GPU HOURS")...)
	add := func(owner []any, usage *stintv1.Usage) {
		line := func(kind string, hours *stintv1.ResourceHours) {
			t.row(append(owner, kind, hoursText(hours.CpuHours), hoursText(hours.MemGibHours), hoursText(hours.GpuHours))...)
			owner = slices.Repeat([]any{" "}, len(columns))
		}
		line("used", usage.Used)
		if borrowed := usage.Borrowed; borrowed.CpuHours+borrowed.MemGibHours+borrowed.GpuHours > 0 {
			line("borrowed", borrowed)
		}
		if usage.Preemptions > 0 {
			line("preempted ("+count(uint64(usage.Preemptions), "task")+")", usage.Preempted)
		}
	}
	for _, row := range report.Rows {
		var owner []any
		for _, column := range columns {
			owner = append(owner, column.value(row))
		}
		add(owner, row)
	}
	if len(report.Rows) > 1 {
		add(append([]any{"(total)"}, slices.Repeat([]any{" "}, len(columns)-1)...), report.Total)
	}
	return t
}

// hoursText keeps two digits of an amount that would otherwise show as none.
func hoursText(hours float64) string {
	if hours == 0 {
		return ""
	}
	decimals := 2
	for scaled := hours * 10; scaled < 1 && decimals < 6; scaled *= 10 {
		decimals++
	}
	return strconv.FormatFloat(hours, 'f', decimals, 64)
}

func writeUsageCSV(w io.Writer, report *stintv1.GetUsageResponse, columns []ownerColumn) error {
	headings := []string{"since", "until"}
	for _, column := range columns {
		headings = append(headings, column.name)
	}
	for _, kind := range []string{"", "borrowed_", "preempted_"} {
		headings = append(headings, kind+"cpu_hours", kind+"mem_gib_hours", kind+"gpu_hours")
	}
	records := [][]string{append(headings, "preemptions")}
	for _, row := range report.Rows {
		record := []string{report.Since.AsTime().Format(time.RFC3339), report.Until.AsTime().Format(time.RFC3339)}
		for _, column := range columns {
			record = append(record, spreadsheetText(column.value(row)))
		}
		for _, hours := range []*stintv1.ResourceHours{row.Used, row.Borrowed, row.Preempted} {
			for _, amount := range []float64{hours.CpuHours, hours.MemGibHours, hours.GpuHours} {
				record = append(record, strconv.FormatFloat(amount, 'f', 6, 64))
			}
		}
		records = append(records, append(record, strconv.FormatInt(row.Preemptions, 10)))
	}
	return csv.NewWriter(w).WriteAll(records)
}

// spreadsheetText keeps a spreadsheet from taking a name for a formula.
func spreadsheetText(text string) string {
	if text = printable(text); strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
