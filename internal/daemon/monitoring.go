package daemon

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/metrics"
)

const maxProfileSeconds = 300

// monitor adds the routes that are about this very server, and so never go to the leader.
func (s *Server) monitor(mux *http.ServeMux, api *apiserver.Server) {
	scraped := metrics.Handler(metrics.Config{Replica: s.cluster.Replica(), Release: s.config.Release, Webhooks: api.Webhooks, Usage: s.hub.Usage})
	mux.Handle(apiserver.MetricsRoute, api.Plain(apiserver.MetricsRoute, func(w http.ResponseWriter, r *http.Request) error {
		scraped.ServeHTTP(w, r)
		return nil
	}))
	mux.Handle(apiserver.ProfilesRoute, api.Plain(apiserver.ProfilesRoute, serveProfile))
	mux.Handle("GET /healthz", probe(s.whyUnhealthy))
	mux.Handle("GET /readyz", probe(s.whyUnready))
}

// probe answers those that have no token, such as load balancers, so it names nothing.
func probe(whyNot func() string) http.Handler {
	return apiserver.Guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if why := whyNot(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}))
}

func (s *Server) whyUnhealthy() string {
	select {
	case <-s.Done():
		return "the server has stopped"
	default:
		return ""
	}
}

func (s *Server) whyUnready() string {
	switch status := s.cluster.Replica().Status(); {
	case status.Trouble != nil:
		return "the server cannot write to its disk"
	case status.Stuck != nil:
		return "the server cannot apply the log"
	case status.Leader == "", status.Leader == status.Name && !status.Leading:
		return "the server knows of no leader"
	case s.believedView() == nil:
		return "the server is catching up"
	}
	return s.whyUnhealthy()
}

// serveProfile leaves out pprof's cmdline, which may hold a join token.
func serveProfile(w http.ResponseWriter, r *http.Request) error {
	if text := r.URL.Query().Get("seconds"); text != "" {
		if seconds, err := strconv.Atoi(text); err != nil || seconds < 1 || seconds > maxProfileSeconds {
			return refusal.Field("seconds", "seconds is %.20q; use 1 to %d", text, maxProfileSeconds)
		}
	}
	switch strings.TrimPrefix(r.URL.Path, apiserver.ProfilesRoute) {
	case "profile":
		pprof.Profile(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Index(w, r)
	}
	return nil
}
