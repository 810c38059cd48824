package state

// Vectors are short arrays, so a cluster has few positions for resource names.
// Only nodes and quotas take them, never jobs. A task that asks for "fpga" before
// any node has one asks for resource.Lacking instead, and so fits nowhere. When
// such a node joins, every vector is worked out again.

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Names returns the resource names that every Vector of this state follows.
func (s *State) Names() resource.Names { return s.names }

// namesWithNode returns the names that include a machine's. If they run out, those
// that no other node has give way.
func (s *State) namesWithNode(m *Machine) (resource.Names, error) {
	names, err := s.names.With(m.Resources.Quantities())
	// Scheduling keeps sets of positions in 64 bits, so only Lacking may lie beyond them.
	if err == nil && (len(names) <= resource.MaxNames || len(names) == len(s.names)) {
		return names, nil
	}
	offered := m.Resources.Quantities()
	for n := range s.Nodes() {
		if n.Status != NodeRemoved && n.Name != m.Name {
			for _, entry := range n.Resources {
				offered[entry.Name] = 0
			}
		}
	}
	known := len(resource.KnownNames())
	kept := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		_, isOffered := offered[name]
		return s.names.Index(name) >= known && !isOffered
	})
	if names, err = kept.With(m.Resources.Quantities()); err != nil {
		return nil, err
	}
	return append(names, resource.Lacking), nil
}

// setNames puts other names in force. Pointers into the state do not outlast it.
func (s *State) setNames(names resource.Names) error {
	switch {
	case slices.Equal(names, s.names):
	case s.keepsVectors(names):
		s.names = names
		s.reshareAll()
	default:
		image := s.Freeze().Image()
		image.Head.Names = names
		rebuilt, err := Restore(image)
		if err != nil {
			return err
		}
		rebuilt.journal = s.journal
		*s = *rebuilt
		s.note(Change{Kind: QueuesChanged}) // every share and every demand may be another
	}
	return nil
}

func (s *State) keepsVectors(names resource.Names) bool {
	if len(names) < len(s.names) || !slices.Equal(names[:len(s.names)], s.names) {
		return false
	}
	if lacking := s.names.Index(resource.Lacking); lacking >= 0 {
		for c := range s.Configs() {
			if c.Vector.At(lacking) > 0 && !c.DemandIn(names).Equal(c.Vector) {
				return false
			}
		}
	}
	return true
}
