package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

const (
	squeueFlags = `account/A= all/a array/r array-unique clusters|cluster/M= federation format/o= Format/O= help|usage hide iterate/i= jobs|job/j? json local long/l me
		name/n= noconvert nodelist|node|nodes/w= noheader/h partition|partitions/p= priority/P qos/q= sibling sort/S= start states|state/t= steps/s?
		user|users/u= verbose/v yaml`

	defaultQueueFormat = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	longQueueFormat    = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	startQueueFormat   = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"

	// endedJobsShown is for how long a job that has ended is listed without being asked for by id.
	endedJobsShown = 5 * time.Minute
	// maxForecasts bounds the jobs whose start is worked out, since each costs the servers a trial.
	maxForecasts = 20
)

func (c *command) squeue(ctx context.Context, args []string) error {
	options, rest, err := c.parse(squeueFlags, "", args)
	switch {
	case err != nil:
		return err
	case len(rest) > 0 && !options.Has("jobs") && !options.Has("steps"):
		return fmt.Errorf("%.40q is not an option; name jobs with -j", rest[0])
	case options.Has("steps"):
		return errors.New("--steps is not supported: the cluster keeps no record of steps")
	}
	for _, flag := range []string{"account", "partition", "qos", "states", "sort", "user"} {
		variable := "SQUEUE_" + strings.ToUpper(strings.Replace(flag, "user", "users", 1))
		if value := os.Getenv(variable); value != "" && !options.Has(flag) {
			options = append(options, syntax.Option{Name: flag, Value: value})
		}
	}
	ids, err := parseIDs(append(options.List("jobs"), syntax.SplitList(strings.Join(rest, ","))...))
	if err != nil {
		return err
	}
	return c.iterate(ctx, options, func() error { return c.printQueue(ctx, options, ids) })
}

// iterate prints once, or as often as --iterate says.
func (c *command) iterate(ctx context.Context, options syntax.Options, show func() error) error {
	v := values{Options: options}
	seconds := v.count("iterate", 1)
	for v.err == nil {
		if c.now = time.Now(); (seconds > 0 || options.Has("long")) && !options.Has("noheader") {
			fmt.Fprintln(c.out, c.now.Format("Mon Jan 02 15:04:05 2006"))
		}
		if err := show(); err != nil || seconds == 0 {
			return err
		}
		fmt.Fprintln(c.out)
		v.err = cmp.Or(c.out.Flush(), pause(ctx, time.Duration(seconds)*time.Second))
	}
	return v.err
}

func (c *command) printQueue(ctx context.Context, options syntax.Options, ids []syntax.ID) error {
	format, shown := defaultQueueFormat, activeStates
	if options.Has("start") {
		format, shown = startQueueFormat, 1<<pending
	} else if options.Has("long") {
		format = longQueueFormat
	}
	starts := map[uint64]int64{}
	fields := c.queueFields(starts)
	prefix, columns, err := formatOf(fields, options, "SQUEUE_FORMAT", format, format == defaultQueueFormat)
	if err != nil {
		return err
	}
	states, err := parseStates(options.List("states"), shown)
	if err != nil {
		return err
	}
	matches, err := matcher(options, states)
	if err != nil {
		return err
	}
	request := requestFor(ids)
	if states&^activeStates == 0 && len(ids) == 0 {
		request.EndedSince = c.now.AddDate(1, 0, 0).UnixMilli()
	} else if len(ids) == 0 {
		request.EndedSince = c.now.Add(-endedJobsShown).UnixMilli()
	}
	request.Annotations = notesOf(columns)
	var jobs listing
	if err = c.connect(); err == nil {
		request.Users, err = c.users(ctx, options)
	}
	if err == nil {
		jobs, err = c.list(ctx, request)
	}
	if err != nil {
		return loadFailed("jobs", err)
	}
	if len(ids) == 1 && len(jobs.jobs) == 0 && len(request.Users) == 0 {
		return errNoSuchJob
	}
	all := oneEach(jobs.rows(ids), func(r *row) bool { return options.Has("array") || r.state != pending })
	rows := make([]*row, 0, len(all))
	for i := range all {
		if matches(&all[i]) {
			rows = append(rows, &all[i])
		}
	}
	if options.Has("start") {
		c.forecast(ctx, rows, starts)
	}
	if err := sortQueue(rows, fields, options.List("sort")); err != nil {
		return err
	}
	printRows(c, prefix, columns, !options.Has("noheader"), rows)
	return nil
}

