package discovery

import (
	"errors"
	"net"
	"sync"
	"syscall"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"

	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// maxDatagram is the largest response over UDP: one that no path fragments.
	maxDatagram = 1232
	// maxConnections keeps callers, who show no token, from taking every file descriptor.
	maxConnections = 256
)

// DNS is the name server of the Zone. It never recurses.
type DNS struct {
	view     func() *state.State
	zone     zone
	address  string
	udp, tcp *dns.Server
	workers  sync.WaitGroup
}

// ListenDNS serves UDP and TCP on one address; port 0 picks one. view returns
// nil while the state is not yet to be believed, and servers the cluster's
// servers' hosts.
func ListenDNS(address string, view func() *state.State, servers func() []string) (*DNS, error) {
	listener, packets, err := listenBoth(address)
	if err != nil {
		return nil, err
	}
	d := &DNS{view: view, zone: zone{servers: servers}, address: listener.Addr().String()}
	handler := dns.HandlerFunc(d.serve)
	d.udp = &dns.Server{PacketConn: packets, Handler: handler, UDPSize: maxDatagram}
	d.tcp = &dns.Server{Listener: netutil.LimitListener(listener, maxConnections), Handler: handler}
	if err := errors.Join(d.start(d.udp), d.start(d.tcp)); err != nil {
		return nil, errors.Join(err, d.Close(), listener.Close(), packets.Close())
	}
	return d, nil
}

func listenBoth(address string) (net.Listener, net.PacketConn, error) {
	_, port, _ := net.SplitHostPort(address)
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, nil, err
		}
		packets, err := net.ListenPacket("udp", listener.Addr().String())
		if err == nil {
			return listener, packets, nil
		}
		_ = listener.Close()
		// A port that is free for TCP may be taken for UDP.
		if port != "0" || attempt == 10 || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

// start returns once the server can be shut down.
func (d *DNS) start(server *dns.Server) error {
	started := make(chan error, 2)
	server.NotifyStartedFunc = func() { started <- nil }
	d.workers.Go(func() { started <- server.ActivateAndServe() })
	return <-started
}

// Address returns the host and port that it listens on.
func (d *DNS) Address() string { return d.address }

// Close stops the server.
func (d *DNS) Close() error {
	defer d.workers.Wait()
	return errors.Join(d.udp.Shutdown(), d.tcp.Shutdown())
}

func (d *DNS) serve(w dns.ResponseWriter, request *dns.Msg) {
	response, size := d.respond(request), dns.MinMsgSize
	if options := request.IsEdns0(); options != nil {
		size = min(int(options.UDPSize()), maxDatagram)
		response.SetEdns0(maxDatagram, false)
	}
	if w.LocalAddr().Network() == "tcp" {
		size = dns.MaxMsgSize
	}
	answers := len(response.Answer)
	response.Truncate(size)
	// Addresses beside the answer are a courtesy, and no reason to ask again.
	response.Truncated = len(response.Answer) < answers
	_ = w.WriteMsg(response) // a caller that has gone will ask again
}

func (d *DNS) respond(request *dns.Msg) *dns.Msg {
	response := new(dns.Msg).SetReply(request)
	view, options := d.view(), request.IsEdns0()
	switch {
	case len(request.Question) != 1:
		response.Rcode = dns.RcodeFormatError
	case request.Opcode != dns.OpcodeQuery:
		response.Rcode = dns.RcodeNotImplemented
	case options != nil && options.Version() != 0:
		response.Rcode = dns.RcodeBadVers
	case !inZone(request.Question[0]):
		response.Rcode = dns.RcodeRefused
	case view == nil:
		response.Rcode = dns.RcodeServerFailure
	default:
		found := d.zone.lookUp(view, request.Question[0])
		response.Authoritative, response.Answer, response.Extra = true, found.answer, found.extra
		if len(found.answer) == 0 {
			response.Ns = []dns.RR{d.zone.startOfAuthority(view)}
		} else if request.Question[0].Qtype != dns.TypeNS {
			response.Ns = d.zone.nameServers().answer
		}
		if !found.exists {
			response.Rcode = dns.RcodeNameError
		}
	}
	return response
}

func inZone(q dns.Question) bool {
	return q.Qclass == dns.ClassINET && q.Qtype != dns.TypeAXFR && q.Qtype != dns.TypeIXFR && dns.IsSubDomain(Zone, q.Name)
}
