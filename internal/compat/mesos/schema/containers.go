package schema

// ContainerType is which of Mesos's containerizers was meant.
type ContainerType string

func (ContainerType) names() string {
	return "_ DOCKER MESOS"
}

// ContainerInfo is what a task or an executor runs in.
type ContainerInfo struct {
	Type         ContainerType `m:"1,required"`
	Volumes      []Volume      `m:"2"`
	Docker       *DockerInfo   `m:"3"`
	Hostname     string        `m:"4"`
	Mesos        *MesosInfo    `m:"5"`
	NetworkInfos []NetworkInfo `m:"7"`
	LinuxInfo    *Opaque       `m:"8"`
	RlimitInfo   *Opaque       `m:"9"`
	TtyInfo      *Opaque       `m:"10"`
}

// DockerNetwork is a container's network.
type DockerNetwork string

func (DockerNetwork) names() string {
	return "_ HOST BRIDGE NONE USER"
}

// DockerInfo is an image for the containerizer DOCKER.
type DockerInfo struct {
	Image          string        `m:"1,required"`
	Network        DockerNetwork `m:"2"`
	PortMappings   []PortMapping `m:"3"`
	Privileged     bool          `m:"4"`
	Parameters     []Label       `m:"5"`
	ForcePullImage bool          `m:"6"`
}

// PortMapping leads a port of the node to one of a container.
type PortMapping struct {
	HostPort      uint32 `m:"1,required"`
	ContainerPort uint32 `m:"2,required"`
	Protocol      string `m:"3"`
}

// MesosInfo is an image for the containerizer MESOS.
type MesosInfo struct {
	Image *Image `m:"1"`
}

// ImageType is an image's format.
type ImageType string

func (ImageType) names() string {
	return "_ APPC DOCKER"
}

// Image is what a container starts from.
type Image struct {
	Type   ImageType    `m:"1,required"`
	Docker *DockerImage `m:"3"`
}

// DockerImage is an image in a registry. Config holds the credentials.
type DockerImage struct {
	Name       string  `m:"1,required"`
	Credential *Opaque `m:"2"`
	Config     *Secret `m:"3"`
}

// VolumeMode says whether a volume can be written to.
type VolumeMode string

func (VolumeMode) names() string {
	return "_ RW RO"
}

// Volume is a directory that a task sees at a path.
type Volume struct {
	ContainerPath string        `m:"1,required"`
	HostPath      string        `m:"2"`
	Mode          VolumeMode    `m:"3,required"`
	Image         *Opaque       `m:"4"`
	Source        *VolumeSource `m:"5"`
}

// VolumeSourceType is where a volume comes from.
type VolumeSourceType string

func (VolumeSourceType) names() string {
	return "UNKNOWN DOCKER_VOLUME SANDBOX_PATH SECRET HOST_PATH"
}

// VolumeSource is the newer way to say that.
type VolumeSource struct {
	Type     VolumeSourceType `m:"1"`
	Secret   *Secret          `m:"4"`
	HostPath *HostPath        `m:"5"`
}

// HostPath is a path of the node.
type HostPath struct {
	Path string `m:"1,required"`
}

// NetworkInfo is a network that a container asks for, or has.
type NetworkInfo struct {
	IpAddresses  []IPAddress   `m:"5"`
	Name         string        `m:"6"`
	PortMappings []PortMapping `m:"7"`
}

// IPAddress is a container's.
type IPAddress struct {
	Protocol  IPVersion `m:"1"`
	IpAddress string    `m:"2"`
}

// ContainerStatus says where a task runs.
type ContainerStatus struct {
	NetworkInfos []NetworkInfo `m:"1"`
	ContainerID  ID            `m:"4"`
}
