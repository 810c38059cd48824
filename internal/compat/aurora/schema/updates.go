package schema

// How an update is asked for.
type (
	JobUpdateRequest struct {
		TaskConfig    *TaskConfig        `thrift:"1"`
		InstanceCount int32              `thrift:"2"`
		Settings      *JobUpdateSettings `thrift:"3"`
		Metadata      Set[Metadata]      `thrift:"4,optional"`
	}
	JobUpdateSettings struct {
		UpdateGroupSize            int32              `thrift:"1"`
		MaxPerInstanceFailures     int32              `thrift:"2"`
		MaxFailedInstances         int32              `thrift:"3"`
		MinWaitInInstanceRunningMs int32              `thrift:"5"`
		RollbackOnFailure          bool               `thrift:"6"`
		UpdateOnlyTheseInstances   Set[Range]         `thrift:"7"`
		WaitForBatchCompletion     bool               `thrift:"8"`
		BlockIfNoPulsesAfterMs     *int32             `thrift:"9"`
		SlaAware                   *bool              `thrift:"10"`
		UpdateStrategy             *JobUpdateStrategy `thrift:"11"`
	}
	JobUpdateStrategy struct {
		_                union
		QueueStrategy    *QueueJobUpdateStrategy         `thrift:"1"`
		BatchStrategy    *BatchJobUpdateStrategy         `thrift:"2"`
		VarBatchStrategy *VariableBatchJobUpdateStrategy `thrift:"3"`
	}
	QueueJobUpdateStrategy struct {
		GroupSize int32 `thrift:"1"`
	}
	BatchJobUpdateStrategy struct {
		GroupSize           int32 `thrift:"1"`
		AutopauseAfterBatch bool  `thrift:"2"`
	}
	VariableBatchJobUpdateStrategy struct {
		GroupSizes          []int32 `thrift:"1"`
		AutopauseAfterBatch bool    `thrift:"2"`
	}
	Range struct {
		First int32 `thrift:"1"`
		Last  int32 `thrift:"2"`
	}
)

// How an update stands.
type (
	JobUpdateKey struct {
		Job *JobKey `thrift:"1"`
		ID  string  `thrift:"2"`
	}
	JobUpdateQuery struct {
		Role           string               `thrift:"2"`
		Key            *JobUpdateKey        `thrift:"8"`
		JobKey         *JobKey              `thrift:"3"`
		User           string               `thrift:"4"`
		UpdateStatuses Set[JobUpdateStatus] `thrift:"5"`
		Offset         int32                `thrift:"6"`
		Limit          int32                `thrift:"7"`
	}
	JobUpdateSummary struct {
		Key      *JobUpdateKey   `thrift:"5"`
		User     string          `thrift:"3"`
		State    *JobUpdateState `thrift:"4"`
		Metadata Set[Metadata]   `thrift:"6,optional"`
	}
	JobUpdateState struct {
		Status                  JobUpdateStatus `thrift:"1"`
		CreatedTimestampMs      int64           `thrift:"2"`
		LastModifiedTimestampMs int64           `thrift:"3"`
	}
	JobUpdateDetails struct {
		Update         *JobUpdate               `thrift:"1"`
		UpdateEvents   []JobUpdateEvent         `thrift:"2"`
		InstanceEvents []JobInstanceUpdateEvent `thrift:"3"`
	}
	JobUpdate struct {
		Summary      *JobUpdateSummary      `thrift:"1"`
		Instructions *JobUpdateInstructions `thrift:"2"`
	}
	JobUpdateInstructions struct {
		InitialState Set[InstanceTaskConfig] `thrift:"1"`
		DesiredState *InstanceTaskConfig     `thrift:"2"`
		Settings     *JobUpdateSettings      `thrift:"3"`
	}
	InstanceTaskConfig struct {
		Task      *TaskConfig `thrift:"1"`
		Instances Set[Range]  `thrift:"2"`
	}
	JobUpdateEvent struct {
		Status      JobUpdateStatus `thrift:"1"`
		TimestampMs int64           `thrift:"2"`
		User        *string         `thrift:"3"`
		Message     *string         `thrift:"4"`
	}
	JobInstanceUpdateEvent struct {
		InstanceID  int32           `thrift:"1"`
		TimestampMs int64           `thrift:"2"`
		Action      JobUpdateAction `thrift:"3"`
		Message     *string         `thrift:"4"`
	}
)
