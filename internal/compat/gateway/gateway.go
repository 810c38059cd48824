// Package gateway holds what the translations of other schedulers' protocols
// share. A gateway keeps no state and has no rights of its own: it calls the
// API in this process, through the same gate as any client, with the token of
// whoever called it.
package gateway

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectinprocess"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

// API calls a server in this process. Each call needs a context from Begin.
// Pages and queue trees may share memory with the server, so never change them.
type API struct {
	// Client makes a client of any service that is not listed here.
	Client    *connect.Client
	Cluster   stintv1connect.ClusterServiceClient
	Cron      stintv1connect.CronServiceClient
	Documents stintv1connect.DocumentServiceClient
	Drivers   stintv1connect.DriverServiceClient
	Events    stintv1connect.EventServiceClient
	Jobs      stintv1connect.JobServiceClient
	Nodes     stintv1connect.NodeServiceClient
	Queues    stintv1connect.QueueServiceClient
	Roles     stintv1connect.RoleServiceClient
	Status    stintv1connect.StatusServiceClient
	Tasks     stintv1connect.TaskServiceClient
	Tokens    stintv1connect.TokenServiceClient
	Updates   stintv1connect.UpdateServiceClient
	Volumes   stintv1connect.VolumeServiceClient
}

// NewAPI returns the clients of a server's Services.
func NewAPI(services *connect.Server) *API {
	return newAPI(connectinprocess.New(services, connectinprocess.WithCopyFunc(handOver)))
}

// NewRoamingAPI is NewAPI for a gateway that followers serve too. Unless this server leads, its calls go to the leader.
func NewRoamingAPI(services *connect.Server, leads func() bool, leader connect.Transport) *API {
	return newAPI(roaming{connectinprocess.New(services, connectinprocess.WithCopyFunc(handOver)), leader, leads})
}

type roaming struct {
	here, leader connect.Transport
	leads        func() bool
}

func (r roaming) NewClientStream(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
	if r.leads() {
		return r.here.NewClientStream(ctx, spec)
	}
	return r.leader.NewClientStream(ctx, spec)
}

func newAPI(transport connect.Transport) *API {
	client := connect.NewClient(transport, asCaller)
	return &API{
		Client:    client,
		Cluster:   stintv1connect.NewClusterServiceClient(client),
		Cron:      stintv1connect.NewCronServiceClient(client),
		Documents: stintv1connect.NewDocumentServiceClient(client),
		Drivers:   stintv1connect.NewDriverServiceClient(client),
		Events:    stintv1connect.NewEventServiceClient(client),
		Jobs:      stintv1connect.NewJobServiceClient(client),
		Nodes:     stintv1connect.NewNodeServiceClient(client),
		Queues:    stintv1connect.NewQueueServiceClient(client),
		Roles:     stintv1connect.NewRoleServiceClient(client),
		Status:    stintv1connect.NewStatusServiceClient(client),
		Tasks:     stintv1connect.NewTaskServiceClient(client),
		Tokens:    stintv1connect.NewTokenServiceClient(client),
		Updates:   stintv1connect.NewUpdateServiceClient(client),
		Volumes:   stintv1connect.NewVolumeServiceClient(client),
	}
}

// handOver copies a message between client and server. A list is moved instead,
// as copying it would cost as much as making it.
func handOver(to, from any) error {
	switch from.(type) {
	case interface{ GetNextPageToken() string }, *stintv1.GetQueueTreeResponse, *stintv1.GetQueueConfigResponse, *stintv1.FindRoomResponse, *stintv1.WatchDriverResponse:
	default:
		return connectinprocess.ProtoCopy(to, from)
	}
	target := to.(proto.Message).ProtoReflect()
	from.(proto.Message).ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
	return nil
}

// request is what is kept of one request to a gateway.
type request struct {
	authorization  string
	mayHaveChanged atomic.Bool
}

type requestKey struct{}

// MayHaveChanged reports whether any call in a context from Begin has changed
// something, or has left that in doubt. A request is safe to repeat only if not.
func MayHaveChanged(ctx context.Context) bool {
	return ctx.Value(requestKey{}).(*request).mayHaveChanged.Load()
}

func asCaller(next connect.ClientFunc) connect.ClientFunc {
	return func(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
		r := ctx.Value(requestKey{}).(*request)
		info, _ := connect.CallInfoForClientContext(ctx)
		info.RequestHeader().Set("Authorization", r.authorization)
		stream, err := next(ctx, spec)
		if err == nil && spec.IdempotencyLevel != connect.IdempotencyNoSideEffects {
			stream = change{stream, r}
		}
		return stream, err
	}
}

// change is a call that is no mere read.
type change struct {
	connect.ClientStream
	request *request
}

func (c change) Receive(response any) error {
	err := c.ClientStream.Receive(response)
	if err == nil || connect.CodeOf(err) == connect.CodeUnavailable {
		c.request.mayHaveChanged.Store(true)
	}
	return err
}

var sameOrigin http.CrossOriginProtection

// Begin is the first step of serving a request. It bounds the time that the
// body may take to arrive, and returns the context in which API acts as the
// caller. The token is a bearer token, or the password of Basic authentication,
// whose user name means nothing.
func Begin(w http.ResponseWriter, r *http.Request) context.Context {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(apiserver.DefaultLimits().ReadTime))
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	authorization := r.Header.Get("Authorization")
	// A browser adds the password that it remembers to what any site makes it send.
	if _, token, basic := r.BasicAuth(); basic && sameOrigin.Check(r) == nil {
		authorization = "Bearer " + token
	}
	return context.WithValue(r.Context(), requestKey{}, &request{authorization: authorization})
}

// Authenticate tells who the caller is. Call it before reading a body, so that
// strangers cannot take up the room for requests.
func (a *API) Authenticate(ctx context.Context) (*stintv1.Identity, error) {
	response, err := a.Tokens.GetIdentity(ctx, &stintv1.GetIdentityRequest{})
	return response.GetIdentity(), err
}

// Write sends part of a response, and gives up on a reader that has stopped.
func Write(w http.ResponseWriter, data []byte) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(apiserver.DefaultLimits().WriteTime))
	_, err := w.Write(data)
	return err
}
