package apiserver

import (
	"context"
	"io"
	"net/http"

	"connectrpc.com/connect/v2"
)

// What a request is taken to hold in memory.
const (
	heldPerByte  = 4   // as it came, decoded, and as documents and commands
	heldPerValue = 200 // an empty message, which is two bytes sent
	// freeMemory is not counted, so that large requests never keep small ones out.
	freeMemory = 256 << 10
)

// intake is a request's body, and its claim on Limits.RequestMemory. A request
// that finds no room is refused: one that waited with its body unread would
// stall the others on its HTTP/2 connection, even those that it waits for.
type intake struct {
	io.ReadCloser
	throttle   *throttle
	compressed bool

	read, claimed int64
	refused       bool
}

type intakeKey struct{}

// withIntake returns a copy of a request whose memory the gate can count.
func (s *Server) withIntake(ctx context.Context, r *http.Request) *http.Request {
	in := &intake{ReadCloser: r.Body, throttle: &s.throttle}
	for _, name := range []string{"Content-Encoding", "Connect-Content-Encoding", "Grpc-Encoding"} {
		in.compressed = in.compressed || len(r.Header[name]) > 0 && r.Header[name][0] != "identity"
	}
	in.compressed = in.compressed || r.URL.RawQuery != "" && r.URL.Query().Has("compression")
	r = r.WithContext(context.WithValue(ctx, intakeKey{}, in))
	r.Body = in
	return r
}

// intakeFrom returns nil for a caller in this process, which bounds its own requests.
func intakeFrom(ctx context.Context) *intake {
	in, _ := ctx.Value(intakeKey{}).(*intake)
	return in
}

var errNoRoom = connect.NewError(connect.CodeResourceExhausted, "the server is taking in too many large requests; try again shortly")

// hold changes the claim to that of a request which takes this much memory.
func (in *intake) hold(memory int64) error {
	if in == nil {
		return nil
	}
	more := max(memory-freeMemory, 0) - in.claimed
	if more != 0 && !in.throttle.claim(more) {
		in.refused = true
		return errNoRoom
	}
	in.claimed += more
	return nil
}

func (in *intake) Read(p []byte) (int, error) {
	n, err := in.ReadCloser.Read(p)
	if in.read += int64(n); in.read*heldPerByte > in.claimed+freeMemory {
		if err := in.hold(in.read * heldPerByte); err != nil {
			return 0, err
		}
	}
	return n, err
}

// receive reads one request. Its claim stands until the call ends, unless that
// is a stream, which may last.
func (c *call) receive(request any) (err error) {
	in := c.intake
	if in == nil {
		return c.ServerStream.Receive(request)
	}
	if in.read = 0; in.compressed && c.admit != nil {
		// Until the codec sees its size, it may be of the largest.
		err = in.hold(2 * int64(maxBytesOf(c.spec.Procedure)))
	}
	if err == nil {
		err = c.ServerStream.Receive(request)
	}
	if c.spec.StreamType != connect.StreamTypeUnary {
		_ = in.hold(0)
	}
	if in.refused {
		return errNoRoom // in place of Connect's account of it
	}
	return err
}
