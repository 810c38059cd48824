package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/pki"
)

const (
	// raftProtocol is the ALPN name under which servers replicate.
	raftProtocol = "stint-raft/1"
	// tlsHandshakeRecord is the first byte of TLS, and of no HTTP request.
	tlsHandshakeRecord = 0x16
	handshakeTimeout   = 10 * time.Second

	plainRefusal = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n" +
		"stint serves plain HTTP on loopback only; use https\n"
)

// port shares one listener between Raft, agents' sessions, HTTPS, and plain HTTP from loopback.
type port struct {
	listener    net.Listener
	credentials *pki.Credentials
	tls         *tls.Config
	// admitServer says whether a certified server may still replicate.
	admitServer func(pki.Identity) bool

	http, raft, sessions *inlet
}

func newPort(listener net.Listener, advertised string, credentials *pki.Credentials, admitServer func(pki.Identity) bool) *port {
	config, turns := credentials.ServerTLS(raftProtocol, sessionProtocol, "h2", "http/1.1"), newHandshakes()
	configure := config.GetConfigForClient
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, sessionProtocol) {
			if err := hello.Conn.(*rationed).begin(turns); err != nil {
				return nil, err
			}
		}
		return configure(hello)
	}
	return &port{
		listener:    listener,
		credentials: credentials,
		tls:         config,
		admitServer: admitServer,
		http:        newInlet(listener.Addr()),
		raft:        newInlet(address(advertised)),
		sessions:    newInlet(listener.Addr()),
	}
}

// serve sorts connections until the listener is closed.
func (p *port) serve() {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go func() {
			_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
			if sorted, to := p.sort(conn); to == nil || conn.SetDeadline(time.Time{}) != nil || !to.offer(sorted) {
				conn.Close()
			}
		}()
	}
}

func (p *port) sort(raw net.Conn) (net.Conn, *inlet) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil
	}
	conn := &peeked{raw, first}
	if first[0] != tlsHandshakeRecord {
		if remote, ok := raw.RemoteAddr().(*net.TCPAddr); ok && remote.IP.IsLoopback() {
			return conn, p.http
		}
		// Closing with the request unread would reset the connection, and lose the answer.
		_, _ = conn.Conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, plainRefusal)
		return nil, nil
	}
	return p.sortSecure(&rationed{Conn: conn})
}

func (p *port) sortSecure(conn *rationed) (net.Conn, *inlet) {
	secure := tls.Server(conn, p.tls)
	err := secure.Handshake()
	if conn.finish(); err != nil {
		return nil, nil
	}
	state := secure.ConnectionState()
	peer, _ := pki.PeerOf(&state)
	switch state.NegotiatedProtocol {
	case raftProtocol:
		if peer.Kind == pki.Server && p.admitServer(peer) {
			return secure, p.raft
		}
	case sessionProtocol:
		if peer.Kind == pki.Node {
			return secure, p.sessions
		}
	default:
		return secure, p.http
	}
	return nil, nil
}

// raftNetwork is the port as a replica.Network.
type raftNetwork struct {
	*inlet
	port *port
}

func (n raftNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	config := n.port.credentials.ClientTLS(raftProtocol)
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if peer, ok := pki.PeerOf(&state); !ok || !n.port.admitServer(peer) {
			return errors.New("the server at that address has been removed from the cluster")
		}
		return nil
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
}

// peeked is a connection whose first bytes have been read already.
type peeked struct {
	net.Conn
	unread []byte
}

func (c *peeked) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// inlet is a listener whose connections are handed to it.
type inlet struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func newInlet(address net.Addr) *inlet {
	return &inlet{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (i *inlet) offer(conn net.Conn) bool {
	select {
	case i.conns <- conn:
		return true
	case <-i.closed:
		return false
	}
}

func (i *inlet) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.closed:
		return nil, net.ErrClosed
	}
}

func (i *inlet) Close() error {
	i.closing.Do(func() { close(i.closed) })
	return nil
}

func (i *inlet) Addr() net.Addr { return i.address }

// address is a host and port that may need resolving.
type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }
