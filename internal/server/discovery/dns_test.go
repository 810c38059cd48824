package discovery_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/discovery"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

type nameServer struct{ *discovery.DNS }

func listen(t testing.TB, view func() *state.State) nameServer {
	d := servertest.Must(discovery.ListenDNS("127.0.0.1:0", view, func() []string { return []string{"192.0.2.7", "b.example.com"} }))
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return nameServer{d}
}

func question(name string, kind uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, kind) }

func (n nameServer) exchange(network string, request *dns.Msg) *dns.Msg {
	response, _, err := (&dns.Client{Net: network, Timeout: time.Minute}).Exchange(request, n.Address())
	return servertest.Must(response, err)
}

// ask returns the outcome, and the data of each answer in order.
func (n nameServer) ask(name string, kind uint16) string {
	response := n.exchange("udp", question(name, kind))
	var data []string
	for _, record := range response.Answer {
		data = append(data, dns.Field(record, dns.NumField(record)))
	}
	slices.Sort(data)
	return strings.Join(append([]string{dns.RcodeToString[response.Rcode]}, data...), " ")
}

func TestNames(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 3, 2, `"http"`)
	c.serve("Ann.Lee/dev/api.V2", 1, 1, `"grpc.Web"`)
	c.serve("shop/prod/starting", 1, 0, `"http"`)
	n := listen(t, c.Replica.View)
	for _, test := range []struct {
		name string
		kind uint16
		want string
	}{
		{"web.prod.shop.stint.", dns.TypeA, "NOERROR 192.0.2.1"},
		{"WeB.pRod.shop.STINT.", dns.TypeA, "NOERROR 192.0.2.1"},
		{"web.prod.shop.stint.", dns.TypeAAAA, "NOERROR"},
		{"web.prod.shop.stint.", dns.TypeTXT, "NOERROR"},
		{"1.web.prod.shop.stint.", dns.TypeA, "NOERROR 192.0.2.1"},
		{"2.web.prod.shop.stint.", dns.TypeA, "NOERROR"},
		{"3.web.prod.shop.stint.", dns.TypeA, "NXDOMAIN"},
		{"_http._tcp.web.prod.shop.stint.", dns.TypeSRV, "NOERROR 1.node.stint. 1.node.stint."},
		{"_ftp._tcp.web.prod.shop.stint.", dns.TypeSRV, "NXDOMAIN"},
		{"stint.", dns.TypeNS, "NOERROR 1.server.stint. b.example.com."},
		{"1.server.stint.", dns.TypeA, "NOERROR 192.0.2.7"},
		{"3.server.stint.", dns.TypeA, "NXDOMAIN"},
		{"1.node.stint.", dns.TypeA, "NOERROR 192.0.2.1"},
		{"2.node.stint.", dns.TypeA, "NXDOMAIN"},
		{"api.v2.dev.ann.lee.stint.", dns.TypeA, "NOERROR 192.0.2.1"},
		{"_grpc.web._udp.api.v2.dev.ann.lee.stint.", dns.TypeSRV, "NOERROR 1.node.stint."},
		{"starting.prod.shop.stint.", dns.TypeA, "NOERROR"},
		{"gone.prod.shop.stint.", dns.TypeA, "NXDOMAIN"},
		{"prod/web.shop.stint.", dns.TypeA, "NXDOMAIN"},
		// A resolver that walks down label by label must find every step.
		{"stint.", dns.TypeA, "NOERROR"},
		{"lee.stint.", dns.TypeA, "NOERROR"},
		{"v2.dev.ann.lee.stint.", dns.TypeA, "NOERROR"},
		{"_udp.api.v2.dev.ann.lee.stint.", dns.TypeA, "NOERROR"},
		{"web._udp.api.v2.dev.ann.lee.stint.", dns.TypeA, "NOERROR"},
		{"sho.stint.", dns.TypeA, "NXDOMAIN"},
		{"example.com.", dns.TypeA, "REFUSED"},
		{"notstint.", dns.TypeA, "REFUSED"},
		{`a\.stint.`, dns.TypeA, "REFUSED"},
		{".", dns.TypeNS, "REFUSED"},
		{"stint.", dns.TypeAXFR, "REFUSED"},
	} {
		if got := n.ask(test.name, test.kind); got != test.want {
			t.Errorf("%s %s: got %q, want %q", test.name, dns.TypeToString[test.kind], got, test.want)
		}
	}
	if absent := n.exchange("udp", question("gone.stint.", dns.TypeA)); len(absent.Ns) != 1 || !absent.Authoritative || absent.RecursionAvailable {
		t.Errorf("absence is answered with:\n%s", absent)
	}
}

