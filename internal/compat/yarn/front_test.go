package yarn

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestARequestFromAnotherOriginIsRefusedInHadoopsForm(t *testing.T) {
	r := newRig(t).with("Origin", "http://elsewhere.example")
	r.get("/info").refuses(http.StatusForbidden, "ForbiddenException", "elsewhere.example")
	r.with("Accept", "application/xml").get("/info").is(http.StatusForbidden, "<RemoteException><exception>ForbiddenException<")
}

func TestALackOfALeaderIsToldInHadoopsFormEvenWhenRelayed(t *testing.T) {
	leaderless := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = connecthttp.NewErrorWriter().Write(w, r, connect.NewError(connect.CodeUnavailable, "the cluster has no leader"))
	})
	peer := httptest.NewServer(leaderless)
	defer peer.Close()
	relay := httputil.NewSingleHostReverseProxy(servertest.Must(url.Parse(peer.URL)))
	relay.FlushInterval = -1
	for _, front := range []http.Handler{leaderless, relay} {
		listener := httptest.NewServer(Reword(front))
		r := &rig{TB: t, root: listener.URL + Root, header: http.Header{"Content-Type": {"application/xml"}}}
		r.get("/info").refuses(http.StatusServiceUnavailable, "WebApplicationException", "no leader")
		r.put("/scheduler-conf", "<sched-conf/>").refuses(http.StatusServiceUnavailable, "WebApplicationException", "no leader")
		listener.Close()
	}
}
