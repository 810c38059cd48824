package schema

// CallType is the kind of a scheduler's call.
type CallType string

func (CallType) names() string {
	return `UNKNOWN SUBSCRIBE TEARDOWN ACCEPT DECLINE REVIVE KILL SHUTDOWN ACKNOWLEDGE RECONCILE MESSAGE REQUEST SUPPRESS
		ACCEPT_INVERSE_OFFERS DECLINE_INVERSE_OFFERS ACKNOWLEDGE_OPERATION_STATUS RECONCILE_OPERATIONS UPDATE_FRAMEWORK`
}

// Call is what a scheduler sends. Type says which part is set.
type Call struct {
	FrameworkID                ID                   `m:"1"`
	Type                       CallType             `m:"2"`
	Subscribe                  *Subscribe           `m:"3"`
	Accept                     *Accept              `m:"4"`
	Decline                    *Decline             `m:"5"`
	Kill                       *Kill                `m:"6"`
	Shutdown                   *Shutdown            `m:"7"`
	Acknowledge                *Acknowledge         `m:"8"`
	Reconcile                  *Reconcile           `m:"9"`
	Message                    *Message             `m:"10"`
	Request                    *Opaque              `m:"11"`
	AcceptInverseOffers        *InverseAnswer       `m:"13"`
	DeclineInverseOffers       *InverseAnswer       `m:"14"`
	Revive                     *Roles               `m:"15"`
	Suppress                   *Roles               `m:"16"`
	AcknowledgeOperationStatus *Opaque              `m:"17"`
	ReconcileOperations        *ReconcileOperations `m:"18"`
	UpdateFramework            *Subscribe           `m:"19"`
}

// Subscribe registers a framework, or changes it.
type Subscribe struct {
	FrameworkInfo   FrameworkInfo `m:"1,required"`
	SuppressedRoles []string      `m:"2"`
}

// Filters say for how long what is declined is not to be offered again.
type Filters struct {
	RefuseSeconds *float64 `m:"1"`
}

// Accept uses offers of one agent, and declines what is left of them.
type Accept struct {
	OfferIDs   []ID        `m:"1"`
	Operations []Operation `m:"2"`
	Filters    *Filters    `m:"3"`
}

// Decline gives offers back.
type Decline struct {
	OfferIDs []ID     `m:"1"`
	Filters  *Filters `m:"2"`
}

// InverseAnswer accepts or declines inverse offers.
type InverseAnswer struct {
	InverseOfferIDs []ID     `m:"1"`
	Filters         *Filters `m:"2"`
}

// Roles are some of a framework's, or with none all.
type Roles struct {
	Roles []string `m:"1"`
}

// Kill stops a task.
type Kill struct {
	TaskID     ID          `m:"1,required"`
	AgentID    ID          `m:"2"`
	KillPolicy *KillPolicy `m:"3"`
}

// Shutdown stops an executor.
type Shutdown struct {
	ExecutorID ID `m:"1,required"`
	AgentID    ID `m:"2,required"`
}

// Acknowledge says that an update has arrived.
type Acknowledge struct {
	AgentID ID     `m:"1,required"`
	TaskID  ID     `m:"2,required"`
	UUID    []byte `m:"3,required"`
}

// Reconcile asks for the state of some tasks, or with none of all.
type Reconcile struct {
	Tasks []Kill `m:"1"`
}

// ReconcileOperations asks the same of operations.
type ReconcileOperations struct {
	Operations []OperationName `m:"1"`
}

// OperationName is an operation that is asked about.
type OperationName struct {
	OperationID ID `m:"1,required"`
}

// Message is data between a scheduler and an executor.
type Message struct {
	AgentID    ID     `m:"1,required"`
	ExecutorID ID     `m:"2,required"`
	Data       []byte `m:"3,required"`
}

// OperationType is the kind of an operation.
type OperationType string

func (OperationType) names() string {
	return "UNKNOWN LAUNCH RESERVE UNRESERVE CREATE DESTROY LAUNCH_GROUP _ _ _ _ GROW_VOLUME SHRINK_VOLUME CREATE_DISK DESTROY_DISK"
}

// Operation is one use of offered resources. With an ID, the framework hears how it went.
type Operation struct {
	Type        OperationType `m:"1"`
	Launch      *Launch       `m:"2"`
	Reserve     *Reserve      `m:"3"`
	Unreserve   *Reserve      `m:"4"`
	Create      *Volumes      `m:"5"`
	Destroy     *Volumes      `m:"6"`
	LaunchGroup *LaunchGroup  `m:"7"`
	ID          ID            `m:"12"`
}

