package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// answeredByLeader waits until a request to any of the servers reaches their leader.
func (all servers) answeredByLeader(t *testing.T) {
	t.Helper()
	for _, s := range all {
		all.onLeader(t, func(leader testServer) error {
			answer, err := call(http.DefaultTransport, "http://"+s.address()+"/echo", "hello")
			if err == nil && (!strings.HasPrefix(answer, leader.Name()+" ") || !strings.HasSuffix(answer, "\nhello")) {
				return fmt.Errorf("%s answered %q", s.Name(), answer)
			}
			return err
		})
	}
}

func TestAnyServerTakesAnyRequestThroughFailover(t *testing.T) {
	t.Parallel()
	all := startServers(t, 3)
	all.answeredByLeader(t)
	first := all.leader(t)
	node, err := first.joinNode(t, t.TempDir(), "n1", all.token(t, pki.Node, time.Hour))
	check(t, err)

	send, receive := openStream(t, node.transport, "https://"+all.without(first)[0].address()+"/echo")
	lines := bufio.NewScanner(receive)
	lines.Scan()
	for _, line := range []string{"one", "two"} {
		if fmt.Fprintln(send, line); !lines.Scan() || lines.Text() != line {
			t.Fatalf("a stream through a follower gave %q, %v", lines.Text(), lines.Err())
		}
	}

	check(t, first.close())
	_, _ = io.ReadAll(receive) // returns once the stream has ended
	rest := all.without(first)
	rest.answeredByLeader(t)
	eventually(t, func() error {
		_, err := node.Leader(t.Context()) // it was given only the first's address
		return err
	})

	check(t, rest[0].close())
	eventually(t, func() error {
		if _, err := call(http.DefaultTransport, "http://"+rest[1].address()+"/echo", "x"); err == nil || !strings.Contains(err.Error(), "quorum of 2 of its 3 servers") {
			return errors.Join(errors.New("no clear refusal"), err)
		}
		return nil
	})
}

func TestAServerWithoutALeaderIsCutOffUnlessTheNodesHaveNoneEither(t *testing.T) {
	t.Parallel()
	all := startServers(t, 2)
	leader := all.leader(t)
	node, err := leader.joinNode(t, t.TempDir(), "n1", all.token(t, pki.Node, time.Hour))
	check(t, err)
	_, err = node.Leader(t.Context()) // it learns of both
	check(t, err)
	left := all.without(leader)[0]
	if left.CutOff() || leader.CutOff() {
		t.Error("a server of a working cluster is cut off")
	}
	check(t, leader.close())
	left.sought.Store(nil)
	eventually(t, func() error {
		if !left.CutOff() {
			return errors.New("it is not cut off")
		}
		return nil
	})
	eventually(t, func() error {
		if _, err := node.Leader(t.Context()); left.CutOff() {
			return errors.Join(errors.New("it is cut off, though a node asks it"), err)
		}
		return nil
	})
}

func TestAFollowerCutsOffABodyThatStalls(t *testing.T) {
	t.Parallel()
	all := startServers(t, 2)
	follower := all.without(all.leader(t))[0]
	front := httptest.NewServer(limitBodyTime(50*time.Millisecond, follower.OnLeader(http.NotFoundHandler())))
	defer front.Close()
	conn, err := net.Dial("tcp", front.Listener.Addr().String())
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprint(conn, "POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
	_, err = io.ReadAll(conn)
	check(t, err)
}

func TestAClientCannotPassForAForwardingServer(t *testing.T) {
	t.Parallel()
	request, err := http.NewRequest(http.MethodGet, "http://"+startServers(t, 1)[0].address()+"/echo", nil)
	check(t, err)
	request.Header.Set(forwardedFor, "somebody-else")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); !strings.HasPrefix(string(answer), "s0 127.0.0.1:") {
		t.Errorf("got %q", answer)
	}
}

func TestAServerComesBackAtANewAddress(t *testing.T) {
	t.Parallel()
	all := startServers(t, 3)
	check(t, all[0].close())
	all[0] = startServer(t, Joining{Dir: all[0].config.Dir})
	all.onLeader(t, func(leader testServer) error {
		survey := leader.Survey(t.Context(), true)
		for i, server := range survey {
			if hash := server.GetReport().GetStateHash(); !server.Voter || server.Address != all[i].address() || hash == "" || hash != survey[0].GetReport().GetStateHash() {
				return fmt.Errorf("got %v", survey)
			}
		}
		return nil
	})
}

func TestARestartedServerIsReadyOnlyOnceItHasCaughtUp(t *testing.T) {
	t.Parallel()
	all := startServers(t, 3)
	follower := all.without(all.leader(t))[0]
	check(t, follower.close())
	rest := all.without(follower)
	for i := range 8 { // enough that the leader's word comes before the log does
		rest.change(t, func(_ testServer, e *engine.Engine) error {
			return e.Do(put("ballast", fmt.Sprint(i), strings.Repeat("x", 1<<20)))
		})
	}
	committed := rest.leader(t).replica.View().Version()
	if got := startServer(t, Joining{Dir: follower.config.Dir}).replica.View().Version(); got < committed {
		t.Errorf("it is ready at version %d of %d", got, committed)
	}
}

