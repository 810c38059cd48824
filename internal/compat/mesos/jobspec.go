package mesos

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// The annotations by which the operator API knows a job.
const (
	taskAnnotation     = "mesos.task"
	executorAnnotation = "mesos.executor"
	labelsAnnotation   = "mesos.labels"
)

// The times between asking and making to stop, unless a framework states others.
const (
	commandGrace  = 3 * time.Second
	executorGrace = 5 * time.Second
	// hostedGrace is for a task of the framework's own executor, which is shut down if the task outlasts it.
	hostedGrace = 30 * time.Second
)

// leastResources is what a job that only stands for something is charged, if it states nothing.
func leastResources() map[string]float64 {
	return map[string]float64{resource.CPUs: 0.001, resource.Mem: 1}
}

// jobName is a task's id wherever that can be a name.
func jobName(id string) string {
	if job.CheckName("", "", id) == nil {
		return id
	}
	return uniqueName(id)
}

func uniqueName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return strings.TrimPrefix(plainName(text, 100)+"-"+hex.EncodeToString(sum[:8]), "-")
}

// draft is a job on its way from a TaskInfo or an ExecutorInfo.
type draft struct {
	*stintv1.JobSpec
	// prologue is lines for the shell that link volumes into the sandbox, outside a container.
	prologue string
	// entrypoint replaces the image's.
	entrypoint string
	// docker is set if the framework meant Docker's containerizer.
	docker bool
}

func (s *session) jobOf(t *task) string {
	role, name, _ := strings.Cut(t.entry, "/")
	return role + "/" + string(s.id) + "/" + name
}

func (s *session) newDraft(l *launch, t *task, title string, labels *schema.Labels) (*draft, error) {
	d := &draft{JobSpec: &stintv1.JobSpec{
		Job: s.jobOf(t), Kind: string(job.Batch), Title: titleOf(title),
		Queue: l.role.queue, Pool: l.role.pool, Rerun: new(false), Resources: map[string]float64{}, Stop: &stintv1.StopPolicy{Delay: durationpb.New(0)},
		Env:         map[string]string{inside.FrameworkVariable: string(s.id), "MESOS_EXECUTOR_ID": string(t.ExecutorID), "MESOS_AGENT_ID": t.Node, "MESOS_SLAVE_ID": t.Node},
		Annotations: map[string]string{taskAnnotation: string(t.TaskID), executorAnnotation: string(t.ExecutorID)},
	}}
	if labels != nil {
		d.Annotations[labelsAnnotation] = string(schema.JSON.Append(nil, labels))
	}
	for _, l := range t.held().plain() {
		if l.name != resource.Ports {
			d.Resources[l.name] = wire.FromAmount(l.amount)
			continue
		}
		if l.ports.Count() > job.MaxPorts {
			return nil, fmt.Errorf("it takes %d ports; take up to %d", l.ports.Count(), job.MaxPorts)
		}
		d.FixedPorts = map[string]int32{}
		for _, span := range l.ports {
			for port := span.Begin; port <= span.End; port++ {
				name := fmt.Sprint("port", len(d.Ports))
				d.Ports, d.FixedPorts[name] = append(d.Ports, name), int32(port)
			}
		}
	}
	return d, nil
}

func durationOr(stated *schema.Nanoseconds, otherwise time.Duration) *durationpb.Duration {
	if stated == nil {
		return durationpb.New(otherwise)
	}
	return durationpb.New(time.Duration(stated.Nanoseconds))
}

func graceOf(policy *schema.KillPolicy) *schema.Nanoseconds {
	if policy == nil {
		return nil
	}
	return policy.GracePeriod
}

