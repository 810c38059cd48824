package aurora

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/compat/thermos"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// nativeExecutor is the name under which a command that is no Thermos payload reads.
const nativeExecutor = "stint"

// taskConfig returns the TaskConfig that a spec was made from, or else one that describes it.
func taskConfig(spec *stintv1.JobSpec) *schema.TaskConfig {
	if sent := sentConfig(spec); sent != nil {
		return sent
	}
	return describe(spec)
}

// sentConfig returns nil if the spec came another way, or has been edited since in where or what it runs.
func sentConfig(spec *stintv1.JobSpec) *schema.TaskConfig {
	config := schema.Unpack[schema.TaskConfig](spec.GetAnnotations()[configAnnotation])
	if config == nil {
		return nil
	}
	payload, isThermos := thermos.Payload(spec)
	if isThermos != (valueOf(config.ExecutorConfig).Name == thermosExecutor) || !isThermos && spec.GetCommand() != nil {
		return nil
	} else if isThermos {
		config.ExecutorConfig.Data = payload
	}
	sameAmount := func(a, b float64) bool { return math.Abs(a-b) < wire.FromAmount(1) }
	sameConstraint := func(a, b *stintv1.Constraint) bool {
		return a.Attribute == b.Attribute && a.Limit == b.Limit && slices.Equal(a.In, b.In) && slices.Equal(a.NotIn, b.NotIn)
	}
	if made, err := placement(config); err != nil || made.Job != spec.Job || made.Tier != spec.Tier || made.Image != spec.Image ||
		!maps.EqualFunc(made.Resources, spec.Resources, sameAmount) || !slices.EqualFunc(made.Constraints, spec.Constraints, sameConstraint) {
		return nil
	}
	return config
}

func describe(spec *stintv1.JobSpec) *schema.TaskConfig {
	key, production := keyOf(spec.Job), spec.Tier == string(job.Production)
	config := &schema.TaskConfig{
		Job: key, Owner: &schema.Identity{User: key.Role}, IsService: spec.Kind == string(job.Service),
		Priority: spec.GetPriority(), MaxTaskFailures: spec.GetMaxFailures(), Production: &production, Tier: new(spec.Tier),
		Constraints: describeConstraints(spec.Constraints), Container: describeContainer(spec), Metadata: describeAnnotations(spec.Annotations),
		PartitionPolicy: &schema.PartitionPolicy{Reschedule: true, DelaySecs: new(spec.GetLostAfter().GetSeconds())},
	}
	if production {
		*config.Tier = preferredTier
	}
	charged := map[string]float64{resource.CPUs: wire.FromAmount(job.DefaultCPUs), resource.Mem: wire.FromAmount(job.DefaultMem)}
	maps.Copy(charged, spec.Resources)
	config.Resources = describeAmounts(charged)
	for _, port := range spec.Ports {
		config.Resources = append(config.Resources, schema.Resource{NamedPort: &port})
	}
	if a := spec.Availability; a.GetMinUp() > 0 {
		config.SlaPolicy = &schema.SlaPolicy{CountSlaPolicy: &schema.CountSlaPolicy{Count: int64(a.MinUp), DurationSecs: a.UpFor.GetSeconds()}}
	} else if a.GetMinUpPercent() > 0 {
		config.SlaPolicy = &schema.SlaPolicy{PercentageSlaPolicy: &schema.PercentageSlaPolicy{Percentage: a.MinUpPercent, DurationSecs: a.UpFor.GetSeconds()}}
	}
	if payload, ok := thermos.Payload(spec); ok {
		config.ExecutorConfig = &schema.ExecutorConfig{Name: thermosExecutor, Data: payload}
	} else if spec.Command != nil {
		config.ExecutorConfig = &schema.ExecutorConfig{Name: nativeExecutor, Data: protojson.MarshalOptions{}.Format(spec.Command)}
	}
	return config
}

// describeAmounts always has the three resources that Aurora requires. It rounds parts of a MiB or a GPU up.
func describeAmounts(byName map[string]float64) []schema.Resource {
	whole := func(name string) *int64 { return new(int64(math.Ceil(byName[name]))) }
	resources := []schema.Resource{{NumCpus: new(byName[resource.CPUs])}, {RamMb: whole(resource.Mem)}, {DiskMb: whole(resource.Disk)}}
	if _, named := byName[resource.GPUs]; named {
		resources = append(resources, schema.Resource{NumGpus: whole(resource.GPUs)})
	}
	return resources
}

func describeConstraints(constraints []*stintv1.Constraint) (described []schema.Constraint) {
	for _, c := range constraints {
		add := func(stated bool, rule schema.TaskConstraint) {
			if stated {
				described = append(described, schema.Constraint{Name: c.Attribute, Constraint: &rule})
			}
		}
		add(len(c.In) > 0, schema.TaskConstraint{Value: &schema.ValueConstraint{Values: c.In}})
		add(len(c.NotIn) > 0, schema.TaskConstraint{Value: &schema.ValueConstraint{Negated: true, Values: c.NotIn}})
		add(c.Limit > 0, schema.TaskConstraint{Limit: &schema.LimitConstraint{Limit: c.Limit}})
	}
	return described
}

func describeContainer(spec *stintv1.JobSpec) *schema.Container {
	if spec.Image != "" {
		return &schema.Container{Docker: &schema.DockerContainer{Image: spec.Image}}
	}
	return &schema.Container{Mesos: &schema.MesosContainer{}}
}

func describeAnnotations(annotations map[string]string) (metadata []schema.Metadata) {
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if name != configAnnotation && name != ownerAnnotation {
			metadata = append(metadata, schema.Metadata{Key: name, Value: annotations[name]})
		}
	}
	return metadata
}

// jobConfiguration counts a job's instances as Aurora does: a cron job's as stated, and any other's by its active tasks.
func jobConfiguration(j *stintv1.Job) *schema.JobConfiguration {
	config := taskConfig(j.Spec)
	description := &schema.JobConfiguration{Key: config.Job, Owner: config.Owner, TaskConfig: config, InstanceCount: cmp.Or(activeTasks(j), j.Instances)}
	if owner, differs := j.Spec.Annotations[ownerAnnotation]; differs {
		description.Owner = &schema.Identity{User: owner}
	}
	if isScheduled(j, j.Spec) {
		description.CronSchedule, description.InstanceCount = &j.Spec.Schedule, j.Instances
		if j.Spec.OnOverlap == string(job.OverlapSkip) {
			description.CronCollisionPolicy = schema.CancelNew
		}
	}
	return description
}

func activeTasks(j *stintv1.Job) (sum int32) {
	for _, n := range j.GetTasks() {
		sum += n
	}
	return sum
}

// isOpen reports whether a job has neither ended nor is about to.
func isOpen(j *stintv1.Job) bool { return j != nil && j.Ended == nil && j.State != "STOPPING" }

func isScheduled(j *stintv1.Job, spec *stintv1.JobSpec) bool {
	return isOpen(j) && spec.GetSchedule() != ""
}