// Launch starts tasks, each by itself.
type Launch struct {
	TaskInfos []TaskInfo `m:"1"`
}

// LaunchGroup starts tasks, all or none.
type LaunchGroup struct {
	Executor  ExecutorInfo `m:"1,required"`
	TaskGroup TaskGroup    `m:"2,required"`
}

// Reserve has resources with the reservation that is to be made or undone.
type Reserve struct {
	Resources []Resource `m:"1"`
	Source    []Resource `m:"2"`
}

// Volumes are those to create or destroy.
type Volumes struct {
	Volumes []Resource `m:"1"`
}

// EventType is the kind of an event for a scheduler.
type EventType string

func (EventType) names() string {
	return `UNKNOWN SUBSCRIBED OFFERS RESCIND UPDATE MESSAGE FAILURE ERROR HEARTBEAT INVERSE_OFFERS RESCIND_INVERSE_OFFER
		UPDATE_OPERATION_STATUS`
}

// Event is what a scheduler is sent. Type says which part is set.
type Event struct {
	Type                  EventType              `m:"1"`
	Subscribed            *Subscribed            `m:"2"`
	Offers                *Offers                `m:"3"`
	Rescind               *Rescind               `m:"4"`
	Update                *Update                `m:"5"`
	Message               *Message               `m:"6"`
	Failure               *Failure               `m:"7"`
	Error                 *Error                 `m:"8"`
	InverseOffers         *InverseOffers         `m:"9"`
	RescindInverseOffer   *RescindInverseOffer   `m:"10"`
	UpdateOperationStatus *UpdateOperationStatus `m:"11"`
}

// Subscribed is the first event.
type Subscribed struct {
	FrameworkID              ID          `m:"1,required"`
	HeartbeatIntervalSeconds float64     `m:"2"`
	MasterInfo               *MasterInfo `m:"3"`
}

// Offers are new.
type Offers struct {
	Offers []Offer `m:"1"`
}

// Offer is room on one agent for one role.
type Offer struct {
	ID             ID              `m:"1,required"`
	FrameworkID    ID              `m:"2,required"`
	AgentID        ID              `m:"3,required"`
	Hostname       string          `m:"4,required"`
	Resources      []Resource      `m:"5"`
	ExecutorIDs    []ID            `m:"6"`
	Attributes     []Attribute     `m:"7"`
	URL            *URL            `m:"8"`
	Unavailability *Unavailability `m:"9"`
	AllocationInfo *AllocationInfo `m:"10"`
}

// Unavailability is when an agent goes out of service.
type Unavailability struct {
	Start Nanoseconds `m:"1,required"`
}

// Rescind withdraws an offer.
type Rescind struct {
	OfferID ID `m:"1,required"`
}

// InverseOffers are new.
type InverseOffers struct {
	InverseOffers []InverseOffer `m:"1"`
}

// InverseOffer asks a framework to leave an agent.
type InverseOffer struct {
	ID             ID             `m:"1,required"`
	FrameworkID    ID             `m:"3,required"`
	AgentID        ID             `m:"4"`
	Unavailability Unavailability `m:"5,required"`
}

// RescindInverseOffer withdraws an inverse offer.
type RescindInverseOffer struct {
	InverseOfferID ID `m:"1,required"`
}

// Update carries a task's status.
type Update struct {
	Status TaskStatus `m:"1,required"`
}

// OperationState is how an operation went.
type OperationState string

func (OperationState) names() string {
	return `OPERATION_UNSUPPORTED OPERATION_PENDING OPERATION_FINISHED OPERATION_FAILED OPERATION_ERROR OPERATION_DROPPED
		OPERATION_UNREACHABLE OPERATION_GONE_BY_OPERATOR OPERATION_RECOVERING OPERATION_UNKNOWN`
}

// OperationStatus is the result of an operation.
type OperationStatus struct {
	OperationID        ID             `m:"1"`
	State              OperationState `m:"2,required"`
	Message            string         `m:"3"`
	ConvertedResources []Resource     `m:"4"`
	AgentID            ID             `m:"6"`
}

// UpdateOperationStatus carries that.
type UpdateOperationStatus struct {
	Status OperationStatus `m:"1,required"`
}

// Failure says that an agent has gone, or with an ExecutorID that an executor has. Status is as from wait.
type Failure struct {
	AgentID    ID     `m:"1"`
	ExecutorID ID     `m:"2"`
	Status     *int32 `m:"3"`
}

// Error ends a subscription.
type Error struct {
	Message string `m:"1,required"`
}
