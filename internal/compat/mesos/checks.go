package mesos

// A health check is the job's own. A check, whose result is only reported, is a
// sidecar that writes each new result into an entry.

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func secondsOr(stated *float64, otherwise float64) time.Duration {
	return seconds(*cmp.Or(stated, &otherwise))
}

func isPath(path string) bool {
	_, err := url.ParseRequestURI(path)
	return path == "" || err == nil && path[0] == '/'
}

// checkArgv returns the program of either kind of check, which has the task's variables and its own.
func checkArgv(command *schema.CommandInfo) ([]string, error) {
	argv, err := (&draft{JobSpec: &stintv1.JobSpec{}}).argv(command)
	if env := command.Environment; err == nil && env != nil && len(env.Variables) > 0 {
		settings := []string{"env"}
		for _, v := range env.Variables {
			if v.Value == nil {
				return nil, fmt.Errorf("variable %.80q has no value; give a secret to the task, whose variables the check has too", v.Name)
			}
			settings = append(settings, v.Name+"="+*v.Value)
		}
		argv = append(settings, argv...)
	}
	return argv, err
}

func (d *draft) setHealth(check *schema.HealthCheck) error {
	if check == nil {
		return nil
	}
	d.Health = &stintv1.Health{
		Grace:    durationpb.New(max(secondsOr(check.DelaySeconds, 15), secondsOr(check.GracePeriodSeconds, 10))),
		Interval: durationpb.New(max(secondsOr(check.IntervalSeconds, 10), 100*time.Millisecond)),
		Timeout:  durationpb.New(cmp.Or(secondsOr(check.TimeoutSeconds, 20), time.Hour)),
		Failures: new(int32(min(max(*cmp.Or(check.ConsecutiveFailures, new(uint32(3))), 1), 10_000))),
	}
	probe := func(scheme string, version schema.IPVersion, port uint32, path string) {
		host := "127.0.0.1"
		if version == "IPv6" {
			host = "[::1]"
		}
		target := fmt.Sprintf("%s://%s:%d%s", scheme, host, port, path)
		if d.Health.Command = d.ownCommand(inside.ProbeCommand); d.Image != "" {
			d.Health.Command.Args = append(d.Health.Command.Args, target)
		} else {
			d.Health.Command.Shell += " " + quote(target)
		}
	}
	switch h := check.HTTP; {
	case check.Command != nil && (check.Type == "" || check.Type == "COMMAND"):
		argv, err := checkArgv(check.Command)
		if err != nil {
			return fmt.Errorf("health check: %w", err)
		}
		d.Health.Command = &stintv1.Command{Args: argv}
	case h != nil && (check.Type == "" || check.Type == "HTTP"):
		if !isPath(h.Path) || h.Scheme != "" && h.Scheme != "http" && h.Scheme != "https" {
			return errors.New("the health check needs a path that starts with '/', and the scheme http or https")
		}
		probe(cmp.Or(h.Scheme, "http"), h.Protocol, h.Port, h.Path)
	case check.TCP != nil && check.Type == "TCP":
		probe("tcp", check.TCP.Protocol, check.TCP.Port, "")
	default:
		return errors.New("the health check lacks the part that its type names")
	}
	return nil
}

func (d *draft) setCheck(check *schema.CheckInfo, t *task, framework schema.ID) (err error) {
	if check == nil {
		return nil
	}
	order := inside.CheckOrder{
		Framework: framework, Entry: t.entry, Type: check.Type, Delay: int64(secondsOr(check.DelaySeconds, 15)),
		Interval: int64(max(secondsOr(check.IntervalSeconds, 10), 100*time.Millisecond)), Timeout: int64(cmp.Or(secondsOr(check.TimeoutSeconds, 20), time.Hour)),
	}
	switch {
	case check.Type == "COMMAND" && check.Command != nil:
		if order.Argv, err = checkArgv(&check.Command.Command); err != nil {
			return fmt.Errorf("check: %w", err)
		}
	case check.Type == "HTTP" && check.HTTP != nil && isPath(check.HTTP.Path):
		order.Target = fmt.Sprintf("http://127.0.0.1:%d%s", check.HTTP.Port, check.HTTP.Path)
	case check.Type == "TCP" && check.TCP != nil:
		order.Target = fmt.Sprintf("tcp://127.0.0.1:%d", check.TCP.Port)
	default:
		return errors.New("the check lacks the part that its type names, or its path does not start with '/'")
	}
	t.Check, d.Api = order.NoResult(), string(job.APIEntries)
	d.Files = append(d.Files, &stintv1.InlineFile{Path: inside.CheckFile, Content: string(schema.JSON.Append(nil, &order))})
	d.Sidecars = []*stintv1.NamedCommand{{Name: "check", Command: d.ownCommand(inside.CheckCommand)}}
	return nil
}

// hearCheck takes in the newest result of a task's check.
func (s *session) hearCheck(t *task, entry *stintv1.DriverEntry) {
	result := new(schema.CheckStatus)
	if t == nil || t.Check == nil || schema.Protobuf.Decode(entry.GetValue(), result) != nil {
		s.removeEntry(entry.GetName())
		return
	}
	t.result, s.due[t] = result, struct{}{}
}
