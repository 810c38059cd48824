package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func (c *command) show(ctx context.Context, options syntax.Options, words []string) error {
	const things = "jobids jobs nodenames nodes partitionnames partitions hostnames hostlist hostlistsorted config reservations"
	thing, name, joined := strings.Cut(append(words, "")[0], "=")
	if !joined && len(words) > 1 {
		name = strings.Join(words[1:], ",")
	}
	switch found := keyword(thing, things); found {
	case "jobids", "jobs":
		return c.showJobs(ctx, options, name)
	case "nodenames", "nodes":
		return c.showNodes(ctx, options, name)
	case "partitionnames", "partitions":
		return c.showPartitions(ctx, options, name)
	case "hostnames", "hostlist", "hostlistsorted":
		return c.showHosts(found, name)
	case "config":
		return c.showConfig(ctx)
	case "reservations":
		return c.showReservations(ctx, options, name)
	}
	return fmt.Errorf("%.40q cannot be shown; use job, node, partition, hostnames, hostlist, reservation or config", thing)
}

// printBlock writes the lines of one thing, and an empty one after them.
func (c *command) printBlock(options syntax.Options, lines ...string) {
	separator, end := "\n   ", "\n\n"
	if options.Has("oneliner") {
		separator, end = " ", "\n"
	}
	for i, line := range lines {
		lines[i] = printable(line)
	}
	fmt.Fprint(c.out, strings.Join(lines, separator), end)
}

func (c *command) showHosts(style, list string) (err error) {
	if strings.Contains(list, "/") {
		if list, err = readFile(list, maxListFileBytes); err != nil {
			return err
		}
	}
	hosts, err := syntax.ExpandHosts(cmp.Or(list, os.Getenv("SLURM_JOB_NODELIST")))
	if err != nil || len(hosts) == 0 {
		return cmp.Or(err, fmt.Errorf("the list of hosts is empty; give one, as in `scontrol show %s n[1-4]`", style))
	}
	switch style {
	case "hostnames":
		fmt.Fprintln(c.out, strings.Join(hosts, "\n"))
		return nil
	case "hostlistsorted":
		slices.SortFunc(hosts, syntax.CompareHosts)
	}
	fmt.Fprintln(c.out, syntax.FoldHosts(hosts))
	return nil
}

func (c *command) showJobs(ctx context.Context, options syntax.Options, list string) error {
	ids, err := parseIDs(syntax.SplitList(list))
	if err != nil {
		return err
	}
	request := requestFor(ids)
	if request.Annotations = allNotes(); len(ids) == 0 {
		request.EndedSince = c.now.Add(-endedJobsShown).UnixMilli()
	}
	jobs, err := c.list(ctx, request)
	if err != nil {
		return loadFailed("jobs", err)
	}
	rows := oneEach(jobs.rows(ids), func(r *row) bool { return r.state != pending })
	if len(rows) == 0 && len(ids) > 0 {
		return errNoSuchJob
	} else if len(rows) == 0 {
		fmt.Fprintln(c.out, "No jobs in the system")
	}
	fields := map[string]func(*row) string{}
	for _, f := range c.queueFields(nil) {
		for name := range strings.FieldsSeq(f.names) {
			fields[name] = f.value
		}
	}
	for i := range rows {
		c.printBlock(options, c.jobLines(&rows[i], fields)...)
	}
	return nil
}

