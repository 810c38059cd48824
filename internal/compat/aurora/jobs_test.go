package aurora

import (
	"fmt"
	"slices"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// fullConfig sets every field that can be honoured.
func fullConfig() *schema.TaskConfig {
	config := auroratest.Service("web", `echo "é <&> \ " {{thermos.ports[http]}}`)
	config.Priority, config.MaxTaskFailures, config.Production, config.Tier = 3, 5, new(false), new("preferred")
	config.Resources = []schema.Resource{{NamedPort: new("http")}, {RamMb: new(int64(64))}, {NumCpus: new(1.0 / 3)}, {DiskMb: new(int64(0))}, {NumGpus: new(int64(1))}}
	config.Constraints = []schema.Constraint{
		{Name: "rack", Constraint: &schema.TaskConstraint{Limit: &schema.LimitConstraint{Limit: 2}}},
		{Name: "zone", Constraint: &schema.TaskConstraint{Value: &schema.ValueConstraint{Negated: true, Values: []string{"b", "a"}}}},
	}
	config.TaskLinks, config.ContactEmail = map[string]string{"http": "http://%host%:%port:http%"}, new("www@example.com")
	config.Metadata = []schema.Metadata{{Key: "z", Value: "1"}, {Key: "z", Value: "\x00\n\u2028"}}
	config.PartitionPolicy = &schema.PartitionPolicy{Reschedule: true, DelaySecs: new(int64(30))}
	config.SlaPolicy = &schema.SlaPolicy{PercentageSlaPolicy: &schema.PercentageSlaPolicy{Percentage: 50, DurationSecs: 20}}
	config.Container.Mesos.Image = &schema.Image{Docker: &schema.DockerImage{Name: "shop/web", Tag: "7"}}
	config.Container.Mesos.Volumes = []schema.Volume{{ContainerPath: "/data", HostPath: "/srv", Mode: schema.ReadWrite}}
	return config
}

func (c cluster) spec(key string) *stintv1.JobSpec {
	return servertest.Must(c.stint.GetJob(c.T.Context(), &stintv1.GetJobRequest{Job: key})).Spec
}

func (c cluster) jobs() []schema.JobConfiguration {
	return c.OK("getJobs", schema.NameArgs{Name: "www"}).GetJobsResult.Configs
}

func TestAConfigurationIsHonouredAndReadsBackAsSent(t *testing.T) {
	t.Parallel()
	c, created := start(t), auroratest.Job(fullConfig(), 4)
	created.Description.Owner = &schema.Identity{User: "ann"}
	c.refused("createJob", created, "quota")
	quota := describeAmounts(map[string]float64{"cpus": 3.5, "mem": 1024, "disk": 100, "gpus": 4})
	c.OK("setQuota", schema.QuotaArgs{OwnerRole: "www", Quota: schema.ResourceAggregate{Resources: quota}})
	c.OK("createJob", created)
	for _, c.Protocol = range protocols {
		want(t, c.jobs(), []schema.JobConfiguration{created.Description})
		want(t, c.Tasks(&webKey)[3].AssignedTask.Task, fullConfig())
		want(t, c.OK("populateJobConfig", created).PopulateJobResult.TaskConfig, fullConfig())
		want(t, c.OK("getConfigSummary", schema.JobArgs{Job: webKey}).ConfigSummaryResult.Summary.Groups,
			[]schema.ConfigGroup{{Config: fullConfig(), Instances: []schema.Range{{Last: 3}}}})
	}
	used := c.OK("getQuota", schema.NameArgs{Name: "www"}).GetQuotaResult
	want(t, used.Quota.Resources, quota)
	want(t, *used.ProdSharedConsumption.Resources[1].RamMb, 256)
	s := c.spec(web)
	want(t, fmt.Sprintln(s.Kind, s.Tier, s.GetPriority(), s.GetMaxFailures(), s.Resources, s.Ports, s.Constraints[0].Limit, s.Constraints[1].NotIn,
		s.LostAfter.Seconds, s.Availability.MinUpPercent, s.Availability.UpFor.Seconds, s.Image, s.Mounts[0].Source, s.Mounts[0].Writable),
		"service production 3 5 map[cpus:0.333 gpus:1 mem:64] [http] 2 [b a] 30 50 20 shop/web:7 /srv true\n")

	reasons := c.OK("getPendingReason", schema.QueryArgs{Query: schema.TaskQuery{JobName: new("web")}}).GetPendingReasonResult.Reasons
	if len(reasons) != 4 || reasons[0].Reason == "" {
		t.Errorf("the reasons are %v", reasons)
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := start(t)
	type config = schema.TaskConfig
	for name, edit := range map[string]func(*config){
		`executor "compose"`:        func(c *config) { c.ExecutorConfig.Name = "compose" },
		"executorConfig is missing": func(c *config) { c.ExecutorConfig = nil },
		"executorConfig.data":       func(c *config) { c.ExecutorConfig.Data = "{" },
		"mesosFetcherUris":          func(c *config) { c.MesosFetcherUris = []schema.MesosFetcherURI{{Value: "file"}} },
		"coordinatorSlaPolicy":      func(c *config) { c.SlaPolicy = &schema.SlaPolicy{CoordinatorSlaPolicy: &schema.CoordinatorSlaPolicy{}} },
		"taskConfig.slaPolicy":      func(c *config) { c.SlaPolicy = &schema.SlaPolicy{CountSlaPolicy: &schema.CountSlaPolicy{Count: 2}} },
		"appc":                      func(c *config) { c.Container.Mesos.Image = &schema.Image{Appc: &schema.AppcImage{}} },
		"taskConfig.container":      func(c *config) { c.Container.Mesos.Volumes = []schema.Volume{{Mode: schema.ReadOnly}} },
		`tier "gold"`:               func(c *config) { c.Tier = new("gold") },
		"taskConfig.production":     func(c *config) { c.Tier, c.Production = new("revocable"), new(true) },
		"cpus twice":                func(c *config) { c.Resources = append(c.Resources, c.Resources[0]) },
		"taskConfig.resources":      func(c *config) { c.Resources[0].NumCpus = new(-1.0) },
		"taskConfig.constraints[0]": func(c *config) { c.Constraints = []schema.Constraint{{Name: "rack"}} },
		`role "a/b"`:                func(c *config) { c.Job.Role = "a/b" },
		"docker.parameters": func(c *config) {
			c.Container = &schema.Container{Docker: &schema.DockerContainer{Image: "web", Parameters: []schema.DockerParameter{{Name: "net"}}}}
		},
	} {
		refused := auroratest.Service("web", "serve")
		edit(refused)
		c.refused("createJob", auroratest.Job(refused, 2), name)
		c.refused("populateJobConfig", auroratest.Job(refused, 2), name)
		c.refused("startJobUpdate", auroratest.Update(refused, 2), name)
	}
	want(t, c.stint.Replica.View().JobCount(), 0)

	docker := auroratest.Service("web")
	docker.ExecutorConfig, docker.Container = nil, &schema.Container{Docker: &schema.DockerContainer{Image: "shop/web"}}
	c.OK("createJob", auroratest.Job(docker, 1))
	want(t, c.jobs()[0].TaskConfig, docker)
	want(t, c.spec(web).Image, "shop/web")
}

func TestNativeAndEditedJobsReadAsTheyAre(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.stint.Submit(`{"job": {"job": "www/prod/native", "kind": "service", "ports": ["http"], "command": {"shell": "serve"},
		"annotations": {"team": "a"}, "constraints": [{"attribute": "rack", "in": ["a"], "limit": 1}]}}`)
	config := c.jobs()[0].TaskConfig
	want(t, config.Resources, append(describeAmounts(map[string]float64{"cpus": 0.1, "mem": 128}), schema.Resource{NamedPort: new("http")}))
	want(t, fmt.Sprintln(config.IsService, *config.Tier, config.Metadata, len(config.Constraints), config.ExecutorConfig.Name), "true preemptible [{team a}] 2 stint\n")

	c.serve(1)
	edited := c.spec(web)
	edited.Resources["cpus"] = 2
	servertest.Must(c.stint.Apply(t.Context(), &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: edited}}}}))
	want(t, *c.jobs()[1].TaskConfig.Resources[0].NumCpus, 2)
	want(t, *c.Tasks(&webKey)[0].AssignedTask.Task.Resources[0].NumCpus, 0.25)
	want(t, c.Details(&schema.JobUpdateKey{Job: &webKey, ID: "1"}).Update.Instructions.Settings.UpdateStrategy.QueueStrategy.GroupSize, 1)
}

