package discovery

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// Zone is the domain of every name that is served.
const Zone = "stint."

const (
	// ttl is in seconds, for answers and for their absence. A task that is told
	// to stop should get no new callers.
	ttl = 1
	// maxAnswers keeps the largest response well within the 64 KiB of DNS.
	maxAnswers = 200
	// A service with more instances than scanLimit is read at most once in
	// scanPause, since anyone who can reach the port may ask.
	scanLimit = 256
	scanPause = time.Second
)

// zone answers for these names, shown for the job shop/prod/web:
//
//	web.prod.shop.stint             A, AAAA: the hosts of its healthy tasks
//	2.web.prod.shop.stint           A, AAAA: the host of instance 2
//	_http._tcp.web.prod.shop.stint  SRV: the port http of each
//	7.node.stint                    A, AAAA: a node by its id, which SRV points to
//	1.server.stint                  A, AAAA: a server, which NS points to
type zone struct {
	names   names
	servers func() []string

	mu      sync.Mutex
	scans   map[scanKey][]Endpoint
	scanned time.Time
}

type scanKey struct {
	job  state.JobID
	port string
}

// records are the answer to one question.
type records struct {
	answer, extra []dns.RR
	// exists tells a name without such records from no name at all.
	exists bool
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

func (z *zone) startOfAuthority(view *state.State) dns.RR {
	soa := &dns.SOA{Hdr: header(Zone, dns.TypeSOA), Ns: Zone, Mbox: Zone, Serial: uint32(view.Version()), Refresh: 3600, Retry: 600, Expire: 86400, Minttl: ttl}
	if servers := z.nameServers().answer; len(servers) > 0 {
		soa.Ns = servers[0].(*dns.NS).Ns
	}
	return soa
}

func (z *zone) nameServers() records {
	found := records{exists: true}
	for i, host := range z.servers() {
		name, address := nameOfHost(host, strconv.Itoa(i+1)+".server."+Zone)
		if address != nil {
			found.extra = append(found.extra, address)
		}
		if name != "" {
			found.answer = append(found.answer, &dns.NS{Hdr: header(Zone, dns.TypeNS), Ns: name})
		}
	}
	return found
}

// nameOfHost returns the name by which a record points to a host, or "" if there
// is none. An IP address goes by ours, and comes with the record that says so.
func nameOfHost(host, ours string) (name string, address dns.RR) {
	if address = addressRecord(ours, host); address != nil {
		return ours, address
	} else if _, valid := dns.IsDomainName(host); valid {
		return dns.Fqdn(host), nil
	}
	return "", nil
}

// lookUp answers a question about a name in the Zone.
func (z *zone) lookUp(view *state.State, q dns.Question) records {
	labels := dns.SplitDomainName(strings.ToLower(q.Name))
	labels = labels[:len(labels)-1]
	switch {
	case len(labels) == 0 && q.Qtype == dns.TypeSOA:
		return records{answer: []dns.RR{z.startOfAuthority(view)}, exists: true}
	case len(labels) == 0 && q.Qtype == dns.TypeNS:
		return z.nameServers()
	case len(labels) == 0, len(labels) == 1 && (labels[0] == "node" || labels[0] == "server"):
		return records{exists: true}
	case strings.Contains(q.Name, "/"):
		return records{}
	case len(labels) == 2 && labels[1] == "server":
		hosts := z.servers()
		if number, err := strconv.Atoi(labels[0]); err == nil && 1 <= number && number <= len(hosts) {
			return addresses(q, []Endpoint{{Host: hosts[number-1]}})
		}
	case len(labels) == 2 && labels[1] == "node": // a service has three labels or more
		if id, err := strconv.ParseUint(labels[0], 10, 32); err == nil {
			if node := view.Node(state.NodeID(id)); node != nil && node.Status != state.NodeRemoved {
				return addresses(q, []Endpoint{{Host: node.Address}})
			}
		}
	}
	j, above := z.names.find(view, labels)
	if j != nil {
		return addresses(q, z.endpoints(view, j, ""))
	}
	found := z.lookBeneathService(view, q, labels)
	found.exists = found.exists || above
	return found
}

func (z *zone) lookBeneathService(view *state.State, q dns.Question, labels []string) records {
	if number, err := strconv.ParseUint(labels[0], 10, 20); err == nil {
		if j, _ := z.names.find(view, labels[1:]); j != nil {
			var endpoints []Endpoint
			exists := j.ConfigOf(uint32(number)) != 0
			for task := range view.TasksOf(view.Instance(state.KeyOf(j.ID, uint32(number)))) {
				endpoints, exists = append(endpoints, EndpointsOf(view, task, "")...), true
			}
			found := addresses(q, endpoints)
			found.exists = exists
			return found
		}
	}
	protocol := slices.IndexFunc(labels, func(label string) bool { return label == "_tcp" || label == "_udp" })
	if protocol < 0 {
		return records{}
	}
	j, _ := z.names.find(view, labels[protocol+1:])
	if j == nil {
		return records{}
	}
	// A resolver may walk down to a name label by label, and stops at one that does not exist.
	asked, found := strings.Join(labels[:protocol], "."), records{exists: protocol == 0}
	for _, port := range portNames(view, j) {
		name := "_" + strings.ToLower(port)
		if name == asked {
			return services(q, z.endpoints(view, j, port))
		}
		found.exists = found.exists || strings.HasSuffix(name, "."+asked)
	}
	return found
}

// endpoints returns a service's endpoints, which the caller must not change.
func (z *zone) endpoints(view *state.State, j *state.Job, port string) []Endpoint {
	if max(j.Size(), j.ActiveTasks()) <= scanLimit {
		return slices.Collect(Endpoints(view, j, port))
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if time.Since(z.scanned) >= scanPause {
		z.scans, z.scanned = map[scanKey][]Endpoint{}, time.Now()
	}
	key := scanKey{j.ID, port}
	if _, known := z.scans[key]; !known {
		z.scans[key] = slices.Collect(Endpoints(view, j, port))
	}
	return z.scans[key]
}

// sample returns up to maxAnswers endpoints in random order, since most callers
// take the first.
func sample(endpoints []Endpoint) []Endpoint {
	chosen := make([]Endpoint, min(len(endpoints), maxAnswers))
	start := rand.IntN(len(endpoints) + 1)
	for i, place := range rand.Perm(len(chosen)) {
		chosen[place] = endpoints[(start+i)%len(endpoints)]
	}
	return chosen
}

func addresses(q dns.Question, endpoints []Endpoint) records {
	found, seen := records{exists: true}, map[string]bool{}
	for _, endpoint := range sample(endpoints) {
		if record := addressRecord(q.Name, endpoint.Host); record != nil && record.Header().Rrtype == q.Qtype && !seen[endpoint.Host] {
			found.answer, seen[endpoint.Host] = append(found.answer, record), true
		}
	}
	return found
}

// addressRecord returns nil for a host name, which only recursion could resolve.
func addressRecord(name, host string) dns.RR {
	ip, err := netip.ParseAddr(host)
	switch ip = ip.Unmap(); {
	case err != nil:
		return nil
	case ip.Is4():
		return &dns.A{Hdr: header(name, dns.TypeA), A: ip.AsSlice()}
	}
	return &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: ip.AsSlice()}
}

func services(q dns.Question, endpoints []Endpoint) records {
	found, seen := records{exists: true}, map[state.NodeID]bool{}
	if q.Qtype != dns.TypeSRV {
		return found
	}
	for _, endpoint := range sample(endpoints) {
		target, address := nameOfHost(endpoint.Host, strconv.Itoa(int(endpoint.Node))+".node."+Zone)
		if target == "" {
			continue
		}
		if address != nil && !seen[endpoint.Node] {
			found.extra, seen[endpoint.Node] = append(found.extra, address), true
		}
		found.answer = append(found.answer, &dns.SRV{Hdr: header(q.Name, dns.TypeSRV), Weight: 1, Port: endpoint.Port, Target: target})
	}
	return found
}
