package aurora

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/apache/thrift/lib/go/thrift"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// binaryCall is a call in the binary protocol whose arguments are the given bytes.
func binaryCall(method, args string) string {
	empty := auroratest.Encode(schema.Binary, method, schema.NoArgs{})
	return string(empty[:len(empty)-1]) + args
}

var malformedCalls = map[string]struct {
	body      string
	exception int32
}{
	"empty":            {"", thrift.PROTOCOL_ERROR},
	"text":             {"hello", thrift.PROTOCOL_ERROR},
	"cut short":        {`[1,"getJobs",1,1,{"1":{"str":"w`, thrift.PROTOCOL_ERROR},
	"bad escape":       {`[1,"getJobs",1,1,{"1":{"str":"\q"}}]`, thrift.PROTOCOL_ERROR},
	"deep":             {strings.Repeat("[", 1<<20), thrift.PROTOCOL_ERROR},
	"huge set":         {`[1,"killTasks",1,1,{"5":{"set":["i32",2000000000,1]}}]`, thrift.PROTOCOL_ERROR},
	"negative set":     {`[1,"killTasks",1,1,{"5":{"set":["i32",-1]}}]`, thrift.PROTOCOL_ERROR},
	"short set":        {`[1,"killTasks",1,1,{"5":{"set":["i32",1,1,2]}}]`, thrift.PROTOCOL_ERROR},
	"unknown method":   {`[1,"acquireLock",1,1,{}]`, thrift.UNKNOWN_METHOD},
	"reply":            {`[1,"getJobs",2,1,{}]`, thrift.INVALID_MESSAGE_TYPE_EXCEPTION},
	"binary string":    {binaryCall("getJobs", "\x0b\x00\x01\x05\xff\xff\xff"), thrift.PROTOCOL_ERROR},
	"binary set":       {binaryCall("killTasks", "\x0e\x00\x05\x08\x7f\xff\xff\xff"), thrift.PROTOCOL_ERROR},
	"binary, trailing": {binaryCall("getJobs", "\x00more"), thrift.PROTOCOL_ERROR},
}

