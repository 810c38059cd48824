package apiserver_test

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/driver"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// The kinds of caller with a valid token. The job shop/prod/web is in root.web.
const (
	stranger   = 1 << iota // has no right anywhere
	submitter              // may submit to root.web, and is not of the role
	member                 // of the role shop, by name
	groupie                // of the role shop, through a group
	queueAdmin             // of root.web
	otherAdmin             // of root.ml
	admin

	members  = member | groupie | admin
	owners   = members | queueAdmin
	everyone = 2*admin - 1
)

const (
	web        = `{"job": "shop/prod/web"}`
	newService = `{"job": "shop/prod/new", "kind": "service", "queue": "web", "command": {"shell": "serve"}}`
)

// routes says who may call each route, and with what. It is written apart from
// the server's own table on purpose.
var routes = map[string]struct {
	allowed int
	request string
}{
	"ListAuditRecords": {admin, `{}`},
	"ListCronJobs":     {everyone, `{}`},
	"RunCronJob":       {owners, web},
	"Apply":            {members, `{"documents": [` + service("shop/prod/new", 1, "serve") + `]}`},
	"Plan":             {members, `{"documents": [` + service("shop/prod/new", 1, "serve") + `]}`},
	"StreamEvents":     {everyone, `{}`},
	"StreamNotices":    {everyone, `{}`},
	"ListJobs":         {everyone, `{}`},
	"GetJob":           {everyone, web},
	"WatchJob":         {everyone, web},
	"SummarizeJobs":    {everyone, `{}`},
	"ExplainJob":       {everyone, web},
	"KillJob":          {owners, `{"job": "shop/prod/web", "instances": "1"}`},
	"RestartJob":       {owners, web},
	"EditJob":          {owners, `{"job": "shop/prod/web", "priority": 0}`},
	"HoldJob":          {owners, web},
	"ReleaseJob":       {owners, web},
	"SignalJob":        {owners, `{"job": "shop/prod/web", "signal": "HUP", "instances": "99"}`},
	"ScaleJob":         {owners, `{"job": "shop/prod/web", "instances": 9}`},
	"ListNodes":        {everyone, `{}`},
	"GetNode":          {everyone, `{"name": "n1"}`},
	"SetMaintenance":   {admin, `{"nodes": ["n1"], "maintenance": "DRAINING"}`},
	"RemoveNode":       {admin, `{"name": "n1"}`},
	"GetQueueTree":     {everyone, `{}`},
	"GetQueueConfig":   {everyone, `{}`},
	"ListQueueRights":  {member | admin, `{"user": "ann"}`},
	"GetRole":          {everyone, `{"role": "shop"}`},
	"ListRoles":        {everyone, `{}`},
	"GetStatus":        {everyone, `{}`},
	"ListTasks":        {everyone, `{}`},
	"GetTask":          {everyone, `{"id": "t1"}`},
	"WatchTasks":       {everyone, web},
	"StreamLogs":       {owners, `{"task": "t1"}`},
	"CreateToken":      {admin, `{"identity": {"user": "ann"}}`},
	"ListTokens":       {everyone, `{}`},
	"RevokeToken":      {member | admin, `{"id": "` + auth.IDOf("ann's spare") + `"}`},
	"GetIdentity":      {everyone, `{}`},
	"ListUpdates":      {everyone, `{}`},
	"GetUpdate":        {everyone, web},
	"WatchUpdate":      {everyone, web},
	"PauseUpdate":      {owners, web},
	"ResumeUpdate":     {owners, web},
	"AbortUpdate":      {owners, web},
	"RollBackUpdate":   {owners, web},
	"PulseUpdate":      {owners, web},
	"ListVersions":     {everyone, web},
	"GetVersion":       {everyone, `{"job": "shop/prod/web", "version": 1}`},
	"RestoreVersion":   {owners, `{"job": "shop/prod/web", "version": 1}`},

	"CreateSignInCode": {everyone, `{}`},
	"GetInstanceGrid":  {everyone, web},
	"GetNodeMap":       {everyone, `{}`},
	"GetTimeline":      {everyone, `{}`},
	"PlanAction":       {owners, `{"killJob": ` + web + `}`},
	"ListHolds":        {everyone, `{}`},

	"CreateJob":         {members, `{"spec": ` + newService + `}`},
	"StartUpdate":       {members, `{"spec": ` + newService + `}`},
	"AddInstances":      {owners, `{"job": "shop/prod/web", "count": 1}`},
	"UnscheduleCronJob": {owners, web},
	"ForgetTasks":       {admin, `{}`},
	"SaveBackup":        {admin, `{}`},
	"ListBackups":       {admin, `{}`},

	"MeasureUse":   {everyone, `{}`},
	"Exec":         {members, `{"job": "shop/prod/web", "command": ["id"]}`},
	"AttachStep":   {members, `{"job": "shop/prod/web", "step": "a"}`},
	"CopyFiles":    {members, `{"job": "shop/prod/web"}`},
	"ListStrays":   {admin, `{}`},
	"StopStrays":   {admin, `{}`},
	"SetSecret":    {members, `{"role": "shop", "name": "db", "value": "eA=="}`},
	"ListSecrets":  {members, `{"role": "shop"}`},
	"DeleteSecret": {members, `{"role": "shop", "name": "db"}`},

	"ListReservations":  {everyone, `{}`},
	"DeleteReservation": {admin, `{"name": "demo"}`},

	"ListVolumes":   {everyone, `{}`},
	"CreateVolume":  {members, `{"role": "shop", "name": "data", "node": "nowhere", "size": 1}`},
	"DeleteVolumes": {members, `{"volume": "shop/data"}`},
	"MoveVolumes":   {admin, `{"volume": "shop/data", "node": "n1"}`},

	"FindRoom":     {members, `{"role": "shop", "queue": "web"}`},
	"PutDriver":    {members, `{"driver": {"roles": ["shop"]}}`},
	"ListDrivers":  {everyone, `{}`},
	"WatchDriver":  {member | admin, `{"id": "anns", "holder": "first"}`},
	"ChangeDriver": {members, `{"id": "anns", "kill": ["shop/task"]}`},
	"EndDriver":    {member | admin, `{"id": "anns"}`},

	"GetUsage":     {everyone, `{}`},
	"GetRecentUse": {everyone, `{}`},

	"ListEndpoints":  {everyone, web},
	"WatchEndpoints": {everyone, web},
	"CreateWebhook":  {admin, `{"name": "quiet", "url": "http://127.0.0.1:1", "role": "nobody"}`},
	"ListWebhooks":   {admin, `{}`},
	"DeleteWebhook":  {admin, `{"name": "quiet"}`},

	"ListServers":      {admin, `{}`},
	"RemoveServer":     {admin, `{}`},
	"CreateJoinToken":  {admin, `{}`},
	"RevokeJoinTokens": {admin, `{}`},
	"TakeSnapshot":     {admin, `{}`},
	"CreateBackup":     {admin, `{}`},

	"ServerReflectionInfo": {everyone, `{"listServices": "*"}`},
}

