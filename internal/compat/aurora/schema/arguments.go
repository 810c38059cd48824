package schema

// The arguments of the methods. Methods that take the same share a type.
type (
	NoArgs struct{}
	// NameArgs names a role or a backup.
	NameArgs struct {
		Name string `thrift:"1"`
	}
	QueryArgs struct {
		Query TaskQuery `thrift:"1"`
	}
	JobArgs struct {
		Job JobKey `thrift:"1"`
	}
	DescriptionArgs struct {
		Description JobConfiguration `thrift:"1"`
	}
	CronArgs struct {
		Job JobKey `thrift:"4"`
	}
	RestartArgs struct {
		Job      JobKey     `thrift:"5"`
		ShardIDs Set[int32] `thrift:"3"`
	}
	KillArgs struct {
		Job       JobKey     `thrift:"4"`
		Instances Set[int32] `thrift:"5"`
		Message   string     `thrift:"6"`
	}
	AddArgs struct {
		Key   InstanceKey `thrift:"3"`
		Count int32       `thrift:"4"`
	}
	SummariesArgs struct {
		JobUpdateQuery JobUpdateQuery `thrift:"1"`
	}
	DetailsArgs struct {
		Key   JobUpdateKey    `thrift:"1"`
		Query *JobUpdateQuery `thrift:"2"`
	}
	DiffArgs struct {
		Request JobUpdateRequest `thrift:"1"`
	}
	StartUpdateArgs struct {
		Request JobUpdateRequest `thrift:"1"`
		Message string           `thrift:"3"`
	}
	SteerArgs struct {
		Key     JobUpdateKey `thrift:"1"`
		Message string       `thrift:"3"`
	}
	RollbackArgs struct {
		Key     JobUpdateKey `thrift:"1"`
		Message string       `thrift:"2"`
	}
	PulseArgs struct {
		Key JobUpdateKey `thrift:"1"`
	}
	QuotaArgs struct {
		OwnerRole string            `thrift:"1"`
		Quota     ResourceAggregate `thrift:"2"`
	}
	ForceArgs struct {
		TaskID string         `thrift:"1"`
		Status ScheduleStatus `thrift:"2"`
	}
	HostsArgs struct {
		Hosts Hosts `thrift:"1"`
	}
	SlaDrainArgs struct {
		Hosts            Hosts      `thrift:"1"`
		DefaultSlaPolicy *SlaPolicy `thrift:"2"`
		TimeoutSecs      int64      `thrift:"3"`
	}
	ReconcileArgs struct {
		Settings ExplicitReconciliationSettings `thrift:"1"`
	}
)

// What only arguments hold.
type (
	Hosts struct {
		HostNames Set[string] `thrift:"1"`
	}
	ExplicitReconciliationSettings struct {
		BatchSize *int32 `thrift:"1"`
	}
)
