package thermos

import (
	"errors"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// helperBytes is what Check and AskToStop may use, on top of the task's own mem.
const helperBytes = 32 << 20

// inShell runs its argument in bash, or in sh where there is none, as in small
// images. Once some process has written the profile, each that starts reads it.
const inShell = `[ ! -e .thermos_profile ] || set -- ". ./.thermos_profile; $1"
command -v bash >/dev/null && exec bash -c "$1"
exec /bin/sh -c "$1"`

func shell(line string) []string { return []string{"/bin/sh", "-c", inShell, "sh", line} }

// Plan returns the processes of a task that Install made, with its variables
// filled in, and none for any other task.
func Plan(template *job.Template, getenv func(string) string) (job.Plan, error) {
	if template.Command.Shell != runLine {
		return job.Plan{}, nil
	}
	i := slices.IndexFunc(template.Files, func(file job.File) bool { return file.Path == payloadFile })
	if i < 0 {
		return job.Plan{}, errors.New("the job's command runs a Thermos payload, but it has no file " + payloadFile)
	}
	p, err := parse(template.Files[i].Content)
	if err != nil {
		return job.Plan{}, err
	}
	p.getenv = getenv
	return p.plan(), nil
}

func (p *payload) plan() job.Plan {
	plan := job.Plan{MaxFailures: p.maxFailures, MaxRunning: p.maxConcurrency, Grace: p.finalizationWait, HelperBytes: helperBytes}
	places := make(map[*process]int, len(p.processes))
	for i, process := range p.processes {
		places[process] = i
	}
	for _, from := range p.processes {
		to := job.Process{
			Name: from.name, Command: job.Command{Args: shell(p.fill(from.line))},
			Sidecar: from.ephemeral, Repeats: from.daemon, MaxFailures: from.maxFailures, Pause: from.pause, Silent: from.silent,
		}
		if from.final {
			to.Phase = job.Final
		}
		for _, before := range from.after {
			to.After = append(to.After, places[before])
		}
		plan.Processes = append(plan.Processes, to)
	}
	if p.port(p.lifecycle.port) != "" {
		// No process of a payload has a name that begins with a dot.
		plan.Processes = append(plan.Processes, job.Process{Name: ".lifecycle", Command: job.Command{Shell: stopLine}, Phase: job.Stop, MaxFailures: 1})
	}
	return plan
}
