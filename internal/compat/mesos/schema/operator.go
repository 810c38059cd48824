package schema

// OperatorCallType is the kind of an operator's call.
type OperatorCallType string

func (OperatorCallType) names() string {
	return `UNKNOWN GET_HEALTH GET_FLAGS GET_VERSION GET_METRICS GET_LOGGING_LEVEL SET_LOGGING_LEVEL LIST_FILES READ_FILE GET_STATE GET_AGENTS
		GET_FRAMEWORKS GET_EXECUTORS GET_TASKS GET_ROLES GET_WEIGHTS UPDATE_WEIGHTS GET_MASTER SUBSCRIBE RESERVE_RESOURCES
		UNRESERVE_RESOURCES CREATE_VOLUMES DESTROY_VOLUMES GET_MAINTENANCE_STATUS GET_MAINTENANCE_SCHEDULE UPDATE_MAINTENANCE_SCHEDULE
		START_MAINTENANCE STOP_MAINTENANCE GET_QUOTA SET_QUOTA REMOVE_QUOTA TEARDOWN MARK_AGENT_GONE GET_OPERATIONS GROW_VOLUME
		SHRINK_VOLUME UPDATE_QUOTA DRAIN_AGENT DEACTIVATE_AGENT REACTIVATE_AGENT`
}

// OperatorCall is what an operator sends. Type says which part is set.
type OperatorCall struct {
	Type        OperatorCallType `m:"1"`
	Teardown    *Teardown        `m:"16"`
	UpdateQuota *UpdateQuota     `m:"20"`
}

// Teardown ends a framework.
type Teardown struct {
	FrameworkID ID `m:"1,required"`
}

// UpdateQuota replaces the quota of some roles, all or none.
type UpdateQuota struct {
	Force        bool          `m:"1"`
	QuotaConfigs []QuotaConfig `m:"2"`
}

// QuotaConfig is a role's quota.
type QuotaConfig struct {
	Role       string            `m:"1,required"`
	Guarantees map[string]Scalar `m:"2"`
	Limits     map[string]Scalar `m:"3"`
}

// ResponseType is the call that a response answers.
type ResponseType string

func (ResponseType) names() string {
	return `UNKNOWN GET_HEALTH GET_FLAGS GET_VERSION GET_METRICS GET_LOGGING_LEVEL LIST_FILES READ_FILE GET_STATE GET_AGENTS GET_FRAMEWORKS
		GET_EXECUTORS GET_TASKS GET_ROLES GET_WEIGHTS GET_MASTER GET_MAINTENANCE_STATUS GET_MAINTENANCE_SCHEDULE GET_QUOTA GET_OPERATIONS`
}

// Response answers an operator. Type says which part is set.
type Response struct {
	Type          ResponseType   `m:"1"`
	GetHealth     *GetHealth     `m:"2"`
	GetVersion    *GetVersion    `m:"4"`
	GetState      *GetState      `m:"9"`
	GetAgents     *GetAgents     `m:"10"`
	GetFrameworks *GetFrameworks `m:"11"`
	GetExecutors  *GetExecutors  `m:"12"`
	GetTasks      *GetTasks      `m:"13"`
	GetRoles      *GetRoles      `m:"14"`
	GetMaster     *GetMaster     `m:"16"`
	GetQuota      *GetQuota      `m:"19"`
}

// GetHealth is the master's.
type GetHealth struct {
	Healthy bool `m:"1,required"`
}

// GetVersion is the master's.
type GetVersion struct {
	VersionInfo VersionInfo `m:"1,required"`
}

// VersionInfo is a release of Mesos.
type VersionInfo struct {
	Version string `m:"1,required"`
}

// GetMaster is the leader.
type GetMaster struct {
	MasterInfo *MasterInfo `m:"1"`
}

// GetState is the next four together.
type GetState struct {
	GetTasks      *GetTasks      `m:"1"`
	GetExecutors  *GetExecutors  `m:"2"`
	GetFrameworks *GetFrameworks `m:"3"`
	GetAgents     *GetAgents     `m:"4"`
}

// GetTasks is the frameworks' tasks.
type GetTasks struct {
	Tasks            []Task `m:"2"`
	CompletedTasks   []Task `m:"3"`
	UnreachableTasks []Task `m:"5"`
}

// GetExecutors is their own executors.
type GetExecutors struct {
	Executors []Executor `m:"1"`
}

// GetFrameworks is those that have not ended, and the last that have.
type GetFrameworks struct {
	Frameworks          []Framework `m:"1"`
	CompletedFrameworks []Framework `m:"2"`
}

