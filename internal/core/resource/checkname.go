package resource

import (
	"fmt"
	"strings"
)

// MaxNameLength bounds the name of a resource.
const MaxNameLength = 63

// CheckName accepts a resource name that is safe in terminals and is not a
// likely slip for a known one, which would leave a job waiting for ever.
func CheckName(name string) error {
	switch meant := knownAs(name); {
	case name == "":
		return invalid("a resource has no name; give it one, such as cpus or mem")
	case len(name) > MaxNameLength:
		return invalid("resource name %.20q... is %d bytes long; shorten it to %d", name, len(name), MaxNameLength)
	case meant != "" && meant != name:
		return invalid("resource %q is called %q in Stint; write %s", name, meant, meant)
	case !isPlain(name):
		return invalid("resource name %q must start with a letter or digit, and hold only those and '_', '-', '.' and '/'; rename it", name)
	}
	return nil
}

// knownAs returns the known resource that a name stands for, if any.
func knownAs(name string) string {
	switch strings.ToLower(name) {
	case CPUs, "cpu":
		return CPUs
	case Mem, "memory", "ram":
		return Mem
	case GPUs, "gpu":
		return GPUs
	case Disk:
		return Disk
	case Ports:
		return Ports
	}
	return ""
}

func isPlain(name string) bool {
	for i, r := range name {
		alphanumeric := '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !alphanumeric && (i == 0 || !strings.ContainsRune("_-./", r)) {
			return false
		}
	}
	return name != ""
}

// shown returns a name that has not been checked in a form fit for a message.
func shown(name string) string {
	if len(name) <= MaxNameLength && isPlain(name) {
		return name
	}
	return fmt.Sprintf("%.40q", name)
}
