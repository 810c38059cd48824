package apiserver

import (
	"context"
	"errors"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/internal/server/replica"
)

// The routes for programs that speak plain HTTP. Each has its rule like any other.
const (
	TargetsRoute  = "/discovery/prometheus"
	MetricsRoute  = "/metrics"
	ProfilesRoute = "/debug/pprof/"
)

// Plain puts a handler of plain GET requests behind the gate. It asks for no
// leader, so any server can serve it. An error is sent only if nothing has been written.
func (s *Server) Plain(route string, serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	errorWriter := connecthttp.NewErrorWriter()
	return Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if r.Method != http.MethodGet {
			w.Header().Set("Allow", http.MethodGet)
			http.Error(w, route+" takes only GET", http.StatusMethodNotAllowed)
			return
		}
		c := &call{server: s, spec: connect.Spec{Procedure: route}, rule: rules[route]}
		if err := c.servePlain(w, r, serve); err != nil {
			_ = errorWriter.Write(w, r, s.publicError(c.spec, err))
		}
	}))
}

func (c *call) servePlain(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter, *http.Request) error) (err error) {
	s := c.server
	if c.credentials, err = s.authenticate(r.Context(), r.Header.Get("Authorization")); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		if errors.Is(err, replica.ErrNotLeader) {
			return unauthenticated(errors.New("this server does not know the token; check it, or if it is new try again"))
		}
		return err
	}
	name, mostOpen := c.allowanceName()
	allowance, err := s.throttle.enter(name, mostOpen, time.Now())
	if err != nil {
		w.Header().Set("Retry-After", "1")
		return err
	}
	defer s.throttle.leave(allowance)
	c.share = &allowance.share
	if c.rule == nil {
		return connect.Errorf(connect.CodeUnimplemented, "%s has no rule for who may call it, so nobody may", c.spec.Procedure)
	}
	if task := c.caller.Task; task != nil && task.EntriesOf != nil {
		return admitTask(task, c.spec)
	}
	if err := c.rule(s.config.Replica.View(), c.caller, nil); err != nil {
		return err
	}
	return serve(impatientWriter{w, s.config.Limits.WriteTime}, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
}

// impatientWriter gives up on a reader that has stopped, as call.Send does.
type impatientWriter struct {
	http.ResponseWriter
	patience time.Duration
}

func (w impatientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.patience))
	return w.ResponseWriter.Write(p)
}
