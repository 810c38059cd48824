package slurm

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

const scontrolFlags = `all/a clusters|cluster/M= details/d federation help|usage/h hide json local oneliner/o quiet/Q verbose/v yaml`

// keyword returns the first of some words that starts as given, in any letter case, or "".
func keyword(given, words string) string {
	for word := range strings.FieldsSeq(words) {
		if given != "" && strings.HasPrefix(word, strings.ToLower(given)) {
			return word
		}
	}
	return ""
}

func (c *command) scontrol(ctx context.Context, args []string) error {
	const verbs = "show update hold uhold release requeue requeuehold write ping version"
	options, words, err := c.parse(scontrolFlags, strings.ReplaceAll(verbs, " ", "|")+" ...", args)
	if err != nil {
		return err
	}
	switch verb := keyword(append(words, "")[0], verbs); verb {
	case "show":
		return c.show(ctx, options, words[1:])
	case "update":
		return c.update(ctx, words[1:])
	case "hold", "uhold", "release", "requeue", "requeuehold":
		return c.steer(ctx, verb, words[1:])
	case "write":
		return c.writeScript(ctx, words[1:])
	case "version":
		fmt.Fprintln(c.out, "slurm", release)
		return nil
	case "ping":
		var status *stintv1.GetStatusResponse
		if err = c.connect(); err == nil {
			status, err = c.api.GetStatus(ctx, &stintv1.GetStatusRequest{})
		}
		fmt.Fprintf(c.out, "Slurmctld(primary) at %s is %s\n", cmp.Or(status.GetLeader(), clusterName), map[bool]string{true: "UP", false: "DOWN"}[err == nil])
		return err
	}
	return fmt.Errorf("%.40q is not supported; use one of %s", append(words, "")[0], strings.ReplaceAll(verbs, " ", ", "))
}

// named returns a row for each job that some words name, and refuses an id that names nothing.
func (c *command) named(ctx context.Context, words []string) ([]row, error) {
	var texts []string
	for _, word := range words {
		if key, value, ok := strings.Cut(word, "="); ok && keyword(key, "jobid") != "" {
			word = value
		}
		texts = append(texts, syntax.SplitList(word)...)
	}
	ids, err := parseIDs(texts)
	if err != nil || len(ids) == 0 {
		return nil, cmp.Or(err, errors.New("name a job by its id"))
	}
	jobs, err := c.list(ctx, requestFor(ids))
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		j, members := jobs.resolve(id)
		known := j != nil && !j.GetDropped() && len(members.Without(j.indices)) == 0
		if jobs.series[id.Number] != nil {
			known = len(jobs.members(id)) >= id.Indices.Len()
		}
		if !known {
			return nil, fmt.Errorf("Invalid job id specified for job %d", id.Number) //nolint:staticcheck // Slurm's words
		}
	}
	rows := slices.DeleteFunc(jobs.rows(ids), func(r row) bool { return r.GetDropped() })
	if len(rows) == 0 {
		return nil, fmt.Errorf("Invalid job id specified for job %d", ids[0].Number) //nolint:staticcheck // Slurm's words
	}
	return mergeRows(rows, jobs, ids, false), nil
}

// steer holds, releases or requeues jobs.
func (c *command) steer(ctx context.Context, verb string, words []string) error {
	rows, err := c.named(ctx, words)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(verb, "requeue") {
		rows = withoutEndedMembers(rows)
	}
	// A job that requeues itself is told to stop at once, and its caller must still hear of the success.
	signal.Ignore(syscall.SIGTERM)
	defer signal.Reset(syscall.SIGTERM)
	return c.forEach(rows, "cannot "+verb+" job", func(r *row) (err error) {
		hold := func(instances string) error {
			_, err := c.api.HoldJob(ctx, &stintv1.HoldJobRequest{Job: r.GetJob(), Instances: instances})
			return err
		}
		switch {
		case verb == "release":
			_, err = c.api.ReleaseJob(ctx, &stintv1.ReleaseJobRequest{Job: r.GetJob(), Instances: r.instances()})
			return err
		case verb == "hold" || verb == "uhold":
			return hold(r.instances())
		case !r.GetRerun():
			return errors.New("Requested operation is presently disabled: it was submitted with --no-requeue, or by srun or salloc") //nolint:staticcheck // Slurm's words
		case verb == "requeuehold" && r.state.ended():
			return errors.New("it has ended, and would start before it could be held; submit it again with --hold")
		case verb == "requeuehold":
			err = hold(ownMember(r))
		}
		if err == nil {
			_, err = c.api.RestartJob(ctx, &stintv1.RestartJobRequest{Job: r.GetJob(), Instances: ownMember(r), All: new(true)})
		}
		return err
	})
}

// ownMember narrows `scontrol requeue $SLURM_JOB_ID` in the last member of an array,
// whose id is the array's own, to that member. The others' work would be lost.
func ownMember(r *row) string {
	if r.members == nil && r.isArray() && os.Getenv("SLURM_JOB_ID") == r.arrayID() {
		return os.Getenv("SLURM_ARRAY_TASK_ID")
	}
	return r.instances()
}

