package web

import (
	"encoding/pem"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

func ask(handler http.Handler, method, address string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, address, strings.NewReader("{}")), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	handler.ServeHTTP(response, request)
	return response
}

func TestEveryFileIsServedWithItsTypeUnderThePolicy(t *testing.T) {
	mux := http.NewServeMux()
	Mount(mux, apiserver.Guard)
	err := fs.WalkDir(files, "page", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		address := "http://localhost/ui/" + strings.TrimPrefix(name, "page/")
		got := ask(mux, http.MethodGet, address)
		if got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" || !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: %d %v", name, got.Code, got.Header())
		}
		if again := ask(mux, http.MethodGet, address, "If-None-Match", got.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s is sent again: %d", name, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]int{
		"http://localhost/": 200, "http://other.example/": 403, "http://localhost/ui/views": 404, "http://localhost/ui/%2e%2e/web.go": 404,
	} {
		if got := ask(mux, http.MethodGet, address); got.Code != want {
			t.Errorf("%s: %d, want %d", address, got.Code, want)
		}
	}
}

func relayTo(t *testing.T, config client.Config) *Relay {
	relay, err := NewRelay(config)
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range relay.transports {
		t.Cleanup(transport.CloseIdleConnections)
	}
	return relay
}

func plainServer(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func TestRelayLeavesAServerThatHasNoLeader(t *testing.T) {
	cutOff := plainServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	sound := plainServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	relay := relayTo(t, client.Config{Address: cutOff.URL, Addresses: []string{sound.URL}})
	for i, want := range []int{http.StatusServiceUnavailable, http.StatusOK, http.StatusOK} {
		if got := ask(relay, http.MethodPost, "http://localhost/call").Code; got != want {
			t.Errorf("request %d: %d, want %d", i, got, want)
		}
	}
}

func TestRelayAddsNoTokenAndServesOnlyItsOwnPage(t *testing.T) {
	upstream := plainServer(t, apiserver.Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Header.Get("Authorization")+string(body))
	})))
	down := httptest.NewServer(nil)
	down.Close()
	relay := relayTo(t, client.Config{Address: down.URL, Addresses: []string{upstream.URL}, Token: "lasting"})

	const own = "http://127.0.0.1:8420"
	if got := ask(relay, http.MethodPost, own+"/call").Body.String(); got != "{}" {
		t.Errorf("without a session the server got %q", got)
	}
	if got := ask(relay, http.MethodPost, own+"/call", "Origin", own, "Authorization", "Bearer session").Body.String(); got != "Bearer session{}" {
		t.Errorf("with a session the server got %q", got)
	}
	if got := ask(relay, http.MethodPost, own+"/call", "Origin", "http://127.0.0.1:1"); got.Code != http.StatusForbidden {
		t.Errorf("from another origin: %d", got.Code)
	}
	if got := ask(relay, http.MethodPost, "http://other.example:8420/call"); got.Code != http.StatusForbidden {
		t.Errorf("under another name: %d", got.Code)
	}
}

func TestRelaySendsNothingToAServerThatIsNotTheClusters(t *testing.T) {
	stranger := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	defer stranger.Close()
	// Even from the cluster's authority, only a server's certificate will do.
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: stranger.Certificate().Raw})
	got := ask(relayTo(t, client.Config{Address: stranger.URL, CA: string(authority)}), http.MethodPost, "http://localhost/call", "Content-Type", "application/json")
	if got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "certificate") {
		t.Errorf("%d %s", got.Code, got.Body)
	}
}
