package schema

// ExecutorCallType is the kind of an executor's call.
type ExecutorCallType string

func (ExecutorCallType) names() string {
	return "UNKNOWN SUBSCRIBE UPDATE MESSAGE HEARTBEAT"
}

// ExecutorCall is what an executor sends. Type says which part is set.
type ExecutorCall struct {
	ExecutorID  ID                 `m:"1,required"`
	FrameworkID ID                 `m:"2,required"`
	Type        ExecutorCallType   `m:"3"`
	Subscribe   *ExecutorSubscribe `m:"4"`
	Update      *Update            `m:"5"`
	Message     *DataFromExecutor  `m:"6"`
}

// ExecutorSubscribe lists what an executor has from an earlier subscription.
type ExecutorSubscribe struct {
	UnacknowledgedTasks   []TaskInfo `m:"1"`
	UnacknowledgedUpdates []Update   `m:"2"`
}

// DataFromExecutor is a message for the scheduler.
type DataFromExecutor struct {
	Data []byte `m:"2,required"`
}

// ExecutorEventType is the kind of an event for an executor.
type ExecutorEventType string

func (ExecutorEventType) names() string {
	return "UNKNOWN SUBSCRIBED LAUNCH KILL ACKNOWLEDGED MESSAGE ERROR SHUTDOWN LAUNCH_GROUP HEARTBEAT"
}

// ExecutorEvent is what an executor is sent. Type says which part is set.
type ExecutorEvent struct {
	Type         ExecutorEventType    `m:"1"`
	Subscribed   *ExecutorSubscribed  `m:"2"`
	Acknowledged *Acknowledged        `m:"3"`
	Launch       *ExecutorLaunch      `m:"4"`
	Kill         *ExecutorKill        `m:"5"`
	Message      *DataForExecutor     `m:"6"`
	LaunchGroup  *ExecutorLaunchGroup `m:"8"`
}

// ExecutorSubscribed is the first event.
type ExecutorSubscribed struct {
	ExecutorInfo  ExecutorInfo  `m:"1,required"`
	FrameworkInfo FrameworkInfo `m:"2,required"`
	AgentInfo     AgentInfo     `m:"3,required"`
	ContainerID   ID            `m:"4"`
}

// Acknowledged says that an update is durable.
type Acknowledged struct {
	TaskID ID     `m:"1,required"`
	UUID   []byte `m:"2,required"`
}

// ExecutorLaunch hands over a task.
type ExecutorLaunch struct {
	Task TaskInfo `m:"1,required"`
}

// ExecutorLaunchGroup hands over a task group.
type ExecutorLaunchGroup struct {
	TaskGroup TaskGroup `m:"1,required"`
}

// ExecutorKill asks for a task to be stopped.
type ExecutorKill struct {
	TaskID     ID          `m:"1,required"`
	KillPolicy *KillPolicy `m:"2"`
}

// DataForExecutor is a message from the scheduler.
type DataForExecutor struct {
	Data []byte `m:"1,required"`
}
