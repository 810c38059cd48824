// Package refusal is the error that tells a user why a request was turned
// down. A refusal names the place, the cause and the fix, and means that
// nothing changed.
package refusal

import (
	"errors"
	"fmt"
)

// Code is the kind of a refusal, for programs to act on.
type Code uint8

// The kinds of refusal.
const (
	Invalid   Code = iota + 1 // wrong whatever the cluster's state
	NotFound                  // names something that does not exist
	Denied                    // the caller lacks a right
	Exhausted                 // over a quota or a limit
	Conflict                  // not possible in the present state
)

// Error is a refusal.
type Error struct {
	Code    Code
	Message string
	// Field is the path of the offending field as users write it, such as
	// "resources.cpus" or "queues[1].capacity". Readers turn it into a line.
	Field string
	// Document counts from 1 among the documents of a request; 0 is none.
	Document int
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal that points at no field.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field returns the refusal of an invalid field.
func Field(path, format string, args ...any) *Error {
	return New(Invalid, format, args...).At(path)
}

// At returns the refusal pointing at a field.
func (e *Error) At(path string) *Error {
	located := *e
	located.Field = path
	return &located
}

// InDocument marks a refusal as that of the document with the given index,
// counted from 0. Other errors pass unchanged.
func InDocument(err error, index int) error {
	refused, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	located := *refused
	located.Document = index + 1
	return &located
}

// CodeOf returns the kind of a refusal, or 0 for any other error.
func CodeOf(err error) Code {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Code
	}
	return 0
}