// taskSpec returns the job of a task, which has a host if the framework brought an executor.
func (s *session) taskSpec(l *launch, t *task, info *schema.TaskInfo, host *task, groupSize int) (*stintv1.JobSpec, error) {
	d, err := s.newDraft(l, t, info.Name, info.Labels)
	if err != nil {
		return nil, err
	}
	if err := d.setLimits(info.Limits); err != nil {
		return nil, err
	}
	if host != nil {
		return d.JobSpec, d.standIn(t, info, host, groupSize)
	}
	if d.KillGrace = durationOr(graceOf(info.KillPolicy), commandGrace); info.MaxCompletionTime != nil {
		d.TimeLimit = durationOr(info.MaxCompletionTime, 0)
	}
	command := cmp.Or(info.Command, &schema.CommandInfo{Shell: new(false)})
	if err := cmp.Or(d.setContainer(info.Container, t), d.setEnvironment(command), d.setHealth(info.HealthCheck), d.setCheck(info.Check, t, s.id), inside.CheckURIs(command.URIs)); err != nil {
		return nil, err
	}
	if len(command.URIs) > 0 {
		d.Files = append(d.Files, &stintv1.InlineFile{Path: inside.FetchFile, Content: string(schema.JSON.Append(nil, &schema.CommandInfo{URIs: command.URIs}))})
		d.Init = []*stintv1.NamedCommand{{Name: "fetch", Command: d.ownCommand(inside.FetchCommand)}}
	}
	t.Checked, t.Prepares = d.Health != nil, d.Image != "" || len(d.Init) > 0
	if d.ImageArgs = d.imageArgs(command); len(d.ImageArgs) > 0 {
		return d.JobSpec, nil
	}
	argv, err := d.argv(command)
	d.Command = d.afterPrologue(argv)
	return d.JobSpec, err
}

// standIn makes the job of a task that an executor runs. It holds the task's room
// and lends it to the executor, hands the task over, and ends as the task does.
func (d *draft) standIn(t *task, info *schema.TaskInfo, host *task, groupSize int) error {
	for _, l := range t.held() {
		if l.isVolume() || l.name == resource.GPUs {
			return errors.New("GPUs and volumes cannot be added to an executor that runs; put them among the executor's own resources")
		}
	}
	for name, least := range leastResources() {
		d.Resources[name] = max(d.Resources[name], least)
	}
	t.Host = host.entry
	_, d.LendsTo, _ = strings.Cut(host.entry, "/")
	d.KillGrace, d.Command = durationOr(graceOf(info.KillPolicy), hostedGrace), d.ownCommand(inside.TaskCommand)
	d.Files = []*stintv1.InlineFile{{Path: inside.TaskFile, Content: string(schema.JSON.Append(nil, &inside.Handover{
		Secret: host.Nonce, Task: *info, Group: t.Group, GroupSize: int32(groupSize),
	}))}}
	return nil
}

func (s *session) executorSpec(l *launch, t *task, info *schema.ExecutorInfo) (*stintv1.JobSpec, error) {
	d, err := s.newDraft(l, t, cmp.Or(info.Name, string(info.ExecutorID)), info.Labels)
	if err != nil {
		return nil, err
	}
	command := cmp.Or(info.Command, &schema.CommandInfo{})
	if err := cmp.Or(d.setContainer(info.Container, t), d.setEnvironment(command), inside.CheckURIs(command.URIs)); err != nil {
		return nil, err
	}
	argv, err := d.argv(command)
	if err == nil && len(argv) == 0 {
		err = errors.New("an executor cannot be its image's entry point unnamed; give its command a value")
	}
	if err != nil {
		return nil, err
	}
	grace := durationOr(info.ShutdownGracePeriod, executorGrace).AsDuration()
	// The executor's last updates are passed on after its own time is up.
	d.KillGrace, d.Stop.To, d.Api = durationpb.New(grace+2*time.Second), string(job.ToMain), string(job.APIEntries)
	d.Files = append(d.Files, &stintv1.InlineFile{Path: inside.ExecutorFile, Content: string(schema.JSON.Append(nil, &inside.Charter{
		Secret: t.Nonce, Entry: t.entry, Argv: argv, Grace: int64(grace),
		Subscribed: schema.ExecutorSubscribed{ExecutorInfo: *info, FrameworkInfo: s.info, AgentInfo: schema.AgentInfo{Hostname: t.Node, ID: schema.ID(t.Node), Port: agentPort}},
	}))})
	if d.Command = d.ownCommand(inside.ExecutorCommand); d.Image == "" {
		d.Command.Shell = d.prologue + d.Command.GetShell()
	}
	return d.JobSpec, nil
}