// GetAgents is the nodes.
type GetAgents struct {
	Agents []Agent `m:"1"`
}

// Task is one that was launched.
type Task struct {
	Name        string       `m:"1,required"`
	TaskID      ID           `m:"2,required"`
	FrameworkID ID           `m:"3,required"`
	ExecutorID  ID           `m:"4"`
	AgentID     ID           `m:"5,required"`
	State       TaskState    `m:"6,required"`
	Resources   []Resource   `m:"7"`
	Statuses    []TaskStatus `m:"8"`
	Labels      *Labels      `m:"11"`
}

// Executor is one that runs.
type Executor struct {
	ExecutorInfo ExecutorInfo `m:"1,required"`
	AgentID      ID           `m:"2,required"`
}

// Framework is how one stands.
type Framework struct {
	FrameworkInfo      FrameworkInfo `m:"1,required"`
	Active             bool          `m:"2,required"`
	Connected          bool          `m:"3,required"`
	RegisteredTime     *Nanoseconds  `m:"4"`
	UnregisteredTime   *Nanoseconds  `m:"6"`
	AllocatedResources []Resource    `m:"9"`
	Recovered          bool          `m:"11,required"`
}

// Agent is how a node stands.
type Agent struct {
	AgentInfo          AgentInfo  `m:"1,required"`
	Active             bool       `m:"2,required"`
	Version            string     `m:"3,required"`
	PID                string     `m:"4"`
	TotalResources     []Resource `m:"7"`
	AllocatedResources []Resource `m:"8"`
	Deactivated        bool       `m:"12"`
}

// GetRoles is the roles.
type GetRoles struct {
	Roles []Role `m:"1"`
}

// Role has the resources that its tasks hold.
type Role struct {
	Name       string     `m:"1,required"`
	Weight     float64    `m:"2,required"`
	Frameworks []ID       `m:"3"`
	Resources  []Resource `m:"4"`
}

// GetQuota is the roles' quota.
type GetQuota struct {
	Status QuotaStatus `m:"1,required"`
}

// QuotaStatus has each quota twice: Infos is the older form.
type QuotaStatus struct {
	Infos   []QuotaInfo   `m:"1"`
	Configs []QuotaConfig `m:"2"`
}

// QuotaInfo is a role's guarantees.
type QuotaInfo struct {
	Role      string     `m:"1"`
	Guarantee []Resource `m:"3"`
}

// OperatorEventType is the kind of an event for an operator.
type OperatorEventType string

func (OperatorEventType) names() string {
	return "UNKNOWN SUBSCRIBED TASK_ADDED TASK_UPDATED AGENT_ADDED AGENT_REMOVED FRAMEWORK_ADDED FRAMEWORK_UPDATED FRAMEWORK_REMOVED HEARTBEAT"
}

// OperatorEvent is what an operator who has subscribed is sent. Type says which part is set.
type OperatorEvent struct {
	Type             OperatorEventType   `m:"1"`
	Subscribed       *OperatorSubscribed `m:"2"`
	TaskAdded        *TaskAdded          `m:"3"`
	TaskUpdated      *TaskUpdated        `m:"4"`
	AgentAdded       *AgentAdded         `m:"5"`
	AgentRemoved     *AgentRemoved       `m:"6"`
	FrameworkAdded   *FrameworkChanged   `m:"7"`
	FrameworkUpdated *FrameworkChanged   `m:"8"`
	FrameworkRemoved *FrameworkRemoved   `m:"9"`
}

// OperatorSubscribed is the first event.
type OperatorSubscribed struct {
	GetState                 *GetState `m:"1"`
	HeartbeatIntervalSeconds float64   `m:"2"`
}

// TaskAdded is a new task.
type TaskAdded struct {
	Task Task `m:"1,required"`
}

// TaskUpdated is a task's new state.
type TaskUpdated struct {
	FrameworkID ID         `m:"1,required"`
	Status      TaskStatus `m:"2,required"`
	State       TaskState  `m:"3,required"`
}

// AgentAdded is a new node.
type AgentAdded struct {
	Agent Agent `m:"1,required"`
}

// AgentRemoved is a node that has gone.
type AgentRemoved struct {
	AgentID ID `m:"1,required"`
}

// FrameworkChanged is a framework that is new or has changed.
type FrameworkChanged struct {
	Framework Framework `m:"1,required"`
}

// FrameworkRemoved is a framework that has ended.
type FrameworkRemoved struct {
	FrameworkInfo FrameworkInfo `m:"1,required"`
}
