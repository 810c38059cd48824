package aurora

import "github.com/stint-scheduler/stint/internal/compat/aurora/schema"

type method struct {
	newArgs func() any
	run     func(c *call, args any) (*schema.Result, error)
}

// returns makes a method of a function with a result.
func returns[Args any](run func(*call, *Args) (*schema.Result, error)) method {
	return method{
		newArgs: func() any { return new(Args) },
		run:     func(c *call, args any) (*schema.Result, error) { return run(c, args.(*Args)) },
	}
}

// does makes a method of a function without one.
func does[Args any](run func(*call, *Args) error) method {
	return returns(func(c *call, args *Args) (*schema.Result, error) { return nil, run(c, args) })
}

func methods() map[string]method {
	return map[string]method{
		"getRoleSummary":    returns((*call).getRoleSummary),
		"getJobSummary":     returns((*call).getJobSummary),
		"getJobs":           returns((*call).getJobs),
		"getConfigSummary":  returns((*call).getConfigSummary),
		"populateJobConfig": returns((*call).populateJobConfig),
		"getTierConfigs":    returns((*call).getTierConfigs),

		"getTasksStatus":         returns((*call).getTasksStatus),
		"getTasksWithoutConfigs": returns((*call).getTasksWithoutConfigs),
		"getPendingReason":       returns((*call).getPendingReason),
		"forceTaskState":         does((*call).forceTaskState),
		"pruneTasks":             does((*call).pruneTasks),

		"createJob":           does((*call).createJob),
		"killTasks":           does((*call).killTasks),
		"restartShards":       does((*call).restartShards),
		"addInstances":        does((*call).addInstances),
		"scheduleCronJob":     does((*call).scheduleCronJob),
		"replaceCronTemplate": does((*call).replaceCronTemplate),
		"descheduleCronJob":   does((*call).descheduleCronJob),
		"startCronJob":        does((*call).startCronJob),

		"startJobUpdate":        returns((*call).startJobUpdate),
		"pauseJobUpdate":        does((*call).pauseJobUpdate),
		"resumeJobUpdate":       does((*call).resumeJobUpdate),
		"abortJobUpdate":        does((*call).abortJobUpdate),
		"rollbackJobUpdate":     does((*call).rollbackJobUpdate),
		"pulseJobUpdate":        returns((*call).pulseJobUpdate),
		"getJobUpdateSummaries": returns((*call).getJobUpdateSummaries),
		"getJobUpdateDetails":   returns((*call).getJobUpdateDetails),
		"getJobUpdateDiff":      returns((*call).getJobUpdateDiff),

		"getQuota":          returns((*call).getQuota),
		"setQuota":          does((*call).setQuota),
		"startMaintenance":  returns((*call).startMaintenance),
		"drainHosts":        returns((*call).drainHosts),
		"slaDrainHosts":     returns((*call).slaDrainHosts),
		"maintenanceStatus": returns((*call).maintenanceStatus),
		"endMaintenance":    returns((*call).endMaintenance),
		"snapshot":          does((*call).snapshot),
		"performBackup":     does((*call).performBackup),
		"listBackups":       returns((*call).listBackups),

		"triggerExplicitTaskReconciliation": does(reconcile[schema.ReconcileArgs]),
		"triggerImplicitTaskReconciliation": does(reconcile[schema.NoArgs]),

		"stageRecovery":       does(refuseRecovery[schema.NameArgs]),
		"queryRecovery":       does(refuseRecovery[schema.QueryArgs]),
		"deleteRecoveryTasks": does(refuseRecovery[schema.QueryArgs]),
		"commitRecovery":      does(refuseRecovery[schema.NoArgs]),
		"unloadRecovery":      does(refuseRecovery[schema.NoArgs]),
	}
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// unlessZero leaves out an optional field that has nothing to say.
func unlessZero[T comparable](value T) *T {
	if zero := *new(T); value == zero {
		return nil
	}
	return new(value)
}
