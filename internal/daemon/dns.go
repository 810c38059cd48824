package daemon

import (
	"fmt"
	"net"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/discovery"
)

const defaultDNSPort = "7453"

func (s *Server) serveDNS() error {
	if s.config.DNS == "" {
		return nil
	}
	host, port, err := splitAddress("--dns", s.config.DNS, defaultDNSPort)
	if err != nil {
		return err
	}
	if s.dns, err = discovery.ListenDNS(net.JoinHostPort(host, port), s.believedView, s.serverHosts); err != nil {
		return fmt.Errorf("%w; choose another address with --dns", err)
	}
	return nil
}

func (s *Server) serverHosts() []string {
	hosts := s.cluster.Replica().Status().Addresses()
	for i, address := range hosts {
		hosts[i], _, _ = net.SplitHostPort(address)
	}
	return hosts
}

// believedView is nil until the server has been in touch with a leader. From then
// on it answers even without one, since tasks run on; but not from a state that
// is stuck or cut off while the cluster goes on.
func (s *Server) believedView() *state.State {
	select {
	case <-s.cluster.Ready():
		if r := s.cluster.Replica(); r.Stuck() == nil && !s.cluster.CutOff() {
			return r.View()
		}
	default:
	}
	return nil
}

// DNSAddress returns the host and port of the name server, or "" if there is none.
func (s *Server) DNSAddress() string {
	if s.dns == nil {
		return ""
	}
	return s.dns.Address()
}

func (s *Server) closeDNS() error {
	if s.dns == nil {
		return nil
	}
	return s.dns.Close()
}

// devDNSAddress keeps a dev cluster's names on this machine.
func devDNSAddress(address string) (string, error) {
	if address == "" {
		return "", nil
	}
	host, port, err := splitAddress("--dns", address, defaultDNSPort)
	switch {
	case err != nil:
		return "", err
	case host == "" || strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	case !net.ParseIP(host).IsLoopback():
		return "", fmt.Errorf("--dns %s is not on loopback; use 127.0.0.1, or `stint server` for other machines", address)
	}
	return net.JoinHostPort(host, port), nil
}
