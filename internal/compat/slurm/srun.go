package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/step"
)

const (
	// scriptPatience is how long the steps of a script outlast an outage of the servers.
	scriptPatience = 7 * 24 * time.Hour
	// stepGrace is the time from SIGTERM to SIGKILL at a step's own time limit.
	stepGrace = 30 * time.Second
)

func (c *command) srun(ctx context.Context, args []string) error {
	known := jobFlags(srunFlags)
	options, args, err := syntax.Parse(known, args)
	if err != nil {
		return err
	}
	id := cmp.Or(options.Get("jobid"), os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID"))
	if id == "" {
		options = append(optionsFromEnvironment("SLURM_", known), options...)
	}
	if err := cmp.Or(c.answerAboutItself(options, "COMMAND [ARGUMENT...]", known), c.judge(options)); err != nil {
		return err
	}
	switch i := slices.Index(args, ":"); {
	case len(args) == 0:
		return errors.New("no command was given to run")
	case i == 0 || i > 0 && i+1 < len(args) && strings.HasPrefix(args[i+1], "-"):
		return syntax.ErrHeterogeneous
	case strings.HasPrefix(options.Get("mpi"), "pmix"):
		c.notef("--mpi=%.20s is served by PMI-1 only; a library that speaks just PMIx must be started with its mpirun", options.Get("mpi"))
	}
	if id != "" {
		return c.srunInJob(ctx, options, args, id)
	}
	s, err := c.prepare(ctx, options, filepath.Base(args[0]))
	if err == nil && options.Has("test-only") {
		s.Spec.Command = idleCommand()
		return c.testOnly(ctx, s)
	}
	var a *allocation
	if err == nil {
		a, err = c.allocate(ctx, s, true)
	}
	if err != nil {
		return fmt.Errorf("Unable to allocate resources: %s", describe(err)) //nolint:staticcheck // Slurm's words
	}
	// The job has been given what these ask for, and the step takes all of it.
	options = slices.DeleteFunc(options, func(o syntax.Option) bool {
		return slices.Contains(strings.Fields("nodes nodelist nodefile time gres gpus gpus-per-node ntasks-per-gpu mem mem-per-cpu mem-per-gpu"), o.Name)
	})
	options = append(options, syntax.Option{Name: "ntasks", Value: strconv.Itoa(s.tasks())})
	env := placedVariables(a.GetNumber(), a.hosts(), a.partition(), a.GetQueue(), a.GetTier())
	return exitCode(c.own(ctx, a, func(context.Context) int {
		// The ranks end with their tasks, and have their grace to do so.
		code, err := c.runStep(ctx, a, options, args, func(name string) string { return cmp.Or(env[name], s.Spec.Env[name]) })
		if err != nil {
			c.notef("error: %s", describe(err))
		}
		return code
	}))
}

func (c *command) srunInJob(ctx context.Context, options syntax.Options, args []string, id string) error {
	index, getenv := os.Getenv("SLURM_ARRAY_TASK_ID"), os.Getenv
	if id != os.Getenv("SLURM_JOB_ID") {
		index, getenv = "", func(name string) string { return map[string]string{"SLURM_JOB_ID": id}[name] }
	}
	if options.Has("test-only") {
		return errors.New("--test-only is for a job, and this would be a step of one")
	}
	if options.Has("constraint") {
		c.notef("--constraint is ignored: a step may have any of its job's nodes; choose among them with --nodelist")
	}
	a, err := c.findAllocation(ctx, id, index)
	// The script loses nothing by waiting, and would lose its place by failing.
	for deadline := c.now.Add(scriptPatience); insideTask() && c.api != nil && unreachable(err) && time.Now().Before(deadline); {
		time.Sleep(time.Second)
		a, err = c.findAllocation(ctx, id, index)
	}
	if err != nil {
		return fmt.Errorf("Unable to confirm allocation for job %s: %s", id, describe(err)) //nolint:staticcheck // Slurm's words
	}
	code, err := c.runStep(ctx, a, options, args, getenv)
	if err != nil {
		c.notef("error: %s", describe(err))
	}
	return exitCode(code)
}

func insideTask() bool { return os.Getenv("STINT_TASK") != "" }

// runStep returns the highest exit code of a step's ranks, which is never 0 beside an error. getenv has the job's variables.
func (c *command) runStep(ctx context.Context, a *allocation, options syntax.Options, args []string, getenv func(string) string) (int, error) {
	shape, err := readShape(options, a, getenv)
	if err != nil {
		return 1, err
	}
	shape.fitInheritedCPUs(a)
	s := step.Step{Command: args, Stdin: c.stdin, Umask: step.Umask(), PMI: options.Get("mpi") != "none"}
	if insideTask() {
		s.Patience = scriptPatience
	}
	if s.Dir, err = filepath.Abs(options.Get("chdir")); err != nil {
		return 1, err
	}
	if s.Env, err = c.stepEnvironment(ctx, a, options.Get("export")); err != nil {
		return 1, err
	}
	others, err := openSlots(a)
	if err != nil {
		return 1, err
	}
	defer others.close()
	waiting, stopWaiting, err := limitWait(ctx, options)
	if err != nil {
		return 1, err
	}
	defer stopWaiting()
	parts, number, err := others.take(waiting, a, shape, func() { c.informf(options, "Job %s step creation temporarily disabled, retrying", a.rawID()) })
	if err != nil {
		return 1, fmt.Errorf("Unable to create step for job %s: %w", a.rawID(), err) //nolint:staticcheck // Slurm's words
	}
	if options.Has("multi-prog") {
		s.Command = nil
	}
	variables := describeStep(&s, a, shape, parts, number, options)
	if err := setCommands(&s, a, shape, parts, args, options.Has("multi-prog")); err != nil {
		return 1, err
	}
	closeStreams, err := c.connectStreams(&s, options, func(rank int, name string) string { return cmp.Or(variables(rank, name), getenv(name)) })
	if err != nil {
		return 1, err
	}
	code, err := c.supervise(ctx, s, options)
	if err = cmp.Or(err, closeStreams()); err != nil {
		code = max(code, 1)
	}
	return code, err
}

// stepEnvironment returns the caller's variables, and unsets those of the job that the caller has not.
func (c *command) stepEnvironment(ctx context.Context, a *allocation, export string) ([]string, error) {
	env, kept := exported(step.Environ(), export), map[string]bool{"PATH": true}
	env = slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		kept[name] = true
		// Each task has its own of these.
		return slices.Contains(strings.Fields(nodeVariables), name) || strings.HasPrefix(name, "STINT_") || os.Getenv("SLURM_JOB_ID") != a.rawID() && describesOuterJob(pair)
	})
	if !insideTask() || os.Getenv("STINT_JOB") != a.GetJob() {
		return env, nil
	}
	reply, err := c.api.GetJob(ctx, &stintv1.GetJobRequest{Job: a.GetJob()})
	for name := range reply.GetSpec().GetEnv() {
		if !kept[name] && !strings.HasPrefix(name, "STINT_") && !slices.Contains(strings.Fields(nodeVariables), name) {
			env = append(env, name)
		}
	}
	return env, err
}