func TestInstancesAreKilledAddedAndRestarted(t *testing.T) {
	t.Parallel()
	c := start(t)
	config := c.serve(3)
	c.refused("createJob", auroratest.Job(config, 3), "already exists")
	want(t, len(c.Call("killTasks", schema.KillArgs{Job: webKey, Instances: []int32{2, 0, 9}, Message: "too many"}).Details), 0)
	want(t, *c.Tasks(&webKey, "KILLING")[0].TaskEvents[3].Message, "too many")
	c.stop(web, 2, job.Killing)
	want(t, c.jobs()[0].InstanceCount, 1)
	c.Expect(c.Call("killTasks", schema.KillArgs{Job: webKey, Instances: []int32{0}}), schema.OK, "No tasks to kill")
	c.Expect(c.Call("killTasks", schema.KillArgs{Job: *keyOf("no/such/job")}), schema.OK, "No tasks to kill")

	c.refused("addInstances", schema.AddArgs{Key: schema.InstanceKey{JobKey: &webKey}, Count: 2}, "no active instance 0")
	c.OK("addInstances", schema.AddArgs{Key: schema.InstanceKey{JobKey: &webKey, InstanceID: 1}, Count: 2})
	c.run(web, 2)
	want(t, instancesOf(c.Tasks(&webKey, "RUNNING")), "1 2 3")

	c.refused("restartShards", schema.RestartArgs{Job: webKey, ShardIDs: []int32{0, 1}}, "instance 0 is not active")
	c.OK("restartShards", schema.RestartArgs{Job: webKey, ShardIDs: []int32{1}})
	old := c.Tasks(&webKey, "RESTARTING")[0].AssignedTask.TaskID
	c.stop(web, 1, job.Restarting)
	c.run(web, 1)
	replacement := c.Tasks(&webKey, "RUNNING")[0]
	want(t, replacement.AncestorID, old)

	c.refused("forceTaskState", schema.ForceArgs{TaskID: replacement.AssignedTask.TaskID, Status: statusOf(job.Finished)}, "FINISHED cannot be forced")
	c.OK("forceTaskState", schema.ForceArgs{TaskID: replacement.AssignedTask.TaskID, Status: statusOf(job.Lost)})
	want(t, instancesOf(c.Tasks(&webKey, "RESTARTING")), "1")
	c.OK("killTasks", schema.KillArgs{Job: webKey})
	c.stop(web, 3, job.Killing)
	want(t, len(c.jobs()), 0)
	c.OK("createJob", auroratest.Job(config, 1))
	want(t, c.jobs()[0].InstanceCount, 1)
}

