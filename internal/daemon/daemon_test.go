package daemon

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// found starts a new cluster's server, and returns its administrator's configuration.
func found(t testing.TB) (*Server, client.Config) {
	s, err := StartServer(t.Context(), ServerConfig{
		Joining: cluster.Joining{Dir: t.TempDir(), Name: "a", Logger: slog.New(slog.DiscardHandler)},
		Listen:  "127.0.0.1:0", Engine: engine.DefaultOptions(),
	})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	s.AwaitReady(t.Context())
	welcome, err := s.Welcome(t.Context(), true)
	check(t, err)
	config, err := client.ReadConfig(welcome.ClientConfig)
	check(t, err)
	return s, config
}

func TestAServerWelcomesItsOperatorOnce(t *testing.T) {
	s, config := found(t)
	check(t, withClient(config, func(api *client.Client) error {
		_, err := stintv1connect.NewClusterServiceClient(api.Connect()).ListServers(t.Context(), &stintv1.ListServersRequest{})
		return err
	}))
	if again, err := s.Welcome(t.Context(), true); again != nil || err != nil {
		t.Errorf("got %v, %v", again, err)
	}
}

func TestAUsersTokenDoesNotOpenTheDaemonsRoutes(t *testing.T) {
	s, config := found(t)
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols}
	defer transport.CloseIdleConnections()
	for _, route := range []string{stintv1connect.AgentServiceSessionProcedure, stintv1connect.AgentServiceAnswerProcedure, stintv1connect.PeerServiceGrantAdminProcedure} {
		request, err := http.NewRequest(http.MethodPost, "http://"+s.Address()+route, strings.NewReader("\x00\x00\x00\x00\x00"))
		check(t, err)
		request.Header = http.Header{"Content-Type": {"application/grpc"}, "Authorization": {"Bearer " + config.Token}}
		response, err := transport.RoundTrip(request)
		check(t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		if status := response.Header.Get("Grpc-Status") + response.Trailer.Get("Grpc-Status"); status != "7" {
			t.Errorf("%s answered with status %q, not permission denied", route, status)
		}
	}
}

func TestAddressesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"a.example": "a.example:7420", "a:1": "a:1", "https://a:1/": "a:1", "::1": "[::1]:7420", "[::1]": "[::1]:7420", "[::1]:1": "[::1]:1",
		"a:65536": "", "a:b": "", "a:1:2": "", "a/b": "",
	} {
		if got, _ := serverAddresses([]string{text}); strings.Join(got, "") != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
	listener, err := listen(t.TempDir(), "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	for text, want := range map[string]string{"": "127.0.0.1:" + port, "a": "a:" + port, "a:1": "a:1", "0.0.0.0": ""} {
		if got, _ := advertised(text, listener); got != want {
			t.Errorf("--advertise %q gave %q, want %q", text, got, want)
		}
	}
}

func TestAgentsOnOneMachineShareNoPort(t *testing.T) {
	for text, want := range map[string][]string{
		"":                     {"ports:[20000-25999]", "ports:[26000-32000]"},
		"cpus:2;ports:[10-14]": {"cpus:2; ports:[10-11]", "cpus:2; ports:[12-14]"},
	} {
		if got, err := shareOutPorts(text, 2); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}
