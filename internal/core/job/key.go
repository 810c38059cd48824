// Package job describes work as users submit it, and the states that its tasks
// pass through. Its types are stored: a field keeps its cbor number for ever.
package job

import (
	"cmp"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// MaxNameLength bounds each part of a key, and the names of nodes and ports.
const MaxNameLength = 128

// Key names a job.
type Key struct {
	Role string `cbor:"1,keyasint"`
	Env  string `cbor:"2,keyasint"`
	Name string `cbor:"3,keyasint"`
}

// ParseKey reads role/environment/name.
func ParseKey(text string) (Key, error) {
	parts := strings.SplitN(text, "/", 4)
	if len(parts) != 3 {
		return Key{}, refusal.Field("job", "job %.200q must have three parts, role/environment/name, such as shop/prod/web", text)
	}
	key := Key{parts[0], parts[1], parts[2]}
	return key, key.Validate()
}

func (k Key) String() string { return k.Role + "/" + k.Env + "/" + k.Name }

// Compare orders keys by role, environment and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(strings.Compare(k.Role, other.Role), strings.Compare(k.Env, other.Env), strings.Compare(k.Name, other.Name))
}

// Validate checks each part with CheckName.
func (k Key) Validate() error {
	return cmp.Or(CheckName("job", "role", k.Role), CheckName("job", "environment", k.Env), CheckName("job", "job name", k.Name))
}

// CheckName accepts names that are safe in paths, addresses and terminals.
// A refusal points at field and calls the name what.
func CheckName(field, what, name string) error {
	switch {
	case name == "":
		return refusal.Field(field, "the %s is empty; give it a name", what)
	case len(name) > MaxNameLength:
		return refusal.Field(field, "%s %.40q... is %d bytes long; shorten it to %d", what, name, len(name), MaxNameLength)
	case name[0] == '.' || name[0] == '-' || strings.Contains(name, ".."):
		return refusal.Field(field, "%s %q may not start with '.' or '-' or contain \"..\"; rename it", what, name)
	}
	for _, r := range name {
		if !isWordRune(r) && r != '.' && r != '-' {
			return refusal.Field(field, "%s %q contains %q; use only letters, digits, '_', '-' and '.'", what, name, r)
		}
	}
	return nil
}

func isWordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
