package protocol

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/fxamacker/cbor/v2"
)

const socketName = "socket-2"

// decoding lets arguments and variables be any bytes, as they are to the kernel.
var decoding = sync.OnceValue(func() cbor.DecMode {
	mode, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
})

// Conn is a connection to the keeper's socket: one byte that may carry
// descriptors, and then a sequence of CBOR messages each way.
type Conn struct {
	*net.UnixConn
	decoder *cbor.Decoder
}

// Send writes one message.
func (c *Conn) Send(message any) error { return cbor.NewEncoder(c.UnixConn).Encode(message) }

// SendAll writes messages in few pieces, so that the reader is woken less often.
func SendAll[T any](c *Conn, messages []T) error {
	buffer := bufio.NewWriter(c.UnixConn)
	encoder := cbor.NewEncoder(buffer)
	for _, message := range messages {
		if err := encoder.Encode(message); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

// Receive reads one message.
func (c *Conn) Receive(message any) error {
	if c.decoder == nil {
		c.decoder = decoding().NewDecoder(c.UnixConn)
	}
	return c.decoder.Decode(message)
}

// atSocket calls use with an address for the socket that is short enough
// however long the directory's path is.
func (d Dir) atSocket(name string, use func(*net.UnixAddr) error) error {
	dir, err := os.Open(d.Keeper())
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + name})
}

// Listen replaces the socket, and returns it for a keeper to inherit. The
// caller must hold the keeper's lock.
func (d Dir) Listen() (socket *os.File, err error) {
	err = d.atSocket(socketName, func(address *net.UnixAddr) error {
		_ = os.Remove(address.Name)
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		listener.SetUnlinkOnClose(false)
		socket, err = listener.File()
		return err
	})
	return socket, err
}

// Dial connects to the keeper, and sends it the greeting and the files.
func (d Dir) Dial(hello Hello, files ...*os.File) (*Conn, error) {
	return d.dial(socketName, hello, files)
}

func (d Dir) dial(socket string, hello Hello, files []*os.File) (*Conn, error) {
	conn := &Conn{}
	if err := d.atSocket(socket, func(address *net.UnixAddr) (err error) {
		conn.UnixConn, err = net.DialUnix("unix", nil, address)
		return err
	}); err != nil {
		return nil, err
	}
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		rights = syscall.UnixRights(fds...)
	}
	hello.Version = Version
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	if err == nil {
		err = conn.Send(hello)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Greeting reads what Dial sent. The files are the caller's even after an error.
func (c *Conn) Greeting() (hello Hello, files []*os.File, err error) {
	const mostFiles, fdBytes = 3, 4
	control := make([]byte, syscall.CmsgSpace(mostFiles*fdBytes))
	n, controlBytes, _, _, err := c.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return hello, nil, err
	} else if n == 0 {
		return hello, nil, io.EOF
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:controlBytes])
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	err = c.Receive(&hello)
	return hello, files, err
}
