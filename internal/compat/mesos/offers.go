package mesos

// An offer keeps no room. It is what FindRoom showed, less what the framework has
// been offered already, so that a framework that uses all its offers never loses
// a race against itself. Limits and the guarantee hold for all nodes together, and
// are shared out among the offers: free room first, and then room to take back.
//
// A session soon looks at a node where it has launched or a task of its has
// ended. All other changes it finds by going round the nodes, a page at a time.
// The sessions of a server share one rate for that, so that any number of idle
// frameworks cost the leader the same little.

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

const (
	nodesInAPage   = 250
	nodesPerSecond = 5000
	// leastPage is what a page counts as, for the call itself; shortestRound bounds the looks at a small cluster.
	leastPage     = 50
	shortestRound = 200 * time.Millisecond
	// maxOffers bounds what a framework holds. When it holds that many, those older than offerLife give way.
	maxOffers = 1000
	offerLife = time.Minute
	// An accept that crosses a rescind within rescindGrace is tried all the same, since the room may do.
	rescindGrace = 2 * time.Second
	// A decline lasts defaultRefusal unless it says, and at least leastRefusal.
	defaultRefusal = 5 * time.Second
	leastRefusal   = time.Second
	filtersOnANode = 8
	// agentPort is Mesos's. Nothing listens there, but clients expect a port.
	agentPort = 5051
)

// role is one of the framework's.
type role struct {
	// name is as the framework says it, and acts the role in Stint.
	name, acts, queue, pool string
	suppressed              bool
	// offered is the scalars of all its offers.
	offered bag
	// quota is what was left for production work at the last look.
	quota   bag
	filters map[string][]filter
	volumes volumes
	// stale has the nodes to look at at nextStale; the round goes on after cursor at nextPage.
	stale               map[string]struct{}
	cursor              string
	nextStale, nextPage time.Time
}

func newRole(name, acts, queue, pool string) *role {
	return &role{name: name, acts: acts, queue: queue, pool: pool, filters: map[string][]filter{}, stale: map[string]struct{}{}}
}

func (r *role) revive() {
	clear(r.filters)
	r.suppressed, r.nextPage, r.volumes.read = false, time.Time{}, time.Time{}
}

// filter keeps back any offer that has no more than what was declined.
type filter struct {
	declined bag
	until    time.Time
}

type offer struct {
	id   schema.ID
	role *role
	node string
	bag  bag
	// made is when it was made, or rescinded.
	made time.Time
}

// offering is a session's offers.
type offering struct {
	offers, rescinded map[schema.ID]*offer
	offersOn          map[string][]*offer
}

func newOffering() offering {
	return offering{map[schema.ID]*offer{}, map[schema.ID]*offer{}, map[string][]*offer{}}
}

// setRoles keeps the offers and filters of a role that stays as it is.
func (s *session) setRoles(roles []*role) {
	for i, r := range roles {
		if at := slices.IndexFunc(s.roles, func(old *role) bool {
			return old.name == r.name && old.acts == r.acts && old.queue == r.queue && old.pool == r.pool
		}); at >= 0 {
			roles[i], s.roles[at].suppressed = s.roles[at], r.suppressed
		}
	}
	s.roles = roles
	for _, o := range s.offers {
		if !slices.Contains(roles, o.role) {
			s.rescind(o)
			delete(s.rescinded, o.id)
		}
	}
}

func (s *session) nextID(letter string) schema.ID {
	// The ids of an earlier session must not recur.
	if s.serial == 0 {
		s.serial = uint64(time.Now().UnixMicro())
	}
	s.serial++
	return s.id + schema.ID("-"+letter+strconv.FormatUint(s.serial, 36))
}

func (s *session) withdraw(o *offer) {
	delete(s.offers, o.id)
	if s.offersOn[o.node] = slices.DeleteFunc(s.offersOn[o.node], func(other *offer) bool { return other == o }); len(s.offersOn[o.node]) == 0 {
		delete(s.offersOn, o.node)
	}
	o.role.offered = o.role.offered.minus(o.bag.scalars()...)
}

func (s *session) rescind(o *offer) {
	s.withdraw(o)
	o.made, s.rescinded[o.id] = time.Now(), o
	s.send(&schema.Event{Type: "RESCIND", Rescind: &schema.Rescind{OfferID: o.id}})
}

// takeOffers withdraws offers, and returns them as one. An error says why they cannot be used.
func (s *session) takeOffers(ids []schema.ID) (all offer, err error) {
	if len(ids) == 0 {
		return all, errors.New("no offers were named")
	}
	for _, id := range ids {
		o := s.offers[id]
		if o != nil {
			s.withdraw(o)
			o.role.stale[o.node] = struct{}{}
		} else if o = s.rescinded[id]; o == nil || time.Since(o.made) > rescindGrace {
			err = fmt.Errorf("offer %.200s is no longer valid", id)
			continue
		}
		delete(s.rescinded, id)
		if all.role != nil && (all.role != o.role || all.node != o.node) {
			err = errors.New("offers that are used together must be of one agent and one role")
		}
		all = offer{role: o.role, node: o.node, bag: all.bag.plus(o.bag...)}
	}
	return all, err
}

func (s *session) decline(call *schema.Decline) {
	for _, id := range call.OfferIDs {
		delete(s.rescinded, id)
		if o := s.offers[id]; o != nil {
			s.withdraw(o)
			o.role.refuse(o.node, o.bag, max(refusalTime(call.Filters), leastRefusal))
		}
	}
}

func refusalTime(filters *schema.Filters) time.Duration {
	if filters == nil || filters.RefuseSeconds == nil || !(*filters.RefuseSeconds >= 0) {
		return defaultRefusal
	}
	return seconds(*filters.RefuseSeconds)
}

func (r *role) refuse(node string, declined bag, d time.Duration) {
	if d > 0 && len(declined) > 0 {
		had := r.filters[node]
		r.filters[node] = append(had[max(len(had)+1-filtersOnANode, 0):], filter{declined, time.Now().Add(d)})
	}
}

func (r *role) refuses(node string, b bag, now time.Time) bool {
	return slices.ContainsFunc(r.filters[node], func(f filter) bool { return now.Before(f.until) && f.declined.contains(b) })
}

func (s *session) forgetOld(now time.Time) {
	maps.DeleteFunc(s.rescinded, func(_ schema.ID, o *offer) bool { return now.Sub(o.made) > rescindGrace })
	for _, r := range s.roles {
		maps.DeleteFunc(r.filters, func(_ string, filters []filter) bool {
			return !slices.ContainsFunc(filters, func(f filter) bool { return now.Before(f.until) })
		})
	}
}

// looks reports whether the session has any reason to look for a role's room.
func (s *session) looks(r *role) bool {
	return (!r.suppressed || len(r.offered) > 0) && s.out.Unread() < behind
}

func (s *session) nextLook(latest time.Time) time.Time {
	for _, r := range s.roles {
		if !s.looks(r) {
			continue
		}
		if len(r.stale) > 0 && r.nextStale.Before(latest) {
			latest = r.nextStale
		}
		if r.nextPage.Before(latest) {
			latest = r.nextPage
		}
	}
	return latest
}

func (s *session) offerRoom() error {
	for _, r := range s.roles {
		if !s.looks(r) {
			clear(r.stale)
			continue
		}
		if len(r.stale) > 0 && !time.Now().Before(r.nextStale) {
			request := &stintv1.FindRoomRequest{Role: r.acts, Queue: r.queue, Pool: r.pool}
			for node := range r.stale {
				if len(request.Nodes) < nodesInAPage {
					request.Nodes = append(request.Nodes, node)
					delete(r.stale, node)
				}
			}
			if _, err := s.look(r, request); err != nil {
				return err
			}
			r.nextStale = time.Now().Add(gather)
		}
		if time.Now().Before(r.nextPage) {
			continue
		}
		page, err := s.look(r, &stintv1.FindRoomRequest{Role: r.acts, Queue: r.queue, Pool: r.pool, After: r.cursor, Limit: nodesInAPage})
		if err != nil {
			return err
		}
		pause := time.Duration(max(int(page.GetExamined()), leastPage)*s.sessionCount()*len(s.roles)) * time.Second / nodesPerSecond
		if r.cursor = page.GetLast(); r.cursor == "" {
			pause = max(pause, shortestRound)
		}
		r.nextPage = time.Now().Add(pause)
	}
	return nil
}

