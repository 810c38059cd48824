package schema

// TaskInfo is a task to launch. It has a Command or an Executor.
type TaskInfo struct {
	Name              string            `m:"1,required"`
	TaskID            ID                `m:"2,required"`
	AgentID           ID                `m:"3,required"`
	Resources         []Resource        `m:"4"`
	Executor          *ExecutorInfo     `m:"5"`
	Data              []byte            `m:"6"`
	Command           *CommandInfo      `m:"7"`
	HealthCheck       *HealthCheck      `m:"8"`
	Container         *ContainerInfo    `m:"9"`
	Labels            *Labels           `m:"10"`
	Discovery         *DiscoveryInfo    `m:"11"`
	KillPolicy        *KillPolicy       `m:"12"`
	Check             *CheckInfo        `m:"13"`
	MaxCompletionTime *Nanoseconds      `m:"14"`
	Limits            map[string]Scalar `m:"15"`
}

// TaskGroup is tasks that start together.
type TaskGroup struct {
	Tasks []TaskInfo `m:"1"`
}

// KillPolicy is the time between asking a task to stop and making it.
type KillPolicy struct {
	GracePeriod *Nanoseconds `m:"1"`
}

// ExecutorType is DEFAULT for the executor of task groups that Mesos brings.
type ExecutorType string

func (ExecutorType) names() string {
	return "UNKNOWN DEFAULT CUSTOM"
}

// ExecutorInfo is a program that runs tasks.
type ExecutorInfo struct {
	ExecutorID          ID             `m:"1,required"`
	Data                []byte         `m:"4"`
	Resources           []Resource     `m:"5"`
	Command             *CommandInfo   `m:"7"`
	FrameworkID         ID             `m:"8"`
	Name                string         `m:"9"`
	Source              string         `m:"10"`
	Container           *ContainerInfo `m:"11"`
	Discovery           *DiscoveryInfo `m:"12"`
	ShutdownGracePeriod *Nanoseconds   `m:"13"`
	Labels              *Labels        `m:"14"`
	Type                ExecutorType   `m:"15"`
}

// CommandInfo is a line for the shell, unless Shell is false. Arguments then begin with the program's name.
type CommandInfo struct {
	URIs        []URI        `m:"1"`
	Environment *Environment `m:"2"`
	Value       string       `m:"3"`
	User        string       `m:"5"`
	Shell       *bool        `m:"6"`
	Arguments   []string     `m:"7"`
}

// URI is a file to fetch. An archive is unpacked unless Extract is false or it is Executable.
type URI struct {
	Value      string `m:"1,required"`
	Executable bool   `m:"2"`
	Extract    *bool  `m:"3"`
	Cache      bool   `m:"4"`
	OutputFile string `m:"5"`
}

// Environment is a command's variables.
type Environment struct {
	Variables []Variable `m:"1"`
}

// VariableType says whether a variable has a Value or a Secret.
type VariableType string

func (VariableType) names() string {
	return "UNKNOWN VALUE SECRET"
}

// Variable is one of an environment.
type Variable struct {
	Name   string       `m:"1,required"`
	Value  *string      `m:"2"`
	Type   VariableType `m:"3"`
	Secret *Secret      `m:"4"`
}

// SecretType says whether a secret is named or given.
type SecretType string

func (SecretType) names() string {
	return "UNKNOWN REFERENCE VALUE"
}

// Secret is a value that is not shown.
type Secret struct {
	Type      SecretType       `m:"1"`
	Reference *SecretReference `m:"2"`
	Value     *SecretValue     `m:"3"`
}

// SecretReference names a secret.
type SecretReference struct {
	Name string `m:"1,required"`
	Key  string `m:"2"`
}

// SecretValue gives a secret.
type SecretValue struct {
	Data []byte `m:"1,required"`
}

// CheckType is the kind of a check or a health check.
type CheckType string

func (CheckType) names() string {
	return "UNKNOWN COMMAND HTTP TCP"
}

// HealthCheck kills a task that fails it.
type HealthCheck struct {
	HTTP                *HTTPHealth  `m:"1"`
	DelaySeconds        *float64     `m:"2"`
	IntervalSeconds     *float64     `m:"3"`
	TimeoutSeconds      *float64     `m:"4"`
	ConsecutiveFailures *uint32      `m:"5"`
	GracePeriodSeconds  *float64     `m:"6"`
	Command             *CommandInfo `m:"7"`
	Type                CheckType    `m:"8"`
	TCP                 *TCPHealth   `m:"9"`
}

// IPVersion is a version of the Internet Protocol.
type IPVersion string

func (IPVersion) names() string {
	return "_ IPv4 IPv6"
}

// HTTPHealth passes on a status from 200 to 399.
type HTTPHealth struct {
	Port     uint32    `m:"1,required"`
	Path     string    `m:"2"`
	Scheme   string    `m:"3"`
	Protocol IPVersion `m:"5"`
}

// TCPHealth passes on a connection.
type TCPHealth struct {
	Port     uint32    `m:"1,required"`
	Protocol IPVersion `m:"2"`
}

