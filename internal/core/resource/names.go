package resource

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// The resources that Stint knows by name.
const (
	CPUs  = "cpus"
	Mem   = "mem"
	Disk  = "disk"
	GPUs  = "gpus"
	Ports = "ports"
)

// The positions of the known resources in every Vector.
const (
	CPUsAt = iota
	MemAt
	DiskAt
	GPUsAt
	PortsAt
)

// MaxNames is how many resource names a cluster can hold.
const MaxNames = 64

// Lacking stands for all that tasks ask for under names which have no position.
// No node has any, and it does not count towards MaxNames.
const Lacking = "resources that no node has"

// Names gives each resource of a cluster its position in a Vector. A value is
// never written to once shared.
type Names []string

// KnownNames returns the names that every cluster starts with.
func KnownNames() Names { return Names{CPUs, Mem, Disk, GPUs, Ports} }

// Index returns the position of a name, or -1.
func (n Names) Index(name string) int { return slices.Index(n, name) }

// With returns the names extended by those of amounts, in alphabetical order.
func (n Names) With(amounts map[string]Amount) (Names, error) {
	var added []string
	for name := range amounts {
		if n.Index(name) < 0 {
			added = append(added, name)
		}
	}
	if len(added) == 0 {
		return n, nil
	}
	slices.Sort(added)
	room := MaxNames - len(n)
	if slices.Contains(n, Lacking) {
		room++
	}
	if len(added) > room {
		return nil, refusal.New(refusal.Exhausted,
			"resource %q would pass the cluster's limit of %d resource names; reuse one that exists",
			added[room], MaxNames)
	}
	return slices.Concat(n, added), nil
}

// Lacks returns the names of quantities that have no position, in alphabetical order.
func (n Names) Lacks(quantities Quantities) (lacking []string) {
	for name, amount := range quantities {
		if amount > 0 && n.Index(name) < 0 {
			lacking = append(lacking, name)
		}
	}
	slices.Sort(lacking)
	return lacking
}

// Vector returns the quantities by position, leaving out names that n lacks.
func (n Names) Vector(quantities Quantities) Vector {
	var v Vector
	for i, name := range slices.Backward(n) {
		if amount := quantities[name]; amount != 0 {
			v.Set(i, amount)
		}
	}
	return v
}

// Total returns the resources of all roles by position, leaving out names that n lacks.
func (n Names) Total(resources Resources) Vector {
	var v Vector
	for _, entry := range slices.Backward(resources) {
		if i := n.Index(entry.Name); i >= 0 && !entry.isEmpty() {
			v.Set(i, v.At(i)+entry.Amount())
		}
	}
	return v
}

// Quantities returns the positive amounts of a vector by name.
func (n Names) Quantities(v Vector) Quantities {
	quantities := Quantities{}
	for i, amount := range v {
		if amount > 0 && i < len(n) && n[i] != Lacking {
			quantities[n[i]] = amount
		}
	}
	return quantities
}
