// Package thermos runs the payloads of Aurora's executor, Thermos, as Stint
// tasks. Install turns a payload into a job's command, health check and kill
// grace. On the node, Plan translates it into processes for the keeper, of which
// Check and AskToStop are the parts that only Thermos has.
//
// The payload travels unchanged as a file of the job. Server and node read it
// with the same code, so what was accepted can be run.
package thermos

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Command is the hidden command of stint that calls Check or AskToStop, by its flag.
const (
	Command   = "thermos"
	CheckFlag = "check"
	StopFlag  = "stop"
)

const (
	payloadFile = ".thermos/payload.json"
	// runLine is stored as a job's command, and marks it as one that Plan translates.
	runLine   = `exec "$STINT_BIN" ` + Command
	checkLine = runLine + " --" + CheckFlag
	stopLine  = runLine + " --" + StopFlag
	// slack lets the payload's own deadlines pass, on a busy node too, before
	// the job's cut them short.
	slack = 5 * time.Second
)

// Install makes a job run a payload. It reads the job's key and ports, adds a
// file and the ports that only the payload names, and sets the command, health
// check, kill grace and retention of logs. An error is a *refusal.Error whose
// field is a path in the payload, and leaves the job as it was.
func Install(spec *stintv1.JobSpec, text string) error {
	p, err := parse(text)
	if err != nil {
		return err
	}
	if role, _, _ := strings.Cut(spec.GetJob(), "/"); p.user != "" && p.user != "{{thermos.user}}" && p.user != role {
		return refusal.Field("task.user", "task.user is %.60q, but a task runs as the account of its role, %s; leave it out", p.user, role)
	}
	for _, port := range p.neededPorts() {
		if !slices.Contains(spec.Ports, port) {
			spec.Ports = append(spec.Ports, port)
		}
	}
	hasPort := func(name string) bool { return p.aliases[name] != "" || slices.Contains(spec.Ports, name) }

	spec.Command = &stintv1.Command{Shell: runLine}
	spec.Files = append(slices.DeleteFunc(spec.Files, isPayload), &stintv1.InlineFile{Path: payloadFile, Content: text})
	grace := p.finalizationWait + slack
	if hasPort(p.lifecycle.port) {
		for _, step := range p.lifecycle.steps {
			grace += lifecycleTimeout + step.wait
		}
	}
	spec.KillGrace = durationpb.New(grace)
	spec.Health, spec.Logs = nil, nil
	if h := p.health; h.shell != "" || hasPort(healthPort) {
		spec.Health = &stintv1.Health{
			Command: &stintv1.Command{Shell: checkLine},
			Grace:   durationpb.New(h.grace), Interval: durationpb.New(h.interval), Timeout: durationpb.New(h.timeout + slack),
			Failures: new(int32(h.toleratedFailures + 1)), Successes: new(int32(max(h.successes, 1))),
		}
	}
	if p.logs != (job.Logs{}) {
		spec.Logs = &stintv1.LogRetention{Files: new(int32(p.logs.Files)), FileBytes: new(p.logs.FileBytes)}
	}
	return nil
}

// Payload returns the text that Install was given, if it made this job.
func Payload(spec *stintv1.JobSpec) (text string, ok bool) {
	if i := slices.IndexFunc(spec.GetFiles(), isPayload); i >= 0 && spec.GetCommand().GetShell() == runLine {
		return spec.GetFiles()[i].GetContent(), true
	}
	return "", false
}

func isPayload(file *stintv1.InlineFile) bool { return file.GetPath() == payloadFile }