// forecast asks when the first of the waiting jobs should start. Where the cluster does not say, it stays unknown.
func (c *command) forecast(ctx context.Context, rows []*row, starts map[uint64]int64) {
	for _, r := range rows {
		if _, asked := starts[r.GetNumber()]; !asked && r.state == pending && r.reason() == "Resources" && len(starts) < maxForecasts {
			reply, _ := c.api.ExplainJob(ctx, &stintv1.ExplainJobRequest{Job: r.GetJob()})
			starts[r.GetNumber()] = millis(reply.GetExplanation().GetExpectedStart())
		}
	}
}

// sortQueue orders by partition, state and rank, or by fields such as -t,i. Ties stay in order of id.
func sortQueue(rows []*row, fields []field[*row], keys []string) error {
	if len(keys) > 0 {
		return sortRows(rows, fields, keys)
	}
	slices.SortStableFunc(rows, func(a, b *row) int {
		if a.demand == b.demand {
			return cmp.Compare(a.state, b.state)
		}
		return cmp.Or(strings.Compare(a.partition(), b.partition()), cmp.Compare(a.state, b.state),
			cmp.Compare(b.GetPriority(), a.GetPriority()), cmp.Compare(a.GetNice(), b.GetNice()))
	})
	return nil
}

// sortRows orders by the values of fields, each perhaps with - for falling.
func sortRows[Row any](rows []Row, fields []field[Row], keys []string) error {
	for _, key := range slices.Backward(keys) {
		name := strings.TrimLeft(key, "+-#")
		if len(name) > 1 {
			name = strings.ToLower(name)
		}
		columns, err := columnsOf(fields, []syntax.Column{{Field: name}})
		if err != nil {
			return optionError("sort", err)
		}
		slices.SortStableFunc(rows, func(a, b Row) int {
			if key[0] == '-' {
				a, b = b, a
			}
			return compareValues(columns[0].value(a), columns[0].value(b))
		})
	}
	return nil
}

// compareValues orders ids, numbers and durations by size, and the rest as text.
func compareValues(a, b string) int {
	arrayA, indexA, _ := strings.Cut(a, "_")
	arrayB, indexB, _ := strings.Cut(b, "_")
	if strings.Trim(arrayA+arrayB, "0123456789:-") != "" {
		return strings.Compare(a, b)
	}
	return cmp.Or(len(arrayA)-len(arrayB), strings.Compare(arrayA, arrayB), len(indexA)-len(indexB), strings.Compare(indexA, indexB))
}