// jobLines fills in squeue's fields by their names, and a few that scontrol writes otherwise.
func (c *command) jobLines(r *row, fields map[string]func(*row) string) []string {
	own := map[string]string{
		"exit": r.exitText(), "runtime": syntax.Clock(r.elapsed(c.now)), "limit": durationOr(r.timeLimit(), syntax.Clock, "UNLIMITED"),
		"nodelist": orNull(syntax.FoldHosts(r.hosts())), "reqnodes": orNull(r.note(noteNamed)), "excnodes": orNull(r.note(noteExcluded)),
		"array": "", "batch": "0", "memper": "Node",
	}
	if r.ofArray() {
		if own["array"] = " ArrayJobId=" + r.arrayID() + " ArrayTaskId=" + r.index(); r.GetMaxRunning() > 0 {
			own["array"] += fmt.Sprint(" ArrayTaskThrottle=", r.GetMaxRunning())
		}
	}
	if r.note(noteMemPerCPU) != "" {
		own["memper"] = "CPU"
	}
	if r.note(noteStdout) != "" {
		own["batch"] = "1"
	}
	var lines []string
	add := func(shown bool, templates ...string) {
		for _, template := range templates {
			if shown {
				lines = append(lines, os.Expand(template, func(name string) string {
					if value, ok := own[name]; ok {
						return value
					}
					if value := fields[name](r); value != "N/A" || !strings.HasSuffix(name, "time") {
						return value
					}
					return "Unknown"
				}))
			}
		}
	}
	add(true, "JobId=$jobid$array JobName=$name", "UserId=$username($userid) GroupId=$groupname($groupid) MCS_label=N/A",
		"Priority=$prioritylong Nice=$nice Account=$account QOS=$qos", "JobState=$state Reason=$reason Dependency=$dependency",
		"Requeue=$requeue Restarts=$restartcnt BatchFlag=$batch Reboot=0 ExitCode=$exit", "RunTime=$runtime TimeLimit=$limit TimeMin=N/A",
		"SubmitTime=$submittime EligibleTime=$eligibletime", "StartTime=$starttime EndTime=$endtime Deadline=N/A", "Partition=$partition",
		"ReqNodeList=$reqnodes ExcNodeList=$excnodes", "NodeList=$nodelist")
	add(r.batchHost() != "", "BatchHost=$batchhost")
	add(true, "NumNodes=$numnodes NumCPUs=$numcpus NumTasks=$numtasks CPUs/Task=${cpus-per-task} ReqB:S:C:T=0:0:*:*", "TRES=$tres,billing=$numcpus",
		"MinCPUsNode=$mincpus MinMemory$memper=$minmemory MinTmpDiskNode=0", "Features=$feature", "Command=$command", "WorkDir=$workdir")
	add(r.note(noteComment) != "", "Comment=$comment")
	add(r.note(noteStdout) != "", "StdErr=$stderr", "StdIn=$stdin", "StdOut=$stdout")
	add(r.gpus > 0, "TresPerNode=$gres")
	return append(lines, "StintJob="+r.GetJob())
}

func (c *command) showNodes(ctx context.Context, options syntax.Options, list string) error {
	names, err := syntax.ExpandHosts(list)
	if err := cmp.Or(err, c.connect()); err != nil {
		return err
	}
	shown := 0
	for n, err := range c.api.Nodes(ctx, &stintv1.ListNodesRequest{Names: names, PageSize: 5000}) {
		if err != nil {
			return loadFailed("node", err)
		}
		state := "IDLE"
		if usedCPUs(n) >= amount(n, resource.CPUs) {
			state = "ALLOCATED"
		} else if n.GetTasks() > 0 {
			state = "MIXED"
		}
		if !n.GetConnected() {
			state = "DOWN+NOT_RESPONDING"
		} else if nodeReason(n) != "none" {
			state += "+DRAIN"
		}
		resources := func(of func(*stintv1.Node, string) int) string {
			return strings.TrimSuffix(tres(of(n, resource.CPUs), of(n, resource.GPUs), 1, int64(of(n, resource.Mem))), ",node=1")
		}
		cpus, mem := amount(n, resource.CPUs), amount(n, resource.Mem)
		c.printBlock(options,
			fmt.Sprintf("NodeName=%s Arch=%s CoresPerSocket=1", n.GetName(), n.GetAttributes()["arch"]),
			fmt.Sprintf("CPUAlloc=%d CPUEfctv=%d CPUTot=%[2]d CPULoad=N/A", usedCPUs(n), cpus),
			"AvailableFeatures="+featuresOf(n), "ActiveFeatures="+featuresOf(n), "Gres="+gresOf(n, amount(n, resource.GPUs)),
			fmt.Sprintf("NodeAddr=%s NodeHostName=%s Version=%s", n.GetAddress(), n.GetName(), release),
			fmt.Sprintf("RealMemory=%d AllocMem=%d FreeMem=%d Sockets=%d Boards=1", mem, used(n, resource.Mem), mem-used(n, resource.Mem), cpus),
			fmt.Sprintf("State=%s ThreadsPerCore=1 TmpDisk=%d Weight=1 Owner=N/A MCS_label=N/A", state, amount(n, resource.Disk)),
			"Partitions="+partitionOf(n.GetPool()), "CfgTRES="+resources(amount), "AllocTRES="+strings.TrimPrefix(resources(used), "cpu=0"))
		shown++
	}
	if shown < len(names) {
		return verbatim("Node " + list + " not found")
	}
	return nil
}

