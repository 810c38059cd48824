package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/pki"
)

func TestOnlyAGoodTokenJoins(t *testing.T) {
	t.Parallel()
	all, other := startServers(t, 1), startServers(t, 1)
	s := all[0]
	revoked := all.token(t, pki.Node, time.Hour)
	all.change(t, func(_ testServer, e *engine.Engine) error { _, err := RevokeJoinTokens(e); return err })
	good, expired := all.token(t, pki.Node, time.Hour), all.token(t, pki.Node, time.Nanosecond)
	for _, c := range []struct{ name, token, want string }{
		{"n", "", "give STINT_JOIN_TOKEN and --join"},
		{"n", good[:len(good)-3], "not a whole join token"},
		{"n", expired, "expired or been revoked"},
		{"n", revoked, "expired or been revoked"},
		{"n", newJoinToken(pki.Node, s.authority.Pin()).String(), "expired or been revoked"},
		{"n", other.token(t, pki.Node, time.Hour), "not the one that the join token names"},
		{"../n", good, "may not start with"},
	} {
		_, err := s.joinNode(t, t.TempDir(), c.name, c.token)
		refused(t, err, c.want)
	}
	for token, want := range map[string]string{good: "not for a server", strings.Replace(good, ".node.", ".server.", 1): "expired or been revoked"} {
		_, err := tryServer(t, Joining{Name: "s1", Servers: []string{s.address()}, Token: token})
		refused(t, err, want)
	}
	_, err := s.joinNode(t, t.TempDir(), "n", good+"\r\n")
	check(t, err)
}

func TestATokenCannotTakeOverAName(t *testing.T) {
	t.Parallel()
	all := startServers(t, 1)
	s, dir, token := all[0], t.TempDir(), all.token(t, pki.Node, time.Hour)
	link, err := s.joinNode(t, dir, "n1", token)
	check(t, err)
	all.change(t, func(s testServer, e *engine.Engine) error { return s.ClaimNode(e, "local") })
	for _, name := range []string{"n1", "local"} {
		_, err = s.joinNode(t, t.TempDir(), name, token)
		refused(t, err, "another machine has joined as node "+name)
	}
	_, err = tryServer(t, Joining{Name: "s0", Servers: []string{s.address()}, Token: all.token(t, pki.Server, time.Hour)})
	refused(t, err, "another machine has joined as server s0")
	_, err = s.joinNode(t, dir, "n2", token)
	refused(t, err, "belongs to node n1")

	_, err = call(link.transport, "https://"+s.address()+"/node/n1", "")
	check(t, err)
	_, err = call(link.transport, "https://"+s.address()+"/node/local", "")
	refused(t, err, "only the agent that joined as")
	_, err = call(http.DefaultTransport, "http://"+s.address()+"/node/n1", "")
	refused(t, err, "only the agent that joined as")
}

func TestServersRoutesRefuseNodesAndStrangers(t *testing.T) {
	t.Parallel()
	all := startServers(t, 1)
	s := all[0]
	node, err := s.joinNode(t, t.TempDir(), "n1", all.token(t, pki.Node, time.Hour))
	check(t, err)
	stranger := newTransport(pki.PinnedTLS(s.authority.Pin()))
	defer stranger.CloseIdleConnections()
	for route, callers := range map[string][]*http.Transport{
		"Announce": {stranger, node.transport}, "ReportServer": {stranger, node.transport}, "GrantAdmin": {stranger, node.transport},
		"FindLeader": {stranger}, "RenewCertificate": {stranger, s.transport},
	} {
		for _, caller := range callers {
			_, err := call(caller, "https://"+s.address()+"/stint.v1.PeerService/"+route, "{}")
			refused(t, err, "only for the cluster's own daemons")
		}
	}
	for protocol, wrongKind := range map[string]*pki.Credentials{raftProtocol: node.credentials, sessionProtocol: s.credentials} {
		for _, config := range []*tls.Config{wrongKind.ClientTLS(), pki.PinnedTLS(s.authority.Pin())} {
			config.NextProtos = []string{protocol}
			conn, err := tls.Dial("tcp", s.address(), config)
			check(t, err)
			check(t, conn.SetDeadline(time.Now().Add(patience)))
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("a connection for %s was left open: %v", protocol, err)
			}
			conn.Close()
		}
	}
}