func TestAnswersFollowTheKindOfANodesAddress(t *testing.T) {
	t.Parallel()
	c := start(t, "fd00::7")
	c.serve(web, 1, 1, `"http"`)
	n := listen(t, c.Replica.View)
	if a, aaaa := n.ask("web.prod.shop.stint.", dns.TypeA), n.ask("web.prod.shop.stint.", dns.TypeAAAA); a != "NOERROR" || aaaa != "NOERROR fd00::7" {
		t.Errorf("IPv6: A %q, AAAA %q", a, aaaa)
	}
	c.connect("n1.example.com")
	if got := n.ask("_http._tcp.web.prod.shop.stint.", dns.TypeSRV); got != "NOERROR n1.example.com." {
		t.Errorf("a host name: %q", got)
	}
}

func TestOldestServiceKeepsASharedName(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	n := listen(t, c.Replica.View)
	expect := func(want string) {
		t.Helper()
		if got := n.ask("_http._tcp.web.prod.shop.stint.", dns.TypeSRV); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	expect("NXDOMAIN")
	c.serve(web, 1, 1, `"http"`)
	c.serve("Shop/prod/web", 2, 2, `"http"`)
	expect("NOERROR 1.node.stint.")
	servertest.Must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: web}))
	c.Advance(web, 1, job.Killing, engine.Report{State: job.Killed})
	expect("NOERROR 1.node.stint. 1.node.stint.")
}

func TestLongAnswerIsTruncatedAndThenFetchedOverTCP(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 100, 100, `"http"`)
	c.serve("shop/prod/large", 1000, 1000, `"http"`)
	n := listen(t, c.Replica.View)
	const name = "_http._tcp.web.prod.shop.stint."
	for size, request := range map[int]*dns.Msg{512: question(name, dns.TypeSRV), 1232: question(name, dns.TypeSRV).SetEdns0(4096, false)} {
		response := n.exchange("udp", request)
		if response.Compress = true; !response.Truncated || response.Len() > size || response.Len() < size-64 {
			t.Errorf("within %d bytes: %d bytes, truncated %t", size, response.Len(), response.Truncated)
		}
	}
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, n.Address())
	}}
	_, records, err := resolver.LookupSRV(t.Context(), "http", "tcp", "web.prod.shop.stint.")
	var got, want []string
	for _, record := range records {
		got = append(got, fmt.Sprint(record.Port))
	}
	for _, endpoint := range c.list(web, "http") {
		want = append(want, fmt.Sprint(endpoint.Port))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got ports %v (%v), want %v", got, err, want)
	}
	if large := n.exchange("tcp", question("_http._tcp.large.prod.shop.stint.", dns.TypeSRV)); len(large.Answer) != 200 || len(large.Extra) != 1 || large.Truncated {
		t.Errorf("a large service: %d answers, %d addresses, truncated %t", len(large.Answer), len(large.Extra), large.Truncated)
	}
}

func TestServerThatHasNotCaughtUpDeniesNoName(t *testing.T) {
	t.Parallel()
	n := listen(t, func() *state.State { return nil })
	junk := servertest.Must(net.Dial("udp", n.Address()))
	defer junk.Close()
	servertest.Must(junk.Write([]byte("\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00")))
	if got := n.ask("web.prod.shop.stint.", dns.TypeA); got != "SERVFAIL" {
		t.Errorf("got %q", got)
	}
}

func TestAnAnswerNamesTheZonesServers(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 1, 1, `"http"`)
	response := listen(t, c.Replica.View).exchange("udp", question("web.prod.shop.stint.", dns.TypeA))
	if len(response.Ns) != 2 || response.Ns[0].String() != "stint.\t1\tIN\tNS\t1.server.stint." {
		t.Errorf("got %v", response)
	}
}
