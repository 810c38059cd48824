package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

const (
	sacctFlags = `account|accounts/A= allclusters/L allocations/X allusers/a array brief/b clusters|cluster/M= completion/c delimiter= duplicates/D endtime/E= federation
		format|fields/o= help|usage/h helpformat|help-fields/e jobs|job/j= json local long/l name= noconvert nodelist/N= noheader/n parsable/p parsable2/P partition/r= qos/q=
		starttime/S= state/s= units= user|uid/u= verbose/v yaml`

	defaultRecordFormat = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
	longRecordFormat    = "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxRSS,MaxRSSNode,AveRSS,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,ReqTRES,AllocTRES"
)

// record is a line of sacct: a job, or the script that it ran. The script's has the use of all of the job's steps.
type record struct {
	*row
	batch bool
}

func (c *command) sacct(ctx context.Context, args []string) error {
	options, rest, err := c.parse(sacctFlags, "", args)
	if err != nil {
		return err
	}
	units := strings.ToUpper(options.Get("units"))
	fields := c.recordFields(units, options.Has("noconvert"))
	switch {
	case len(rest) > 0:
		return fmt.Errorf("%.40q is not an option; name jobs with -j, and separate them by commas", rest[0])
	case len(units) > 1 || strings.Trim(units, "KMGTP") != "":
		return fmt.Errorf("--units: %.20q is not one of K, M, G, T and P", units)
	case options.Has("helpformat"):
		for _, f := range fields {
			fmt.Fprintln(c.out, f.header)
		}
		return nil
	case options.Has("duplicates"):
		c.notef("--duplicates is ignored: only the newest run of a job is shown")
	}
	columns, err := recordColumns(fields, options)
	if err != nil {
		return err
	}
	ids, err := parseIDs(options.List("jobs"))
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(ids, func(id syntax.ID) bool { return id.Step != "" && id.Step != "batch" }); i >= 0 {
		return fmt.Errorf("step %d.%.20s has no record of its own; %[1]d.batch has the use of all the job's steps", ids[i].Number, ids[i].Step)
	}
	states, err := parseStates(options.List("state"), allStates)
	if err != nil {
		return err
	}
	if states.has(running) {
		states |= 1 << completing
	}
	matches, err := matcher(options, states)
	if err != nil {
		return err
	}
	from, to, err := c.period(options, len(ids) > 0)
	if err != nil {
		return err
	}
	jobs, err := c.listRecords(ctx, options, ids, from, notesOf(columns))
	if err != nil {
		return err
	}
	var records []record
	rows := oneEach(jobs.rows(ids), func(r *row) bool {
		return options.Has("array") || r.state != pending && r.state != cancelled || r.GetDropped()
	})
	steps := slices.IndexFunc(ids, func(id syntax.ID) bool { return id.Step == "" }) < 0 && len(ids) > 0
	for i := range rows {
		if r := &rows[i]; matches(r) && (to == 0 || r.GetCreated() <= to) {
			if !steps {
				records = append(records, record{r, false})
			}
			if r.started() != 0 && !options.Has("allocations") {
				records = append(records, record{r, true})
			}
		}
	}
	printRecords(c, options, columns, records)
	if time.UnixMilli(from).Year() > 1970 || options.Has("user") {
		return nil
	}
	// Tools take a job that is missing from the answer for one that has succeeded.
	for _, id := range ids {
		if j, _ := jobs.resolve(syntax.ID{Number: id.Number}); j == nil && id.Number <= jobs.lastNumber {
			return fmt.Errorf("nothing is known of job %d: it is older than the cluster's history, or is no batch job", id.Number)
		}
	}
	return nil
}

func recordColumns(fields []field[record], options syntax.Options) ([]column[record], error) {
	names := options.List("format")
	switch {
	case options.Has("brief"):
		names = append(names, "JobID,State,ExitCode")
	case options.Has("long"):
		names = append(names, longRecordFormat)
	case len(names) == 1 && strings.EqualFold(names[0], "all"):
		names = nil
		for _, f := range fields {
			names = append(names, f.header)
		}
	}
	format, err := syntax.ParseFieldList(cmp.Or(strings.Join(names, ","), os.Getenv("SACCT_FORMAT"), defaultRecordFormat))
	if err != nil {
		return nil, err
	}
	return columnsOf(fields, format)
}

// period returns the times between which a job must have been in the cluster; 0 is no bound.
func (c *command) period(options syntax.Options, byID bool) (from, to int64, err error) {
	v := values{Options: options}
	moment := func(name, unset string) int64 {
		text := cmp.Or(v.Get(name), unset)
		if text == "" {
			return 0
		}
		t, err := syntax.ParseMoment(text, c.now, false)
		v.note(name, err)
		return t.UnixMilli()
	}
	// The end is a whole second, and `now` must cover a job that a server whose clock is ahead has just taken.
	if to = moment("endtime", ""); to >= c.now.Truncate(time.Second).UnixMilli() {
		to = 0
	} else if to != 0 {
		to += 999
	}
	if byID {
		return max(moment("starttime", ""), 0), to, v.err
	}
	from = moment("starttime", "today")
	return from, to, v.err
}

