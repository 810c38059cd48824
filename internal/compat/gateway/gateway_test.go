package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestCallsAreMadeAsWhoeverSentTheRequest(t *testing.T) {
	c := servertest.Start(t)
	api, ann := NewAPI(c.Server.Services()), c.Issue(auth.Token{Caller: access.Caller{User: "ann"}})
	for name, row := range map[string]struct {
		prepare func(*http.Request)
		user    string
	}{
		"bearer":                {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+c.Token) }, "root"},
		"basic, under any name": {func(r *http.Request) { r.SetBasicAuth("root", ann) }, "ann"},
		"a wrong password":      {func(r *http.Request) { r.SetBasicAuth("root", "secret") }, ""},
		"nothing":               {func(*http.Request) {}, ""},
		"basic, from another site's page": {func(r *http.Request) {
			r.SetBasicAuth("ann", ann)
			r.Header.Set("Sec-Fetch-Site", "cross-site")
		}, ""},
	} {
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		row.prepare(request)
		identity, err := api.Authenticate(Begin(httptest.NewRecorder(), request))
		if identity.GetUser() != row.user || row.user == "" && connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("%s: got %v, %v, want user %q", name, identity, err, row.user)
		}
	}
}

func TestBodiesAreBoundedEachAndTogether(t *testing.T) {
	in := NewIntake(10, 15)
	in.patience = time.Millisecond
	read := func(body io.Reader, want error) func() {
		t.Helper()
		_, release, err := in.Read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPut, "/", body))
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		return release
	}
	sized := func(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }
	chunked := func(n int) io.Reader { return io.MultiReader(sized(n)) }

	read(sized(11), ErrTooLarge)
	read(chunked(11), ErrTooLarge)
	read(iotest.ErrReader(os.ErrDeadlineExceeded), ErrTooSlow)
	// Those hold no room now, and one of unknown length keeps only what it came to.
	first, second := read(chunked(5), nil), read(sized(10), nil)
	read(sized(1), ErrBusy)
	first()
	read(chunked(1), ErrBusy)
	second()
	read(chunked(10), nil)
}
