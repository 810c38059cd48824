package spec

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// jobDocument is a job while it is read.
type jobDocument struct {
	job.Spec
	priority *int
}

func jobType(kind job.Kind) strict.Type[jobDocument] {
	type j = jobDocument
	text, number, flag, duration := strict.String(), strict.Int(), strict.Bool(), strict.Duration()
	key := strict.Scalar("job", job.ParseKey)
	const (
		notForServices = "a service runs until it is killed, so this field has no meaning for it; remove it, or use kind: batch"
		onlyServices   = "only a service is updated in place; remove this field, or use kind: service"
		onlyCron       = "only a cron job has a schedule; remove this field, or use kind: cron"
	)
	object := strict.Object(func() j { return j{Spec: job.NewSpec(job.Key{}, kind)} },
		kindField[j](string(kind)),
		strict.NewField("job", key, func(j *j) *job.Key { return &j.Key },
			"The job's name, as role/environment/name.").KnownAs("name", "id").Required(),
		strict.NewField("title", text, func(j *j) *string { return &j.Policy.Title },
			"A name for people, in any characters. Several jobs may share it, and every user sees it."),
		strict.NewField("instances", number, func(j *j) *int { return &j.Instances },
			"How many instances run, numbered from 0.").KnownAs("replicas", "count", "ntasks"),
		strict.NewField("indices", instancesType(), func(j *j) *job.Instances { return &j.Indices },
			"In place of instances: their numbers, such as 1-100, or 3,5-11:2 with a step.").KnownAs("array").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("everyNode", flag, func(j *j) *bool { return &j.Config.EveryNode },
			"In place of instances: one on each node that passes the constraints, new ones too.").KnownAs("system", "daemon", "daemonSet").RefusedIf(kind != job.Service, job.OnlyServicesOnEveryNode),
		strict.NewField("groups", strict.List(groupType()), func(j *j) *[]job.Group { return &j.Groups },
			"In place of instances: sets of instances that differ, such as a head and its workers. They are numbered in this order, and the job's other fields hold for all.").
			RefusedIf(kind == job.Service, job.NoGroupsInAService),
		strict.NewField("command", commandType(), func(j *j) *job.Command { return &j.Config.Command },
			"What each task runs. Text runs in /bin/sh; a list runs as it is. With an image it may be left out.").KnownAs("cmd", "args", "run", "script", "entrypoint"),
		strict.NewField("init", strict.List(namedCommandType()), func(j *j) *[]job.NamedCommand { return &j.Config.Init },
			"Steps that run in order before the sidecars and the command. One that fails fails the task.").KnownAs("initContainers", "prestart"),
		strict.NewField("sidecars", strict.List(namedCommandType()), func(j *j) *[]job.NamedCommand { return &j.Config.Sidecars },
			"Processes that run beside the command. They start again if they end, and are stopped after it."),
		strict.NewField("env", strict.Map(text), func(j *j) *map[string]string { return &j.Config.Env },
			"Environment variables. Values are taken as written, without expansion.").KnownAs("variables"),
		strict.NewField("workdir", text, func(j *j) *string { return &j.Config.Workdir },
			"The directory to start in, such as one on a shared file system. Unset, it is the task's sandbox.").KnownAs("workingDir", "cwd", "chdir", "dir"),
		strict.NewField("output", outputType(), func(j *j) *job.Output { return &j.Config.Output },
			"A file for the command's output in place of the logs, such as out/{name}-{instance}.log, or one for each stream.").KnownAs("stdout", "stderr"),
		strict.NewField("umask", text, func(j *j) *string { return &j.Config.Umask },
			"The rights that new files lack, in octal, such as 027. Unset, it is 022."),
		strict.NewField("attached", flag, func(j *j) *bool { return &j.Config.Attached },
			"The command waits for a client, and has that one's input and output. It is what `stint run --here` sets.").RefusedIf(kind != job.Batch, "only a batch job has a client that waits for it; remove this field, or use kind: batch"),
		strict.NewField("plainEnv", flag, func(j *j) *bool { return &j.Config.PlainEnv },
			"Leaves out the variables by which PyTorch and MPI find a gang's members, such as RANK and PMI_PORT.").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("resources", Quantities(), func(j *j) *resource.Quantities { return &j.Config.Resources },
			"What each task needs. Without cpus or mem it counts as 0.1 and 128MiB. A stated mem or disk is also a limit. Less than 1 of gpus is a share of one device.").KnownAs("cpus", "cpu", "mem", "memory", "disk", "gpus", "gpu", "limits", "requests"),
		portsField(func(j *j) (*[]string, *[]job.FixedPort) { return &j.Config.Ports, &j.Config.FixedPorts },
			"Names of ports to assign, or {name, number} for a fixed one. The task finds each number in STINT_PORT_NAME."),
		strict.NewField("volumes", strict.List(volumeType()), func(j *j) *[]job.Volume { return &j.Config.Volumes },
			"Directories that each instance keeps on its node, until `stint volume delete`. The task finds each in STINT_VOLUME_NAME.").KnownAs("volume", "volumeClaimTemplates", "storage"),
		strict.NewField("queue", text, func(j *j) *string { return &j.Config.Queue },
			"A leaf queue, by its path or its unique name. Unset, the tree's mappings choose, or else root.default.").KnownAs("partition"),
		strict.NewField("pool", text, func(j *j) *string { return &j.Config.Pool },
			"The pool of nodes to run in. Unset, it is the queue's default."),
		strict.NewField("tier", strict.Enum(job.Production, job.Preemptible, job.Revocable), func(j *j) *job.Tier { return &j.Config.Tier },
			"How firmly tasks hold their resources. Production needs quota; revocable runs on what others reserve and leave idle."),
		strict.NewField("priority", strict.Pointer(number), func(j *j) **int { return &j.priority },
			"Higher goes first within the queue. Unset, it is the queue's default."),
		strict.NewField("nice", number, func(j *j) *int { return &j.Config.Nice },
			"Lets work of the same priority with a lower nice go first. Unlike a lower priority, it gets no task evicted."),
		strict.NewField("constraints", strict.List(constraintType()), func(j *j) *[]job.Constraint { return &j.Config.Constraints },
			"Conditions on a task's node, all of which must hold.").KnownAs("nodeSelector", "affinity"),
		strict.NewField("topology", topologyType(), func(j *j) *job.Topology { return &j.Config.Topology },
			"Keeps a gang's tasks close together, such as in one rack.").KnownAs("switches").RefusedIf(kind == job.Service, "a service is spread over nodes, and not kept together; use constraints"),
		strict.NewField("reservation", text, func(j *j) *string { return &j.Config.Reservation },
			"A reservation of the job's role. Tasks wait for its start, and run in its room."),
		strict.NewField("health", healthType(), func(j *j) **job.Health { return &j.Config.Health },
			"A check that a task must pass to be RUNNING, and keep passing: http with port, port alone for TCP, or command.").KnownAs("check", "livenessProbe", "readinessProbe"),
		strict.NewField("update", updateType(), func(j *j) *job.Spec { return &j.Spec },
			"How a change reaches the running instances.").RefusedIf(kind != job.Service, onlyServices),
		strict.NewField("availability", availabilityType(), func(j *j) *job.Availability { return &j.Policy.Availability },
			"How much stays up through updates, restarts and drains. Give one of maxDown and minUp."),
		strict.NewField("timeLimit", duration, func(j *j) *time.Duration { return &j.Config.TimeLimit },
			"A task that runs longer fails. Stating it lets the job start early in gaps.").KnownAs("timeout", "time", "walltime", "activeDeadlineSeconds").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("maxFailures", number, func(j *j) *int { return &j.Policy.MaxFailures },
			"An instance is given up once it has failed this often; -1 retries for ever.").KnownAs("retries", "retry", "maxRetries", "attempts", "backoffLimit").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("gang", flag, func(j *j) *bool { return &j.Policy.Gang },
			"The instances start together or not at all, and restart as one.").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("after", strict.List(dependencyType()), func(j *j) *[]job.Dependency { return &j.Policy.After },
			"Jobs to wait for: a name waits for a batch job's success, or for a service to be up. If that can no longer happen, this job is cancelled.").KnownAs("dependsOn", "depends", "dependencies", "needs"),
		strict.NewField("maxRunning", number, func(j *j) *int { return &j.Policy.MaxRunning },
			"The most instances that run at once. Unset, there is no cap.").KnownAs("parallelism", "concurrency", "throttle").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("retryOn", strict.List(text), func(j *j) *[]string { return &j.Policy.RetryOn },
			"Tries again only after these exit codes or reasons, such as [75, out-of-memory]. With it, maxFailures is 3 unless stated.").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("rerun", opposite(), func(j *j) *bool { return &j.Policy.NoRerun },
			"When false, an instance whose task is preempted, drained or lost with its node has failed, and does not run again.").KnownAs("requeue").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("checkpoint", checkpointType(), func(j *j) **job.Checkpoint { return &j.Config.Checkpoint },
			"A signal that warns a task before its time limit, a preemption or a drain."),
		strict.NewField("begin", strict.Scalar("time", job.ParseMoment), func(j *j) *job.Moment { return &j.Policy.Begin },
			"No task starts before this time, such as 2030-01-31T18:00:00+01:00.").KnownAs("notBefore", "startAt").RefusedIf(kind != job.Batch, "only a batch job has a time to begin; remove this field"),
		strict.NewField("hold", flag, func(j *j) *bool { return &j.Hold },
			"A run that this document begins waits for `stint job release`.").KnownAs("suspend").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("notify", notifyType(), func(j *j) **job.Notify { return &j.Policy.Notify },
			"Tells the job's user of its end or start, in `stint notices` and by mail.").KnownAs("mail", "email", "notifications").RefusedIf(kind == job.Service, notForServices),
		strict.NewField("schedule", text, func(j *j) *string { return &j.Policy.Cron.Schedule },
			`When it runs: five cron fields in quotes, such as "30 2 * * *", or "@daily" and its kin.`).KnownAs("cron").Required().RefusedIf(kind != job.Cron, onlyCron),
		strict.NewField("timeZone", text, func(j *j) *string { return &j.Policy.Cron.TimeZone },
			"The schedule's zone, such as Europe/Berlin.").KnownAs("tz").RefusedIf(kind != job.Cron, onlyCron),
		strict.NewField("onOverlap", strict.Enum(job.OverlapKill, job.OverlapSkip), func(j *j) *job.Overlap { return &j.Policy.Cron.OnOverlap },
			"When a run is due while the last goes on: skip the new one, or kill the old one first.").KnownAs("concurrencyPolicy").RefusedIf(kind != job.Cron, onlyCron),
		strict.NewField("stop", stopType(), func(j *j) *job.StopPolicy { return &j.Config.Stop },
			"How a task is asked to end.").KnownAs("killSignal", "stopSignal", "shutdownDelay"),
		strict.NewField("killGrace", duration, func(j *j) *time.Duration { return &j.Config.KillGrace },
			"The time between the stop signal and SIGKILL.").KnownAs("killTimeout", "gracePeriod", "terminationGracePeriodSeconds"),
		strict.NewField("lostAfter", duration, func(j *j) *time.Duration { return &j.Config.LostAfter },
			"How long a task on a silent node stays PARTITIONED before it is replaced."),
		strict.NewField("atMostOnce", flag, func(j *j) *bool { return &j.Config.AtMostOnce },
			"A node that is cut off stops the task after lostAfter, and the replacement starts only after that."),
		strict.NewField("cpuCap", flag, func(j *j) *bool { return &j.Config.CPUCap },
			"Keeps a task from using idle cpus beyond those it asked for."),
		strict.NewField("lendsTo", strict.String(), func(j *j) *string { return &j.Config.LendsTo },
			"The last part of the name of a job beside this one. Its task on the same node may use this task's cpus and mem, of which this task then keeps 32 MiB."),
		strict.NewField("maxProcesses", number, func(j *j) *int { return &j.Config.MaxProcesses },
			"The most processes and threads in a task. Unset, it is the node's default."),
		strict.NewField("logs", logsType(), func(j *j) *job.Logs { return &j.Config.Logs },
			"How much is kept of each of a task's two output streams."),
		strict.NewField("image", text, func(j *j) *string { return &j.Config.Image },
			"A container image to run in.").KnownAs("container"),
		strict.NewField("imageArgs", strict.List(text), func(j *j) *[]string { return &j.Config.ImageArgs },
			"In place of a command: arguments for the image's entry point, which replace the image's own."),
		strict.NewField("imageSecret", text, func(j *j) *string { return &j.Config.ImageSecret },
			"The role's secret that holds user:password for the image's registry."),
		strict.NewField("mounts", strict.List(mountType()), func(j *j) *[]job.Mount { return &j.Config.Mounts },
			"Paths of the node to show inside the container.").KnownAs("volumeMounts", "binds"),
		strict.NewField("files", strict.List(fileType()), func(j *j) *[]job.File { return &j.Config.Files },
			"Files to write into the sandbox before the task starts.").KnownAs("templates", "template"),
		strict.NewField("downloads", strict.List(downloadType()), func(j *j) *[]job.Download { return &j.Config.Downloads },
			"Files to fetch into the sandbox before the task starts.").KnownAs("artifacts", "uris"),
		strict.NewField("secrets", strict.List(secretType()), func(j *j) *[]job.Secret { return &j.Config.Secrets },
			"Secrets of the role to give the task, as a variable, a file or both."),
		strict.NewField("api", strict.Enum(job.APIRead, job.APISubmit, job.APIEntries), func(j *j) *job.APIAccess { return &j.Config.API },
			"Gives each task a token of its role, which ends with the task: to read, or also to manage the role's jobs. With entries it is only for its own entries of a driver."),
		strict.NewField("annotations", strict.Map(text), func(j *j) *map[string]string { return &j.Config.Annotations },
			"Notes for your own tools. Stint only keeps them.").KnownAs("labels", "meta", "metadata", "tags"),
	)
	return strict.Type[j]{Schema: object.Schema, Encode: object.Encode, Decode: func(n strict.Node, into *j) error {
		if err := object.Decode(n, into); err != nil {
			return err
		}
		if into.Config.EveryNode {
			if instances, stated := n.Get("instances"); stated && !instances.IsNull() {
				return job.ErrInstancesOnEveryNode
			}
			into.Instances = 0
		}
		if err := finishBatch(n, &into.Spec); err != nil {
			return err
		}
		if groups, stated := n.Get("groups"); len(into.Groups) == 0 {
			if stated && !groups.IsNull() {
				return groups.Errorf("groups is empty; give at least one, or remove the field")
			}
			return nil
		}
		if instances, stated := n.Get("instances"); stated && !instances.IsNull() {
			return job.ErrInstancesBesideGroups
		}
		into.SetGroups(into.Groups)
		return nil
	}}
}

