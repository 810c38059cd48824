package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/sim"
	"github.com/stint-scheduler/stint/internal/sim/report"
	"github.com/stint-scheduler/stint/internal/sim/result"
)

func init() { register(sectionShare, newSimCommand) }

type simFlags struct {
	sim.Input
	ordering       string
	seed           uint64
	events, report string
}

func newSimCommand(app *app) *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:   "sim FILE",
		Short: "Replay a scenario or a trace through the scheduler, without a server",
		Long: `Runs the real scheduler on a virtual clock, to try a change of queues on a workload
before making it. FILE is a scenario, a log in the Standard Workload Format, a pod list of
Alibaba's openb trace, or a job file of Hadoop's load simulator; its content tells which.
The same input gives the same output.`,
		Example: `  stint sim examples/sim/two-teams.yaml --report report.html
  stint sim cluster.swf --ordering fifo
  stint sim sls-jobs.json --nodes sls-nodes.json --queues capacity-scheduler.xml
  stint sim pods.csv --nodes nodes.csv --fill --shuffle 1 --inflate 130`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.File, f.Stdin = args[0], app.stdin
			if err := f.check(cmd); err != nil {
				return err
			}
			return app.simulate(cmd.Context(), &f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Queues, "queues", "", "start with the queue tree in this `file`, in our format or Hadoop's")
	flags.StringVar(&f.Nodes, "nodes", "", "run on the nodes in this `file`: openb, SLS, or a list as in a scenario")
	flags.StringVar(&f.ordering, "ordering", "", "give every queue the ordering of this `name`: default, fifo or fair")
	flags.StringVar(&f.events, "events", "", "write a line of JSON for each task transition to this `file`")
	flags.StringVar(&f.report, "report", "", "write an HTML report with plots to this `file`")
	flags.BoolVar(&f.Fill, "fill", false, "offer openb's pods one at a time; none leaves, and one that does not fit is dropped")
	flags.Uint64Var(&f.seed, "shuffle", 0, "with --fill, shuffle the pods with this `seed`")
	flags.Float64Var(&f.Inflate, "inflate", 0, "with --fill, add pods drawn at random until they ask for this `percent` of the GPUs")
	completeFlag(cmd, "ordering", queue.OrderDefault.String(), queue.OrderFIFO.String(), queue.OrderFair.String())
	return cmd
}

func (f *simFlags) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("ordering") {
		ordering, err := queue.ParseOrdering(f.ordering)
		if err != nil {
			return usagef("--ordering: %v", err)
		}
		f.Ordering = &ordering
	}
	if cmd.Flags().Changed("shuffle") {
		f.Shuffle = &f.seed
	}
	switch inflate := cmd.Flags().Changed("inflate"); {
	case (inflate || f.Shuffle != nil) && !f.Fill:
		return usagef("--shuffle and --inflate go with --fill; add it")
	case inflate && !(f.Inflate > 0):
		return usagef("--inflate takes a percentage above 0, such as 130")
	case f.events != "" && filepath.Clean(f.events) == filepath.Clean(f.report):
		return usagef("--events and --report both name %s; give each its own file", f.events)
	}
	for _, output := range []string{f.events, f.report} {
		written, err := os.Stat(output)
		for _, input := range []string{f.File, f.Nodes, f.Queues} {
			if read, readErr := os.Stat(input); err == nil && readErr == nil && read.Mode().IsRegular() && os.SameFile(read, written) {
				return usagef("%s is an input, and would be overwritten; write to another file", output)
			}
		}
	}
	return nil
}

