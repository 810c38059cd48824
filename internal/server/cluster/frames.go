package cluster

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"
)

const (
	// MaxMessage bounds one message between an agent and a server.
	MaxMessage = 16 << 20
	// A frame is code u8 | size u32 | content. With code 0 the content is a
	// message; with any other it is the text of the error that ends the stream.
	frameHeader = 5
	// writeTimeout gives up on a peer that has stopped reading.
	writeTimeout = time.Minute
	// mostPooled is the largest buffer that is kept for another frame.
	mostPooled = 64 << 10
)

// frameBuffers spares the many idle connections a buffer each.
var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

func recycle(buffer *[]byte) {
	if cap(*buffer) <= mostPooled {
		frameBuffers.Put(buffer)
	}
}

// frames is either end of a stream of protobuf messages that has a connection
// to itself. One goroutine may send while another receives.
type frames struct {
	conn *tls.Conn
	// most bounds the frames that it receives.
	most   uint32
	header [frameHeader]byte
}

func (f *frames) Send(message any) (err error) {
	buffer := frameBuffers.Get().(*[]byte)
	defer recycle(buffer)
	*buffer = append((*buffer)[:0], make([]byte, frameHeader)...)
	if *buffer, err = (proto.MarshalOptions{}).MarshalAppend(*buffer, message.(proto.Message)); err != nil {
		return err
	}
	return f.write(*buffer)
}

// end tells the other side why the stream is over, if it still listens.
func (f *frames) end(cause error) {
	if cause != nil {
		_ = f.write(append([]byte{byte(connect.CodeOf(cause)), frameHeader - 1: 0}, messageOf(cause)...))
	}
}

func (f *frames) write(frame []byte) error {
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-frameHeader))
	if err := f.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	_, err := f.conn.Write(frame)
	return err
}

func (f *frames) Receive(message any) error {
	if _, err := io.ReadFull(f.conn, f.header[:]); err != nil {
		return lost(err)
	}
	code, size := connect.Code(f.header[0]), binary.BigEndian.Uint32(f.header[1:])
	if size > f.most {
		return connect.Errorf(connect.CodeResourceExhausted, "a message of %d bytes is over the limit of %d", size, f.most)
	}
	buffer := frameBuffers.Get().(*[]byte)
	defer recycle(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(size))[:size]
	if _, err := io.ReadFull(f.conn, *buffer); err != nil {
		return lost(err)
	}
	if code != 0 {
		return connect.NewError(code, string(*buffer))
	}
	return proto.Unmarshal(*buffer, message.(proto.Message))
}

func lost(err error) error { return fmt.Errorf("the connection was lost: %w", err) }

// Close does not wait to say goodbye in TLS: a frame that is cut short shows by its size.
func (f *frames) Close() error { return f.conn.NetConn().Close() }

func (*frames) SendHeaders() error { return nil }

func (f *frames) CloseSend() error { return f.conn.CloseWrite() }
