package sched

import (
	"encoding/binary"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/gpupack"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// variant is a task configuration in use, split into what it needs of a node
// and who is charged for it.
type variant struct {
	variantKey
	config *state.Config
	shape  *shape
	cohort *cohort
	// limits are its constraints that cap tasks by value.
	limits []job.Constraint
	// users counts its pending and placed tasks.
	users int
}

type variantKey struct {
	id      state.ConfigID
	service bool
}

// variant returns nil if the configuration has gone from the state.
func (s *Scheduler) variant(id state.ConfigID, service bool) *variant {
	key := variantKey{id, service}
	if v := s.variants[key]; v != nil {
		return v
	}
	c := s.state.Config(id)
	if c == nil {
		return nil
	}
	q := s.state.Queues().Get(c.Queue)
	if q == nil || !q.IsLeaf() {
		return nil
	}
	p := s.pool(c.Pool)
	v := &variant{variantKey: key, config: c, shape: p.shape(c), cohort: p.branch(q).cohort(c)}
	v.shape.users++
	v.cohort.users++
	v.cohort.largest.Raise(c.Vector)
	for _, constraint := range c.Constraints {
		if constraint.Limit > 0 {
			v.limits = append(v.limits, constraint)
		}
	}
	s.variants[key] = v
	return v
}

func (s *Scheduler) releaseVariant(v *variant) {
	if v.users--; v.users > 0 {
		return
	}
	delete(s.variants, v.variantKey)
	if v.shape.users--; v.shape.users == 0 {
		delete(v.shape.pool.shapes, v.shape.key)
		v.shape.pool.revocableShapes -= count(v.config.Tier == job.Revocable)
	}
	if v.cohort.users--; v.cohort.users == 0 {
		v.cohort.disband()
	}
}

func (v *variant) endIfPlaced(at state.Time) state.Time {
	switch {
	case v.service:
		return never
	case v.config.TimeLimit <= 0:
		return unknown
	}
	return at.Add(v.config.TimeLimit)
}

// see counts a task towards what its pool expects of GPU work.
func (v *variant) see() { v.shape.pool.packer.See(v.shape.kind()) }

func (sh *shape) kind() gpupack.Kind { return gpupack.Kind{Demand: sh.demand, Where: sh.filter.where} }

// shape is what tasks need of a node. Tasks of one shape fit the same nodes.
type shape struct {
	key    string
	pool   *pool
	config *state.Config // any that has this shape
	filter *filter
	demand gpupack.Demand
	// ordinary and revocable are what it takes of each on every node.
	ordinary, revocable resource.Vector
	users               int

	// fitted is where it last fitted. If it has since fitted nowhere, full is set
	// and gains is the pool's total then.
	fitted *node
	full   bool
	gains  uint64
}

func (p *pool) shape(c *state.Config) *shape {
	where := whereOf(c)
	key := append(make([]byte, 0, 128), byte(count(c.Tier == job.Revocable)), byte(len(c.Vector)))
	for _, amount := range c.Vector {
		key = binary.AppendVarint(key, int64(amount))
	}
	key = append(append(append(key, c.Role...), 0), where...)
	if sh := p.shapes[string(key)]; sh != nil {
		return sh
	}
	sh := &shape{
		key: string(key), pool: p, config: c, filter: p.filter(where), ordinary: c.Vector,
		demand: gpupack.Demand{CPUs: c.Vector.At(resource.CPUsAt), Mem: c.Vector.At(resource.MemAt), GPUs: c.Vector.At(resource.GPUsAt)},
	}
	if c.Tier == job.Revocable {
		p.revocableShapes++
		// Which mem it takes differs by node, so neither index can rule a node out by it.
		sh.ordinary, sh.revocable = c.Vector.Clone(), resource.Vector{sh.demand.CPUs}
		clear(sh.ordinary[:min(len(c.Vector), resource.MemAt+1)])
		sh.demand.CPUs = 0
	}
	p.shapes[sh.key] = sh
	return sh
}

// eligible sets set to the open nodes that pass the shape's rules.
func (sh *shape) eligible(set *nodeset.Set) {
	set.Copy(sh.filter.nodes())
	set.Keep(sh.pool.open)
}

// selection returns eligible nodes, among them all that have room now. It is good until the next call.
func (sh *shape) selection() nodeset.Selection {
	p := sh.pool
	eligible := p.s.selected[:0].Keep(sh.filter.nodes()).Keep(p.open)
	return p.revocable.Select(p.free.Select(eligible, sh.ordinary), sh.revocable)
}

// candidates sets set to the shape's selection.
func (sh *shape) candidates(set *nodeset.Set) { sh.selection().Into(set) }

// tightest returns the selected node that accept takes and that has the fewest
// cpus free, or least mem for a shape without cpus; or nil.
func (sh *shape) tightest(nodes nodeset.Selection, accept func(*node) bool) *node {
	p, by := sh.pool, resource.CPUsAt
	if sh.ordinary.At(by) == 0 {
		by = resource.MemAt
	}
	index := p.free.Tightest(nodes, by, sh.ordinary.At(by), func(index int) bool { return accept(p.nodes[index]) })
	if index < 0 {
		return nil
	}
	return p.nodes[index]
}

func (sh *shape) allows(n *node) bool { return n.open && sh.filter.nodes().Has(n.index) }

// hasRoom reports whether a task fits on some node now, holds and limits aside.
func (sh *shape) hasRoom() bool {
	p := sh.pool
	if sh.full && sh.gains == p.gains.total {
		return false
	}
	fits := func(n *node) bool { return n.fits(sh.config) && sh.allows(n) }
	if sh.fitted != nil && fits(sh.fitted) {
		return true
	}
	sh.fitted = nil
	var few [4]*node
	if gained, known := p.gains.since(sh.gains, few[:0]); known && sh.full {
		if at := slices.IndexFunc(gained, fits); at >= 0 {
			sh.fitted = gained[at]
		}
	} else {
		sh.fitted = sh.tightest(sh.selection(), func(n *node) bool { return n.fits(sh.config) })
	}
	sh.full, sh.gains = sh.fitted == nil, p.gains.total
	return !sh.full
}

// cohort is the tasks of a leaf that are charged to the same accounts, and have
// the same rights to evict and be evicted.
type cohort struct {
	seat // in its leaf
	cohortKey
	leaf   *branch
	member *member
	role   *role
	// accounts are the user's, the role's, the leaf's and then its ancestors'.
	accounts []*account
	youngest *occupant
	users    int

	// largest is the most of each resource that one of its tasks has asked for.
	largest resource.Vector

	// targeted is whether its leaf had anything for it to evict, as of the round and count given.
	targeted       bool
	round, entered uint64
}

type cohortKey struct {
	user, roleName string
	tier           tier
	priority       int
}

// tier is a job.Tier, numbered in the order of eviction.
type tier int

const (
	revocable tier = iota
	preemptible
	production
)

func tierOf(t job.Tier) tier {
	switch t {
	case job.Production:
		return production
	case job.Revocable:
		return revocable
	}
	return preemptible
}

func (b *branch) cohort(config *state.Config) *cohort {
	key := cohortKey{config.User, config.Role, tierOf(config.Tier), config.Priority}
	if c := b.cohortByKey[key]; c != nil {
		return c
	}
	c := &cohort{cohortKey: key, leaf: b, member: b.member(key.user), role: b.pool.s.role(key.roleName)}
	c.member.cohorts++
	c.role.cohorts++
	c.accounts = []*account{&c.member.account, &c.role.account}
	for up := b; up != nil; up = up.parent {
		c.accounts = append(c.accounts, &up.account)
	}
	b.cohortByKey[key] = c
	b.cohorts.add(c)
	b.pool.rounds.standings[c.standing()]++
	return c
}

func (c *cohort) disband() {
	b, standings := c.leaf, c.leaf.pool.rounds.standings
	delete(b.cohortByKey, c.cohortKey)
	b.cohorts.remove(c)
	if standings[c.standing()]--; standings[c.standing()] == 0 {
		delete(standings, c.standing())
	}
	if c.role.cohorts--; c.role.cohorts == 0 {
		delete(b.pool.s.roles, c.roleName)
	}
	if c.member.cohorts--; c.member.cohorts == 0 {
		b.retire(c.user)
	}
}

func (c *cohort) chargedTo(a *account) bool { return slices.Contains(c.accounts, a) }
