package mesos

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

const streamHeader = "Mesos-Stream-Id"

// The labels by which a framework chooses what Mesos has no word for.
const (
	queueLabel = "stint.queue"
	poolLabel  = "stint.pool"
	tierLabel  = "stint.tier"
)

func (h *handler) serveScheduler(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	stream := r.Header.Get(streamHeader)
	// A stream's id is FRAMEWORK:SECRET:SERVER.
	parts := strings.SplitN(stream, ":", 3)
	if len(parts) == 3 && parts[2] != h.server.Name() && h.server.Relay(w, r, parts[2]) {
		return nil
	}
	// A subscription ends with its token, so calls that bear the same one need no new check.
	s := h.session(schema.ID(parts[0]))
	known := s != nil && sameSecret(s.authorization, r.Header.Get("Authorization"))
	if !known {
		if err := h.authenticate(ctx); err != nil {
			return err
		}
	}
	var call schema.Call
	size, release, err := h.readCall(w, r, &call)
	if err != nil {
		return err
	}
	defer release()
	if err := checkCall(&call); err != nil {
		return err
	}
	if call.Type == "SUBSCRIBE" {
		if release(); stream != "" {
			return exchange.BadRequest("Subscribe calls should not include the '%s' header", streamHeader)
		}
		return h.subscribe(ctx, w, r, call.Subscribe)
	}
	switch s = h.session(call.FrameworkID); {
	case s == nil:
		return errNotSubscribed()
	case stream == "":
		return exchange.BadRequest("All non-subscribe calls should include the '%s' header", streamHeader)
	case !sameSecret(stream, s.stream):
		return exchange.BadRequest("The stream ID included in this request didn't match the stream ID currently associated with framework ID %s", s.id)
	case !known:
		// The cluster says whether another token may act for the framework.
		if _, err := ask(ctx, h.api.Drivers.ChangeDriver, &stintv1.ChangeDriverRequest{Id: string(s.id), Holder: s.stream}); err != nil {
			return err
		}
	}
	if err := s.submit(ctx, &call, size); err != nil {
		return err
	}
	if call.Type != "UPDATE_FRAMEWORK" {
		w.WriteHeader(http.StatusAccepted)
	}
	return nil
}

func errNotSubscribed() error {
	return exchange.Refusef(http.StatusForbidden, "Framework is not subscribed")
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (h *handler) session(id schema.ID) *session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[id]
}

func (h *handler) sessionCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sessions)
}