// look rescinds the offers that some nodes no longer bear out, and offers what more they have.
func (s *session) look(r *role, request *stintv1.FindRoomRequest) (*stintv1.FindRoomResponse, error) {
	if err := s.readVolumes(r); err != nil {
		return nil, err
	}
	found, err := ask(s.ctx, s.api.Drivers.FindRoom, request)
	switch code := connect.CodeOf(err); {
	case err == nil:
	case isRefusal(err) && code != connect.CodeUnauthenticated && code != connect.CodeResourceExhausted:
		// Its queue is gone or closed to it. That is no room, and no reason to end the tasks that it has.
		found = new(stintv1.FindRoomResponse)
	default:
		return nil, err
	}
	r.quota = bagOfAmounts(found.GetQuota())
	rooms, now := map[string]*stintv1.NodeRoom{}, time.Now()
	for _, room := range found.GetNodes() {
		rooms[room.GetNode()] = room
	}
	examined := request.GetNodes()
	if len(examined) == 0 {
		for node := range s.offersOn {
			if node > request.GetAfter() && (found.GetLast() == "" || node <= found.GetLast()) {
				examined = append(examined, node)
			}
		}
	}
	full := len(s.offers) >= maxOffers
	for _, node := range examined {
		own := s.offeredOn(node, r)
		if len(own) == 0 {
			continue
		}
		borneOut := s.allowance(r, found, rooms[node], r.offered.minus(own.scalars()...), true).contains(own)
		for _, o := range slices.Clone(s.offersOn[node]) {
			if old := full && now.Sub(o.made) > offerLife; o.role == r && (!borneOut || old) {
				if s.rescind(o); old {
					r.refuse(node, o.bag, offerLife)
				}
			}
		}
	}
	if !r.suppressed {
		s.makeOffers(r, found, now)
	}
	return found, nil
}

// offeredOn adds up a role's offers on a node, or with nil those of all roles.
func (s *session) offeredOn(node string, r *role) (sum bag) {
	for _, o := range s.offersOn[node] {
		if r == nil || o.role == r {
			sum = sum.plus(o.bag...)
		}
	}
	return sum
}

// allowance returns all that a role may be offered on a node, beside its offers elsewhere.
func (s *session) allowance(r *role, found *stintv1.FindRoomResponse, room *stintv1.NodeRoom, elsewhere bag, reclaim bool) (allowed bag) {
	if room == nil {
		return nil
	}
	names := resource.SortedKeys(room.GetFree())
	for _, name := range resource.SortedKeys(room.GetReclaimable()) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		amount, taken := amountOf(room.GetFree()[name]), elsewhere.amount(name)
		if headroom, bounded := found.GetHeadroom()[name]; bounded {
			amount = min(amount, amountOf(headroom)-taken)
		}
		if reclaim {
			amount = max(amount, min(amountOf(room.GetReclaimable()[name]), amountOf(found.GetGuaranteed()[name])-taken))
		}
		if name == resource.GPUs {
			amount -= amount % resource.One
		}
		if amount > 0 && (name != resource.GPUs || has(&s.info, "GPU_RESOURCES")) {
			allowed = append(allowed, lot{kind: kind{name: name}, amount: amount})
		}
	}
	ports := lot{kind: kind{name: resource.Ports}}
	for span := range slices.Chunk(room.GetPorts(), 2) {
		ports.ports = append(ports.ports, resource.Range{Begin: uint64(span[0]), End: uint64(span[1])})
	}
	// A task that waits for others to stop has no ports yet in Stint's eyes.
	for t := range s.tasksOn[room.GetNode()] {
		if t.Ports && !t.ended() {
			ports.ports = ports.ports.Sub(t.held().plain().get(ports.kind).ports)
		}
	}
	return s.labelled(r, room.GetNode(), allowed.plus(ports))
}