func (c *command) listRecords(ctx context.Context, options syntax.Options, ids []syntax.ID, from int64, notes []string) (jobs listing, err error) {
	request := requestFor(ids)
	request.EndedSince, request.Annotations = from, notes
	if err := c.connect(); err != nil {
		return jobs, err
	}
	if request.Users, err = c.users(ctx, options); err != nil {
		return jobs, err
	}
	if options.Has("allusers") {
		request.Users = nil
	} else if len(request.Users)+len(ids) == 0 {
		identity, err := c.identity(ctx)
		if err != nil {
			return jobs, err
		}
		if !identity.GetAdmin() {
			request.Users = []string{identity.GetUser()}
		}
	}
	return c.list(ctx, request)
}

// recordedState has no COMPLETING, as Slurm's records have none.
func (r record) recordedState() state {
	switch {
	case r.state == completing:
		return running
	case r.batch && r.state.ended() && (r.state == timeout || r.state == preempted || r.state == failed && r.task.GetSignal() != 0):
		return cancelled
	}
	return r.state
}

// use returns the highest peak of memory in KiB, the node that had it, and all processor time.
func (r record) use() (peak int64, node string, cpu time.Duration) {
	for _, task := range r.tasks() {
		if own := int64(task.GetPeakMem() * 1024); own > peak {
			peak, node = own, task.GetNode()
		}
		cpu += time.Duration(task.GetCpuSeconds() * float64(time.Second))
	}
	return peak, node, cpu
}

