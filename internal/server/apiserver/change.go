package apiserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Request is a request for a change.
type Request interface {
	proto.Message
	GetRequestId() string
}

// Subject is what the audit trail says that a change acted on. It must hold no secret.
type Subject struct{ Target, Detail string }

// maxAuditText bounds a subject's target and detail.
const maxAuditText = 1024

// Change runs do on the engine for the call that a handler is serving, and
// returns once it has committed. The audit line and the reply commit in the
// same entry, so a retry gets that reply and do runs at most once. With an
// empty subject, do writes the audit lines itself. Only a do that returns
// engine.ErrUnfinished runs again, in a later entry, even if the caller has left.
func Change[Response proto.Message](ctx context.Context, request Request, subject Subject, do func(*engine.Engine, access.Caller) (Response, error)) (Response, error) {
	c := callFrom(ctx)
	var none, response Response
	if c.rehearse != nil {
		err := c.rehearse(func(e *engine.Engine) (err error) {
			response, err = do(e, c.caller)
			return err
		})
		return response, err
	}
	key, fingerprint, err := c.identify(request)
	if err != nil {
		return none, err
	}
	var behind []state.JobID
	turn := func(e *engine.Engine) (err error) {
		if body, answered := e.State().Reply(key); answered {
			reply, same := bytes.CutPrefix(body, fingerprint)
			if !same {
				return refusal.Field("requestId", "request id %q was used for a different request; give each change a new one", request.GetRequestId())
			}
			response = none.ProtoReflect().New().Interface().(Response)
			return proto.Unmarshal(reply, response)
		}
		before, earlier := e.State().Version(), e.Behind()
		response, err = do(e, c.caller)
		behind = leftBehind(e, earlier)
		if subject != (Subject{}) && e.State().Version() != before {
			err, subject = cmp.Or(err, c.audit(e, subject)), Subject{}
		}
		if err != nil || key == "" {
			return err
		}
		body, err := proto.MarshalOptions{}.MarshalAppend(fingerprint, response)
		if err != nil {
			return err
		}
		return e.Do(state.Remember{Request: key, Body: body, User: hashOf(c.caller.User)})
	}
	err = c.onEngine(ctx, turn)
	for errors.Is(err, engine.ErrUnfinished) {
		// Its turns are short by design, and resting would only draw out a kill.
		err = c.server.config.Replica.Do(context.WithoutCancel(ctx), turn)
	}
	if err != nil {
		return none, err
	}
	c.awaitTurns(ctx, behind)
	return response, nil
}

// identify returns the key under which a request's reply is remembered, which
// is "" if it has no id, and a fingerprint that tells a retry from a reused id.
// The id salts the fingerprint and is not stored, as a request may hold a secret.
func (c *call) identify(request Request) (key string, fingerprint []byte, err error) {
	id := request.GetRequestId()
	if id == "" {
		return "", nil, nil
	}
	if len(id) > maxRequestID {
		return "", nil, refusal.Field("requestId", "the request id is %d bytes long; shorten it to %d", len(id), maxRequestID)
	}
	content, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(c.spec.Procedure), request)
	owner, sum := sha256.Sum256([]byte(c.caller.String()+"\x00"+id)), sha256.Sum256(content)
	return base64.RawStdEncoding.EncodeToString(owner[:15]), sum[:8:8], err
}

func hashOf(user string) uint64 {
	sum := sha256.Sum256([]byte(user))
	return binary.BigEndian.Uint64(sum[:])
}

func (c *call) audit(e *engine.Engine, subject Subject) error {
	return e.Do(state.Audit{User: c.caller.String(), Action: c.action(), Target: shorten(subject.Target), Detail: shorten(subject.Detail)})
}

func shorten(text string) string {
	if len(text) > maxAuditText {
		return strings.ToValidUTF8(text[:maxAuditText], "") + "..."
	}
	return text
}

// auditAhead records, before it runs, a call that has effects and does not go
// through Change, such as a shell in a task or the download of a backup.
func (c *call) auditAhead(ctx context.Context, request any) error {
	if _, changes := request.(Request); changes || c.spec.IdempotencyLevel == connect.IdempotencyNoSideEffects || isReflection(c.spec.Procedure) {
		return nil
	}
	return c.server.config.Replica.Do(ctx, func(e *engine.Engine) error { return c.audit(e, Subject{Target: targetOf(request)}) })
}

func targetOf(request any) string {
	var names []string
	if named, ok := request.(interface{ GetJob() string }); ok {
		names = append(names, named.GetJob())
	}
	if named, ok := request.(interface{ GetTask() string }); ok {
		names = append(names, named.GetTask())
	}
	if named, ok := request.(interface{ GetName() string }); ok {
		names = append(names, named.GetName())
	}
	return strings.TrimSpace(strings.Join(names, " "))
}

type jobRequest interface {
	Request
	GetJob() string
}

// changeJob is Change for a request that names a job.
func changeJob[Response proto.Message](ctx context.Context, request jobRequest, detail string, response Response, do func(*engine.Engine, access.Caller, job.Key) error) (Response, error) {
	key, err := job.ParseKey(request.GetJob())
	if err != nil {
		return response, err
	}
	return Change(ctx, request, Subject{request.GetJob(), detail}, func(e *engine.Engine, caller access.Caller) (Response, error) {
		return response, do(e, caller, key)
	})
}