func TestFailuresAreCountedSummedUpAndPruned(t *testing.T) {
	t.Parallel()
	c, config := start(t), auroratest.Service("web", "work")
	config.IsService, config.MaxTaskFailures = false, 2
	c.OK("createJob", auroratest.Job(config, 1))
	for range 2 {
		c.run(web, 1)
		c.fail(web, job.Running)
	}
	tasks := c.Tasks(&webKey)
	want(t, each(tasks, func(task schema.ScheduledTask) any { return task.FailureCount }), "1 2")
	want(t, each(tasks[0].TaskEvents, func(e schema.TaskEvent) any { return schema.Name(e.Status) + valueOf(e.Message) }), "PENDING ASSIGNED RUNNING FAILEDexit code 3")
	want(t, *c.OK("getJobSummary", schema.NameArgs{Name: "www"}).JobSummaryResult.Summaries[0].Stats, schema.JobStats{FailedTaskCount: 2})

	c.OK("createJob", auroratest.Job(config, 1))
	c.refused("pruneTasks", schema.QueryArgs{Query: schema.TaskQuery{Statuses: []schema.ScheduleStatus{statusOf(job.Running)}}}, "RUNNING")
	c.OK("pruneTasks", schema.QueryArgs{Query: schema.TaskQuery{Role: new("www")}})
	want(t, len(c.Tasks(&webKey)), 1)
}