func TestRemovingServers(t *testing.T) {
	t.Parallel()
	all := startServers(t, 3)
	gone := all.leader(t)
	all.onLeader(t, func(s testServer) error { return s.remove(t.Context(), gone.Name()) })
	<-gone.Done()
	refused(t, gone.close(), "has been removed")
	_, err := GrantAdmin(t.Context(), gone.config.Dir, "eve", "secret")
	refused(t, err, "has been removed")

	all = all.without(gone)
	all = append(all, startServer(t, Joining{Name: gone.Name(), Servers: []string{all[0].address()}, Token: all.token(t, pki.Server, time.Hour)}))
	others := all.without(all.leader(t))
	down, up := others[0], others[1]
	check(t, down.close())
	expectRefusal := func(name, want string) {
		all.onLeader(t, func(s testServer) error {
			err := s.remove(t.Context(), name)
			if !errors.Is(err, replica.ErrNotLeader) {
				refused(t, err, want)
				return nil
			}
			return err
		})
	}
	expectRefusal(up.Name(), "only 1 of 2 servers would be up")
	expectRefusal("nobody", "there is no server")
	for _, s := range others {
		all.onLeader(t, func(leader testServer) error { return leader.remove(t.Context(), s.Name()) })
	}
	expectRefusal(all.leader(t).Name(), "only server")
}

func TestAServerVotesForOneThatJoinedWhileItWasDown(t *testing.T) {
	t.Parallel()
	all := startServers(t, 3)
	first := all.leader(t)
	away, leaving := all.without(first)[0], all.without(first)[1]
	check(t, away.close())
	up := all.without(away)
	late := startServer(t, Joining{Name: "late", Servers: []string{first.address()}, Token: up.token(t, pki.Server, time.Hour)})
	// Two of the three that stay are up.
	append(up, late).onLeader(t, func(s testServer) error { return s.remove(t.Context(), leaving.Name()) })
	_ = leaving.close() // it may have noticed its removal
	check(t, first.replica.Close())
	back := startServerAt(t, away.address(), Joining{Dir: away.config.Dir})
	servers{back, late}.answeredByLeader(t)
}

func TestAServerThatLostItsLogDoesNotStartEmpty(t *testing.T) {
	t.Parallel()
	s := startServers(t, 1)[0]
	check(t, s.close())
	check(t, os.RemoveAll(filepath.Join(s.config.Dir, ReplicaDir)))
	_, err := tryServer(t, Joining{Dir: s.config.Dir})
	refused(t, err, "is missing")
}

func TestAnOlderServerIsRefusedOnceANewerOneLeads(t *testing.T) {
	t.Parallel()
	s := startServers(t, 1)[0]
	older := pki.Identity{Kind: pki.Server, Name: "older", Key: "k"}
	_, err := s.announce(t.Context(), older, &stintv1.AnnounceRequest{Address: "127.0.0.1:1", LastCommandKind: uint32(state.LastKind)})
	refused(t, err, "older release")
}

func TestARefoundedClusterKeepsNodesAndShutsOutOldServers(t *testing.T) {
	t.Parallel()
	all := startServers(t, 1)
	old, token := all[0], all.token(t, pki.Node, time.Hour)
	_, err := old.joinNode(t, t.TempDir(), "early", token)
	check(t, err)
	saved := old.replica.View()
	late, err := old.joinNode(t, t.TempDir(), "late", token)
	check(t, err)
	check(t, old.close())

	_, err = Refound(Joining{Dir: old.config.Dir}, old.authority, 100, saved)
	refused(t, err, "holds a cluster already")
	dir := t.TempDir()
	_, err = Refound(Joining{Dir: dir, Name: "s0"}, old.authority, 100, saved)
	check(t, err)
	s := startServer(t, Joining{Dir: dir})
	before, _ := OriginOf(saved)
	if after, _ := OriginOf(s.replica.View()); after.ID != before.ID || after.Restore == before.Restore {
		t.Errorf("origin %+v became %+v", before, after)
	}
	_, err = call(late.transport, "https://"+s.address()+"/node/late", "")
	check(t, err)
	_, err = call(old.transport, "https://"+s.address()+"/echo", "")
	refused(t, err, "has been removed")
	_, err = s.joinNode(t, t.TempDir(), "n", token)
	refused(t, err, "revoked")

	_, err = GrantAdmin(t.Context(), dir, "ann", "secret")
	check(t, err)
	if secret, _ := get[string](s.replica.View(), "admin", "ann"); secret != "secret" {
		t.Error("the server's owner got no token")
	}
}

func TestServersCompareTheirClocks(t *testing.T) {
	t.Parallel()
	all := startServers(t, 2)
	all.onLeader(t, func(leader testServer) error {
		for _, server := range leader.Survey(t.Context(), false) {
			if !server.GetLeader() && (server.GetClockSkew() == nil || server.GetClockSkew().AsDuration() != 0) {
				return fmt.Errorf("%s has a skew of %v on one machine", server.GetName(), server.GetClockSkew())
			}
		}
		return nil
	})
	for _, s := range all {
		if s.replica.ReadClock().Elapsed == 0 {
			t.Errorf("%s has not been told the time", s.Name())
		}
	}
}