// CheckInfo is a check whose result is only reported.
type CheckInfo struct {
	Type            CheckType     `m:"1"`
	Command         *CommandCheck `m:"2"`
	HTTP            *PortCheck    `m:"3"`
	DelaySeconds    *float64      `m:"4"`
	IntervalSeconds *float64      `m:"5"`
	TimeoutSeconds  *float64      `m:"6"`
	TCP             *PortCheck    `m:"7"`
}

// CommandCheck is a check by a command.
type CommandCheck struct {
	Command CommandInfo `m:"1,required"`
}

// PortCheck is a check by HTTP or TCP.
type PortCheck struct {
	Port uint32 `m:"1,required"`
	Path string `m:"2"`
}

// Visibility is who may discover a task.
type Visibility string

func (Visibility) names() string {
	return "FRAMEWORK CLUSTER EXTERNAL"
}

// DiscoveryInfo describes a task to those who look for it.
type DiscoveryInfo struct {
	Visibility  Visibility `m:"1,required"`
	Name        string     `m:"2"`
	Environment string     `m:"3"`
	Location    string     `m:"4"`
	Version     string     `m:"5"`
	Ports       *Ports     `m:"6"`
	Labels      *Labels    `m:"7"`
}

// Ports are a task's.
type Ports struct {
	Ports []Port `m:"1"`
}

// Port is one that a task listens on.
type Port struct {
	Number     uint32     `m:"1,required"`
	Name       string     `m:"2"`
	Protocol   string     `m:"3"`
	Visibility Visibility `m:"4"`
	Labels     *Labels    `m:"5"`
}

// TaskState is where a task is in its life.
type TaskState string

func (TaskState) names() string {
	return `TASK_STARTING TASK_RUNNING TASK_FINISHED TASK_FAILED TASK_KILLED TASK_LOST TASK_STAGING TASK_ERROR TASK_KILLING TASK_DROPPED
		TASK_UNREACHABLE TASK_GONE TASK_GONE_BY_OPERATOR TASK_UNKNOWN`
}

// Source is who made a status.
type Source string

func (Source) names() string {
	return "SOURCE_MASTER SOURCE_AGENT SOURCE_EXECUTOR"
}

// Reason is why a task is in its state.
type Reason string

func (Reason) names() string {
	return `REASON_COMMAND_EXECUTOR_FAILED REASON_EXECUTOR_TERMINATED REASON_EXECUTOR_UNREGISTERED REASON_FRAMEWORK_REMOVED REASON_GC_ERROR
		REASON_INVALID_FRAMEWORKID REASON_INVALID_OFFERS REASON_MASTER_DISCONNECTED REASON_CONTAINER_LIMITATION_MEMORY
		REASON_RECONCILIATION REASON_AGENT_DISCONNECTED REASON_AGENT_REMOVED REASON_AGENT_RESTARTED REASON_AGENT_UNKNOWN
		REASON_TASK_INVALID REASON_TASK_UNAUTHORIZED REASON_TASK_UNKNOWN REASON_CONTAINER_PREEMPTED REASON_RESOURCES_UNKNOWN
		REASON_CONTAINER_LIMITATION REASON_CONTAINER_LIMITATION_DISK REASON_CONTAINER_LAUNCH_FAILED REASON_CONTAINER_UPDATE_FAILED
		REASON_EXECUTOR_REGISTRATION_TIMEOUT REASON_EXECUTOR_REREGISTRATION_TIMEOUT REASON_TASK_GROUP_INVALID
		REASON_TASK_GROUP_UNAUTHORIZED REASON_IO_SWITCHBOARD_EXITED REASON_TASK_CHECK_STATUS_UPDATED
		REASON_TASK_HEALTH_CHECK_STATUS_UPDATED REASON_TASK_KILLED_DURING_LAUNCH REASON_AGENT_REMOVED_BY_OPERATOR
		REASON_AGENT_REREGISTERED REASON_MAX_COMPLETION_TIME_REACHED REASON_AGENT_DRAINING`
}

// TaskStatus is one update. One with a UUID is sent until it is acknowledged.
type TaskStatus struct {
	TaskID          ID               `m:"1,required"`
	State           TaskState        `m:"2,required"`
	Data            []byte           `m:"3"`
	Message         string           `m:"4"`
	AgentID         ID               `m:"5"`
	Timestamp       float64          `m:"6"`
	ExecutorID      ID               `m:"7"`
	Healthy         *bool            `m:"8"`
	Source          Source           `m:"9"`
	Reason          Reason           `m:"10"`
	UUID            []byte           `m:"11"`
	Labels          *Labels          `m:"12"`
	ContainerStatus *ContainerStatus `m:"13"`
	UnreachableTime *Nanoseconds     `m:"14"`
	CheckStatus     *CheckStatus     `m:"15"`
}

// CheckStatus is the result of a check.
type CheckStatus struct {
	Type    CheckType      `m:"1"`
	Command *CommandResult `m:"2"`
	HTTP    *HTTPResult    `m:"3"`
	TCP     *TCPResult     `m:"4"`
}

// CommandResult is that of a CommandCheck.
type CommandResult struct {
	ExitCode *int32 `m:"1"`
}

// HTTPResult is that of a check by HTTP.
type HTTPResult struct {
	StatusCode uint32 `m:"1"`
}

// TCPResult is that of a check by TCP.
type TCPResult struct {
	Succeeded *bool `m:"1"`
}