func (c *command) recordFields(units string, unconverted bool) []field[record] {
	type value = func(record) string
	// split has a value for the job, and one for its script.
	split := func(job, batch value) value {
		return func(r record) string {
			if r.batch {
				return batch(r)
			}
			return job(r)
		}
	}
	none, one := fixed[record](""), fixed[record]("1")
	ofJob := func(v value) value { return split(v, none) }
	size := func(kib int64, from byte) string {
		switch {
		case units != "":
			return syntax.SizeIn(kib, units[0])
		case unconverted || from == 'K': // scripts strip the K and compute
			return syntax.SizeIn(kib, from)
		}
		return syntax.Size(kib, from)
	}
	measured := func(v func(peak int64, node string) string) value {
		return split(none, func(r record) string {
			if peak, node, _ := r.use(); peak > 0 {
				return v(peak, node)
			}
			return ""
		})
	}
	peak := measured(func(peak int64, _ string) string { return size(peak, 'K') })
	cpuUsed := func(r record) string { _, _, cpu := r.use(); return syntax.FineClock(cpu) }
	cpus := func(r record) int {
		if r.batch {
			return ceilDiv(r.cpus, r.nodes)
		}
		return r.cpus
	}
	cpuCount := func(r record) string { return strconv.Itoa(cpus(r)) }
	cpuTime := func(r record) time.Duration { return r.elapsed(c.now) * time.Duration(cpus(r)) }
	nodeCount := split(func(r record) string { return strconv.Itoa(r.nodes) }, one)
	asked := func(r record) string { return "billing=" + cpuCount(r) + "," + tres(r.cpus, r.gpus, r.nodes, r.mem) }
	withStep := func(id func(*row) string) value {
		return split(func(r record) string { return id(r.row) }, func(r record) string { return id(r.row) + ".batch" })
	}
	limit := func(text func(time.Duration) string) value {
		return ofJob(func(r record) string {
			if r.GetTimeLimit() == 0 {
				return "UNLIMITED"
			}
			return text(r.timeLimit())
		})
	}
	var fields []field[record]
	add := func(header string, width int, v value) {
		fields = append(fields, field[record]{names: strings.ToLower(header), header: header, width: width, value: v})
	}
	noted := func(header string, width int, v value) {
		add(header, width, ofJob(v))
		fields[len(fields)-1].noted = true
	}
	add("JobID", -12, withStep((*row).id))
	add("JobIDRaw", -12, withStep((*row).rawID))
	add("JobName", 10, split(func(r record) string { return r.name() }, fixed[record]("batch")))
	add("User", 9, ofJob(func(r record) string { return r.GetUser() }))
	add("UID", 6, ofJob(func(r record) string { return c.unixAccount(r.GetUser()).Uid }))
	add("Group", 9, ofJob(func(r record) string { return strings.SplitN(r.GetJob(), "/", 2)[0] }))
	add("GID", 6, ofJob(func(r record) string { return c.unixAccount(r.GetUser()).Gid }))
	add("Account", 10, func(r record) string { return accountOf(r.GetQueue()) })
	add("Partition", 10, ofJob(func(r record) string { return r.partition() }))
	add("QOS", 10, ofJob(func(r record) string { return qosOf(r.GetTier()) }))
	add("Cluster", 10, fixed[record](clusterName))
	add("State", 10, func(r record) string { return r.recordedState().String() })
	add("Reason", 22, ofJob(func(r record) string { return r.reason() }))
	add("ExitCode", 8, func(r record) string {
		if !r.batch && (r.state == timeout || r.state == cancelled) {
			return "0:0"
		}
		return r.exitText()
	})
	add("DerivedExitCode", 15, ofJob(fixed[record]("0:0")))
	add("Restarts", 8, ofJob(func(r record) string { return fmt.Sprint(r.task.GetRestarts()) }))
	add("Priority", 10, ofJob(func(r record) string { return fmt.Sprint(r.GetPriority()) }))
	add("NodeList", 15, split(func(r record) string { return cmp.Or(syntax.FoldHosts(r.hosts()), "None assigned") }, func(r record) string { return r.batchHost() }))
	add("NNodes", 8, nodeCount)
	add("AllocCPUS", 10, cpuCount)
	add("AllocNodes", 10, nodeCount)
	add("ReqNodes", 8, nodeCount)
	add("NCPUS", 10, cpuCount)
	add("ReqCPUS", 8, cpuCount)
	add("NTasks", 8, split(none, one))
	add("ReqMem", 10, ofJob(func(r record) string { return size(r.mem<<10, 'M') }))
	add("ReqTRES", 10, ofJob(asked))
	add("AllocTRES", 10, split(func(r record) string {
		if r.started() == 0 {
			return ""
		}
		return asked(r)
	}, func(r record) string { return tres(cpus(r), ceilDiv(r.gpus, r.nodes), 1, r.mem/int64(r.nodes)) }))
	add("Submit", 19, func(r record) string { return c.date(r.GetCreated(), "Unknown") })
	add("Eligible", 19, func(r record) string { return c.date(max(r.GetCreated(), r.GetBegin()), "Unknown") })
	add("Start", 19, func(r record) string {
		return c.date(r.started(), map[bool]string{false: "Unknown", true: "None"}[r.state.ended()])
	})
	add("End", 19, func(r record) string { return c.date(r.ended(), "Unknown") })
	add("Elapsed", 10, func(r record) string { return syntax.Clock(r.elapsed(c.now)) })
	add("ElapsedRaw", 10, func(r record) string { return strconv.Itoa(int(r.elapsed(c.now).Seconds())) })
	for _, header := range []string{"Reserved", "Planned"} {
		add(header, 10, ofJob(func(r record) string {
			return syntax.Clock(time.Duration(max(cmp.Or(r.started(), r.ended(), c.now.UnixMilli())-r.GetCreated(), 0)) * time.Millisecond)
		}))
	}
	add("Suspended", 10, fixed[record](syntax.Clock(0)))
	add("Timelimit", 10, limit(syntax.Clock))
	add("TimelimitRaw", 12, limit(func(d time.Duration) string { return strconv.Itoa(ceilDiv(int(d.Seconds()), 60)) }))
	add("CPUTime", 10, func(r record) string { return syntax.Clock(cpuTime(r)) })
	add("CPUTimeRAW", 10, func(r record) string { return strconv.Itoa(int(cpuTime(r).Seconds())) })
	add("TotalCPU", 10, cpuUsed)
	add("AveCPU", 10, split(none, func(r record) string { _, _, cpu := r.use(); return syntax.Clock(cpu) }))
	add("MaxRSS", 10, peak)
	add("AveRSS", 10, peak)
	add("MaxRSSNode", 10, measured(func(_ int64, node string) string { return node }))
	noted("WorkDir", 20, func(r record) string { return r.note(noteDir) })
	noted("Comment", 14, func(r record) string { return r.note(noteComment) })
	noted("WCKey", 10, func(r record) string { return r.note(noteWCKey) })
	noted("Constraints", 19, func(r record) string { return r.note(noteFeatures) })
	noted("StdOut", 20, func(r record) string { return r.path(noteStdout) })
	noted("StdErr", 20, func(r record) string { return r.path(noteStderr) })
	// Slurm too leaves empty what it has not measured.
	for header := range strings.FieldsSeq(`UserCPU SystemCPU MinCPU MinCPUNode MinCPUTask AveCPUFreq MaxRSSTask MaxVMSize MaxVMSizeNode MaxVMSizeTask AveVMSize
		MaxPages MaxPagesNode MaxPagesTask AvePages MaxDiskRead MaxDiskReadNode MaxDiskReadTask AveDiskRead MaxDiskWrite MaxDiskWriteNode MaxDiskWriteTask AveDiskWrite
		ConsumedEnergy ConsumedEnergyRaw TRESUsageInAve TRESUsageInMax TRESUsageInTot TRESUsageOutAve TRESUsageOutMax TRESUsageOutTot
		AdminComment SystemComment AssocID Flags Layout Reservation ReservationId SubmitLine ReqGRES AllocGRES`) {
		add(header, max(len(header), 10), none)
	}
	return fields
}
