package state

import (
	"fmt"
	"iter"
	"strings"
)

// Record is something that the layers above keep in the state, such as a token.
// Its value means nothing here.
type Record struct {
	Kind    string `cbor:"1,keyasint"`
	Name    string `cbor:"2,keyasint"`
	Value   []byte `cbor:"3,keyasint,omitempty"`
	Changed Time   `cbor:"4,keyasint,omitempty"`
}

func recordKey(kind, name string) string { return kind + "/" + name }

// Record returns a record.
func (s *State) Record(kind, name string) (Record, bool) { return s.records.Get(recordKey(kind, name)) }

// Records yields the records of a kind whose name starts with prefix, in order of name.
func (s *State) Records(kind, prefix string) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for record := range s.records.values(recordKey(kind, prefix)) {
			if record.Kind != kind || !strings.HasPrefix(record.Name, prefix) || !yield(record) {
				return
			}
		}
	}
}

// PutRecord creates or replaces a record.
type PutRecord struct {
	RecordKind string `cbor:"1,keyasint"`
	Name       string `cbor:"2,keyasint"`
	Value      []byte `cbor:"3,keyasint,omitempty"`
}

func (PutRecord) Kind() Kind { return kindPutRecord }

func (c PutRecord) apply(s *State) error {
	if c.RecordKind == "" || strings.Contains(c.RecordKind, "/") {
		return fmt.Errorf("%q cannot be a kind of record", c.RecordKind)
	}
	key := recordKey(c.RecordKind, c.Name)
	s.records.Set(key, Record{c.RecordKind, c.Name, c.Value, s.Now()})
	s.note(Change{Kind: RecordChanged, Name: key})
	return nil
}

// DeleteRecord drops a record if there is one.
type DeleteRecord struct {
	RecordKind string `cbor:"1,keyasint"`
	Name       string `cbor:"2,keyasint"`
}

func (DeleteRecord) Kind() Kind { return kindDeleteRecord }

func (c DeleteRecord) apply(s *State) error {
	key := recordKey(c.RecordKind, c.Name)
	s.records.Delete(key)
	s.note(Change{Kind: RecordChanged, Name: key})
	return nil
}
