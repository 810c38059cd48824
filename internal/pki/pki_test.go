package pki

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func certify(t *testing.T, authority *Authority, kind Kind, issued time.Time) *Credentials {
	dir := t.TempDir()
	c := must(OpenCredentials(dir))
	if err := c.Install(must(authority.Issue(kind, "a", c.PublicKey(), nil, issued))); err != nil {
		t.Fatal(err)
	}
	return must(OpenCredentials(dir))
}

// handshake returns whom the server took the client for.
func handshake(server, client *tls.Config) (Identity, error) {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	dialled := make(chan error)
	go func() {
		conn, err := tls.Dial("tcp", listener.Addr().String(), client)
		if err == nil {
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
		dialled <- err
	}()
	conn := must[net.Conn](listener.Accept()).(*tls.Conn)
	err := conn.Handshake()
	state := conn.ConnectionState()
	conn.Close()
	peer, _ := PeerOf(&state)
	return peer, errors.Join(err, <-dialled)
}

func TestOnlyTheClustersOwnCertificatesPass(t *testing.T) {
	now := time.Now()
	ours, theirs := must(ParseAuthority(must(must(NewAuthority(now)).Marshal()))), must(NewAuthority(now))
	server, node := certify(t, ours, Server, now), certify(t, ours, Node, now)
	if peer, err := handshake(server.ServerTLS(), node.ClientTLS()); err != nil || peer != (Identity{Node, "a", Fingerprint(node.PublicKey())}) {
		t.Errorf("got %+v, %v", peer, err)
	}
	if peer, err := handshake(server.ServerTLS(), PinnedTLS(ours.Pin())); err != nil || peer != (Identity{}) {
		t.Errorf("got %+v, %v", peer, err)
	}

	foreign := certify(t, theirs, Node, now).ClientTLS()
	foreign.RootCAs = node.ClientTLS().RootCAs
	// Another cluster's server that shows our authority's certificate beside its own.
	borrowed := certify(t, theirs, Server, now).current.Load().certificate
	borrowed.Certificate[1] = ours.certificate.Raw
	for name, configs := range map[string][2]*tls.Config{
		"a foreign node":         {server.ServerTLS(), foreign},
		"an expired node":        {server.ServerTLS(), certify(t, ours, Node, now.Add(-2*Lifetime)).ClientTLS()},
		"a foreign server":       {certify(t, theirs, Server, now).ServerTLS(), node.ClientTLS()},
		"a node as a server":     {node.ServerTLS(), server.ClientTLS()},
		"a node as a pinned one": {node.ServerTLS(), PinnedTLS(ours.Pin())},
		"a borrowed authority":   {{Certificates: []tls.Certificate{borrowed}}, PinnedTLS(ours.Pin())},
	} {
		if _, err := handshake(configs[0], configs[1]); err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestACertificateForAnotherKeyIsNotInstalled(t *testing.T) {
	authority := must(NewAuthority(time.Now()))
	c, other := must(OpenCredentials(t.TempDir())), must(OpenCredentials(t.TempDir()))
	if err := c.Install(must(authority.Issue(Node, "a", other.PublicKey(), nil, time.Now()))); err == nil || c.Certified() {
		t.Error("it was installed")
	}
}
