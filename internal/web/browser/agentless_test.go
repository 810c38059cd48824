//go:build browser && linux

package browser

import (
	"net/http"
	"net/http/httptest"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/web"
)

// What a test reports in an agent's place.
var (
	running  = engine.Report{State: job.Running, ExitCode: -1}
	finished = engine.Report{State: job.Finished, Reason: job.ReasonExited}
	killed   = engine.Report{State: job.Killed, ExitCode: -1}
)

// succeeds returns a check of a call's error. A panic would leave other tests' processes behind.
func succeeds(t testing.TB) func(any, error) {
	return func(_ any, err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
}

// pageOf returns a tab that is signed in to a server without agents, as its administrator.
func pageOf(t testing.TB, c *servertest.Cluster) *tab {
	b := newTab(t)
	b.signInTo(c)
	return b
}

// signInTo serves the page beside a server, and returns its address.
func (b *tab) signInTo(c *servertest.Cluster) string { return b.signInThrough(c, c.Server) }

// signInThrough is signInTo with a handler that stands in front of the server's API.
func (b *tab) signInThrough(c *servertest.Cluster, api http.Handler) string {
	t := b.t
	mux := http.NewServeMux()
	web.Mount(mux, apiserver.Guard)
	mux.Handle(web.SignInRoute, c.Server.SignIn())
	mux.Handle("/", api)
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)

	b.load(web.SignInLink(site.URL, "", servertest.Must(c.CreateSignInCode(t.Context(), &stintv1.CreateSignInCodeRequest{})).GetCode()))
	b.sees("Sign out", "Who holds")
	return site.URL
}
