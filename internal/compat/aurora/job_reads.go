package aurora

import (
	"cmp"
	"slices"
	"strconv"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (c *call) listJobs(role string, states ...string) (jobs []*stintv1.Job, err error) {
	request := &stintv1.ListJobsRequest{Role: role, States: states, WithSpecs: true, PageSize: pageSize}
	err = eachPage(c, c.Jobs.ListJobs, request, &request.PageToken, func(page *stintv1.ListJobsResponse) bool {
		jobs = append(jobs, page.Jobs...)
		return len(jobs) <= maxListed
	})
	return jobs, cmp.Or(err, checkListed(len(jobs), "jobs", "ask for one role"))
}

func (c *call) getJobs(args *schema.NameArgs) (*schema.Result, error) {
	jobs, err := c.listJobs(args.Name, "PENDING", "RUNNING", "SCHEDULED", "STOPPING")
	if err != nil {
		return nil, err
	}
	result := new(schema.GetJobsResult)
	for _, j := range jobs {
		if activeTasks(j) > 0 || isScheduled(j, j.Spec) {
			result.Configs = append(result.Configs, *jobConfiguration(j))
		}
	}
	return &schema.Result{GetJobsResult: result}, nil
}

func (c *call) getJobSummary(args *schema.NameArgs) (*schema.Result, error) {
	jobs, err := c.listJobs(args.Name)
	if err != nil {
		return nil, err
	}
	nextRuns := map[string]*int64{}
	if slices.ContainsFunc(jobs, func(j *stintv1.Job) bool { return isScheduled(j, j.Spec) }) {
		request := &stintv1.ListCronJobsRequest{Role: args.Name, PageSize: pageSize}
		if err := eachPage(c, c.Cron.ListCronJobs, request, &request.PageToken, func(page *stintv1.ListCronJobsResponse) bool {
			for _, cron := range page.CronJobs {
				if len(cron.Next) > 0 {
					nextRuns[cron.Job] = new(millis(cron.Next[0]))
				}
			}
			return true
		}); err != nil {
			return nil, err
		}
	}
	result := new(schema.JobSummaryResult)
	for _, j := range jobs {
		if len(j.Tasks)+len(j.EndedTasks) == 0 && !isScheduled(j, j.Spec) {
			continue
		}
		waiting := j.Tasks["THROTTLED"] + j.Tasks["PENDING"]
		result.Summaries = append(result.Summaries, schema.JobSummary{Job: jobConfiguration(j), NextCronRunMs: nextRuns[j.Job], Stats: &schema.JobStats{
			PendingTaskCount: waiting, ActiveTaskCount: activeTasks(j) - waiting,
			FinishedTaskCount: j.EndedTasks["FINISHED"] + j.EndedTasks["KILLED"], FailedTaskCount: j.EndedTasks["FAILED"] + j.EndedTasks["LOST"],
		}})
	}
	return &schema.Result{JobSummaryResult: result}, nil
}

func (c *call) getRoleSummary(*schema.NoArgs) (*schema.Result, error) {
	var roles []schema.RoleSummary
	request := &stintv1.ListJobsRequest{PageSize: pageSize}
	if err := eachPage(c, c.Jobs.ListJobs, request, &request.PageToken, func(page *stintv1.ListJobsResponse) bool {
		for _, j := range page.Jobs {
			// Jobs come by key, so a role's are together.
			if role := keyOf(j.Job).Role; len(roles) == 0 || roles[len(roles)-1].Role != role {
				roles = append(roles, schema.RoleSummary{Role: role})
			}
			if j.Kind == string(job.Cron) && isOpen(j) {
				roles[len(roles)-1].CronJobCount++
			} else {
				roles[len(roles)-1].JobCount++
			}
		}
		return true
	}); err != nil {
		return nil, err
	}
	return &schema.Result{RoleSummaryResult: &schema.RoleSummaryResult{Summaries: roles}}, nil
}

// configGroups gathers instances, which come in ascending order, by configuration.
type configGroups []schema.ConfigGroup

func (groups *configGroups) add(config *schema.TaskConfig, instance uint32) {
	i := slices.IndexFunc(*groups, func(g schema.ConfigGroup) bool { return g.Config == config })
	if i < 0 {
		i, *groups = len(*groups), append(*groups, schema.ConfigGroup{Config: config})
	}
	(*groups)[i].Instances = extend((*groups)[i].Instances, instance)
}

func (groups *configGroups) set() []schema.ConfigGroup { return *groups }

func extend(ranges []schema.Range, instance uint32) []schema.Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].Last+1 == int32(instance) {
		ranges[last].Last++
		return ranges
	}
	return append(ranges, schema.Range{First: int32(instance), Last: int32(instance)})
}

// eachActive visits a job's active tasks by instance. Equal configurations come as one pointer.
func (c *call) eachActive(key *schema.JobKey, visit func(instance uint32, config *schema.TaskConfig)) error {
	name, err := keyText(key)
	if err != nil {
		return err
	}
	var distinct []*schema.TaskConfig
	request := &stintv1.ListTasksRequest{Job: name, Active: true, WithSpecs: true, PageSize: pageSize}
	err = eachPage(c, c.Tasks.ListTasks, request, &request.PageToken, func(page *stintv1.ListTasksResponse) bool {
		configs := make([]*schema.TaskConfig, len(page.Specs))
		for i, spec := range page.Specs {
			configs[i] = taskConfig(spec)
			if same := slices.IndexFunc(distinct, func(other *schema.TaskConfig) bool { return schema.Equal(other, configs[i]) }); same >= 0 {
				configs[i] = distinct[same]
			} else {
				distinct = append(distinct, configs[i])
			}
		}
		for _, task := range page.Tasks {
			visit(task.Instance, configs[task.Spec])
		}
		return true
	})
	if notFound(err) {
		return nil
	}
	return err
}

func (c *call) getConfigSummary(args *schema.JobArgs) (*schema.Result, error) {
	var groups configGroups
	if err := c.eachActive(&args.Job, func(instance uint32, config *schema.TaskConfig) { groups.add(config, instance) }); err != nil {
		return nil, err
	}
	return &schema.Result{ConfigSummaryResult: &schema.ConfigSummaryResult{Summary: &schema.ConfigSummary{Key: &args.Job, Groups: groups.set()}}}, nil
}

// check refuses a spec that no cluster would take.
func check(spec *stintv1.JobSpec) error {
	parsed, err := wire.ToJobSpec(spec)
	if err == nil {
		err = document.Document{Job: parsed}.Validate()
	}
	return inAurorasWords(err)
}

// populateJobConfig fills nothing in, since clients compare its result with what they read back.
func (c *call) populateJobConfig(args *schema.DescriptionArgs) (*schema.Result, error) {
	spec, err := jobSpec(&args.Description)
	if err == nil {
		err = check(spec)
	}
	if err != nil {
		return nil, err
	}
	return &schema.Result{PopulateJobResult: &schema.PopulateJobResult{TaskConfig: args.Description.TaskConfig}}, nil
}

func (c *call) getTierConfigs(*schema.NoArgs) (*schema.Result, error) {
	result := &schema.GetTierConfigResult{DefaultTierName: string(job.Preemptible)}
	for _, name := range []string{preferredTier, string(job.Preemptible), string(job.Revocable)} {
		result.Tiers = append(result.Tiers, schema.TierConfig{Name: name, Settings: map[string]string{
			"preemptible": strconv.FormatBool(name != preferredTier), "revocable": strconv.FormatBool(name == string(job.Revocable)),
		}})
	}
	return &schema.Result{GetTierConfigResult: result}, nil
}
