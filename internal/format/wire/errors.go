// Package wire converts between the API's messages and the core's types. A
// From function makes a message; a To function reads one, fills in the defaults
// of what it leaves out, and refuses what the core's types cannot hold. Whether
// a value makes sense is for the core to say.
package wire

import (
	"errors"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protojson"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

var connectCodes = [...]connect.Code{
	refusal.Invalid:   connect.CodeInvalidArgument,
	refusal.NotFound:  connect.CodeNotFound,
	refusal.Denied:    connect.CodePermissionDenied,
	refusal.Exhausted: connect.CodeResourceExhausted,
	refusal.Conflict:  connect.CodeFailedPrecondition,
}

// FromError turns a refusal into the API's error. Other errors pass unchanged.
func FromError(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	sent := connect.NewError(connectCodes[refused.Code], Text(err.Error())).WithCause(err)
	if refused.Field == "" && refused.Document == 0 {
		return sent
	}
	place := &stintv1.Refusal{Field: Text(refused.Field), Document: int32(refused.Document)}
	detail, err := connectproto.NewErrorDetail(place)
	if err != nil {
		return sent
	}
	detail.Debug, _ = protojson.Marshal(place) // so that it can be read without decoding
	return sent.WithDetail(detail)
}

// ToError turns the API's error into one for people to read, which is a
// *refusal.Error if it was one. connect.CodeOf still knows its code. One
// that has been through here keeps what was added to it since, such as a place.
func ToError(err error) error {
	received, ok := errors.AsType[*connect.Error](err)
	if _, done := errors.AsType[*plainError](err); done || !ok || received.Message() == "" {
		return err
	}
	plain := &plainError{received.Message(), []error{err}}
	for code, connectCode := range connectCodes {
		if connectCode != received.Code() {
			continue
		}
		refused := &refusal.Error{Code: refusal.Code(code), Message: received.Message()}
		for _, detail := range received.Details() {
			message, _ := connectproto.UnmarshalErrorDetail(detail)
			if place, ok := message.(*stintv1.Refusal); ok {
				refused.Field, refused.Document = place.GetField(), int(place.GetDocument())
			}
		}
		plain.causes = append(plain.causes, refused)
	}
	return plain
}

type plainError struct {
	message string
	causes  []error
}

func (e *plainError) Error() string   { return e.message }
func (e *plainError) Unwrap() []error { return e.causes }

// Text makes a string fit for a message, which must be UTF-8.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