// daemonServices are for daemons, which show a certificate. No token reaches them.
var daemonServices = []string{"AgentService", "PeerService"}

func withClusterService(config *apiserver.Config) {
	config.Register = func(services *connect.Server) {
		stintv1connect.RegisterClusterServiceHandler(services, stintv1connect.UnimplementedClusterServiceHandler{})
	}
}

// firstAnswer makes any call, and returns the error of its first response.
func firstAnswer(ctx context.Context, c *connect.Client, spec connect.Spec, text string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	method := spec.Schema.(protoreflect.MethodDescriptor)
	request, response := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	must(0, protojson.Unmarshal([]byte(text), request))
	stream, err := c.CallClientStream(ctx, spec)
	if err == nil {
		// A refusal can come before the request is out, and only Receive tells it.
		_, _ = stream.Send(request), stream.CloseSend()
		err = stream.Receive(response)
		cancel()
		_ = stream.Close()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestEveryRouteWithEveryKindOfCaller(t *testing.T) {
	t.Parallel()
	for spec := range servertest.Start(t, withClusterService).Server.Services().Specs() {
		route, listed := routes[path.Base(spec.Procedure)]
		if !listed {
			t.Errorf("%s has no row", spec.Procedure)
			continue
		}
		t.Run(spec.Procedure, func(t *testing.T) {
			t.Parallel()
			c := servertest.Start(t, withClusterService)
			c.Submit(sharedQueues, shopRole, service("shop/prod/web", 2, "serve"))
			c.Do(func(e *engine.Engine) error {
				return driver.Put(e, access.Caller{User: "ann"}, driver.Driver{ID: "anns", Roles: []string{"shop"}, Timeout: time.Hour, Holder: "first"})
			})
			valid, invalid := issueTokens(c)
			before := c.Replica.View().Counters().LastAudit
			for kind, token := range invalid {
				if err := firstAnswer(t.Context(), c.Dial(token).Connect(), spec, route.request); connect.CodeOf(err) != connect.CodeUnauthenticated {
					t.Errorf("%s token: %v", kind, err)
				}
			}
			if err := firstAnswer(t.Context(), tokenless(c), spec, route.request); connect.CodeOf(err) != connect.CodeUnauthenticated {
				t.Errorf("no token: %v", err)
			}
			for kind, token := range valid {
				if route.allowed&(1<<kind) != 0 {
					continue
				}
				if err := firstAnswer(t.Context(), c.Dial(token).Connect(), spec, route.request); connect.CodeOf(err) != connect.CodePermissionDenied {
					t.Errorf("%s was not denied: %v", callers[kind].User, err)
				}
			}
			if c.Replica.View().Counters().LastAudit != before {
				t.Error("a refused call changed something")
			}
			for kind, token := range valid {
				if route.allowed&(1<<kind) == 0 {
					continue
				}
				switch err := firstAnswer(t.Context(), c.Dial(token).Connect(), spec, route.request); connect.CodeOf(err) {
				case connect.CodePermissionDenied, connect.CodeUnauthenticated, connect.CodeInternal, connect.CodeUnavailable:
					t.Errorf("%s: %v", callers[kind].User, err)
				}
			}
		})
	}
}

// callers are in the order of their kinds.
var callers = []access.Caller{
	{User: "eve"}, {User: "sam"}, {User: "ann"}, {User: "bob", Groups: []string{"shopkeepers"}},
	{User: "wes"}, {User: "mia"}, {User: "root", Admin: true},
}

func issueTokens(c *servertest.Cluster) (valid []string, invalid map[string]string) {
	invalid = map[string]string{"made-up": auth.NewSecret(), "expired": "expired", "revoked": "revoked", "signed": "a.b.c"}
	root := access.Caller{User: "root", Admin: true}
	commands := []state.Command{
		auth.Put("ann's spare", auth.Token{Caller: access.Caller{User: "ann"}}),
		auth.Put("expired", auth.Token{Caller: root, Expires: 1}),
		auth.Put("revoked", auth.Token{Caller: root}), auth.Revoke(auth.IDOf("revoked")),
	}
	for _, caller := range callers {
		valid = append(valid, caller.User)
		commands = append(commands, auth.Put(caller.User, auth.Token{Caller: caller}))
	}
	c.Do(func(e *engine.Engine) (err error) {
		for _, command := range commands {
			err = errors.Join(err, e.Do(command))
		}
		return err
	})
	return valid, invalid
}

func tokenless(c *servertest.Cluster) *connect.Client {
	return connect.NewClient(connecthttp.NewTransport(h2c(), c.URL))
}

func TestEveryServiceIsBehindTheGateOrForDaemons(t *testing.T) {
	t.Parallel()
	served := map[string]bool{}
	for spec := range servertest.Start(t, withClusterService).Server.Services().Specs() {
		served[path.Dir(spec.Procedure)] = true
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("stint.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			if behind := served["/"+string(service.FullName())]; behind == slices.Contains(daemonServices, string(service.Name())) {
				t.Errorf("%s: behind the gate: %t", service.FullName(), behind)
			}
		}
		return true
	})
}

func TestRouteWithoutARuleIsRefused(t *testing.T) {
	t.Parallel()
	spec := connect.Spec{Procedure: "/stint.v1.JobService/Forgotten"}
	c := servertest.Start(t, func(config *apiserver.Config) {
		config.Register = func(services *connect.Server) {
			services.Register(connect.Method{Spec: spec, Handler: func(context.Context, connect.Spec, connect.ServerStream) error {
				t.Error("the handler ran")
				return nil
			}})
		}
	})
	wantError(t, c.Connect().CallUnary(t.Context(), spec, &emptypb.Empty{}, &emptypb.Empty{}), connect.CodeUnimplemented, "no rule")
}