// queueFields are squeue's, which scontrol shows too. starts has the expected starts that are known.
func (c *command) queueFields(starts map[uint64]int64) []field[*row] {
	type f = field[*row]
	number := func(get func(*row) int) func(*row) string { return func(r *row) string { return strconv.Itoa(get(r)) } }
	noted := func(names, header, note, unset string) f {
		return f{names: names, header: header, noted: true, value: func(r *row) string { return cmp.Or(r.note(note), unset) }}
	}
	start := func(r *row) int64 {
		if r.state == pending && r.GetBegin() > c.now.UnixMilli() {
			return r.GetBegin()
		}
		return cmp.Or(r.started(), starts[r.GetNumber()])
	}
	limited := func(text func(r *row) string) func(*row) string {
		return func(r *row) string {
			if r.GetTimeLimit() == 0 {
				return "UNLIMITED"
			}
			return text(r)
		}
	}
	nodeList := func(r *row) string { return syntax.FoldHosts(r.hosts()) }
	gres := func(r *row) string {
		if r.gpus == 0 {
			return "N/A"
		}
		return "gres:gpu:" + strconv.Itoa(ceilDiv(r.gpus, r.nodes))
	}
	fields := []f{
		{names: "i jobarrayid", header: "JOBID", value: (*row).id},
		{names: "A jobid", header: "JOBID", value: (*row).rawID},
		{names: "F arrayjobid", header: "ARRAY_JOB_ID", value: (*row).arrayID},
		{names: "K arraytaskid", header: "ARRAY_TASK_ID", value: func(r *row) string {
			if !r.ofArray() {
				return "N/A"
			}
			return r.index()
		}},
		{names: "j name", header: "NAME", value: func(r *row) string { return r.name() }},
		{names: "u username", header: "USER", value: func(r *row) string { return r.GetUser() }},
		{names: "U userid", header: "UID", value: func(r *row) string { return c.unixAccount(r.GetUser()).Uid }},
		{names: "G groupid", header: "GROUP", value: func(r *row) string { return c.unixAccount(r.GetUser()).Gid }},
		{names: "g groupname", header: "GROUP", value: func(r *row) string { return strings.SplitN(r.GetJob(), "/", 2)[0] }},
		{names: "a account", header: "ACCOUNT", value: func(r *row) string { return accountOf(r.GetQueue()) }},
		{names: "P partition", header: "PARTITION", value: func(r *row) string { return r.partition() }},
		{names: "q qos", header: "QOS", value: func(r *row) string { return qosOf(r.GetTier()) }},
		{names: "T state", header: "STATE", value: func(r *row) string { return r.state.String() }},
		{names: "t statecompact", header: "ST", value: func(r *row) string { return stateCodes[r.state] }},
		{names: "r reason", header: "REASON", value: (*row).reason},
		{names: "R reasonlist", header: "NODELIST(REASON)", value: func(r *row) string {
			if reason := r.reason(); reason != "None" {
				return "(" + reason + ")"
			}
			return nodeList(r)
		}},
		{names: "N nodelist", header: "NODELIST", value: nodeList},
		{names: "B batchhost", header: "EXEC_HOST", value: func(r *row) string { return cmp.Or(r.batchHost(), "n/a") }},
		{names: "D numnodes", header: "NODES", value: number(func(r *row) int { return r.nodes })},
		{names: "C numcpus", header: "CPUS", value: number(func(r *row) int { return r.cpus })},
		{names: "c mincpus", header: "MIN_CPUS", value: number(func(r *row) int { return ceilDiv(r.cpus, max(r.nodes, 1)) })},
		{names: "numtasks", header: "TASKS", noted: true, value: (*row).taskCount},
		{names: "m minmemory", header: "MIN_MEMORY", noted: true, value: func(r *row) string {
			perCPU, _ := strconv.ParseInt(r.note(noteMemPerCPU), 10, 64)
			return syntax.Size(cmp.Or(perCPU, r.mem/int64(max(r.nodes, 1)))<<10, 'M')
		}},
		{names: "b tres-per-node gres", header: "TRES_PER_NODE", value: gres},
		{names: "tres-alloc tres", header: "TRES_ALLOC", value: func(r *row) string { return tres(r.cpus, r.gpus, r.nodes, r.mem) }},
		{names: "M timeused", header: "TIME", value: func(r *row) string { return syntax.ShortClock(r.elapsed(c.now)) }},
		{names: "l timelimit", header: "TIME_LIMIT", value: limited(func(r *row) string { return syntax.ShortClock(r.timeLimit()) })},
		{names: "L timeleft", header: "TIME_LEFT", value: limited(func(r *row) string { return syntax.ShortClock(r.timeLimit() - r.elapsed(c.now)) })},
		{names: "V submittime", header: "SUBMIT_TIME", value: func(r *row) string { return c.date(r.GetCreated(), "N/A") }},
		{names: "eligibletime", header: "ELIGIBLE_TIME", value: func(r *row) string { return c.date(max(r.GetCreated(), r.GetBegin()), "N/A") }},
		{names: "S starttime", header: "START_TIME", value: func(r *row) string { return c.date(start(r), "N/A") }},
		{names: "e endtime", header: "END_TIME", value: func(r *row) string {
			if r.ended() == 0 && start(r) != 0 && r.GetTimeLimit() != 0 {
				return c.date(start(r)+r.GetTimeLimit(), "")
			}
			return c.date(r.ended(), "N/A")
		}},
		{names: "Q prioritylong", header: "PRIORITY", value: number(func(r *row) int { return int(r.GetPriority()) })},
		{names: "p priority", header: "PRIORITY", value: number(func(r *row) int { return int(r.GetPriority()) })},
		{names: "y nice", header: "NICE", value: number(func(r *row) int { return int(r.GetNice()) })},
		{names: "restartcnt", header: "RESTART_COUNT", value: number(func(r *row) int { return int(r.task.GetRestarts()) })},
		{names: "requeue", header: "REQUEUE", value: func(r *row) string { return map[bool]string{false: "0", true: "1"}[r.GetRerun()] }},
		{names: "exit_code", header: "EXIT_CODE", value: func(r *row) string {
			if code, signal := r.exit(); r.exitIsKnown() {
				return strconv.Itoa(code<<8 | signal)
			}
			return "N/A"
		}},
		{names: "stdout", header: "STDOUT", noted: true, value: func(r *row) string { return r.path(noteStdout) }},
		{names: "stderr", header: "STDERR", noted: true, value: func(r *row) string { return r.path(noteStderr) }},
		{names: "stdin", header: "STDIN", noted: true, value: func(r *row) string { return r.path(noteStdin) }},
		noted("o command", "COMMAND", noteCommand, "(null)"),
		noted("Z workdir", "WORK_DIR", noteDir, "(null)"),
		noted("k comment", "COMMENT", noteComment, "(null)"),
		noted("w wckey", "WCKEY", noteWCKey, "(null)"),
		noted("E dependency", "DEPENDENCY", noteDependency, "(null)"),
		noted("f feature", "FEATURES", noteFeatures, "(null)"),
		noted("n reqnodes", "REQ_NODES", noteNamed, ""),
		noted("x excnodes", "EXC_NODES", noteExcluded, ""),
		noted("cpus-per-task", "CPUS_PER_TASK", noteCPUs, "1"),
	}
	for _, same := range [][3]string{
		{"cluster", "CLUSTER", clusterName}, {"v reservation", "RESERVATION", "(null)"}, {"W licenses", "LICENSES", "(null)"}, {"Y schednodes", "SCHEDNODES", "(null)"},
		{"d mintmpdisk", "MIN_TMP_DISK", "0"}, {"h oversubscribe", "OVER_SUBSCRIBE", "OK"}, {"O contiguous", "CONTIGUOUS", "0"}, {"X corespec", "CORE_SPEC", "N/A"},
		{"z sct", "S:C:T", "*:*:*"}, {"H sockets", "SOCKETS_PER_NODE", "*"}, {"I cores", "CORES_PER_SOCKET", "*"}, {"J threads", "THREADS_PER_CORE", "*"},
		{"tres-per-job", "TRES_PER_JOB", "N/A"}, {"tres-per-task", "TRES_PER_TASK", "N/A"},
	} {
		fields = append(fields, f{names: same[0], header: same[1], value: fixed[*row](same[2])})
	}
	return fields
}

