//go:build linux

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
)

// A server that joins is given the cluster's keys, which outlast any session.
func TestAnAdministratorsSessionCannotMakeAJoinToken(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	address, code, _ := strings.Cut(strings.TrimSpace(dev.Run("ui")), "/#/?code=")
	request, _ := http.NewRequest(http.MethodPost, address+"/ui/session", nil)
	request.Header.Set("Authorization", "Bearer "+code)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var session struct{ Secret string }
	if err := json.NewDecoder(response.Body).Decode(&session); err != nil {
		t.Fatal(err)
	}
	c, err := client.New(client.Config{Address: address, Token: session.Secret})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_, err = stintv1connect.NewClusterServiceClient(c.Connect()).CreateJoinToken(t.Context(), &stintv1.CreateJoinTokenRequest{Server: true})
	if connect.CodeOf(err) != connect.CodePermissionDenied {
		t.Errorf("got %v, want a refusal", err)
	}
}
