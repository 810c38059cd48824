package schema

// What every method returns.
type (
	Response struct {
		ResponseCode ResponseCode     `thrift:"1"`
		ServerInfo   *ServerInfo      `thrift:"5"`
		Result       *Result          `thrift:"3"`
		Details      []ResponseDetail `thrift:"6"`
	}
	ResponseDetail struct {
		Message string `thrift:"1"`
	}
	ServerInfo struct {
		ClusterName    string `thrift:"1"`
		StatsURLPrefix string `thrift:"3"`
	}
	Result struct {
		_                           union
		PopulateJobResult           *PopulateJobResult           `thrift:"1"`
		ScheduleStatusResult        *ScheduleStatusResult        `thrift:"3"`
		GetJobsResult               *GetJobsResult               `thrift:"4"`
		GetQuotaResult              *GetQuotaResult              `thrift:"5"`
		ListBackupsResult           *ListBackupsResult           `thrift:"6"`
		StartMaintenanceResult      *HostsResult                 `thrift:"7"`
		DrainHostsResult            *HostsResult                 `thrift:"8"`
		QueryRecoveryResult         *QueryRecoveryResult         `thrift:"9"`
		MaintenanceStatusResult     *HostsResult                 `thrift:"10"`
		EndMaintenanceResult        *HostsResult                 `thrift:"11"`
		RoleSummaryResult           *RoleSummaryResult           `thrift:"17"`
		JobSummaryResult            *JobSummaryResult            `thrift:"18"`
		ConfigSummaryResult         *ConfigSummaryResult         `thrift:"20"`
		GetPendingReasonResult      *GetPendingReasonResult      `thrift:"21"`
		StartJobUpdateResult        *StartJobUpdateResult        `thrift:"22"`
		GetJobUpdateSummariesResult *GetJobUpdateSummariesResult `thrift:"23"`
		GetJobUpdateDetailsResult   *GetJobUpdateDetailsResult   `thrift:"24"`
		PulseJobUpdateResult        *PulseJobUpdateResult        `thrift:"25"`
		GetJobUpdateDiffResult      *GetJobUpdateDiffResult      `thrift:"26"`
		GetTierConfigResult         *GetTierConfigResult         `thrift:"27"`
	}
)

// Results about jobs and tasks.
type (
	PopulateJobResult struct {
		TaskConfig *TaskConfig `thrift:"2"`
	}
	ScheduleStatusResult struct {
		Tasks []ScheduledTask `thrift:"1"`
	}
	GetPendingReasonResult struct {
		Reasons Set[PendingReason] `thrift:"1"`
	}
	GetJobsResult struct {
		Configs Set[JobConfiguration] `thrift:"1"`
	}
	JobSummaryResult struct {
		Summaries Set[JobSummary] `thrift:"1"`
	}
	JobSummary struct {
		Job           *JobConfiguration `thrift:"1"`
		Stats         *JobStats         `thrift:"2"`
		NextCronRunMs *int64            `thrift:"3"`
	}
	JobStats struct {
		ActiveTaskCount   int32 `thrift:"1"`
		FinishedTaskCount int32 `thrift:"2"`
		FailedTaskCount   int32 `thrift:"3"`
		PendingTaskCount  int32 `thrift:"4"`
	}
	RoleSummaryResult struct {
		Summaries Set[RoleSummary] `thrift:"1"`
	}
	RoleSummary struct {
		Role         string `thrift:"1"`
		JobCount     int32  `thrift:"2"`
		CronJobCount int32  `thrift:"3"`
	}
	ConfigSummaryResult struct {
		Summary *ConfigSummary `thrift:"1"`
	}
	ConfigSummary struct {
		Key    *JobKey          `thrift:"1"`
		Groups Set[ConfigGroup] `thrift:"2"`
	}
	ConfigGroup struct {
		Config    *TaskConfig `thrift:"1"`
		Instances Set[Range]  `thrift:"3"`
	}
)

// Results about updates.
type (
	StartJobUpdateResult struct {
		Key           *JobUpdateKey     `thrift:"1"`
		UpdateSummary *JobUpdateSummary `thrift:"2"`
	}
	GetJobUpdateSummariesResult struct {
		UpdateSummaries []JobUpdateSummary `thrift:"1"`
	}
	GetJobUpdateDetailsResult struct {
		Details     *JobUpdateDetails  `thrift:"1"`
		DetailsList []JobUpdateDetails `thrift:"2"`
	}
	PulseJobUpdateResult struct {
		Status JobUpdatePulseStatus `thrift:"1"`
	}
	GetJobUpdateDiffResult struct {
		Add       Set[ConfigGroup] `thrift:"1"`
		Remove    Set[ConfigGroup] `thrift:"2"`
		Update    Set[ConfigGroup] `thrift:"3"`
		Unchanged Set[ConfigGroup] `thrift:"4"`
	}
)

// Results about the cluster.
type (
	GetQuotaResult struct {
		Quota                       *ResourceAggregate `thrift:"1"`
		ProdSharedConsumption       *ResourceAggregate `thrift:"2"`
		NonProdSharedConsumption    *ResourceAggregate `thrift:"3"`
		ProdDedicatedConsumption    *ResourceAggregate `thrift:"4"`
		NonProdDedicatedConsumption *ResourceAggregate `thrift:"5"`
	}
	ResourceAggregate struct {
		Resources Set[Resource] `thrift:"4"`
	}
	GetTierConfigResult struct {
		DefaultTierName string          `thrift:"1"`
		Tiers           Set[TierConfig] `thrift:"2"`
	}
	TierConfig struct {
		Name     string            `thrift:"1"`
		Settings map[string]string `thrift:"2"`
	}
	ListBackupsResult struct {
		Backups Set[string] `thrift:"1"`
	}
	QueryRecoveryResult struct {
		Tasks Set[ScheduledTask] `thrift:"1"`
	}
	HostStatus struct {
		Host string          `thrift:"1"`
		Mode MaintenanceMode `thrift:"2"`
	}
	// HostsResult stands for the four results of maintenance, which are alike.
	HostsResult struct {
		Statuses Set[HostStatus] `thrift:"1"`
	}
)
