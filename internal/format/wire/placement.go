package wire

import (
	"cmp"
	"fmt"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func fromFixedPorts(ports []job.FixedPort) map[string]int32 {
	if len(ports) == 0 {
		return nil
	}
	numbers := make(map[string]int32, len(ports))
	for _, port := range ports {
		numbers[port.Name] = narrow(port.Number)
	}
	return numbers
}

// toFixedPorts lists the ports in the order of their names in a job, as a document does.
func toFixedPorts(numbers map[string]int32, names []string) (ports []job.FixedPort) {
	for name, number := range numbers {
		ports = append(ports, job.FixedPort{Name: name, Number: int(number)})
	}
	names = names[:min(len(names), job.MaxPorts)]
	slices.SortFunc(ports, func(a, b job.FixedPort) int {
		return cmp.Or(slices.Index(names, a.Name)-slices.Index(names, b.Name), cmp.Compare(a.Name, b.Name))
	})
	return ports
}

func fromVolume(v job.Volume) *stintv1.VolumeUse {
	return &stintv1.VolumeUse{Name: v.Name, Size: FromDisk(v.Size), Path: v.Path, From: v.From}
}

// FromDisk states an amount of disk in MiB.
func FromDisk(size resource.Amount) float64 { return float64(size) / float64(resource.One) }

// ToDisk reads an amount of disk in MiB.
func ToDisk(field string, size float64) (resource.Amount, error) {
	amounts, err := ToAmounts(field, map[string]float64{resource.Disk: size})
	return amounts[resource.Disk], err
}

// setPlacement reads the fields that tie a job to nodes.
func setPlacement(spec *job.Spec, message *stintv1.JobSpec) error {
	config := &spec.Config
	config.FixedPorts = toFixedPorts(message.GetFixedPorts(), message.GetPorts())
	if config.EveryNode = message.GetEveryNode(); config.EveryNode {
		if spec.Instances = 0; message.Instances != nil {
			return job.ErrInstancesOnEveryNode
		}
	}
	for i, v := range message.GetVolumes() {
		size, err := ToDisk(fmt.Sprintf("volumes[%d].size", i), v.GetSize())
		if err != nil {
			return err
		}
		config.Volumes = append(config.Volumes, job.Volume{Name: v.GetName(), Size: size, Path: v.GetPath(), From: v.GetFrom()})
	}
	return nil
}
