package aurora

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/compat/thermos"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

const (
	thermosExecutor = "AuroraExecutor"
	preferredTier   = "preferred"
	// configAnnotation holds the TaskConfig as it was sent, but for the payload, which the job has anyway.
	configAnnotation = "aurora.taskConfig"
	// ownerAnnotation holds the job's owner where that is not its tasks'.
	ownerAnnotation = "aurora.owner"
)

func keyText(key *schema.JobKey) (string, error) {
	k := valueOf(key)
	parsed := job.Key{Role: k.Role, Env: k.Environment, Name: k.Name}
	return parsed.String(), parsed.Validate()
}

func keyOf(text string) *schema.JobKey {
	role, rest, _ := strings.Cut(text, "/")
	environment, name, _ := strings.Cut(rest, "/")
	return &schema.JobKey{Role: role, Environment: environment, Name: name}
}

// jobSpec translates a job. It gives its TaskConfig the job's key if that has none.
func jobSpec(description *schema.JobConfiguration) (*stintv1.JobSpec, error) {
	config, key := description.TaskConfig, valueOf(description.Key)
	switch {
	case config == nil:
		return nil, invalid("taskConfig is missing; say what the job runs")
	case valueOf(config.Job) == schema.JobKey{}:
		config.Job = &key
	case *config.Job != key:
		return nil, invalid("key and taskConfig.job name different jobs; make them the same")
	}
	if description.InstanceCount < 1 {
		return nil, invalid("instanceCount is %d; a job needs at least 1", description.InstanceCount)
	}
	spec, err := taskSpec(config, description.InstanceCount)
	if err != nil {
		return nil, err
	}
	if owner := valueOf(description.Owner); owner != valueOf(config.Owner) {
		spec.Annotations[ownerAnnotation] = owner.User
	}
	switch spec.Schedule = valueOf(description.CronSchedule); {
	case spec.Schedule == "":
		return spec, nil
	case config.IsService:
		return nil, invalid("cronSchedule is set on a service; clear it, or taskConfig.isService")
	case description.CronCollisionPolicy == schema.RunOverlap:
		return nil, invalid("cronCollisionPolicy RUN_OVERLAP is not supported; use KILL_EXISTING or CANCEL_NEW")
	case description.CronCollisionPolicy == schema.CancelNew:
		spec.OnOverlap = string(job.OverlapSkip)
	default:
		spec.OnOverlap = string(job.OverlapKill)
	}
	spec.Kind = string(job.Cron)
	return spec, nil
}

// taskSpec translates a TaskConfig into a service or a batch job, which remembers it.
func taskSpec(config *schema.TaskConfig, instances int32) (*stintv1.JobSpec, error) {
	spec, err := placement(config)
	if err != nil {
		return nil, err
	}
	spec.Instances = &instances
	switch executor := valueOf(config.ExecutorConfig); {
	case executor.Name == thermosExecutor:
		if err := thermos.Install(spec, executor.Data); err != nil {
			return nil, invalid("taskConfig.executorConfig.data: %v", err)
		}
	case executor != schema.ExecutorConfig{}:
		return nil, invalid("taskConfig.executorConfig.name: executor %.60q is not supported; use %s, with a Thermos payload", executor.Name, thermosExecutor)
	case spec.Image == "":
		return nil, invalid("taskConfig.executorConfig is missing; give a Thermos payload for %s, or an image whose entry point is to run", thermosExecutor)
	}
	kept := *config
	if kept.ExecutorConfig != nil {
		kept.ExecutorConfig = &schema.ExecutorConfig{Name: kept.ExecutorConfig.Name}
	}
	spec.Annotations = map[string]string{configAnnotation: schema.Pack(kept)}
	return spec, nil
}

// placement translates all of a TaskConfig but its executor.
func placement(config *schema.TaskConfig) (*stintv1.JobSpec, error) {
	key, err := keyText(config.Job)
	if err != nil {
		return nil, err
	}
	if len(config.MesosFetcherUris) > 0 {
		return nil, invalid("taskConfig.mesosFetcherUris is not supported, as Stint fetches nothing without its checksum; fetch the files in a process that runs first")
	}
	spec := &stintv1.JobSpec{Job: key, Kind: string(job.Batch), Priority: unlessZero(config.Priority), MaxFailures: unlessZero(config.MaxTaskFailures)}
	if config.IsService {
		spec.Kind = string(job.Service)
	}
	if policy := config.PartitionPolicy; policy != nil {
		spec.LostAfter = durationpb.New(job.MaxDuration)
		if policy.Reschedule {
			spec.LostAfter = seconds(valueOf(policy.DelaySecs))
		}
	}
	if spec.Resources, spec.Ports, err = amounts("taskConfig.resources", config.Resources); err != nil {
		return nil, err
	}
	for name, amount := range spec.Resources {
		if amount == 0 {
			delete(spec.Resources, name)
		}
	}
	spec.Availability, err = availability("taskConfig.slaPolicy", config.SlaPolicy)
	return spec, cmp.Or(err, setTier(spec, config), setConstraints(spec, config.Constraints), setContainer(spec, valueOf(config.Container)))
}

// seconds takes any longer time for the longest that Stint knows.
func seconds(n int64) *durationpb.Duration {
	const most = int64(job.MaxDuration / time.Second)
	return &durationpb.Duration{Seconds: max(-most, min(n, most))}
}