// update reads KEY=VALUE words, of which one names jobs or nodes.
func (c *command) update(ctx context.Context, words []string) error {
	if len(words) > 1 && !strings.Contains(words[0], "=") { // as in `update job 12 ...`
		words = append([]string{words[0] + "=" + words[1]}, words[2:]...)
	}
	var settings syntax.Options
	for _, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if !ok {
			return fmt.Errorf("%.40q is not KEY=VALUE", word)
		}
		if bare := strings.TrimRight(key, "+-"); bare != key { // TimeLimit+=30
			key, value = bare, key[len(bare):]+value
		}
		name := keyword(key, "jobid nodename timelimit arraytaskthrottle nice priority starttime account state reason name jobname comment")
		if name == "" {
			return fmt.Errorf("%.40q cannot be changed; a job's TimeLimit, ArrayTaskThrottle, Nice, Priority, StartTime and Account can, and a node's State", key)
		}
		settings = append(settings, syntax.Option{Name: name, Value: value})
	}
	if settings.Has("nodename") {
		return c.updateNodes(ctx, settings)
	}
	rows, err := c.named(ctx, settings.List("jobid"))
	if err != nil {
		return err
	}
	for _, name := range []string{"name", "jobname", "comment", "reason", "state"} {
		if settings.Has(name) {
			c.notef("%s is ignored: a job keeps the one that it has", name)
		}
	}
	if settings.Last("timelimit", "arraytaskthrottle", "nice", "priority", "starttime", "account").Name == "" {
		return nil
	}
	return c.forEach(withoutEndedMembers(rows), "cannot update job", func(r *row) error {
		if r.members != nil {
			return errors.New("the members of an array share their settings; update the whole array")
		}
		if r.inSeries() && settings.Has("arraytaskthrottle") {
			return errors.New("an array whose members have several nodes keeps the cap that it was submitted with")
		}
		request, err := c.edit(r, settings)
		if err != nil {
			return err
		}
		reply, err := c.api.EditJob(ctx, request)
		if warnings := reply.GetWarnings(); len(warnings) > 0 {
			c.notef("warning: %s", strings.Join(warnings, "; "))
		}
		return err
	})
}

func (c *command) edit(r *row, settings syntax.Options) (*stintv1.EditJobRequest, error) {
	request, v := &stintv1.EditJobRequest{Job: r.GetJob()}, values{Options: settings}
	if text, given := v.Lookup("timelimit"); given {
		bare := strings.TrimLeft(text, "+-")
		limit, err := syntax.ParseTimeLimit(bare)
		if bare != text && err == nil {
			if text[0] == '-' {
				limit = -limit
			}
			if limit += r.timeLimit(); limit <= 0 || r.GetTimeLimit() == 0 {
				err = errors.New("the job has no limit that could be changed by so much; give the whole")
			}
		}
		v.note("timelimit", err)
		request.TimeLimit = durationpb.New(limit)
	}
	if text, given := v.Lookup("starttime"); given {
		begin, err := syntax.ParseMoment(text, c.now, true)
		v.note("starttime", err)
		request.Begin = timestamppb.New(begin)
	}
	for name, into := range map[string]**int32{"arraytaskthrottle": &request.MaxRunning, "nice": &request.Nice, "priority": &request.Priority} {
		if v.Has(name) {
			*into = new(int32(v.count(name, 0)))
		}
	}
	if account, given := v.Lookup("account"); given {
		request.Queue = &account
	}
	return request, v.err
}

// updateNodes cordons for DRAIN, which in Slurm evicts nothing, and drains at once for DOWN.
func (c *command) updateNodes(ctx context.Context, settings syntax.Options) error {
	nodes, err := syntax.ExpandHosts(settings.Get("nodename"))
	request := &stintv1.SetMaintenanceRequest{Nodes: nodes}
	switch keyword(settings.Get("state"), "drain resume idle undrain down") {
	case "drain":
		request.Maintenance = "CORDONED"
	case "down":
		request.Maintenance, request.Timeout = "DRAINING", durationpb.New(time.Second)
	case "":
		err = errors.New("give the nodes a State of DRAIN, DOWN or RESUME")
	default:
		request.Maintenance = "IN_SERVICE"
	}
	if err := cmp.Or(err, c.connect()); err != nil {
		return err
	}
	if settings.Has("reason") {
		c.notef("Reason is ignored: a node keeps none")
	}
	_, err = c.api.SetMaintenance(ctx, request)
	return err
}

func (c *command) writeScript(ctx context.Context, words []string) error {
	if len(words) < 2 || len(words) > 3 || keyword(words[0], "batch_script") == "" {
		return errors.New("use: write batch_script JOB [FILE]")
	}
	rows, err := c.named(ctx, words[1:2])
	if err != nil {
		return err
	}
	reply, err := c.api.GetJob(ctx, &stintv1.GetJobRequest{Job: rows[0].GetJob()})
	files := reply.GetSpec().GetFiles()
	i := slices.IndexFunc(files, func(f *stintv1.InlineFile) bool { return f.GetPath() == scriptFile })
	if err != nil || i < 0 {
		return cmp.Or(err, fmt.Errorf("job %s has no script that you may see", words[1]))
	}
	text := []byte(files[i].GetContent())
	if reply.GetSpec().GetAnnotations()[noteEncoding] != "" {
		if text, err = base64.StdEncoding.DecodeString(string(text)); err != nil {
			return err
		}
	}
	path := append(words, "slurm-"+strconv.FormatUint(rows[0].GetNumber(), 10)+".sh")[2]
	if path == "-" {
		_, err = c.out.Write(text)
	} else if err = os.WriteFile(path, text, 0o666); err == nil {
		fmt.Fprintf(c.out, "batch script for job %s written to %s\n", words[1], path)
	}
	return err
}
