package resource

import (
	"encoding/json"
	"errors"
	"strings"
)

const jsonExample = `[{"name":"cpus","type":"SCALAR","scalar":{"value":4}}]`

// jsonResource is Mesos's Resource message as JSON.
type jsonResource struct {
	Name   string
	Type   string
	Role   string
	Scalar *struct{ Value json.Number }
	Ranges *struct {
		Range []struct{ Begin, End json.Number }
	}
	Set          *struct{ Item []string }
	Reservations []struct{ Type, Role string }
}

// readJSON refuses the fields that it does not know: those that Mesos has
// beyond ours (revocable, disk, shared) would change what the resource means.
func readJSON(text string, add func(Resource) error) error {
	if err := checkSize(text, 0); err != nil {
		return err
	}
	var messages []jsonResource
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&messages); err != nil {
		cause := strings.TrimPrefix(err.Error(), "json: ")
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			cause = "unexpected " + mistyped.Value
		}
		return invalid("cannot read the resources as JSON: %.100s; write an array like %s", cause, jsonExample)
	}
	if rest := strings.TrimSpace(text[decoder.InputOffset():]); rest != "" {
		return invalid("%.40q follows the JSON array of resources; remove it", rest)
	}
	if len(messages) > MaxEntries {
		return tooManyEntries()
	}
	for _, message := range messages {
		entry, err := message.resource()
		if err != nil {
			return err
		}
		if err := add(entry); err != nil {
			return err
		}
	}
	return nil
}

func (m jsonResource) resource() (Resource, error) {
	entry := Resource{Name: m.Name, Role: m.Role}
	for _, reservation := range m.Reservations {
		if len(m.Reservations) > 1 || reservation.Type != "STATIC" || reservation.Role == "" || m.Role != "" && m.Role != reservation.Role {
			return entry, invalid("%s: give at most one reservation, of type STATIC, for one role", shown(m.Name))
		}
		entry.Role = reservation.Role
	}
	var err error
	switch {
	case m.Type == "SCALAR" && m.Scalar != nil && m.Ranges == nil && m.Set == nil:
		entry.Scalar, err = ParseAmount(m.Name, m.Scalar.Value.String())
	case m.Type == "RANGES" && m.Ranges != nil && m.Scalar == nil && m.Set == nil:
		spans := make([]Range, len(m.Ranges.Range))
		for i, span := range m.Ranges.Range {
			if spans[i], err = parseRange(m.Name, span.Begin.String(), span.End.String()); err != nil {
				return entry, err
			}
		}
		entry.Kind, entry.Ranges = KindRanges, NewRanges(spans...)
	case m.Type == "SET" && m.Set != nil && m.Scalar == nil && m.Ranges == nil:
		entry.Kind, entry.Set = KindSet, m.Set.Item
	default:
		err = invalid("%s needs a type of SCALAR, RANGES or SET, and just the value of that type, as in %s", shown(m.Name), jsonExample)
	}
	return entry, err
}
