package aurora

import (
	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// findJob returns an empty response for a job that does not exist.
func (c *call) findJob(key string) (*stintv1.GetJobResponse, error) {
	found, err := c.Jobs.GetJob(c.ctx, &stintv1.GetJobRequest{Job: key})
	if notFound(err) {
		return new(stintv1.GetJobResponse), nil
	}
	return found, err
}

// jobToChange is findJob with the refusals that come before anything is said about a job's tasks.
func (c *call) jobToChange(key *schema.JobKey) (*stintv1.GetJobResponse, error) {
	name, err := keyText(key)
	if err != nil {
		return nil, err
	}
	found, err := c.findJob(name)
	switch {
	case found.GetRedacted():
		return nil, refusal.New(refusal.Denied, "only members of role %s and administrators of queue %s may change job %s; ask one of them", key.Role, found.Job.Queue, name)
	case found.GetJob().GetUpdate() != 0:
		return found, updating{name}
	}
	return found, err
}

// unlessUpdating tells the conflict that has a code of its own from the others.
func (c *call) unlessUpdating(key string, err error) error {
	if connect.CodeOf(err) == connect.CodeFailedPrecondition {
		if found, _ := c.findJob(key); found.GetJob().GetUpdate() != 0 {
			return updating{key}
		}
	}
	return inAurorasWords(err)
}

// keepQueue leaves a job in its queue and pool, which Aurora has no field for.
func keepQueue(spec *stintv1.JobSpec, existing *stintv1.GetJobResponse) {
	if isOpen(existing.GetJob()) {
		spec.Queue, spec.Pool = existing.Spec.Queue, existing.Spec.Pool
	}
}

func (c *call) createJob(args *schema.DescriptionArgs) error {
	spec, err := jobSpec(&args.Description)
	if err != nil {
		return err
	}
	if spec.Schedule != "" {
		return invalid("cronSchedule is set; use scheduleCronJob for a cron job")
	}
	created, err := c.Jobs.CreateJob(c.ctx, &stintv1.CreateJobRequest{Spec: spec})
	c.details = created.GetWarnings()
	return c.unlessUpdating(spec.Job, err)
}

func instanceSet(field string, numbers []int32) (job.Instances, error) {
	spans := make([]job.Span, len(numbers))
	for i, n := range numbers {
		if n < 0 || n >= job.MaxInstances {
			return nil, invalid("%s: %d is no instance; they are numbered from 0 to %d", field, n, job.MaxInstances-1)
		}
		spans[i] = job.Span{First: uint32(n), Last: uint32(n)}
	}
	return job.NewInstances(spans)
}

// activeInstances returns those among some instances, or among all for none, that have a task, by whether it is being killed.
func (c *call) activeInstances(j *stintv1.Job, among job.Instances) (live, dying job.Instances, err error) {
	if activeTasks(j) == 0 {
		return nil, nil, nil
	}
	request := &stintv1.ListTasksRequest{Job: j.Job, Instances: among.String(), Active: true, PageSize: pageSize}
	err = eachPage(c, c.Tasks.ListTasks, request, &request.PageToken, func(page *stintv1.ListTasksResponse) bool {
		for _, task := range page.Tasks {
			if task.State == job.Killing.String() {
				dying.Append(task.Instance)
			} else {
				live.Append(task.Instance)
			}
		}
		return true
	})
	return live, dying, err
}

func (c *call) killTasks(args *schema.KillArgs) error {
	instances, err := instanceSet("instances", args.Instances)
	if err != nil {
		return err
	}
	found, err := c.jobToChange(&args.Job)
	if err != nil {
		return err
	}
	// Killing a cron job as a whole would end its schedule too.
	j, whole := found.Job, len(instances) == 0 && found.Job.GetKind() != string(job.Cron)
	if !whole {
		if instances, _, err = c.activeInstances(j, instances); err != nil {
			return err
		}
	}
	if activeTasks(j) == 0 || !whole && len(instances) == 0 {
		// Clients take any detail to mean this.
		c.details = []string{"No tasks to kill."}
	}
	if j == nil || !whole && len(instances) == 0 {
		return nil
	}
	_, err = c.Jobs.KillJob(c.ctx, &stintv1.KillJobRequest{Job: j.Job, Instances: instances.String(), Note: args.Message})
	return c.unlessUpdating(j.Job, err)
}

func (c *call) restartShards(args *schema.RestartArgs) error {
	instances, err := instanceSet("shardIds", args.ShardIDs)
	if err != nil {
		return err
	} else if len(instances) == 0 {
		return invalid("shardIds is empty; name the instances to restart")
	}
	found, err := c.jobToChange(&args.Job)
	if err != nil {
		return err
	}
	live, dying, err := c.activeInstances(found.Job, instances)
	if err != nil {
		return err
	}
	for n := range instances.All() {
		// Clients restart all that is active, which to Aurora includes what is being killed.
		if !live.Contains(n) && !dying.Contains(n) {
			return invalid("shardIds: instance %d is not active; only active instances can be restarted", n)
		}
	}
	if len(live) > 0 {
		_, err = c.Jobs.RestartJob(c.ctx, &stintv1.RestartJobRequest{Job: found.Job.Job, Instances: live.String()})
	}
	return err
}

func (c *call) addInstances(args *schema.AddArgs) error {
	key, err := keyText(args.Key.JobKey)
	if err != nil {
		return err
	}
	if _, err := instanceSet("key.instanceId", []int32{args.Key.InstanceID}); err != nil {
		return err
	}
	_, err = c.Jobs.AddInstances(c.ctx, &stintv1.AddInstancesRequest{Job: key, Like: uint32(args.Key.InstanceID), Count: args.Count})
	return c.unlessUpdating(key, err)
}

func (c *call) scheduleCronJob(args *schema.DescriptionArgs) error {
	return c.applyCron(&args.Description, false)
}

func (c *call) replaceCronTemplate(args *schema.DescriptionArgs) error {
	return c.applyCron(&args.Description, true)
}

func (c *call) applyCron(description *schema.JobConfiguration, mustExist bool) error {
	spec, err := jobSpec(description)
	if err != nil {
		return err
	} else if spec.Schedule == "" {
		return invalid("cronSchedule is missing; give one, or use createJob")
	}
	existing, err := c.jobToChange(description.Key)
	if err != nil {
		return err
	} else if mustExist && !isScheduled(existing.Job, existing.Spec) {
		return invalid("job %s is not a scheduled cron job, so it has no template to replace; use scheduleCronJob", spec.Job)
	}
	keepQueue(spec, existing)
	return inAurorasWords(c.apply(&stintv1.Document{Kind: &stintv1.Document_Job{Job: spec}}))
}

func (c *call) apply(document *stintv1.Document) error {
	applied, err := c.Documents.Apply(c.ctx, &stintv1.ApplyRequest{Documents: []*stintv1.Document{document}})
	c.details = applied.GetWarnings()
	return err
}

func (c *call) descheduleCronJob(args *schema.CronArgs) error {
	found, err := c.jobToChange(&args.Job)
	if err != nil {
		return err
	} else if !isScheduled(found.Job, found.Spec) {
		c.details = []string{"The job is not scheduled with cron."}
		return nil
	}
	_, err = c.Cron.UnscheduleCronJob(c.ctx, &stintv1.UnscheduleCronJobRequest{Job: found.Job.Job})
	return err
}

func (c *call) startCronJob(args *schema.CronArgs) error {
	key, err := keyText(&args.Job)
	if err == nil {
		_, err = c.Cron.RunCronJob(c.ctx, &stintv1.RunCronJobRequest{Job: key})
	}
	return err
}