// path returns the name of one of a script's files, filled in as far as it is known.
func (r *row) path(note string) string {
	pattern := r.note(note)
	if note == noteStderr {
		pattern = cmp.Or(pattern, r.note(noteStdout))
	}
	if pattern == "" {
		return os.DevNull
	}
	env := map[string]string{
		"SLURM_JOB_ID": r.rawID(), "SLURM_ARRAY_JOB_ID": r.arrayID(), "SLURM_JOB_NAME": r.name(), "SLURM_JOB_USER": r.GetUser(),
		"SLURMD_NODENAME": cmp.Or(r.batchHost(), "%N"), "SLURM_NODEID": "0", "SLURM_PROCID": "0",
	}
	if r.ofArray() && !r.several() {
		env["SLURM_ARRAY_TASK_ID"] = r.index()
	}
	path := syntax.ExpandPattern(pattern, patternValues(func(name string) string { return env[name] }))
	if strings.HasPrefix(path, "/") {
		return path
	}
	return r.note(noteDir) + "/" + path
}

// unixAccount returns this machine's account of a user's name, or else the numbers of nobody.
func (c *command) unixAccount(name string) *user.User {
	if c.accounts[name] == nil {
		account, err := user.Lookup(name)
		if err != nil {
			account = &user.User{Uid: "65534", Gid: "65534"}
		}
		c.accounts[name] = account
	}
	return c.accounts[name]
}

// notesOf returns the annotations to ask for. Most formats read none, and a long listing is quicker without.
func notesOf[Row any](columns []column[Row]) []string {
	if slices.ContainsFunc(columns, func(c column[Row]) bool { return c.noted }) {
		return allNotes()
	}
	return []string{notePartition}
}