func amounts(field string, resources []schema.Resource) (byName map[string]float64, ports []string, err error) {
	byName = map[string]float64{}
	for _, r := range resources {
		var name string
		var amount float64
		switch {
		case r.NumCpus != nil:
			name, amount = resource.CPUs, *r.NumCpus
		case r.RamMb != nil:
			name, amount = resource.Mem, float64(*r.RamMb)
		case r.DiskMb != nil:
			name, amount = resource.Disk, float64(*r.DiskMb)
		case r.NumGpus != nil:
			name, amount = resource.GPUs, float64(*r.NumGpus)
		case r.NamedPort == nil:
			return nil, nil, invalid("%s has an empty item; leave it out", field)
		case len(ports) > job.MaxPorts:
			return nil, nil, invalid("%s has more than %d ports; ask for fewer", field, job.MaxPorts)
		default:
			if !slices.Contains(ports, *r.NamedPort) {
				ports = append(ports, *r.NamedPort)
			}
			continue
		}
		if _, twice := byName[name]; twice {
			return nil, nil, invalid("%s gives %s twice; keep one", field, name)
		}
		byName[name] = amount
	}
	return byName, ports, nil
}

func availability(field string, policy *schema.SlaPolicy) (*stintv1.Availability, error) {
	var a stintv1.Availability
	switch p := valueOf(policy); {
	case p.CoordinatorSlaPolicy != nil:
		return nil, invalid("%s.coordinatorSlaPolicy is not supported, as the scheduler asks no outside service; use a count or a percentage", field)
	case p.CountSlaPolicy != nil:
		a.MinUp, a.UpFor = int32(max(-1, min(p.CountSlaPolicy.Count, job.MaxInstances))), seconds(p.CountSlaPolicy.DurationSecs)
	case p.PercentageSlaPolicy != nil:
		a.MinUpPercent, a.UpFor = p.PercentageSlaPolicy.Percentage, seconds(p.PercentageSlaPolicy.DurationSecs)
	default:
		return nil, nil
	}
	if a.MinUp == 0 && a.MinUpPercent == 0 {
		a.MaxDown = job.MaxInstances
	}
	return &a, nil
}

func setTier(spec *stintv1.JobSpec, config *schema.TaskConfig) error {
	switch tier, production := valueOf(config.Tier), valueOf(config.Production); {
	case tier == preferredTier, tier == "" && production:
		spec.Tier = string(job.Production)
	case tier != "" && tier != string(job.Preemptible) && tier != string(job.Revocable):
		return invalid("taskConfig.tier %.40q is unknown; use preferred, preemptible or revocable", tier)
	case production:
		return invalid("taskConfig.production is set, but tier %s is not for production; clear it, or use tier preferred", tier)
	default:
		spec.Tier = cmp.Or(tier, string(job.Preemptible))
	}
	return nil
}

func setConstraints(spec *stintv1.JobSpec, constraints []schema.Constraint) error {
	if len(constraints) > job.MaxConstraints {
		return invalid("taskConfig.constraints has %d items; the limit is %d", len(constraints), job.MaxConstraints)
	}
	for _, c := range constraints {
		translated := &stintv1.Constraint{Attribute: c.Name}
		switch rule := valueOf(c.Constraint); {
		case rule.Value == nil:
			translated.Limit = valueOf(rule.Limit).Limit
		case rule.Value.Negated:
			translated.NotIn = rule.Value.Values
		default:
			translated.In = rule.Value.Values
		}
		spec.Constraints = append(spec.Constraints, translated)
	}
	return nil
}

func setContainer(spec *stintv1.JobSpec, container schema.Container) error {
	if docker := container.Docker; docker != nil {
		if len(docker.Parameters) > 0 {
			return invalid("taskConfig.container.docker.parameters (%.40q) are not supported, as no Docker daemon runs the image; for volumes, use a Mesos container with a Docker image", docker.Parameters[0].Name)
		}
		spec.Image = docker.Image
		return nil
	}
	mesos := valueOf(container.Mesos)
	switch image := valueOf(mesos.Image); {
	case image.Appc != nil:
		return invalid("taskConfig.container.mesos.image.appc is not supported; use a Docker image")
	case image.Docker != nil:
		spec.Image = strings.TrimSuffix(image.Docker.Name+":"+image.Docker.Tag, ":")
	}
	for _, v := range mesos.Volumes {
		spec.Mounts = append(spec.Mounts, &stintv1.Mount{Source: v.HostPath, Target: v.ContainerPath, Writable: v.Mode == schema.ReadWrite})
	}
	return nil
}

// inAurorasWords starts the API's refusal of a spec with the name that the client knows the field by.
func inAurorasWords(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || refused.Code != refusal.Invalid {
		return err
	}
	var name string
	switch field := refused.Field; field[:strings.IndexAny(field+".", ".[")] {
	case "instances":
		name = "instanceCount"
	case "schedule":
		name = "cronSchedule"
	case "resources", "ports":
		name = "taskConfig.resources"
	case "constraints", "priority":
		name = "taskConfig." + field
	case "availability":
		name = "taskConfig.slaPolicy"
	case "maxFailures":
		name = "taskConfig.maxTaskFailures"
	case "lostAfter":
		name = "taskConfig.partitionPolicy"
	case "image", "mounts":
		name = "taskConfig.container"
	case "update":
		name = "settings"
	case "annotations":
		name = "metadata"
	case "note":
		name = "message"
	default:
		return err
	}
	return invalid("%s: %v", name, wire.ToError(err))
}
