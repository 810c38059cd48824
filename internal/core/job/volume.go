package job

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// MaxVolumes bounds the volumes of one task.
const MaxVolumes = 16

// Volume is a directory on a node that outlasts the tasks which use it.
type Volume struct {
	Name string `cbor:"1,keyasint"`
	// Size is charged as disk, and is a limit.
	Size resource.Amount `cbor:"2,keyasint,omitempty"`
	// Path is where a container sees it.
	Path string `cbor:"3,keyasint,omitempty"`
	// From names a volume that the role has created, in place of one of the instance's own.
	From string `cbor:"4,keyasint,omitempty"`
}

// Variable returns the variable that tells a task where the volume is.
func (v Volume) Variable() string { return "STINT_VOLUME_" + VariableName(v.Name) }

// ContainerPath returns where a container sees the volume.
func (v Volume) ContainerPath() string { return path.Clean(cmp.Or(v.Path, "/volumes/"+v.Name)) }

// VolumeDisk returns the size of the volumes that each instance has of its own.
func (t *Template) VolumeDisk() (size resource.Amount) {
	for _, v := range t.Volumes {
		size += v.Size
	}
	return size
}

// CheckVolumeSize accepts the size of a volume.
func CheckVolumeSize(field string, size resource.Amount) error {
	if size < resource.One || size > resource.MaxPerHolder {
		return refusal.Field(field, "a volume needs a size from 1MiB to %s, such as 10GiB", resource.Format(resource.Disk, resource.MaxPerHolder))
	}
	return nil
}

func (c *Config) validateVolumes() error {
	if err := checkCount("volumes", len(c.Volumes), MaxVolumes); err != nil {
		return err
	}
	for i, v := range c.Volumes {
		field := item("volumes", i)
		if err := v.validate(field); err != nil {
			return err
		}
		for _, other := range c.Volumes[:i] {
			switch {
			case other.Variable() == v.Variable():
				return refusal.Field(field+".name", "two volumes would share the variable %s; rename one", v.Variable())
			case v.From != "" && other.From == v.From:
				return refusal.Field(field+".from", "volumes %s and %s are both from %s; keep one", other.Name, v.Name, v.From)
			case overlap(other.ContainerPath(), v.ContainerPath()):
				return refusal.Field(field+".path", "volumes %s and %s would lie one in the other at %.80q; give each its own path", other.Name, v.Name, v.ContainerPath())
			}
		}
		if at := slices.IndexFunc(c.Mounts, func(m Mount) bool { return overlap(path.Clean(m.Target), v.ContainerPath()) }); at >= 0 {
			return refusal.Field(field+".path", "volume %s and the mount at %.80q would lie one in the other; give each its own path", v.Name, c.Mounts[at].Target)
		}
	}
	return nil
}

func overlap(a, b string) bool {
	return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}

func (v Volume) validate(field string) error {
	if err := CheckName(field+".name", "volume name", v.Name); err != nil {
		return err
	}
	if v.Path != "" {
		if err := checkAbsolute(field+".path", v.Path); err != nil {
			return err
		}
	}
	switch {
	case v.ContainerPath() == "/":
		return refusal.Field(field+".path", "a volume cannot be a container's root; give it a path such as /data")
	case v.From == "":
		return CheckVolumeSize(field+".size", v.Size)
	case v.Size != 0:
		return refusal.Field(field+".size", "volume %s keeps the size that it was created with; remove size", v.From)
	}
	return CheckName(field+".from", "volume name", v.From)
}

// validateBindings checks what ties a job's instances to nodes.
func (s *Spec) validateBindings() error {
	c, startsFirst := &s.Config, s.Policy.Availability.StartsFirst()
	shared := slices.IndexFunc(c.Volumes, func(v Volume) bool { return v.From != "" })
	switch {
	case c.EveryNode && s.Kind != Service:
		return refusal.Field("everyNode", OnlyServicesOnEveryNode)
	case c.EveryNode && slices.ContainsFunc(c.Constraints, func(c Constraint) bool { return c.Limit > 0 }):
		return refusal.Field("constraints", "a limit would keep the job off some nodes, and everyNode wants it on all; remove one of the two")
	case c.EveryNode && s.Policy.Availability.MinUp > 0:
		return refusal.Field("availability.minUp", "with everyNode the number of instances follows the nodes; give minUp as a percentage, or use maxDown")
	case c.EveryNode && startsFirst && len(c.FixedPorts) > 0:
		return refusal.Field("availability", "maxDown: 0 starts a new task beside the old one on its node, and only one can have port %d; use maxDown: 1", c.FixedPorts[0].Number)
	case startsFirst && len(c.Volumes) > 0:
		return refusal.Field("availability", "maxDown: 0 starts a new task beside the old one, and only one can use volume %s; use maxDown: 1", c.Volumes[0].Name)
	case shared >= 0 && (s.Instances > 1 || c.EveryNode):
		return refusal.Field(item("volumes", shared)+".from", "only one task can use volume %s; give the job one instance, or replace from by a size, so that each has its own", c.Volumes[shared].From)
	}
	return nil
}

// OnlyServicesOnEveryNode is why batch and cron jobs have no everyNode.
const OnlyServicesOnEveryNode = "only a service runs on every node; remove everyNode, or use kind: service"

// ErrInstancesOnEveryNode is for a reader, which alone knows what was stated.
var ErrInstancesOnEveryNode = refusal.Field("instances", "with everyNode a job has one instance on each node; remove instances")

// OwnsVolume reports whether each instance has a volume of its own by that name.
func (t *Template) OwnsVolume(name string) bool {
	return slices.ContainsFunc(t.Volumes, func(v Volume) bool { return v.Name == name && v.From == "" })
}
