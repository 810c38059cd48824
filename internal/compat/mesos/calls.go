package mesos

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// checkCall refuses a call that is wrong in itself.
func checkCall(call *schema.Call) error {
	complete := true
	switch call.Type {
	case "", "UNKNOWN":
		return exchange.BadRequest("Expecting 'type' to be present, and to be a call of Mesos %s", Version)
	case "SUBSCRIBE":
		if complete = call.Subscribe != nil; complete {
			info := &call.Subscribe.FrameworkInfo
			if info.ID = cmp.Or(info.ID, call.FrameworkID); call.FrameworkID != "" && call.FrameworkID != info.ID {
				return exchange.BadRequest("'framework_id' differs from 'subscribe.framework_info.id'")
			}
		}
	case "UPDATE_FRAMEWORK":
		if complete = call.UpdateFramework != nil; complete && call.FrameworkID != call.UpdateFramework.FrameworkInfo.ID {
			return exchange.BadRequest("'framework_id' differs from 'update_framework.framework_info.id'")
		}
	case "ACKNOWLEDGE":
		if complete = call.Acknowledge != nil; complete && len(call.Acknowledge.UUID) != 16 {
			return exchange.BadRequest("'acknowledge.uuid' is not a valid UUID")
		}
	case "MESSAGE":
		if complete = call.Message != nil; complete && len(call.Message.Data) > inside.MaxDataBytes {
			return exchange.BadRequest("'message.data' is %d KiB; send up to %d KiB", len(call.Message.Data)>>10, inside.MaxDataBytes>>10)
		}
	case "ACCEPT":
		complete = call.Accept != nil
		if complete && slices.ContainsFunc(call.Accept.Operations, func(op schema.Operation) bool { return len(op.ID) > maxIDBytes }) {
			return exchange.BadRequest("An operation's id is too long; use up to %d bytes", maxIDBytes)
		}
	case "DECLINE":
		complete = call.Decline != nil
	case "ACCEPT_INVERSE_OFFERS":
		complete = call.AcceptInverseOffers != nil
	case "DECLINE_INVERSE_OFFERS":
		complete = call.DeclineInverseOffers != nil
	case "KILL":
		complete = call.Kill != nil
	case "SHUTDOWN":
		complete = call.Shutdown != nil
	case "RECONCILE":
		complete = call.Reconcile != nil
	case "RECONCILE_OPERATIONS":
		complete = call.ReconcileOperations != nil
	}
	if !complete {
		return exchange.BadRequest("Expecting '%s' to be present", strings.ToLower(string(call.Type)))
	} else if call.Type != "SUBSCRIBE" && call.FrameworkID == "" {
		return exchange.BadRequest("Expecting 'framework_id' to be present")
	}
	return nil
}

// take deals with a call. An error ends the session.
func (s *session) take(pending pendingCall) (err error) {
	var refused error
	switch call := pending.call; {
	case call == nil:
	case call.Type == "TEARDOWN":
		_, err = ask(s.ctx, s.api.Drivers.EndDriver, &stintv1.EndDriverRequest{RequestId: rand.Text(), Id: string(s.id), Holder: s.stream})
		if pending.answer <- err; err == nil {
			return errTornDown
		}
		return err
	case call.Type == "UPDATE_FRAMEWORK":
		refused = s.register(call.UpdateFramework)
	case call.Type == "SUPPRESS":
		refused = s.eachRole(call.Suppress, func(r *role) { r.suppressed = true })
	case call.Type == "REVIVE":
		refused = s.eachRole(call.Revive, (*role).revive)
	default:
		err = s.act(call)
	}
	if refused != nil {
		pending.answer <- refused
	} else if pending.answer != nil && err == nil {
		s.batch.answers = append(s.batch.answers, pending.answer)
	}
	return err
}

func (s *session) act(call *schema.Call) error {
	switch call.Type {
	case "ACCEPT":
		return s.accept(call.Accept)
	case "DECLINE":
		s.decline(call.Decline)
	case "ACCEPT_INVERSE_OFFERS":
		s.answerInverse(call.AcceptInverseOffers)
	case "DECLINE_INVERSE_OFFERS":
		s.answerInverse(call.DeclineInverseOffers)
	case "ACKNOWLEDGE":
		s.acknowledge(call.Acknowledge)
	case "RECONCILE_OPERATIONS":
		s.reconcileOperations(call.ReconcileOperations)
	case "KILL", "SHUTDOWN", "RECONCILE", "MESSAGE":
		// These are about tasks, of which some may be yet to be launched.
		if len(s.batch.launches) > 0 {
			if err := s.commit(); err != nil {
				return err
			}
		}
		s.actOnTasks(call)
	}
	return nil
}

func (s *session) actOnTasks(call *schema.Call) {
	switch call.Type {
	case "KILL":
		if t := s.byID[call.Kill.TaskID]; t != nil {
			s.kill(t)
			s.shortenGrace(t, graceOf(call.Kill.KillPolicy))
		} else {
			s.reconcile(&schema.Reconcile{Tasks: []schema.Kill{*call.Kill}})
		}
	case "SHUTDOWN":
		if executor := s.executor(call.Shutdown.AgentID, call.Shutdown.ExecutorID); executor != nil {
			s.kill(executor)
			return
		}
		for t := range s.tasksOn[string(call.Shutdown.AgentID)] {
			if t.ExecutorID == call.Shutdown.ExecutorID {
				s.kill(t)
			}
		}
	case "RECONCILE":
		s.reconcile(call.Reconcile)
	case "MESSAGE":
		s.tellExecutor(call.Message)
	}
}

// eachRole changes the roles that a call names, or with none all.
func (s *session) eachRole(named *schema.Roles, change func(*role)) error {
	chosen := s.roles
	if named != nil && len(named.Roles) > 0 {
		chosen = nil
		for _, name := range named.Roles {
			at := slices.IndexFunc(s.roles, func(r *role) bool { return r.name == name })
			if at < 0 {
				return exchange.BadRequest("The framework is not subscribed to role %.200q", name)
			}
			chosen = append(chosen, s.roles[at])
		}
	}
	for _, r := range chosen {
		change(r)
	}
	return nil
}
