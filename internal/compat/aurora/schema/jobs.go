package schema

// A job and the configuration of its tasks.
type (
	JobKey struct {
		Role        string `thrift:"1"`
		Environment string `thrift:"2"`
		Name        string `thrift:"3"`
	}
	Identity struct {
		User string `thrift:"2"`
	}
	JobConfiguration struct {
		Key                 *JobKey             `thrift:"9"`
		Owner               *Identity           `thrift:"7"`
		CronSchedule        *string             `thrift:"4"`
		CronCollisionPolicy CronCollisionPolicy `thrift:"5"`
		TaskConfig          *TaskConfig         `thrift:"6"`
		InstanceCount       int32               `thrift:"8"`
	}
	TaskConfig struct {
		Job              *JobKey              `thrift:"28"`
		Owner            *Identity            `thrift:"17"`
		IsService        bool                 `thrift:"7"`
		Priority         int32                `thrift:"11"`
		MaxTaskFailures  int32                `thrift:"13"`
		Production       *bool                `thrift:"18"`
		Tier             *string              `thrift:"30"`
		Resources        Set[Resource]        `thrift:"32"`
		Constraints      Set[Constraint]      `thrift:"20"`
		MesosFetcherUris Set[MesosFetcherURI] `thrift:"33,optional"`
		TaskLinks        map[string]string    `thrift:"22,optional"`
		ContactEmail     *string              `thrift:"23"`
		ExecutorConfig   *ExecutorConfig      `thrift:"25"`
		Metadata         Set[Metadata]        `thrift:"27,optional"`
		PartitionPolicy  *PartitionPolicy     `thrift:"34"`
		SlaPolicy        *SlaPolicy           `thrift:"35"`
		Container        *Container           `thrift:"29"`
	}
	Resource struct {
		_         union
		NumCpus   *float64 `thrift:"1"`
		RamMb     *int64   `thrift:"2"`
		DiskMb    *int64   `thrift:"3"`
		NamedPort *string  `thrift:"4"`
		NumGpus   *int64   `thrift:"5"`
	}
	Metadata struct {
		Key   string `thrift:"1"`
		Value string `thrift:"2"`
	}
	ExecutorConfig struct {
		Name string `thrift:"1"`
		Data string `thrift:"2"`
	}
	MesosFetcherURI struct {
		Value      string  `thrift:"1"`
		Extract    *bool   `thrift:"2"`
		Cache      *bool   `thrift:"3"`
		OutputFile *string `thrift:"4"`
	}
)

// Where tasks may run, and when they may be replaced.
type (
	Constraint struct {
		Name       string          `thrift:"1"`
		Constraint *TaskConstraint `thrift:"2"`
	}
	TaskConstraint struct {
		_     union
		Value *ValueConstraint `thrift:"1"`
		Limit *LimitConstraint `thrift:"2"`
	}
	ValueConstraint struct {
		Negated bool        `thrift:"1"`
		Values  Set[string] `thrift:"2"`
	}
	LimitConstraint struct {
		Limit int32 `thrift:"1"`
	}
	PartitionPolicy struct {
		Reschedule bool   `thrift:"1"`
		DelaySecs  *int64 `thrift:"2"`
	}
	SlaPolicy struct {
		_                    union
		PercentageSlaPolicy  *PercentageSlaPolicy  `thrift:"1"`
		CountSlaPolicy       *CountSlaPolicy       `thrift:"2"`
		CoordinatorSlaPolicy *CoordinatorSlaPolicy `thrift:"3"`
	}
	PercentageSlaPolicy struct {
		Percentage   float64 `thrift:"1"`
		DurationSecs int64   `thrift:"2"`
	}
	CountSlaPolicy struct {
		Count        int64 `thrift:"1"`
		DurationSecs int64 `thrift:"2"`
	}
	CoordinatorSlaPolicy struct {
		CoordinatorURL string `thrift:"1"`
		StatusKey      string `thrift:"2"`
	}
)

// Containers.
type (
	Container struct {
		_      union
		Mesos  *MesosContainer  `thrift:"1"`
		Docker *DockerContainer `thrift:"2"`
	}
	MesosContainer struct {
		Image   *Image   `thrift:"1"`
		Volumes []Volume `thrift:"2,optional"`
	}
	Image struct {
		_      union
		Docker *DockerImage `thrift:"1"`
		Appc   *AppcImage   `thrift:"2"`
	}
	DockerImage struct {
		Name string `thrift:"1"`
		Tag  string `thrift:"2"`
	}
	AppcImage struct {
		Name    string `thrift:"1"`
		ImageID string `thrift:"2"`
	}
	Volume struct {
		ContainerPath string `thrift:"1"`
		HostPath      string `thrift:"2"`
		Mode          Mode   `thrift:"3"`
	}
	DockerContainer struct {
		Image      string            `thrift:"1"`
		Parameters []DockerParameter `thrift:"2,optional"`
	}
	DockerParameter struct {
		Name  string `thrift:"1"`
		Value string `thrift:"2"`
	}
)

// Tasks.
type (
	TaskQuery struct {
		Role        *string             `thrift:"14"`
		Environment *string             `thrift:"9"`
		JobName     *string             `thrift:"2"`
		TaskIDs     Set[string]         `thrift:"4,optional"`
		Statuses    Set[ScheduleStatus] `thrift:"5,optional"`
		InstanceIDs Set[int32]          `thrift:"7,optional"`
		SlaveHosts  Set[string]         `thrift:"10,optional"`
		JobKeys     Set[JobKey]         `thrift:"11,optional"`
		Offset      *int32              `thrift:"12"`
		Limit       *int32              `thrift:"13"`
	}
	InstanceKey struct {
		JobKey     *JobKey `thrift:"1"`
		InstanceID int32   `thrift:"2"`
	}
	ScheduledTask struct {
		AssignedTask     *AssignedTask  `thrift:"1"`
		Status           ScheduleStatus `thrift:"2"`
		FailureCount     int32          `thrift:"3"`
		TimesPartitioned int32          `thrift:"6"`
		TaskEvents       []TaskEvent    `thrift:"4"`
		AncestorID       string         `thrift:"5"`
	}
	AssignedTask struct {
		TaskID        string           `thrift:"1"`
		SlaveID       string           `thrift:"2"`
		SlaveHost     string           `thrift:"3"`
		Task          *TaskConfig      `thrift:"4"`
		AssignedPorts map[string]int32 `thrift:"5"`
		InstanceID    int32            `thrift:"6"`
	}
	TaskEvent struct {
		Timestamp int64          `thrift:"1"`
		Status    ScheduleStatus `thrift:"2"`
		Message   *string        `thrift:"3"`
		Scheduler *string        `thrift:"4"`
	}
	PendingReason struct {
		TaskID string `thrift:"1"`
		Reason string `thrift:"2"`
	}
)
