package state

// A room knows the number of every port that is taken in it. A task that has no
// place yet takes its fixed numbers, so that holds and allocations keep those for it.

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// postPorts enters the ports that were picked for a task, or if there are none its fixed ones.
// A room of the future may be overbooked, and then has a number twice.
func (r *Room) postPorts(c *Config, picked []uint16, take bool) {
	post := func(port uint16) {
		if i, found := slices.BinarySearch(r.usedPorts, port); take {
			r.usedPorts = slices.Insert(r.usedPorts, i, port)
		} else if found {
			r.usedPorts = slices.Delete(r.usedPorts, i, i+1)
		}
	}
	for _, port := range picked {
		post(port)
	}
	for i := 0; len(picked) == 0 && i < len(c.FixedPorts); i++ {
		post(uint16(c.FixedPorts[i].Number))
	}
}

func (r *Room) uses(port uint16) bool {
	_, used := slices.BinarySearch(r.usedPorts, port)
	return used
}

func within(ranges resource.Ranges, port uint16) bool {
	return slices.ContainsFunc(ranges, func(span resource.Range) bool { return span.Begin <= uint64(port) && uint64(port) <= span.End })
}

// TakenPort returns the first of a task's fixed ports that it cannot have, or 0.
// A fixed port need not be among the node's, but must not be reserved for another role.
func (r *Room) TakenPort(c *Config) int {
	for _, fixed := range c.FixedPorts {
		port := uint16(fixed.Number)
		if r.uses(port) || slices.ContainsFunc(r.Parts, func(other Part) bool { return other.Role != c.Role && within(other.ports, port) }) {
			return fixed.Number
		}
	}
	return 0
}

func (r *Room) portRanges(role string) [2]resource.Ranges {
	if own := r.rolePart(role); own != nil {
		return [2]resource.Ranges{own.ports, r.sharedPorts}
	}
	return [2]resource.Ranges{nil, r.sharedPorts}
}

// PickPorts returns a number for each of a task's port names, or nil if there are
// too few. Those that are not fixed are its role's own first, and free in the other
// rooms too. The search starts at a point that follows from seed, so that a port
// just given up is not handed out at once.
func (r *Room) PickPorts(c *Config, seed uint64, others ...*Room) []uint16 {
	var free []uint16
	wanted := len(c.Ports) - len(c.FixedPorts)
	for _, ranges := range r.portRanges(c.Role) {
		for _, span := range ranges {
			size := span.End - span.Begin + 1
			for i := uint64(0); i < size && len(free) < wanted; i++ {
				port := uint16(span.Begin + (seed%size+i)%size)
				if !r.uses(port) && !slices.Contains(free, port) && !c.Fixes(int(port)) && !slices.ContainsFunc(others, func(other *Room) bool { return other.uses(port) }) {
					free = append(free, port)
				}
			}
		}
	}
	if len(free) < wanted {
		return nil
	}
	for i, name := range c.Ports {
		if number := c.FixedNumber(name); number != 0 {
			free = slices.Insert(free, i, uint16(number))
		}
	}
	return free
}

func (r *Room) hasPorts(c *Config, ports []uint16) bool {
	if len(ports) != len(c.Ports) {
		return false
	}
	ranges := r.portRanges(c.Role)
	for i, port := range ports {
		fixed := c.FixedNumber(c.Ports[i])
		offered := int(port) == fixed || fixed == 0 && (within(ranges[0], port) || within(ranges[1], port))
		if !offered || r.uses(port) || slices.Contains(ports[:i], port) {
			return false
		}
	}
	return true
}

// hasFixedPortsOf reports whether it fixes every number that another configuration does.
func (c *Config) hasFixedPortsOf(other *Config) bool {
	for _, port := range other.FixedPorts {
		if !c.Fixes(port.Number) {
			return false
		}
	}
	return true
}
