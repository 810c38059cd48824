// Package aurora serves Apache Aurora's Thrift API as a translation onto Stint's.
//
// It keeps no state: what a client expects to read back, and Stint has no field
// for, travels in the annotations of the job or the update. A field that cannot
// be honoured is refused by name, and a zero or empty one counts as not set.
package aurora

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// Route is where Aurora's clients call.
const Route = "/api"

const (
	maxRequestBytes  = 2 << 20
	maxBytesInFlight = 16 << 20
	// maxDiscardedBytes of a refused request are still taken, as most clients listen only once they have sent all.
	maxDiscardedBytes = 64 << 20
	// headerBytes holds the header of a call to any method.
	headerBytes = 128
)

type handler struct {
	api     *gateway.API
	intake  *gateway.Intake
	methods map[string]method
	// longLists holds a slot for each answer that gathers more than one page.
	longLists chan struct{}
}

// New returns the handler of Route.
func New(api *gateway.API) http.Handler {
	return &handler{api, gateway.NewIntake(maxRequestBytes, maxBytesInFlight), methods(), make(chan struct{}, maxLongLists)}
}

// call is one request on its way through the API.
type call struct {
	*gateway.API
	ctx   context.Context
	admin bool
	// details go into the response, whatever its code.
	details   []string
	longLists chan struct{}
	// long is set once the call has a slot among longLists.
	long bool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{API: h.api, ctx: gateway.Begin(w, r), longLists: h.longLists}
	defer c.leaveLongLists()
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "this is Aurora's Thrift API; POST a call to it", http.StatusMethodNotAllowed)
		return
	}
	// The header is read ahead, since even a refusal must repeat it for the client to accept it.
	body := bufio.NewReaderSize(r.Body, headerBytes)
	start, _ := body.Peek(headerBytes)
	protocol, known := protocolOf(r.Header.Values("Content-Type"), start)
	if !known {
		http.Error(w, fmt.Sprintf("send the call as %s, for Thrift's JSON protocol, or as %s", schema.JSON, schema.Binary), http.StatusUnsupportedMediaType)
		return
	}
	start = append(make([]byte, 0, headerBytes), start...)
	unread := *r
	unread.Body = io.NopCloser(body)

	header, result, err := h.serve(c, w, &unread, protocol)
	if header.Method == "" {
		header = protocol.Peek(start)
		_, _ = io.CopyN(io.Discard, body, maxDiscardedBytes)
	}
	var reply any = schema.Reply{Success: c.response(result, err)}
	header.Type = thrift.REPLY
	if exception, ok := errors.AsType[thrift.TApplicationException](err); ok {
		header.Type, reply = thrift.EXCEPTION, exception
	}
	send(w, protocol, header, reply)
}

// InDoubt answers a call that was passed on to the leader and may have been carried
// out there. Aurora's clients would repeat it after a failure of HTTP.
func InDoubt(w http.ResponseWriter, r *http.Request, start []byte, cause error) {
	protocol, _ := protocolOf(r.Header.Values("Content-Type"), start)
	header := protocol.Peek(start)
	response := &schema.Response{
		ResponseCode: schema.Error, ServerInfo: &schema.ServerInfo{ClusterName: "stint"},
		Details: []schema.ResponseDetail{{Message: wire.Text(cause.Error())}},
	}
	if header.Type = thrift.REPLY; strings.HasPrefix(header.Method, "get") {
		response.ResponseCode = schema.ErrorTransient
	}
	send(w, protocol, header, schema.Reply{Success: response})
}

func send(w http.ResponseWriter, protocol schema.Protocol, header schema.Header, reply any) {
	header.Method = fmt.Sprintf("%.100s", wire.Text(header.Method))
	w.Header().Set("Content-Type", string(protocol))
	_ = protocol.Send(header, reply, func(chunk []byte) error { return gateway.Write(w, chunk) })
}

// protocolOf also looks at the body, as Thrift's HTTP clients say x-thrift whatever they send.
func protocolOf(contentTypes []string, start []byte) (protocol schema.Protocol, known bool) {
	const binaryMark = 0x80
	stated := strings.ToLower(strings.Join(contentTypes, ","))
	known = stated == "" || strings.Contains(stated, "x-thrift") || strings.Contains(stated, "json")
	if strings.Contains(stated, string(schema.Binary)) || known && len(start) > 0 && start[0] == binaryMark {
		return schema.Binary, true
	}
	return schema.JSON, known
}

