package thermos

import (
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

const (
	maxProcesses = 1000
	// maxLineBytes leaves room under what Linux takes as one argument.
	maxLineBytes = 120 << 10
	// maxFinalizationWait is where Aurora caps it.
	maxFinalizationWait = time.Minute
	// healthPort is the port whose presence turns the HTTP health check on.
	healthPort = "health"
)

// payload is a valid payload, with Thermos's defaults filled in.
type payload struct {
	processes []*process
	// maxFailures is how many processes that fail for good fail the task; 0 is never.
	maxFailures int
	// maxConcurrency is 0 for any number.
	maxConcurrency   int
	finalizationWait time.Duration
	user             string
	health           healthCheck
	lifecycle        lifecycle
	logs             job.Logs
	// aliases maps a port's name to a number, or to a name that is no alias.
	aliases map[string]string
	// usedPorts are the names that templates refer to.
	usedPorts map[string]bool
	// constants are the fields of the job that a template may refer to.
	constants map[string]string
	// getenv reads the variables of the task that runs the payload, on its node.
	getenv func(string) string
}

type process struct {
	name string
	line template
	// maxFailures is how many failed runs fail it for good; 0 is never.
	maxFailures int
	// pause is the time between the end of one run and the start of the next.
	pause                    time.Duration
	daemon, ephemeral, final bool
	silent                   bool
	// after holds the processes that must have finished before it starts.
	after []*process
}

type healthCheck struct {
	shell        template
	endpoint     template
	expectedBody template
	expectedCode int

	grace, interval, timeout     time.Duration
	toleratedFailures, successes int
}

// lifecycle is how a task is asked over HTTP to stop, before it gets a signal.
type lifecycle struct {
	port  string
	steps []lifecycleStep
}

type lifecycleStep struct {
	endpoint template
	wait     time.Duration
}

// schedulerFields are those of a job that Aurora's client copies into the
// payload. Its executor reads none of them: the Thrift configuration decides.
var schedulerFields = []string{
	"constraints", "contact", "container", "cron_collision_policy", "cron_schedule", "enable_hooks", "executor_config",
	"instances", "max_task_failures", "metadata", "name", "partition_policy", "priority", "production", "service",
	"sla_policy", "task_links", "tier", "update_config",
}

// parse reads a job with a task in it, as clients send, or a bare task.
func parse(text string) (*payload, error) {
	top, err := decode(text)
	if err != nil {
		return nil, err
	}
	p := &payload{usedPorts: map[string]bool{}, constants: map[string]string{}}
	task := top
	if top.has("processes") && !top.has("task") {
		top = object{err: top.err}
	} else {
		task = top.object("task")
	}
	for _, name := range []string{"role", "environment", "cluster"} {
		if top.has(name) {
			p.constants[name] = top.text(name, "")
		}
	}
	p.readTask(task)
	p.readHealth(top.object("health_check_config"))
	p.readLifecycle(top)
	if top.has("announce") {
		p.readAnnounce(top.object("announce"))
	}
	top.skip(schedulerFields...)
	top.done()
	if *top.err != nil {
		return nil, *top.err
	}
	return p, nil
}

func (p *payload) readTask(task object) {
	p.maxFailures = task.count("max_failures", 1, math.MaxInt32)
	p.maxConcurrency = task.count("max_concurrency", 0, math.MaxInt32)
	p.finalizationWait = min(task.seconds("finalization_wait", 30, 0), maxFinalizationWait)
	p.user = task.text("user", "")
	items, names := task.list("processes")
	if len(names) == 0 || len(names) > maxProcesses {
		task.refuse("processes", "lists %d processes; a Thermos task has from 1 to %d", len(names), maxProcesses)
		return
	}
	byName := map[string]*process{}
	for _, name := range names {
		fields := items.object(name)
		next := p.readProcess(fields)
		if byName[next.name] != nil {
			fields.refuse("name", "is %.60q, as is an earlier process's; give each its own", next.name)
		}
		byName[next.name] = next
		p.processes = append(p.processes, next)
	}
	p.readOrder(task, byName)
	task.skip("name", "resources")
	task.done()
}

func (p *payload) readProcess(o object) *process {
	name := o.text("name", "")
	if name == "" || len(name) > 255 || name[0] == '.' || strings.Contains(name, "/") {
		o.refuse("name", "is %.60q; give the process a name of up to 255 bytes, without '/' or a leading '.'", name)
	}
	if !o.has("cmdline") {
		o.refuse("cmdline", "is missing; give the process a command line")
	}
	final, capitalised := o.flag("final"), o.flag("Final") // as some versions of gorealis spell it
	read := &process{
		name:        name,
		line:        p.template(o, "cmdline", "", name),
		maxFailures: o.count("max_failures", 1, math.MaxInt32),
		pause:       o.seconds("min_duration", 5, 0),
		daemon:      o.flag("daemon"),
		ephemeral:   o.flag("ephemeral"),
		final:       final || capitalised,
		silent:      p.readLogger(o.object("logger")),
	}
	o.done()
	return read
}

// readLogger widens the task's logs to what one process wants kept, and reports
// whether its output is to be dropped.
func (p *payload) readLogger(o object) (silent bool) {
	switch destination := o.text("destination", "file"); destination {
	case "file", "console", "both":
	case "none":
		silent = true
	default:
		o.refuse("destination", "is %.40q; use file, console, both or none", destination)
	}
	rotate := o.object("rotate")
	size, backups := rotate.number("log_size", 100<<20, 1, 1<<40), rotate.count("backups", 5, 99)
	rotate.done()
	switch mode := o.text("mode", "standard"); mode {
	case "standard":
	case "rotate":
		p.logs = job.Logs{Files: max(p.logs.Files, backups+1), FileBytes: max(p.logs.FileBytes, int64(size), 1<<10)}
	default:
		o.refuse("mode", "is %.40q; use standard or rotate", mode)
	}
	o.done()
	return silent
}

func (p *payload) readHealth(o object) {
	h := &p.health
	h.grace = o.seconds("initial_interval_secs", 15, 0)
	h.interval = o.seconds("interval_secs", 10, 0.01)
	h.timeout = o.seconds("timeout_secs", 1, 0.001)
	h.toleratedFailures = o.count("max_consecutive_failures", 0, 9999)
	h.successes = o.count("min_consecutive_successes", 1, 10_000)

	// Older clients put the checker's fields beside the timing, and some send both forms.
	h.endpoint, h.expectedBody = "/health", "ok"
	p.readHTTPCheck(o)
	if kind := o.text("type", "http"); kind == "shell" {
		p.readShellCheck(o)
	} else if kind != "http" {
		o.refuse("type", "is %.40q; use http or shell", kind)
	}
	checker := o.object("health_checker")
	if checker.has("shell") {
		shell := checker.object("shell")
		p.readShellCheck(shell)
		shell.done()
	}
	http := checker.object("http")
	p.readHTTPCheck(http)
	http.done()
	checker.done()
	o.done()
}

func (p *payload) readHTTPCheck(o object) {
	h := &p.health
	h.endpoint = p.endpoint(o, "endpoint", h.endpoint)
	h.expectedBody = p.template(o, "expected_response", h.expectedBody, "")
	h.expectedCode = o.count("expected_response_code", h.expectedCode, 599)
}

func (p *payload) readShellCheck(o object) {
	if p.health.shell = p.template(o, "shell_command", "", ""); p.health.shell == "" {
		o.refuse("shell_command", "is missing; give the health check a command")
	}
}

func (p *payload) readLifecycle(top object) {
	stated := top.has("lifecycle")
	o := top.object("lifecycle")
	if !stated || o.has("http") {
		http := o.object("http")
		p.lifecycle = lifecycle{port: http.text("port", healthPort), steps: []lifecycleStep{
			{p.endpoint(http, "graceful_shutdown_endpoint", "/quitquitquit"), http.seconds("graceful_shutdown_wait_secs", 5, 0)},
			{p.endpoint(http, "shutdown_endpoint", "/abortabortabort"), http.seconds("shutdown_wait_secs", 5, 0)},
		}}
		http.done()
	}
	o.done()
}

// endpoint reads a path. Its leading slash keeps it from naming another host.
func (p *payload) endpoint(o object, name string, unset template) template {
	path := p.template(o, name, unset, "")
	if _, err := url.ParseRequestURI(string(path)); path != "" && (err != nil || path[0] != '/') {
		o.refuse(name, "is %.60q; give a path such as %s", path, unset)
	}
	return path
}
