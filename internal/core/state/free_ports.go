package state

import "github.com/stint-scheduler/stint/internal/core/resource"

// FreePorts returns the ports of the node's ranges that a role could take.
func (r *Room) FreePorts(role string) resource.Ranges {
	used := make([]resource.Range, len(r.usedPorts))
	for i, port := range r.usedPorts {
		used[i] = resource.Range{Begin: uint64(port), End: uint64(port)}
	}
	ranges := r.portRanges(role)
	return ranges[0].Add(ranges[1]).Sub(resource.NewRanges(used...))
}