// serve returns an empty header if it did not get as far as reading one.
func (h *handler) serve(c *call, w http.ResponseWriter, r *http.Request, protocol schema.Protocol) (schema.Header, *schema.Result, error) {
	identity, err := c.Authenticate(c.ctx)
	if err != nil {
		return schema.Header{}, nil, err
	}
	c.admin = identity.GetAdmin()
	body, release, err := h.intake.Read(w, r)
	if err != nil {
		return schema.Header{}, nil, err
	}
	defer release()
	message, err := protocol.Open(body)
	if err != nil {
		return schema.Header{}, nil, malformed(err)
	}
	m, args, err := h.decode(message)
	if err != nil {
		return message.Header, nil, err
	}
	result, err := m.run(c, args)
	return message.Header, result, err
}

func (h *handler) decode(message *schema.Message) (m method, args any, err error) {
	m, known := h.methods[message.Method]
	switch {
	case message.Type != thrift.CALL:
		return m, nil, thrift.NewTApplicationException(thrift.INVALID_MESSAGE_TYPE_EXCEPTION, fmt.Sprintf("the message has type %d; send a call, which has type 1", message.Type))
	case !known:
		return m, nil, thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, fmt.Sprintf("Aurora's API has no method %.60q", message.Method))
	}
	args = m.newArgs()
	if err = message.Read(args); err == nil {
		return m, args, nil
	} else if wrong, ok := errors.AsType[*schema.Mismatch](err); ok {
		return m, nil, invalid("%v", wrong)
	}
	return m, nil, malformed(err)
}

func malformed(cause error) error {
	return thrift.NewTApplicationException(thrift.PROTOCOL_ERROR, fmt.Sprintf("the request is not a Thrift message: %.200s", wire.Text(cause.Error())))
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

// updating is the refusal of a change to a job that has an active update.
type updating struct{ job string }

func (u updating) Error() string {
	return fmt.Sprintf("job %s has an active update; wait for it to end, or abort it", u.job)
}

func (c *call) response(result *schema.Result, err error) *schema.Response {
	response := &schema.Response{ResponseCode: codeOf(err), ServerInfo: &schema.ServerInfo{ClusterName: "stint"}, Result: result}
	if connect.CodeOf(err) == connect.CodeUnauthenticated {
		c.details = append(c.details, "give a Stint token as the password of Basic authentication")
	}
	// Aurora's clients repeat a call that gets ERROR_TRANSIENT, and Thrift has no request id.
	if response.ResponseCode == schema.ErrorTransient && gateway.MayHaveChanged(c.ctx) {
		response.ResponseCode = schema.Error
		c.details = append(c.details, "the change may have been made; look before you repeat it")
	}
	if err != nil {
		response.Details = []schema.ResponseDetail{{Message: wire.Text(wire.ToError(err).Error())}}
	}
	for _, detail := range c.details {
		response.Details = append(response.Details, schema.ResponseDetail{Message: detail})
	}
	return response
}

func codeOf(err error) schema.ResponseCode {
	if err == nil {
		return schema.OK
	}
	// Of the calls that exhaust something, only those that came too fast are no refusals.
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	_, duringUpdate := errors.AsType[updating](err)
	switch code := connect.CodeOf(err); {
	case duringUpdate:
		return schema.JobUpdatingError
	case code == connect.CodeUnauthenticated, code == connect.CodePermissionDenied, isRefusal && refused.Code == refusal.Denied:
		return schema.AuthFailed
	case isRefusal, errors.Is(err, gateway.ErrTooLarge):
		return schema.InvalidRequest
	case code == connect.CodeUnavailable, code == connect.CodeResourceExhausted, errors.Is(err, gateway.ErrBusy), errors.Is(err, gateway.ErrTooSlow):
		return schema.ErrorTransient
	}
	return schema.Error
}

func notFound(err error) bool { return connect.CodeOf(err) == connect.CodeNotFound }
