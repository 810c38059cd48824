package wire

import (
	"math"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// FromJobSpec states a job with its defaults written out. The message shares
// the job's lists and maps.
func FromJobSpec(spec *job.Spec) *stintv1.JobSpec {
	config, policy := &spec.Config, &spec.Policy
	message := &stintv1.JobSpec{
		Job:         spec.Key.String(),
		Title:       policy.Title,
		Kind:        string(spec.Kind),
		Instances:   new(narrow(spec.Instances)),
		Queue:       config.Queue,
		Pool:        config.Pool,
		Tier:        string(config.Tier),
		Resources:   FromAmounts(config.Resources),
		Ports:       config.Ports,
		Command:     fromCommand(config.Command),
		Env:         config.Env,
		Health:      fromHealth(config.Health),
		Constraints: each(config.Constraints, fromConstraint),
		Topology:    fromTopology(config.Topology),
		Reservation: config.Reservation,
		TimeLimit:   fromDuration(config.TimeLimit),
		KillGrace:   durationpb.New(config.KillGrace),
		LostAfter:   durationpb.New(config.LostAfter),
		AtMostOnce:  config.AtMostOnce,
		Logs:        &stintv1.LogRetention{Files: new(narrow(config.Logs.Files)), FileBytes: new(config.Logs.FileBytes)},
		Image:       config.Image,
		ImageArgs:   config.ImageArgs,
		ImageSecret: config.ImageSecret,
		Mounts: each(config.Mounts, func(m job.Mount) *stintv1.Mount {
			return &stintv1.Mount{Source: m.Source, Target: m.Target, Writable: m.Writable}
		}),
		Files: each(config.Files, func(f job.File) *stintv1.InlineFile {
			return &stintv1.InlineFile{Path: f.Path, Content: f.Content, Executable: f.Executable, Template: f.Template, OnChange: f.OnChange}
		}),
		Downloads: each(config.Downloads, func(d job.Download) *stintv1.Download {
			return &stintv1.Download{Url: d.URL, Path: d.Path, Sha256: d.SHA256, Executable: d.Executable}
		}),
		Secrets: each(config.Secrets, func(s job.Secret) *stintv1.SecretUse {
			return &stintv1.SecretUse{Name: s.Name, Env: s.Env, Path: s.Path}
		}),
		CpuCap:       config.CPUCap,
		MaxProcesses: narrow(config.MaxProcesses),
		LendsTo:      config.LendsTo,
		Annotations:  config.Annotations,
		MaxFailures:  new(narrow(policy.MaxFailures)),
		Gang:         policy.Gang,
		Update:       FromUpdatePolicy(policy.Update, spec.UpdateOnly),
		Availability: fromAvailability(policy.Availability),
		Schedule:     policy.Cron.Schedule,
		TimeZone:     policy.Cron.TimeZone,
		OnOverlap:    string(policy.Cron.OnOverlap),
	}
	message.FixedPorts, message.Volumes = fromFixedPorts(config.FixedPorts), each(config.Volumes, fromVolume)
	if config.EveryNode {
		message.Instances, message.EveryNode = nil, true
	}
	fromProcesses(&config.Template, message)
	fromBatch(spec, message)
	message.Workdir, message.Attached, message.PlainEnv, message.Umask = config.Workdir, config.Attached, config.PlainEnv, config.Umask
	if o := config.Output; o != (job.Output{}) {
		message.Output = &stintv1.Output{Stdout: o.Stdout, Stderr: o.Stderr, Stdin: o.Stdin, Truncate: o.Truncate}
	}
	if len(spec.Groups) > 0 {
		message.Instances, message.Groups = nil, each(spec.Groups, fromGroup)
	}
	if !spec.UseQueuePriority {
		message.Priority = new(narrow(config.Priority))
	}
	return message
}

// ToJobSpec reads a job.
func ToJobSpec(message *stintv1.JobSpec) (*job.Spec, error) {
	key, err := job.ParseKey(message.GetJob())
	if err != nil {
		return nil, err
	}
	spec := job.NewSpec(key, job.Kind(message.GetKind()))
	setInt(&spec.Instances, message.Instances)
	spec.UseQueuePriority = message.Priority == nil
	if err := setConfig(&spec.Config, message); err != nil {
		return nil, err
	}
	if err := setPlacement(&spec, message); err != nil {
		return nil, err
	}
	if err := setGroups(&spec, message); err != nil {
		return nil, err
	}
	if err := setPolicy(&spec.Policy, message); err != nil {
		return nil, err
	}
	if err := setBatch(&spec, message); err != nil {
		return nil, err
	}
	if spec.UpdateOnly, err = ToInstances("update.instances", message.GetUpdate().GetInstances()); err != nil {
		return nil, err
	}
	return &spec, nil
}

// ToInstances reads the instances in the named field; none stated is nil.
func ToInstances(field, text string) (job.Instances, error) {
	if text == "" {
		return nil, nil
	}
	instances, err := job.ParseInstances(text)
	if err != nil {
		return nil, refusal.Field(field, "%v", err)
	}
	return instances, nil
}

func setConfig(config *job.Config, message *stintv1.JobSpec) (err error) {
	config.Queue, config.Pool, config.Priority = message.GetQueue(), message.GetPool(), int(message.GetPriority())
	setText(&config.Tier, message.GetTier())
	config.Ports, config.Env, config.Annotations = message.GetPorts(), message.GetEnv(), message.GetAnnotations()
	config.Command, config.Health = toCommand(message.GetCommand()), toHealth(message.GetHealth())
	config.Constraints = each(message.GetConstraints(), toConstraint)
	config.Topology, config.Reservation = toTopology(message.GetTopology()), message.GetReservation()
	setDuration(&config.TimeLimit, message.GetTimeLimit())
	setDuration(&config.KillGrace, message.GetKillGrace())
	setDuration(&config.LostAfter, message.GetLostAfter())
	config.LendsTo = message.GetLendsTo()
	config.AtMostOnce, config.CPUCap, config.MaxProcesses = message.GetAtMostOnce(), message.GetCpuCap(), int(message.GetMaxProcesses())
	if logs := message.GetLogs(); logs != nil {
		setInt(&config.Logs.Files, logs.Files)
		set(&config.Logs.FileBytes, logs.FileBytes)
	}
	config.Workdir, config.Attached, config.PlainEnv, config.Umask = message.GetWorkdir(), message.GetAttached(), message.GetPlainEnv(), message.GetUmask()
	output := message.GetOutput()
	config.Output = job.Output{Stdout: output.GetStdout(), Stderr: output.GetStderr(), Stdin: output.GetStdin(), Truncate: output.GetTruncate()}
	config.Image, config.ImageArgs, config.ImageSecret = message.GetImage(), message.GetImageArgs(), message.GetImageSecret()
	config.Mounts = each(message.GetMounts(), func(m *stintv1.Mount) job.Mount {
		return job.Mount{Source: m.GetSource(), Target: m.GetTarget(), Writable: m.GetWritable()}
	})
	config.Files = each(message.GetFiles(), func(f *stintv1.InlineFile) job.File {
		return job.File{
			Path: f.GetPath(), Content: f.GetContent(), Executable: f.GetExecutable(),
			Template: f.GetTemplate(), OnChange: spelled(f.GetOnChange(), job.ParseOnChange),
		}
	})
	setProcesses(&config.Template, message)
	config.Downloads = each(message.GetDownloads(), func(d *stintv1.Download) job.Download {
		return job.Download{URL: d.GetUrl(), Path: d.GetPath(), SHA256: d.GetSha256(), Executable: d.GetExecutable()}
	})
	config.Secrets = each(message.GetSecrets(), func(s *stintv1.SecretUse) job.Secret {
		return job.Secret{Name: s.GetName(), Env: s.GetEnv(), Path: s.GetPath()}
	})
	config.Resources, err = ToAmounts("resources", message.GetResources())
	return err
}

func setPolicy(policy *job.Policy, message *stintv1.JobSpec) (err error) {
	policy.Title = message.GetTitle()
	setInt(&policy.MaxFailures, message.MaxFailures)
	policy.Gang = message.GetGang()
	if update := message.GetUpdate(); update != nil {
		setUpdatePolicy(&policy.Update, update)
	}
	policy.Cron.Schedule = message.GetSchedule()
	setText(&policy.Cron.TimeZone, message.GetTimeZone())
	setText(&policy.Cron.OnOverlap, message.GetOnOverlap())
	policy.Availability, err = ToAvailability(message.GetAvailability())
	return err
}

func fromConstraint(c job.Constraint) *stintv1.Constraint {
	return &stintv1.Constraint{Attribute: c.Attribute, In: c.In, NotIn: c.NotIn, Limit: narrow(c.Limit)}
}

func toConstraint(c *stintv1.Constraint) job.Constraint {
	return job.Constraint{Attribute: c.GetAttribute(), In: c.GetIn(), NotIn: c.GetNotIn(), Limit: int(c.GetLimit())}
}

func fromCommand(command job.Command) *stintv1.Command {
	if command.IsZero() {
		return nil
	}
	return &stintv1.Command{Shell: command.Shell, Args: command.Args}
}

func toCommand(message *stintv1.Command) job.Command {
	return job.Command{Shell: message.GetShell(), Args: message.GetArgs()}
}

func fromHealth(health *job.Health) *stintv1.Health {
	if health == nil {
		return nil
	}
	return &stintv1.Health{
		Http:      health.HTTP,
		Port:      health.Port,
		Command:   fromCommand(health.Command),
		Grace:     durationpb.New(health.Grace),
		Interval:  durationpb.New(health.Interval),
		Timeout:   durationpb.New(health.Timeout),
		Failures:  new(narrow(health.Failures)),
		Successes: new(narrow(health.Successes)),
	}
}

func toHealth(message *stintv1.Health) *job.Health {
	if message == nil {
		return nil
	}
	health := job.NewHealth()
	health.HTTP, health.Port, health.Command = message.GetHttp(), message.GetPort(), toCommand(message.GetCommand())
	setDuration(&health.Grace, message.GetGrace())
	setDuration(&health.Interval, message.GetInterval())
	setDuration(&health.Timeout, message.GetTimeout())
	setInt(&health.Failures, message.Failures)
	setInt(&health.Successes, message.Successes)
	return health
}

// FromUpdatePolicy states an update's policy, limited to some instances unless only is nil.
func FromUpdatePolicy(policy job.UpdatePolicy, only job.Instances) *stintv1.UpdatePolicy {
	return &stintv1.UpdatePolicy{
		Strategy:            string(policy.Strategy),
		Batch:               each(policy.Batch, narrow),
		PauseAfterBatch:     policy.PauseAfterBatch,
		Watch:               durationpb.New(policy.Watch),
		Deadline:            durationpb.New(policy.Deadline),
		MaxInstanceFailures: narrow(policy.MaxInstanceFailures),
		MaxFailedInstances:  narrow(policy.MaxFailedInstances),
		Rollback:            new(policy.Rollback),
		Pulse:               fromDuration(policy.Pulse),
		Instances:           only.String(),
	}
}

func setUpdatePolicy(policy *job.UpdatePolicy, message *stintv1.UpdatePolicy) {
	policy.Strategy, policy.PauseAfterBatch = job.Strategy(message.GetStrategy()), message.GetPauseAfterBatch()
	if len(message.GetBatch()) > 0 {
		policy.Batch = each(message.GetBatch(), func(size int32) int { return int(size) })
	}
	setDuration(&policy.Watch, message.GetWatch())
	setDuration(&policy.Deadline, message.GetDeadline())
	setDuration(&policy.Pulse, message.GetPulse())
	policy.MaxInstanceFailures, policy.MaxFailedInstances = int(message.GetMaxInstanceFailures()), int(message.GetMaxFailedInstances())
	set(&policy.Rollback, message.Rollback)
}

func fromAvailability(availability job.Availability) *stintv1.Availability {
	if availability == (job.Availability{}) {
		return nil
	}
	message := &stintv1.Availability{
		MaxDown:      narrow(availability.MaxDown),
		MinUp:        narrow(availability.MinUp),
		MinUpPercent: float64(availability.MinUpPercent) / 100,
		Surge:        narrow(availability.Surge),
		UpFor:        fromDuration(availability.UpFor),
	}
	if availability.UpAtOnce {
		message.UpFor = durationpb.New(0)
	}
	return message
}

// ToAvailability reads an availability, which may be unset.
func ToAvailability(message *stintv1.Availability) (job.Availability, error) {
	percent := message.GetMinUpPercent()
	if inRange := 0 <= percent && percent <= 100; !inRange {
		return job.Availability{}, refusal.Field("availability.minUp", "availability: %g%% is no share of a job; give a percentage from 0 to 100", percent)
	}
	availability := job.Availability{
		MaxDown:      int(message.GetMaxDown()),
		MinUp:        int(message.GetMinUp()),
		MinUpPercent: int(math.Round(percent * 100)),
		Surge:        int(message.GetSurge()),
	}
	if upFor := message.GetUpFor(); upFor != nil {
		availability.SetUpFor(upFor.AsDuration())
	}
	return availability, nil
}