type remoteConn struct{ net.Conn }

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		if _, to := (&port{http: newInlet(nil)}).sort(remoteConn{server}); to != nil {
			t.Error("plain HTTP from another machine was let in")
		}
	}()
	_, err := io.WriteString(client, "GET / HTTP/1.1\r\n\r\n")
	check(t, err)
	if answer, _ := io.ReadAll(client); !strings.Contains(string(answer), "use https") {
		t.Errorf("got %q", answer)
	}
}

func TestARemovedNodeLosesAccessAtOnce(t *testing.T) {
	t.Parallel()
	all := startServers(t, 1)
	s, token := all[0], all.token(t, pki.Node, time.Hour)
	link, err := s.joinNode(t, t.TempDir(), "n1", token)
	check(t, err)
	_, stream := openStream(t, link.transport, "https://"+s.address()+"/node/n1")
	all.change(t, func(s testServer, e *engine.Engine) error { return s.RevokeNode(e, "n1") })
	if _, err := io.ReadAll(stream); err == nil {
		t.Error("its stream was not broken off")
	}
	eventually(t, func() error {
		if _, err := link.Leader(t.Context()); err == nil || !strings.Contains(err.Error(), "node n1 has been removed") {
			return errors.Join(errors.New("it was not told"), err)
		}
		return nil
	})
	_, err = s.joinNode(t, t.TempDir(), "n1", token)
	check(t, err)
}

func TestCertificatesRenewByThemselves(t *testing.T) {
	t.Parallel()
	all := startServers(t, 1)
	s, dir := all[0], t.TempDir()
	link, err := s.joinNode(t, dir, "n1", all.token(t, pki.Node, time.Hour))
	check(t, err)
	backdate := func(credentials *pki.Credentials, by time.Duration) {
		id := credentials.Identity()
		chain, err := s.authority.Issue(id.Kind, id.Name, credentials.PublicKey(), nil, time.Now().Add(-by))
		check(t, err)
		check(t, credentials.Install(chain))
	}
	backdate(link.credentials, pki.Lifetime/2)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go link.Maintain(ctx)
	eventually(t, func() error {
		if time.Now().After(link.credentials.RenewAt()) {
			return errors.New("it was not renewed")
		}
		return nil
	})

	// Both were switched off for longer than a certificate lasts.
	backdate(link.credentials, 2*pki.Lifetime)
	backdate(s.credentials, 2*pki.Lifetime)
	check(t, s.close())
	s = startServer(t, Joining{Dir: s.config.Dir})
	_, err = s.joinNode(t, dir, "", "")
	refused(t, err, "certificate expired")
	link, err = s.joinNode(t, dir, "", servers{s}.token(t, pki.Node, time.Hour))
	check(t, err)
	_, err = call(link.transport, "https://"+s.address()+"/node/n1", "")
	check(t, err)
}

func TestNoKeyOrTokenEntersTheState(t *testing.T) {
	t.Parallel()
	all := startServers(t, 2)
	token, err := parseJoinToken(all.token(t, pki.Node, time.Hour), pki.Node)
	check(t, err)
	s := all.leader(t)
	for record := range s.replica.View().Image().Records {
		for _, secret := range []string{token.secret, string(s.authority.ClusterKey()), "PRIVATE KEY"} {
			if strings.Contains(record.Name+string(record.Value), secret) {
				t.Errorf("record %s/%s holds a secret", record.Kind, record.Name)
			}
		}
	}
	if string(all[0].authority.ClusterKey()) != string(all[1].authority.ClusterKey()) {
		t.Error("the servers have different cluster keys")
	}
}