func (s *session) makeOffers(r *role, found *stintv1.FindRoomResponse, now time.Time) {
	rooms := found.GetNodes()
	fresh, total, count := make([]bag, len(rooms)), r.offered, len(s.offers)
	for _, reclaim := range []bool{false, true} {
		for i, room := range rooms {
			if reclaim && len(room.GetReclaimable()) == 0 || fresh[i] == nil && count >= maxOffers {
				continue
			}
			node := room.GetNode()
			without := total.minus(fresh[i].scalars()...)
			allowed := s.allowance(r, found, room, without.minus(s.offeredOn(node, r).scalars()...), reclaim)
			more := allowed.minus(s.offeredOn(node, nil)...)
			if !worthOffering(allowed, more) || r.refuses(node, more, now) {
				continue
			}
			if fresh[i] == nil {
				count++
			}
			fresh[i], total = more, without.plus(more.scalars()...)
		}
	}
	var offers []schema.Offer
	for i, room := range rooms {
		if fresh[i] != nil {
			o := &offer{id: s.nextID("O"), role: r, node: room.GetNode(), bag: fresh[i], made: now}
			s.offers[o.id], s.offersOn[o.node] = o, append(s.offersOn[o.node], o)
			offers = append(offers, s.describeOffer(o, room))
		}
	}
	if r.offered = total; len(offers) > 0 {
		s.send(&schema.Event{Type: "OFFERS", Offers: &schema.Offers{Offers: offers}})
	}
}

// worthOffering asks that a task could run in all that is allowed, and that more adds to it.
func worthOffering(allowed, more bag) bool {
	hasSome := func(b bag, name string) bool {
		return slices.ContainsFunc(b, func(l lot) bool { return l.name == name })
	}
	return hasSome(allowed, resource.CPUs) && hasSome(allowed, resource.Mem) &&
		(hasSome(more, resource.CPUs) || hasSome(more, resource.Mem) || slices.ContainsFunc(more, lot.isVolume))
}

func (s *session) style(r *role) style {
	chosen := style{older: !has(&s.info, "RESERVATION_REFINEMENT")}
	if has(&s.info, "MULTI_ROLE") {
		chosen.allocated = &schema.AllocationInfo{Role: r.name}
	}
	return chosen
}

func (s *session) describeOffer(o *offer, room *stintv1.NodeRoom) schema.Offer {
	message := schema.Offer{
		ID: o.id, FrameworkID: s.id, AgentID: schema.ID(o.node), Hostname: o.node, Resources: o.bag.resources(s.style(o.role)),
		Attributes: attributesOf(room.GetAttributes()), AllocationInfo: &schema.AllocationInfo{Role: o.role.name},
		URL: &schema.URL{Scheme: "http", Address: schema.Address{Hostname: o.node, IP: room.GetAddress(), Port: agentPort}},
	}
	if room.GetMaintenance() == "SCHEDULED" {
		message.Unavailability = &schema.Unavailability{Start: nanosecondsOf(o.made)}
	}
	for t := range s.tasksOn[o.node] {
		if (t.IsExecutor || t.Host == "" && t.Group != "") && !t.ended() && !slices.Contains(message.ExecutorIDs, t.ExecutorID) {
			message.ExecutorIDs = append(message.ExecutorIDs, t.ExecutorID)
		}
	}
	return message
}

func nanosecondsOf(t time.Time) schema.Nanoseconds {
	return schema.Nanoseconds{Nanoseconds: t.UnixNano()}
}

// attributesOf makes a scalar of what reads as a number, as Mesos's agents do.
func attributesOf(attributes map[string]string) (all []schema.Attribute) {
	for _, name := range resource.SortedKeys(attributes) {
		attribute := schema.Attribute{Name: name, Type: "TEXT", Text: &schema.Text{Value: attributes[name]}}
		if n, err := strconv.ParseFloat(attributes[name], 64); err == nil && !math.IsInf(n, 0) && !math.IsNaN(n) {
			attribute = schema.Attribute{Name: name, Type: "SCALAR", Scalar: &schema.Scalar{Value: n}}
		}
		all = append(all, attribute)
	}
	return all
}