func TestEveryFilterOfATaskQueryHolds(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.serve(3)
	c.stint.Submit(fmt.Sprintf(`{"job": {"job": "ml/dev/big", "kind": "batch", "instances": %d, "resources": {"cpus": 999}, "command": {"shell": "x"}}}`, pageSize+2))
	type query = schema.TaskQuery
	for i, test := range []struct {
		query
		found string
	}{
		{query{Role: new("www"), Environment: new(""), TaskIDs: []string{}, Limit: new(int32(0))}, "t1 t2 t3"},
		{query{Environment: new("prod"), Offset: new(int32(1)), Limit: new(int32(1))}, "t2"},
		{query{JobName: new("big"), Offset: new(int32(pageSize + 1))}, "t5005"},
		{query{JobKeys: []schema.JobKey{webKey, *keyOf("ml/dev/big"), *keyOf("no/such/job"), {}}, InstanceIDs: []int32{2}}, "t6 t3"},
		{query{JobKeys: []schema.JobKey{webKey}, Role: new("ml")}, ""},
		{query{TaskIDs: []string{"t2", "t4", "t9999", "web-0"}}, "t4 t2"},
		{query{SlaveHosts: []string{"n1", "n9"}, InstanceIDs: []int32{0}}, "t1"},
		{query{Statuses: []schema.ScheduleStatus{statusOf(job.Running)}, Limit: new(int32(2))}, "t1 t2"},
		{query{Statuses: []schema.ScheduleStatus{schema.Named[schema.ScheduleStatus]("INIT")}}, ""},
		{query{JobKeys: []schema.JobKey{{}}}, ""},
	} {
		tasks := c.OK("getTasksWithoutConfigs", schema.QueryArgs{Query: test.query}).ScheduleStatusResult.Tasks
		if found := each(tasks, func(task schema.ScheduledTask) any { return task.AssignedTask.TaskID }); found != test.found {
			t.Errorf("query %d found %q, want %q", i, found, test.found)
		}
	}
	// An answer of many chunks.
	for _, c.Protocol = range protocols {
		want(t, len(c.OK("getTasksStatus", schema.QueryArgs{Query: query{Limit: new(int32(500))}}).ScheduleStatusResult.Tasks), 500)
	}
}

func TestACronJobsScheduleAndItsRunsAreApart(t *testing.T) {
	t.Parallel()
	c, config, named := start(t), auroratest.Service("web", "work"), schema.CronArgs{Job: webKey}
	cron := auroratest.Job(config, 2)
	c.refused("scheduleCronJob", cron, "cronSchedule is missing")
	cron.Description.CronSchedule, cron.Description.CronCollisionPolicy = new("0 0 29 2 *"), schema.RunOverlap
	c.refused("scheduleCronJob", cron, "on a service")
	config.IsService = false
	c.refused("scheduleCronJob", cron, "RUN_OVERLAP")
	cron.Description.CronCollisionPolicy = schema.CancelNew
	c.refused("createJob", cron, "scheduleCronJob")
	c.refused("replaceCronTemplate", cron, "no template")
	c.OK("scheduleCronJob", cron)
	cron.Description.InstanceCount = 3
	c.OK("replaceCronTemplate", cron)
	want(t, c.jobs(), []schema.JobConfiguration{cron.Description})
	next := c.OK("getJobSummary", schema.NameArgs{}).JobSummaryResult.Summaries[0].NextCronRunMs
	want(t, time.UnixMilli(*next).UTC().Format("Jan 2 15:04"), "Feb 29 00:00")
	want(t, c.OK("getRoleSummary", schema.NoArgs{}).RoleSummaryResult.Summaries, []schema.RoleSummary{{Role: "www", CronJobCount: 1}})

	c.OK("startCronJob", named)
	c.run(web, 3)
	c.OK("killTasks", schema.KillArgs{Job: webKey})
	c.stop(web, 3, job.Killing)
	c.OK("startCronJob", named)
	c.run(web, 3)
	c.OK("descheduleCronJob", named)
	want(t, instancesOf(c.Tasks(&webKey, "RUNNING")), "0 1 2")
	want(t, c.jobs()[0].CronSchedule, nil)
	c.refused("startCronJob", named, "not a scheduled")
	c.Expect(c.Call("descheduleCronJob", named), schema.OK, "not scheduled")
	c.OK("scheduleCronJob", cron)
	want(t, c.jobs(), []schema.JobConfiguration{cron.Description})
}