// ownCommand runs one of package inside's. An image may have no shell.
func (d *draft) ownCommand(name string) *stintv1.Command {
	if d.Image != "" {
		return &stintv1.Command{Args: []string{runner.ContainerBinary, inside.Command, name}}
	}
	return &stintv1.Command{Shell: `exec "$STINT_BIN" ` + inside.Command + " " + name}
}

func isForShell(command *schema.CommandInfo) bool {
	return (command.Shell == nil || *command.Shell) && command.Value != ""
}

// imageArgs returns what goes to the image's entry point, if the command leaves that in place.
// Docker's containerizer does so even with a value, which is then the first argument.
func (d *draft) imageArgs(command *schema.CommandInfo) []string {
	switch {
	case d.Image == "" || d.entrypoint != "" || isForShell(command):
	case command.Value == "":
		return command.Arguments
	case d.docker:
		return append([]string{command.Value}, command.Arguments...)
	}
	return nil
}

// argv returns nothing for the image's own command.
func (d *draft) argv(command *schema.CommandInfo) ([]string, error) {
	switch {
	case isForShell(command):
		return []string{"/bin/sh", "-c", command.Value}, nil
	case d.entrypoint != "" && command.Value == "":
		return append([]string{d.entrypoint}, command.Arguments...), nil
	case d.entrypoint != "":
		return append([]string{d.entrypoint, command.Value}, command.Arguments...), nil
	case command.Value != "" && d.docker:
		// Docker's containerizer passes all the arguments; elsewhere the first is the program's name.
		return append([]string{command.Value}, command.Arguments...), nil
	case command.Value != "":
		return append([]string{command.Value}, command.Arguments[min(len(command.Arguments), 1):]...), nil
	case d.Image == "":
		return nil, errors.New("the command has no value, and there is no image to take one from")
	}
	return nil, nil
}

// afterPrologue returns the command of a job.
func (d *draft) afterPrologue(argv []string) *stintv1.Command {
	switch {
	case len(argv) == 0:
		return nil
	case len(argv) == 3 && argv[0] == "/bin/sh" && argv[1] == "-c" && argv[2] != "":
		return &stintv1.Command{Shell: d.prologue + argv[2]}
	case d.prologue == "":
		return &stintv1.Command{Args: argv}
	}
	return &stintv1.Command{Args: append([]string{"/bin/sh", "-c", d.prologue + `exec "$@"`, "sh"}, argv...)}
}

func (d *draft) setEnvironment(command *schema.CommandInfo) error {
	if command.Environment == nil {
		return nil
	}
	for _, v := range command.Environment.Variables {
		switch secret := cmp.Or(v.Secret, &schema.Secret{}); {
		case v.Type != "SECRET" && v.Value != nil:
			d.Env[v.Name] = *v.Value
		case v.Type == "SECRET" && secret.Reference != nil && secret.Reference.Key == "":
			d.Secrets = append(d.Secrets, &stintv1.SecretUse{Name: secret.Reference.Name, Env: v.Name})
		case v.Type == "SECRET" && secret.Value != nil:
			d.Env[v.Name] = wire.Text(string(secret.Value.Data))
		default:
			return fmt.Errorf("variable %.80q has no value, or names a key within a secret; name the whole secret", v.Name)
		}
	}
	return nil
}

// setLimits takes those that Stint keeps to anyway.
func (d *draft) setLimits(limits map[string]schema.Scalar) error {
	for name, limit := range limits {
		switch same := limit.Value == d.Resources[name]; {
		case name == resource.CPUs && same:
			d.CpuCap = true
		case name == resource.CPUs && math.IsInf(limit.Value, 1), name == resource.Mem && same:
		default:
			return fmt.Errorf("a limit of %v on %.80s is not supported; mem is limited to the request, and cpus to that or not at all", limit.Value, name)
		}
	}
	return nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// titleOf cuts a name, which Mesos does not limit, to what a title may hold.
func titleOf(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), job.MaxTitleBytes)], "")
}
