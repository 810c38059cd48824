package job

import (
	"slices"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// FixedPort gives one of a task's ports the same number on every node.
type FixedPort struct {
	Name   string `cbor:"1,keyasint"`
	Number int    `cbor:"2,keyasint"`
}

// FixedNumber returns the number that a port is fixed to, or 0 if it is assigned one.
func (t *Template) FixedNumber(name string) int {
	for _, port := range t.FixedPorts {
		if port.Name == name {
			return port.Number
		}
	}
	return 0
}

// Fixes reports whether one of the ports is fixed to a number.
func (t *Template) Fixes(number int) bool {
	return slices.ContainsFunc(t.FixedPorts, func(port FixedPort) bool { return port.Number == number })
}

// IsPortNumber reports whether what stands for a port's name was surely meant as its number.
func IsPortNumber(name string) bool {
	_, err := strconv.ParseUint(name, 10, 64)
	return err == nil
}

func (c *Config) validateFixedPorts() error {
	for i, port := range c.FixedPorts {
		at := slices.Index(c.Ports, port.Name)
		if at < 0 {
			return refusal.Field("ports", "port %.40q has a number, but is not among the job's ports %q; add it to them", port.Name, c.Ports)
		}
		field := item("ports", at) + ".number"
		if err := checkRange(field, port.Number, 1, 65535); err != nil {
			return err
		}
		for _, other := range c.FixedPorts[:i] {
			if other.Number == port.Number {
				return refusal.Field(field, "ports %s and %s both have the number %d; keep one, which serves for TCP and UDP alike", other.Name, port.Name, port.Number)
			}
		}
	}
	return nil
}
