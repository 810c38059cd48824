package apiserver_test

import (
	"context"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestAPanicInAHandlerIsAnErrorThatNoClientRetries(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, func(config *apiserver.Config) {
		config.Register = func(services *connect.Server) { stintv1connect.RegisterClusterServiceHandler(services, buggy{}) }
	})
	_, err := stintv1connect.NewClusterServiceClient(c.Connect()).ListServers(t.Context(), &stintv1.ListServersRequest{})
	wantError(t, err, connect.CodeInternal, "its log has the cause")
}

type buggy struct {
	stintv1connect.UnimplementedClusterServiceHandler
}

func (buggy) ListServers(context.Context, *stintv1.ListServersRequest) (*stintv1.ListServersResponse, error) {
	panic("bug")
}
