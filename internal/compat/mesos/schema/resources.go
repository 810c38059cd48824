package schema

// Scalar is an amount.
type Scalar struct {
	Value float64 `m:"1,required"`
}

// Range includes both of its ends.
type Range struct {
	Begin uint64 `m:"1,required"`
	End   uint64 `m:"2,required"`
}

// Ranges is numbers, such as ports.
type Ranges struct {
	Range []Range `m:"1"`
}

// Set is names.
type Set struct {
	Item []string `m:"1"`
}

// Text is an attribute's value.
type Text struct {
	Value string `m:"1,required"`
}

// ValueType says which kind of value a resource or attribute has.
type ValueType string

func (ValueType) names() string {
	return "SCALAR RANGES SET TEXT"
}

// Attribute describes an agent.
type Attribute struct {
	Name   string    `m:"1,required"`
	Type   ValueType `m:"2,required"`
	Scalar *Scalar   `m:"3"`
	Text   *Text     `m:"5"`
}

// Resource is some of one resource. Role and Reservation are the older way to write Reservations.
type Resource struct {
	Name           string          `m:"1,required"`
	Type           ValueType       `m:"2,required"`
	Scalar         *Scalar         `m:"3"`
	Ranges         *Ranges         `m:"4"`
	Set            *Set            `m:"5"`
	Role           string          `m:"6"`
	Disk           *DiskInfo       `m:"7"`
	Reservation    *Reservation    `m:"8"`
	Revocable      *Opaque         `m:"9"`
	Shared         *Opaque         `m:"10"`
	AllocationInfo *AllocationInfo `m:"11"`
	ProviderID     ID              `m:"12"`
	Reservations   []Reservation   `m:"13"`
}

// AllocationInfo is the role that resources are offered to.
type AllocationInfo struct {
	Role string `m:"1"`
}

// ReservationType says who made a reservation.
type ReservationType string

func (ReservationType) names() string {
	return "UNKNOWN STATIC DYNAMIC"
}

// Reservation sets resources aside for a role.
type Reservation struct {
	Principal string          `m:"1"`
	Labels    *Labels         `m:"2"`
	Role      string          `m:"3"`
	Type      ReservationType `m:"4"`
}

// DiskInfo makes disk a volume.
type DiskInfo struct {
	Persistence *Persistence `m:"1"`
	Volume      *Volume      `m:"2"`
	Source      *Opaque      `m:"3"`
}

// Persistence names a volume that outlasts its tasks.
type Persistence struct {
	ID        string `m:"1,required"`
	Principal string `m:"2"`
}

// Labels mean nothing to the cluster, with the few exceptions in docs/mesos.md.
type Labels struct {
	Labels []Label `m:"1"`
}

// Label is also a parameter of Docker's.
type Label struct {
	Key   string  `m:"1,required"`
	Value *string `m:"2"`
}

// Nanoseconds is a time since 1970, or a duration.
type Nanoseconds struct {
	Nanoseconds int64 `m:"1,required"`
}

// Address is where a master or an agent is.
type Address struct {
	Hostname string `m:"1"`
	IP       string `m:"2"`
	Port     int32  `m:"3,required"`
}

// URL is an agent's.
type URL struct {
	Scheme  string  `m:"1,required"`
	Address Address `m:"2,required"`
}

// MasterInfo describes the server that a framework talks to.
type MasterInfo struct {
	ID       string   `m:"1,required"`
	IP       uint32   `m:"2,required"`
	Port     uint32   `m:"3,required"`
	PID      string   `m:"4"`
	Hostname string   `m:"5"`
	Version  string   `m:"6"`
	Address  *Address `m:"7"`
}

// AgentInfo describes a node.
type AgentInfo struct {
	Hostname   string      `m:"1,required"`
	Resources  []Resource  `m:"3"`
	Attributes []Attribute `m:"5"`
	ID         ID          `m:"6"`
	Port       int32       `m:"8"`
}

// CapabilityType is something that a framework can deal with.
type CapabilityType string

func (CapabilityType) names() string {
	return `UNKNOWN REVOCABLE_RESOURCES TASK_KILLING_STATE GPU_RESOURCES SHARED_RESOURCES PARTITION_AWARE MULTI_ROLE RESERVATION_REFINEMENT
		REGION_AWARE`
}

// Capability is one of a framework's.
type Capability struct {
	Type CapabilityType `m:"1"`
}

// FrameworkInfo is how a framework registers.
type FrameworkInfo struct {
	User            string       `m:"1,required"`
	Name            string       `m:"2,required"`
	ID              ID           `m:"3"`
	FailoverTimeout float64      `m:"4"`
	Checkpoint      *bool        `m:"5"`
	Role            string       `m:"6"`
	Hostname        string       `m:"7"`
	Principal       string       `m:"8"`
	WebuiURL        string       `m:"9"`
	Capabilities    []Capability `m:"10"`
	Labels          *Labels      `m:"11"`
	Roles           []string     `m:"12"`
}