func (a *app) simulate(ctx context.Context, f *simFlags) (err error) {
	if os.Getenv("GOGC") == "" {
		// A run is short and makes much garbage, so it trades some memory for time.
		defer debug.SetGCPercent(debug.SetGCPercent(300))
	}
	load, warnings, err := sim.Load(f.Input)
	if err != nil {
		return err
	}
	a.warn(warnings)
	// Both files are opened first, so that a wrong path does not cost a long run.
	var options sim.Options
	var page io.Writer
	for _, output := range []struct {
		path string
		into *io.Writer
	}{{f.events, &options.Events}, {f.report, &page}} {
		if output.path == "-" {
			*output.into = a.stdout
		} else if output.path != "" {
			file, createErr := os.Create(output.path)
			if createErr != nil {
				return createErr
			}
			defer func() { err = errors.Join(err, file.Close()) }()
			*output.into = file
		}
	}
	var finish func()
	options.Progress, finish = a.simProgress()
	outcome, err := sim.Run(ctx, load, options)
	if finish(); err != nil {
		return fmt.Errorf("the simulation stopped: %w", err)
	}
	if page != nil {
		if err := report.Write(page, filepath.Base(f.File), outcome); err != nil {
			return err
		}
	}
	refused := outcome.Summary.Refused
	listSome(a.stderr, len(refused), func(i int) {
		a.notef("%s:%d: at %s, %s was refused: %s", f.File, refused[i].Line, result.Seconds(refused[i].T), refused[i].Event, refused[i].Reason)
	})
	if f.events == "-" || f.report == "-" {
		return nil
	}
	return a.print(outcome.Summary, func(w io.Writer) { writeSimSummary(w, &outcome.Summary) })
}

// simProgress draws a bar on a terminal, once a run has lasted long enough to need one.
func (a *app) simProgress() (show func(float64, time.Duration), finish func()) {
	if _, _, live := terminalSize(a.stderr); !live {
		return nil, func() {}
	}
	const interval, cells = 100 * time.Millisecond, 1000
	block, drawn := progress{w: a.stderr}, time.Now()
	show = func(done float64, now time.Duration) {
		if time.Since(drawn) >= interval {
			drawn = time.Now()
			block.show(fmt.Sprintf("%3.0f%%  %s simulated", 100*done, result.Seconds(now.Seconds())), int32(done*cells), cells)
		}
	}
	return show, func() {
		if len(block.shown) > 0 {
			fmt.Fprintf(a.stderr, "\x1b[%dA\r\x1b[J", len(block.shown))
		}
	}
}

func writeSimSummary(w io.Writer, s *result.Summary) {
	facts := newTable()
	for _, fact := range s.Facts() {
		facts.row(fact.Name, fact.Value)
	}
	if len(s.Refused) > 0 {
		facts.row("refused", result.Count(len(s.Refused), "event"))
	}
	facts.write(w)

	fmt.Fprintln(w)
	queues := newTable("QUEUE", "GUARANTEE", "MEAN SHARE", "PLACED", "MEAN WAIT", "LONGEST WAIT", "PREEMPTED")
	for _, q := range s.Queues {
		queues.row(q.Path, fmt.Sprintf("%.1f%%", q.GuaranteedPercent), fmt.Sprintf("%.1f%%", q.SharePercent),
			q.Placed, result.Seconds(q.Wait.Mean), result.Seconds(q.Wait.Max), q.Preemptions)
	}
	queues.write(w)

	section := func(heading string, n int, line func(int)) {
		if n > 0 {
			fmt.Fprintf(w, "\n%s:\n", heading)
			listSome(w, n, line)
		}
	}
	section(result.Count(len(s.Updates), "updated service"), len(s.Updates), func(i int) {
		linef(w, "  %s: %s", s.Updates[i].Job, s.Updates[i].State)
	})
	section(result.Count(len(s.Impossible), "impossible job"), len(s.Impossible), func(i int) {
		linef(w, "  %s: %s", s.Impossible[i].Job, s.Impossible[i].Reason)
	})
	section(result.Count(len(s.Skipped), "skipped job"), len(s.Skipped), func(i int) {
		linef(w, "  %s, line %d: %s", s.Skipped[i].Job, s.Skipped[i].Line, s.Skipped[i].Reason)
	})
}

// listSome writes the first lines of n, and says where the rest are.
func listSome(w io.Writer, n int, line func(i int)) {
	const most = 20
	for i := range min(n, most) {
		line(i)
	}
	if n > most {
		linef(w, "  and %s more, which -o json lists", result.Number(n-most))
	}
}