func (c *command) showPartitions(ctx context.Context, options syntax.Options, list string) error {
	partitions, err := c.partitions(ctx, syntax.SplitList(list))
	if err != nil {
		return loadFailed("partitions", err)
	}
	if len(partitions) == 0 {
		return verbatim("Partition " + list + " not found")
	}
	for _, p := range partitions {
		var cpus, gpus, mem int
		for _, n := range p.nodes {
			cpus, gpus, mem = cpus+amount(n, resource.CPUs), gpus+amount(n, resource.GPUs), mem+amount(n, resource.Mem)
		}
		c.printBlock(options, "PartitionName="+p.name, "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
			fmt.Sprintf("AllocNodes=ALL Default=%s QoS=N/A", map[bool]string{true: "YES", false: "NO"}[p.isDefault]),
			fmt.Sprintf("DefaultTime=%s DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO", p.defaultTime(syntax.Clock, "NONE")),
			fmt.Sprintf("MaxNodes=UNLIMITED MaxTime=%s MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED", p.maxTime(syntax.Clock, "UNLIMITED")),
			"Nodes="+orNull(hostList(p.nodes)), "PriorityJobFactor=1 PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO", "OverTimeLimit=NONE PreemptMode=REQUEUE",
			fmt.Sprintf("State=UP TotalCPUs=%d TotalNodes=%d SelectTypeParameters=NONE", cpus, len(p.nodes)),
			"DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED", "TRES="+tres(cpus, gpus, len(p.nodes), int64(mem)))
	}
	return nil
}

func (c *command) showReservations(ctx context.Context, options syntax.Options, name string) error {
	if err := c.connect(); err != nil {
		return err
	}
	shown := false
	for request, more := new(stintv1.ListReservationsRequest), true; more; more = request.PageToken != "" {
		page, err := c.api.ListReservations(ctx, request)
		if err != nil {
			return err
		}
		for _, r := range page.GetReservations() {
			if name != "" && name != r.GetSpec().GetName() {
				continue
			}
			nodes := slices.SortedFunc(maps.Keys(r.GetNodes()), syntax.CompareHosts)
			c.printBlock(options,
				fmt.Sprintf("ReservationName=%s StartTime=%s EndTime=%s Duration=%s", r.GetSpec().GetName(),
					c.date(millis(r.GetStart()), "Unknown"), c.date(millis(r.GetEnd()), "Unknown"), syntax.Clock(r.GetSpec().GetDuration().AsDuration())),
				fmt.Sprintf("Nodes=%s NodeCnt=%d PartitionName=%s", orNull(syntax.FoldHosts(nodes)), len(nodes), partitionOf(r.GetSpec().GetPool())),
				fmt.Sprintf("Groups=%s State=%s", orNull(r.GetSpec().GetRole()), map[bool]string{true: "ACTIVE", false: "INACTIVE"}[r.GetInForce()]))
			shown = true
		}
		request.PageToken = page.GetNextPageToken()
	}
	if !shown && name != "" {
		return verbatim("Reservation " + name + " not found")
	} else if !shown {
		fmt.Fprintln(c.out, "No reservations in the system")
	}
	return nil
}

// showConfig has the settings that tools read.
func (c *command) showConfig(ctx context.Context) error {
	if err := c.connect(); err != nil {
		return err
	}
	status, err := c.api.GetStatus(ctx, &stintv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	fmt.Fprintln(c.out, "Configuration data as of", c.date(c.now.UnixMilli(), ""))
	for _, setting := range [][2]any{
		{"AccountingStorageType", "accounting_storage/slurmdbd"}, {"AcctGatherNodeFreq", "0 sec"}, {"ClusterName", clusterName}, {"DefMemPerNode", "UNLIMITED"},
		{"GresTypes", "gpu"}, {"JobRequeue", 1}, {"KillWait", "30 sec"}, {"MaxArraySize", job.MaxInstances}, {"MaxMemPerNode", "UNLIMITED"},
		{"MinJobAge", fmt.Sprint(endedJobsShown.Seconds(), " sec")}, {"MpiDefault", "pmi2"}, {"PreemptMode", "REQUEUE"}, {"SchedulerTimeSlice", "1 sec"},
		{"SchedulerType", "sched/backfill"}, {"SelectType", "select/cons_tres"}, {"SLURM_VERSION", release}, {"SlurmctldHost[0]", status.GetLeader()},
		{"StintVersion", status.GetVersion()},
	} {
		fmt.Fprintf(c.out, "%-23s = %v\n", setting[0], setting[1])
	}
	return nil
}