func (h *handler) subscribe(ctx context.Context, w http.ResponseWriter, r *http.Request, call *schema.Subscribe) error {
	answer, err := exchange.AnswerFor(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := newSession(ctx, h, cmp.Or(call.FrameworkInfo.ID, newFrameworkID(call.FrameworkInfo.Name)), exchange.NewStream(answer))
	s.authorization, s.stream = r.Header.Get("Authorization"), fmt.Sprintf("%s:%s:%s", s.id, rand.Text(), h.server.Name())
	// What the last subscription has been acknowledged is written before that loses the right to.
	if old := h.session(s.id); old != nil {
		_ = old.submit(ctx, nil, 0)
	}
	switch err := s.register(call); {
	case err == nil:
		h.mu.Lock()
		h.sessions[s.id] = s
		h.mu.Unlock()
		s.out.Send(&schema.Event{Type: "SUBSCRIBED", Subscribed: &schema.Subscribed{
			FrameworkID: s.id, HeartbeatIntervalSeconds: heartbeat.Seconds(), MasterInfo: h.masterInfo(),
		}})
		s.out.Send(&schema.Event{Type: "HEARTBEAT"})
		go s.run()
		defer func() { cancel(); <-s.done }()
	case isRefusal(err):
		// Mesos refuses a framework on the stream, where its scheduler hears of it.
		s.stream = rand.Text()
		s.end(err)
	default:
		return err
	}
	w.Header().Set(streamHeader, s.stream)
	s.out.Serve(ctx, w, &schema.Event{Type: "HEARTBEAT"}, heartbeat)
	return nil
}

// newFrameworkID begins with the framework's name, since it is shown as the environment of its jobs.
func newFrameworkID(name string) schema.ID {
	return schema.ID(cmp.Or(plainName(name, 40), "mesos") + "-" + strings.ToLower(rand.Text()[:10]))
}

// plainName keeps of a text what a name in Stint may have.
func plainName(text string, most int) string {
	plain := strings.Map(func(r rune) rune {
		if r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '-'
	}, text)
	return strings.Trim(plain[:min(len(plain), most)], "-")
}

func invalid(format string, args ...any) error {
	return connect.Errorf(connect.CodeInvalidArgument, format, args...)
}

func has(info *schema.FrameworkInfo, capability schema.CapabilityType) bool {
	return slices.Contains(info.Capabilities, schema.Capability{Type: capability})
}

func rolesOf(info *schema.FrameworkInfo) ([]string, error) {
	switch multiple := has(info, "MULTI_ROLE"); {
	case !multiple && len(info.Roles) > 0:
		return nil, invalid("'FrameworkInfo.roles' must not be set when the framework is not MULTI_ROLE capable")
	case !multiple:
		return []string{cmp.Or(info.Role, anyRole)}, nil
	case info.Role != "" && info.Role != anyRole:
		return nil, invalid("'FrameworkInfo.role' must not be set when the framework is MULTI_ROLE capable")
	case len(info.Roles) > maxRoles:
		return nil, invalid("'FrameworkInfo.roles' has %d roles; name up to %d", len(info.Roles), maxRoles)
	case len(slices.Compact(slices.Sorted(slices.Values(info.Roles)))) < len(info.Roles):
		return nil, invalid("'FrameworkInfo.roles' contains duplicate items")
	}
	return info.Roles, nil
}

const (
	anyRole  = "*"
	maxRoles = 64
)

// register makes the cluster's record of the framework, and the session's roles, what a call states.
func (s *session) register(call *schema.Subscribe) error {
	info := call.FrameworkInfo
	info.ID = s.id
	names, err := rolesOf(&info)
	if err != nil {
		return err
	}
	if tier := job.Tier(info.Labels.Get(tierLabel)); tier != "" && tier != job.Production && tier != job.Preemptible {
		return invalid("the label %s is %.40q; use production or preemptible", tierLabel, tier)
	}
	if at := slices.IndexFunc(call.SuppressedRoles, func(name string) bool { return !slices.Contains(names, name) }); at >= 0 {
		return invalid("suppressed role %.200q is not one of the framework's roles", call.SuppressedRoles[at])
	}
	var roles []*role
	var acting []string
	resolved := names
	if len(names) == 0 { // it gets no offers, but some role must answer for it
		resolved = []string{anyRole}
	}
	for _, name := range resolved {
		r, err := s.resolveRole(name, &info)
		if err != nil {
			return err
		}
		r.suppressed = slices.Contains(call.SuppressedRoles, name)
		if roles = append(roles, r); !slices.Contains(acting, r.acts) {
			acting = append(acting, r.acts)
		}
	}
	// The driver is also detached while this server has lost touch with the leader, which is no
	// fault of the framework's. So a shorter timeout than that may take is kept by the session; see expire.
	_, err = ask(s.ctx, s.api.Drivers.PutDriver, &stintv1.PutDriverRequest{RequestId: rand.Text(), Holder: s.stream, Driver: &stintv1.Driver{
		Id: string(s.id), Kind: driverKind, Title: titleOf(info.Name), Roles: acting,
		Timeout: durationpb.New(max(seconds(info.FailoverTimeout), patience)), Info: schema.Protobuf.Append(nil, &info),
	}})
	if err != nil {
		return err
	}
	s.info = info
	s.setRoles(roles[:len(names)])
	return nil
}

// seconds takes any number, as Mesos's clients write "for ever" in many ways.
func seconds(n float64) time.Duration {
	if n > 0 {
		return time.Duration(min(n, job.MaxDuration.Seconds()) * float64(time.Second))
	}
	return 0
}

// stintRole writes a nested role, such as eng/web, with the dots that a queue's path has.
func stintRole(name string) string { return strings.ReplaceAll(name, "/", ".") }

// mesosRole undoes stintRole.
func mesosRole(name string) string { return strings.ReplaceAll(name, ".", "/") }

// resolveRole finds the role and queue that a role of Mesos's stands for.
func (s *session) resolveRole(name string, info *schema.FrameworkInfo) (r *role, err error) {
	candidates := []string{stintRole(name)}
	if name == anyRole {
		if candidates, err = s.ownRoles(); err != nil {
			return nil, err
		}
	}
	for _, acts := range candidates {
		r = newRole(name, acts, info.Labels.Get(queueLabel), info.Labels.Get(poolLabel))
		if err = s.chooseQueue(r); !isRefusal(err) {
			break
		}
	}
	return r, err
}

// ownRoles returns the user's name, as `stint run` would take it, and then the roles that list them.
func (s *session) ownRoles() ([]string, error) {
	identity, err := persist(s.ctx, patience, func() (*stintv1.Identity, error) { return s.api.Authenticate(s.ctx) })
	if err != nil {
		return nil, err
	}
	roles := []string{identity.GetUser()}
	err = eachPage(func(token string) (string, error) {
		page, err := ask(s.ctx, s.api.Roles.ListRoles, &stintv1.ListRolesRequest{PageSize: pageSize, PageToken: token})
		for _, r := range page.GetRoles() {
			if slices.ContainsFunc(r.GetMembers(), func(member string) bool {
				group, isGroup := strings.CutPrefix(member, "group:")
				return member == identity.GetUser() || member == "*" || isGroup && slices.Contains(identity.GetGroups(), group)
			}) {
				roles = append(roles, r.GetRole())
			}
		}
		return page.GetNextPageToken(), err
	})
	return roles, err
}

// chooseQueue takes the queue that a job would get, but prefers the leaf with the role's name to root.default.
func (s *session) chooseQueue(r *role) error {
	leafOf := func(queue string) (string, error) {
		room, err := ask(s.ctx, s.api.Drivers.FindRoom, &stintv1.FindRoomRequest{Role: r.acts, Queue: queue, Pool: r.pool, Limit: 1})
		return room.GetQueue(), err
	}
	leaf, err := leafOf(r.queue)
	if r.queue == "" && (leaf == "root.default" || isRefusal(err)) {
		if named, refused := leafOf(r.acts); refused == nil {
			r.queue, err = named, nil
		}
	}
	if failure, ok := errors.AsType[*connect.Error](err); ok && failure.Code() == connect.CodePermissionDenied {
		return connect.Errorf(connect.CodePermissionDenied, "Not authorized to use role '%s': %s", r.name, failure.Message())
	}
	return err
}