func TestAMalformedCallGetsThriftsException(t *testing.T) {
	t.Parallel()
	c := start(t)
	for name, call := range malformedCalls {
		buffer := thrift.NewTMemoryBuffer()
		var in thrift.TProtocol = thrift.NewTJSONProtocol(buffer)
		if c.Protocol = schema.JSON; strings.HasPrefix(name, "binary") {
			c.Protocol, in = schema.Binary, thrift.NewTBinaryProtocolConf(buffer, nil)
		}
		buffer.Write(c.Post(strings.NewReader(call.body)))
		asked := c.Protocol.Peek([]byte(call.body))
		err := thrift.NewTStandardClient(in, in).Recv(t.Context(), in, asked.Sequence, asked.Method, nil)
		if exception, ok := errors.AsType[thrift.TApplicationException](err); !ok || exception.TypeId() != call.exception {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatIsNotAurorasIsRefusedByItsPlace(t *testing.T) {
	t.Parallel()
	c := start(t)
	for args, text := range map[string]string{
		`"createJob",1,1,{"1":{"rec":{"6":{"rec":{"99":{"i32":1}}}}}}`:                                        "description.taskConfig: field 99 is unknown",
		`"getJobs",1,1,{"7":{"rec":{"1":{"rec":{}}}}}`:                                                        "field 7 is unknown",
		`"createJob",1,1,{"1":{"rec":{"8":{"str":"2"}}}}`:                                                     "description.instanceCount: it was sent as STRING",
		`"createJob",1,1,{"1":{"rec":{"8":{"i32":4294967297}}}}`:                                              "instanceCount: 4.294967297e+09 is not a whole number of 32 bits",
		`"createJob",1,1,{"1":{"rec":{"8":{"i32":1},"8":{"i32":2}}}}`:                                         "instanceCount: it was sent twice",
		`"getTasksStatus",1,1,{"1":{"rec":{"5":{"set":["i32",1,8]}}}}`:                                        "query.statuses: 8 is not one of its values",
		`"killTasks",1,1,{"5":{"set":["str",1,"a"]}}`:                                                         "instances: its items were sent as STRING",
		`"setQuota",1,1,{"2":{"rec":{"4":{"set":["rec",1,{"1":{"dbl":"NaN"}}]}}}}`:                            "numCpus: NaN is no amount",
		`"setQuota",1,1,{"2":{"rec":{"4":{"set":["rec",1,{"1":{"dbl":1},"2":{"i64":1}}]}}}}`:                  "ramMb: another member",
		`"stageRecovery",1,1,{"1":{"str":"b"}}`:                                                               "stint backup restore",
		`"getTasksStatus",1,1,{"1":{"rec":{"11":{"set":["rec",50000` + strings.Repeat(",{}", 50000) + `]}}}}`: "query.jobKeys: it has far more items",
	} {
		c.Expect(c.Send([]byte("[1,"+args+"]")), schema.InvalidRequest, text)
	}
	c.Expect(c.Send([]byte(`[1, "getJobs", 1, 1, { "8": {"dbl": 0}, "9": {"set": ["str", 0]}, "10": {"map": ["str", "str", 0, {}]} }]`)), schema.OK, "")
	c.Protocol = schema.Binary
	c.refused("getJobs", schema.NameArgs{Name: "\xff"}, "not UTF-8")
}

func TestEveryMethodAnswersACallWithoutArguments(t *testing.T) {
	t.Parallel()
	c := start(t)
	for name := range methods() {
		// This server has no ClusterService.
		if code := c.Call(name, schema.NoArgs{}).ResponseCode; code > schema.OK && !slices.Contains([]string{"snapshot", "performBackup", "listBackups"}, name) {
			t.Errorf("%s: %s", name, schema.Name(code))
		}
	}
}

func TestAnOversizedCallIsRefusedWhetherOrNotItStatesItsLength(t *testing.T) {
	t.Parallel()
	c := start(t)
	for _, c.Protocol = range protocols {
		call := auroratest.Encode(c.Protocol, "getJobs", schema.NameArgs{Name: strings.Repeat("a", 2*maxRequestBytes)})
		c.Expect(c.Send(call), schema.InvalidRequest, "too large")
		if answer := c.Post(io.MultiReader(bytes.NewReader(call))); !bytes.Contains(answer, []byte("too large")) || c.Protocol.Peek(answer).Method != "getJobs" {
			t.Errorf("got %q", answer)
		}
	}
}

func TestDeclaredSizesCostNoMemory(t *testing.T) {
	const items = 1 << 20
	emptyKeys := binaryCall("getTasksStatus", "\x0c\x00\x01\x0e\x00\x0b\x0c"+string(binary.BigEndian.AppendUint32(nil, items))+string(make([]byte, items+2)))
	for _, call := range [][]byte{[]byte(emptyKeys), []byte(malformedCalls["binary string"].body), []byte(malformedCalls["binary set"].body)} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := (&handler{methods: methods()}).decode(servertest.Must(schema.Binary.Open(call)))
		if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%.60q took %d bytes: %v", call, after.TotalAlloc-before.TotalAlloc, err)
		}
	}
}

func TestOnlyThriftIsServed(t *testing.T) {
	t.Parallel()
	c := start(t)
	for status, response := range map[int]*http.Response{
		http.StatusMethodNotAllowed:     servertest.Must(http.Get(c.URL + Route)),
		http.StatusUnsupportedMediaType: servertest.Must(http.Post(c.URL+Route, "text/plain", strings.NewReader(`[1,"snapshot",1,1,{}]`))),
	} {
		want(t, response.StatusCode, status)
		response.Body.Close()
	}
	answer := c.Post(bytes.NewReader(auroratest.Encode(schema.Binary, "getJobs", schema.NoArgs{})))
	want(t, schema.Binary.Peek(answer).Type, thrift.REPLY)
}

func TestCallingTooFastIsWorthARetry(t *testing.T) {
	t.Parallel()
	c := start(t, func(config *apiserver.Config) { config.Limits.OpenCalls = 0 })
	c.Expect(c.Call("getJobs", schema.NoArgs{}), schema.ErrorTransient, "calls open")
}

func TestAChangeOfUnknownOutcomeIsNotWorthARetry(t *testing.T) {
	t.Parallel()
	c := start(t, func(config *apiserver.Config) {
		config.Register = func(services *connect.Server) { stintv1connect.RegisterClusterServiceHandler(services, deposed{}) }
	})
	c.Expect(c.Call("snapshot", schema.NoArgs{}), schema.Error, "may or may not")
	c.Expect(c.Call("listBackups", schema.NoArgs{}), schema.ErrorTransient, "does not lead")
}

func TestAChangeWhoseForwardingBrokeIsNotWorthARetry(t *testing.T) {
	t.Parallel()
	for method, code := range map[string]schema.ResponseCode{"addInstances": schema.Error, "getJobs": schema.ErrorTransient} {
		for _, protocol := range []schema.Protocol{schema.JSON, schema.Binary} {
			w := httptest.NewRecorder()
			InDoubt(w, httptest.NewRequest(http.MethodPost, Route, nil), auroratest.Encode(protocol, method, schema.NoArgs{}), io.ErrUnexpectedEOF)
			var reply schema.Reply
			message, err := protocol.Open(w.Body.Bytes())
			if err == nil {
				err = message.Read(&reply)
			}
			if err != nil || w.Code != http.StatusOK || message.Method != method || reply.Success.ResponseCode != code {
				t.Errorf("%s in %s got %d, %q (%v)", method, protocol, w.Code, w.Body, err)
			}
		}
	}
}

// deposed is a leader that loses its majority during a call.
type deposed struct {
	stintv1connect.UnimplementedClusterServiceHandler
}

func (deposed) TakeSnapshot(context.Context, *stintv1.TakeSnapshotRequest) (*stintv1.TakeSnapshotResponse, error) {
	return nil, replica.ErrUnknownOutcome
}

func (deposed) ListBackups(context.Context, *stintv1.ListBackupsRequest) (*stintv1.ListBackupsResponse, error) {
	return nil, replica.ErrNotLeader
}

// FuzzDecode holds that whatever is accepted survives both protocols, and that translating it does not panic.
func FuzzDecode(f *testing.F) {
	for _, call := range malformedCalls {
		if len(call.body) < 1000 {
			f.Add([]byte(call.body))
		}
	}
	for _, protocol := range protocols {
		f.Add(auroratest.Encode(protocol, "createJob", auroratest.Job(fullConfig(), 3)))
		f.Add(auroratest.Encode(protocol, "startJobUpdate", auroratest.Update(fullConfig(), 3)))
		f.Add(auroratest.Encode(protocol, "getTasksStatus", schema.QueryArgs{Query: schema.TaskQuery{JobKeys: []schema.JobKey{webKey}, InstanceIDs: []int32{1}}}))
	}
	h := &handler{methods: methods()}
	decode := func(call []byte) (method string, args any, err error) {
		protocol, _ := protocolOf(nil, call)
		protocol.Peek(call)
		message, err := protocol.Open(call)
		if err != nil {
			return "", nil, err
		}
		_, args, err = h.decode(message)
		return message.Method, args, err
	}
	f.Fuzz(func(t *testing.T, call []byte) {
		method, args, err := decode(call)
		if err != nil {
			return
		}
		for _, protocol := range protocols {
			if _, again, err := decode(auroratest.Encode(protocol, method, args)); err != nil || schema.Pack(again) != schema.Pack(args) {
				t.Fatalf("%s changed the call: %v", protocol, err)
			}
		}
		switch args := args.(type) {
		case *schema.DescriptionArgs:
			if spec, err := jobSpec(&args.Description); err == nil && check(spec) == nil && !schema.Equal(taskConfig(spec), args.Description.TaskConfig) {
				t.Fatal("the configuration does not read back")
			}
		case *schema.StartUpdateArgs:
			if spec, _, err := updateSpec(&args.Request); err == nil {
				_ = check(spec)
			}
		case *schema.QueryArgs:
			_, _ = newTaskQuery(&args.Query)
		}
	})
}