func groupType() strict.Type[job.Group] {
	type g = job.Group
	text := strict.String()
	return strict.Object(func() g { return g{Instances: 1} },
		strict.NewField("name", text, func(g *g) *string { return &g.Name },
			"The group's name, which its tasks find in STINT_GROUP.").Required(),
		strict.NewField("instances", strict.Int(), func(g *g) *int { return &g.Instances },
			"How many instances it has."),
		strict.NewField("resources", Quantities(), func(g *g) *resource.Quantities { return &g.Resources },
			"What each of its tasks needs. A resource that it leaves out is as in the job's."),
		strict.NewField("command", commandType(), func(g *g) *job.Command { return &g.Command },
			"What its tasks run, in place of the job's command."),
		strict.NewField("env", strict.Map(text), func(g *g) *map[string]string { return &g.Env },
			"Variables that add to the job's, or replace them."),
		portsField(func(g *g) (*[]string, *[]job.FixedPort) { return &g.Ports, &g.FixedPorts },
			"Ports, in place of the job's."),
		strict.NewField("image", text, func(g *g) *string { return &g.Image },
			"A container image, in place of the job's."),
		strict.NewField("constraints", strict.List(constraintType()), func(g *g) *[]job.Constraint { return &g.Constraints },
			"Conditions that add to the job's. A limit counts all of a job's tasks, and so belongs among those."),
		strict.NewField("timeLimit", strict.Duration(), func(g *g) *time.Duration { return &g.TimeLimit },
			"Its tasks' time limit, in place of the job's."),
		strict.NewField("leads", strict.Bool(), func(g *g) *bool { return &g.Leads },
			"The job ends when this group has, and as it has. The other groups' tasks are then stopped."),
	)
}

func (j jobDocument) finish() document.Document {
	if j.priority != nil {
		j.Config.Priority, j.UseQueuePriority = *j.priority, false
	}
	if health := j.Config.Health; health != nil && health.Port == "" && health.Command.IsZero() && len(j.Config.Ports) == 1 {
		health.Port = j.Config.Ports[0]
	}
	return document.Document{Job: &j.Spec}
}
