package state

import (
	"iter"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Role owns jobs, quota and secrets. One that was never set has no members and
// no quota.
type Role struct {
	Name    string          `cbor:"1,keyasint"`
	Members []string        `cbor:"2,keyasint,omitempty"`
	Account string          `cbor:"3,keyasint,omitempty"`
	Quota   resource.Limits `cbor:"4,keyasint,omitempty"`
	Limit   resource.Limits `cbor:"5,keyasint,omitempty"`
	Bounds  Bounds          `cbor:"6,keyasint,omitzero"`
}

// Role returns a role, which is empty but for its name if it was never set.
func (s *State) Role(name string) Role {
	if role := s.roles.at(name); role != nil {
		return *role
	}
	return Role{Name: name}
}

// Roles yields the roles that were set, in order of name.
func (s *State) Roles() iter.Seq[*Role] { return s.roles.values("") }

func (s *State) putRole(role Role) {
	s.roles.Set(role.Name, &role)
	s.note(Change{Kind: RoleChanged, Name: role.Name})
	s.emit(Event{Kind: RoleEvent, Name: role.Name, Status: "CHANGED"})
}

// SetRole replaces a role's members, account and bounds.
type SetRole struct {
	Name    string   `cbor:"1,keyasint"`
	Members []string `cbor:"2,keyasint,omitempty"`
	Account string   `cbor:"3,keyasint,omitempty"`
	Bounds  Bounds   `cbor:"4,keyasint,omitzero"`
}

func (SetRole) Kind() Kind { return kindSetRole }

func (c SetRole) apply(s *State) error {
	role := s.Role(c.Name)
	role.Members, role.Account, role.Bounds = c.Members, c.Account, c.Bounds
	s.putRole(role)
	return nil
}

// SetQuota replaces a role's quota and limit.
type SetQuota struct {
	Role  string          `cbor:"1,keyasint"`
	Quota resource.Limits `cbor:"2,keyasint,omitempty"`
	Limit resource.Limits `cbor:"3,keyasint,omitempty"`
}

func (SetQuota) Kind() Kind { return kindSetQuota }

func (c SetQuota) apply(s *State) error {
	role := s.Role(c.Role)
	role.Quota, role.Limit = c.Quota, c.Limit
	s.putRole(role)
	return nil
}