func TestOnlyAnSLADrainWaitsForAvailability(t *testing.T) {
	t.Parallel()
	c, hosts := start(t), schema.HostsArgs{Hosts: schema.Hosts{HostNames: []string{"n1"}}}
	c.serve(4)
	modes := func(result *schema.HostsResult) string {
		return each(result.Statuses, func(s schema.HostStatus) any { return s.Host + ":" + schema.Name(s.Mode) })
	}
	want(t, modes(c.OK("startMaintenance", hosts).StartMaintenanceResult), "n1:SCHEDULED")
	c.stint.AddNode("n2", "cpus:256;mem:65536;disk:65536;ports:[20000-20999]", nil)
	half := &schema.SlaPolicy{PercentageSlaPolicy: &schema.PercentageSlaPolicy{Percentage: 50}}
	want(t, modes(c.OK("slaDrainHosts", schema.SlaDrainArgs{Hosts: hosts.Hosts, DefaultSlaPolicy: half, TimeoutSecs: 1 << 62}).DrainHostsResult), "n1:DRAINING")
	c.stint.Await(func(view *state.State) bool { return view.TaskCounts()[job.Draining] >= 2 })
	want(t, instancesOf(c.Tasks(&webKey, "DRAINING")), "0 1")
	c.OK("drainHosts", hosts)
	c.stop(web, 4, job.Draining)
	both := schema.HostsArgs{Hosts: schema.Hosts{HostNames: []string{"n1", "n9"}}}
	want(t, modes(c.OK("maintenanceStatus", both).MaintenanceStatusResult), "n1:DRAINED n9:NONE")
	c.refused("endMaintenance", both, `no node "n9"`)
	want(t, modes(c.OK("endMaintenance", hosts).EndMaintenanceResult), "n1:NONE")
}

func TestCallersHaveTheRightsOfTheirTokens(t *testing.T) {
	t.Parallel()
	c := start(t)
	config := c.serve(2)
	c.stint.Submit(`{"role": {"role": "www", "members": ["ann"]}}`)
	batch, other := auroratest.Service("report", "work"), auroratest.Service("other", "serve")
	batch.IsService = false
	cron, hosts := auroratest.Job(batch, 1), schema.Hosts{HostNames: []string{"n1"}}
	cron.Description.CronSchedule = new("0 0 29 2 *")
	c.OK("scheduleCronJob", cron)
	update := schema.JobUpdateKey{Job: &webKey, ID: "1"}
	forAdmins := []string{"setQuota", "drainHosts", "endMaintenance", "pruneTasks", "triggerImplicitTaskReconciliation"}
	member, stranger := c.as("ann"), c.as("eve")
	before := c.stint.Replica.View().Counters().LastAudit
	for method, args := range map[string]any{
		"createJob": auroratest.Job(other, 1), "startJobUpdate": auroratest.Update(other, 1), "killTasks": schema.KillArgs{Job: webKey, Instances: []int32{9}},
		"restartShards": schema.RestartArgs{Job: webKey, ShardIDs: []int32{0}}, "addInstances": schema.AddArgs{Key: schema.InstanceKey{JobKey: &webKey}, Count: 1},
		"scheduleCronJob": cron, "startCronJob": schema.CronArgs{Job: *batch.Job}, "descheduleCronJob": schema.CronArgs{Job: *batch.Job},
		"abortJobUpdate": schema.SteerArgs{Key: update}, "pulseJobUpdate": schema.PulseArgs{Key: update},
		"forceTaskState": schema.ForceArgs{TaskID: "t1", Status: statusOf(job.Lost)},
		"setQuota":       schema.QuotaArgs{OwnerRole: "www"}, "drainHosts": schema.HostsArgs{Hosts: hosts}, "endMaintenance": schema.HostsArgs{Hosts: hosts},
		"pruneTasks": schema.NoArgs{}, "triggerImplicitTaskReconciliation": schema.NoArgs{},
	} {
		if c.Expect(stranger.Call(method, args), schema.AuthFailed, ""); slices.Contains(forAdmins, method) {
			c.Expect(member.Call(method, args), schema.AuthFailed, "administrator")
		}
	}
	want(t, c.stint.Replica.View().Counters().LastAudit, before)
	want(t, member.Tasks(&webKey)[0].AssignedTask.Task, config)
	want(t, stranger.Tasks(&webKey)[0].AssignedTask.Task.ExecutorConfig, nil)
	member.OK("killTasks", schema.KillArgs{Job: webKey})
	for _, c.Token = range []string{"", "wrong"} {
		c.Expect(c.Call("getTierConfigs", schema.NoArgs{}), schema.AuthFailed, "password")
	}
}

func TestARestartPassesOverAnInstanceThatIsBeingKilled(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.serve(2)
	c.OK("killTasks", schema.KillArgs{Job: webKey, Instances: []int32{1}})
	c.OK("restartShards", schema.RestartArgs{Job: webKey, ShardIDs: []int32{1}})
	want(t, instancesOf(c.Tasks(&webKey, "RUNNING")), "0")
	c.OK("restartShards", schema.RestartArgs{Job: webKey, ShardIDs: []int32{0, 1}})
	want(t, instancesOf(c.Tasks(&webKey, "RESTARTING")), "0")
	want(t, instancesOf(c.Tasks(&webKey, "KILLING")), "1")
}