const nodeVariables = `CUDA_VISIBLE_DEVICES SLURMD_NODENAME SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_TOPOLOGY_ADDR`

// describeStep gives a step its ranks and variables, and returns a way to look those up.
func describeStep(s *step.Step, a *allocation, shape *stepShape, parts []stepPart, number int, options syntax.Options) func(rank int, name string) string {
	var hosts []string
	var counts []int
	for _, p := range parts {
		hosts, counts = append(hosts, a.nodes[p.node].task.GetNode()), append(counts, p.tasks)
	}
	id, tasks, nodes := strconv.Itoa(number), strconv.Itoa(shape.tasks), strconv.Itoa(len(parts))
	own := []string{
		"SLURM_STEP_ID=" + id, "SLURM_STEPID=" + id, "SLURM_STEP_NODELIST=" + syntax.FoldHosts(hosts), "SLURM_STEP_NUM_NODES=" + nodes,
		"SLURM_STEP_NUM_TASKS=" + tasks, "SLURM_STEP_TASKS_PER_NODE=" + syntax.Repeats(counts), "SLURM_TASKS_PER_NODE=" + syntax.Repeats(counts),
	}
	if !options.Has("preserve-env") {
		own = append(own, "SLURM_NTASKS="+tasks, "SLURM_NPROCS="+tasks, "SLURM_NNODES="+nodes)
	}
	if address := os.Getenv("STINT_ADDRESS"); address != "" {
		own = append(own, "SLURM_LAUNCH_NODE_IPADDR="+address, "SLURM_SRUN_COMM_HOST="+address)
	}
	if options.Has("cpus-per-task") {
		own = append(own, "SLURM_CPUS_PER_TASK="+strconv.Itoa(shape.cpusPerTask))
	}
	if options.Has("ntasks-per-node") {
		own = append(own, "SLURM_NTASKS_PER_NODE="+strconv.Itoa(shape.tasksPerNode))
	}
	s.Env = append(s.Env, own...)
	places, ranksOf := shape.ranks(parts), make([][]int, len(parts))
	for rank, place := range places {
		ranksOf[place.part] = append(ranksOf[place.part], rank)
	}
	for rank, place := range places {
		s.Ranks = append(s.Ranks, step.Rank{Task: a.nodes[parts[place.part].node].task, Env: []string{
			"SLURM_PROCID=" + strconv.Itoa(rank), "SLURM_LOCALID=" + strconv.Itoa(place.local), "SLURM_NODEID=" + strconv.Itoa(place.part),
			"SLURM_GTIDS=" + joinNumbers(ranksOf[place.part]), "SLURMD_NODENAME=" + hosts[place.part],
		}})
		if gpus := len(parts[place.part].gpus); gpus > 0 {
			s.Ranks[rank].Env = append(s.Ranks[rank].Env, "SLURM_GPUS_ON_NODE="+strconv.Itoa(gpus))
		}
	}
	return func(rank int, name string) string {
		for _, pair := range slices.Concat(s.Ranks[rank].Env, own) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

// setCommands gives a rank its own command if --multi-prog does, or if it has only some of its task's GPUs.
func setCommands(s *step.Step, a *allocation, shape *stepShape, parts []stepPart, args []string, multiple bool) error {
	programs := make([][]string, len(s.Ranks))
	if multiple {
		text, err := readFile(args[0], maxListFileBytes)
		if err == nil {
			programs, err = syntax.ParsePrograms(text, len(s.Ranks))
		}
		if err != nil {
			return optionError("multi-prog", err)
		}
	}
	for rank, place := range shape.ranks(parts) {
		r, p := &s.Ranks[rank], parts[place.part]
		if multiple {
			r.Command = append(programs[rank], args[1:]...) //nolint:gocritic // each is its own
		}
		gpus := p.gpus
		if shape.gpusPerTask > 0 {
			gpus = gpus[place.local*shape.gpusPerTask:][:shape.gpusPerTask]
		}
		if len(gpus) > 0 && len(gpus) < a.nodes[p.node].gpus {
			if !multiple {
				r.Command = args
			}
			// The ranks' parent in the task is this program.
			r.Command = append([]string{"/proc/self/exe", "slurm", GPUsCommand, joinNumbers(gpus)}, r.Command...)
		}
	}
	return nil
}

// GPUsCommand is the hidden verb of `stint slurm` that calls ExecOnGPUs.
const GPUsCommand = "on-gpus"

// ExecOnGPUs becomes a program that sees only some of its task's GPUs, given by
// their places among those. What they are called is known only in the task.
func ExecOnGPUs(places string, args []string) error {
	all := strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ",")
	var chosen []string
	for text := range strings.SplitSeq(places, ",") {
		i, err := strconv.Atoi(text)
		if err != nil || i < 0 || i >= len(all) {
			return fmt.Errorf("the task has no GPU %.20q", text)
		}
		chosen = append(chosen, all[i])
	}
	path, err := exec.LookPath(args[0])
	if err = cmp.Or(err, os.Setenv("CUDA_VISIBLE_DEVICES", strings.Join(chosen, ","))); err != nil {
		return err
	}
	return syscall.Exec(path, args, os.Environ())
}

var errStepKilled = errors.New("the step was killed")

// supervise runs a step, passes signals on, and keeps its time limit.
func (c *command) supervise(ctx context.Context, s step.Step, options syntax.Options) (code int, err error) {
	v := values{Options: options}
	limit, err := syntax.ParseTimeLimit(cmp.Or(v.Get("time"), "0"))
	v.note("time", err)
	afterFirst := time.Duration(v.count("wait", 0)) * time.Second
	if v.err != nil {
		return 1, v.err
	}
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	received, passed := make(chan os.Signal, 8), make(chan os.Signal, 8)
	signal.Notify(received, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM)
	defer signal.Stop(received)
	if limit > 0 {
		defer time.AfterFunc(limit, func() {
			c.notef("error: the step has reached its time limit")
			received <- syscall.SIGTERM
			time.AfterFunc(stepGrace, func() { kill(errStepKilled) })
		}).Stop()
	}
	go func() {
		for interrupted := false; ctx.Err() == nil; {
			select {
			case sig := <-received:
				if sig == os.Interrupt && interrupted {
					kill(errStepKilled)
				}
				interrupted = interrupted || sig == os.Interrupt
				passed <- sig
			case <-ctx.Done():
			}
		}
	}()
	bad, given := v.Lookup("kill-on-bad-exit")
	killsOnBadExit := given && bad != "0" || !given && os.Getenv("SLURM_KILL_BAD_EXIT") == "1"
	s.Signals, s.Exited = passed, func(rank int, exit step.Exit) {
		if ctx.Err() != nil && exit.Signal == int(syscall.SIGKILL) && code != 0 {
			return // the cause has been told, and has its own code
		}
		if code = max(code, exit.Code); exit.Code != 0 {
			c.notef("error: %s: task %d: %s", s.Ranks[rank].Task.GetNode(), rank, describeExit(exit))
		}
		if exit.Code != 0 && killsOnBadExit {
			kill(errStepKilled)
		} else if afterFirst > 0 {
			time.AfterFunc(afterFirst, func() { kill(errStepKilled) })
		}
	}
	if _, err = step.Run(ctx, c.api, s); errors.Is(err, errStepKilled) {
		err = nil
	}
	return code, err
}

func describeExit(exit step.Exit) string {
	if exit.Err != nil {
		return exit.Err.Error()
	}
	if name, err := job.ParseSignal(strconv.Itoa(exit.Signal)); err == nil {
		return "Killed by SIG" + string(name)
	}
	return "Exited with exit code " + strconv.Itoa(exit.Code)
}
