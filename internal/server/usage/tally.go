package usage

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// share is where one guarantee holds.
type share struct{ leaf, pool string }

// step is a time at which tasks of one configuration come or go.
type step struct {
	at     state.Time
	config *state.Config
}

func ownerOf(config *state.Config) Owner { return Owner{config.Queue, config.Role, config.User} }

// tally returns the usage from the last booking to just before until, which is
// no earlier than the view.
func (u unbooked) tally(until state.Time) book {
	tallied, steps, periods := book{}, u.placedTasks(), calendar{u.view.Clock(), until}
	for _, r := range u.ended {
		steps[step{max(r.from, u.since), r.config}]++
		steps[step{max(r.to, u.since), r.config}]--
		if r.preempted && r.learnt < until {
			lost := Hours{Preemptions: 1}
			lost.Preempted.addTimes(amountsOf(r.config.Vector), r.to.Sub(r.from).Hours())
			tallied.sheet(periods.periodOf(r.to)).add(ownerOf(r.config), lost)
		}
	}
	byShare := map[share][]step{}
	for s := range steps {
		in := share{s.config.Queue, s.config.Pool}
		byShare[in] = append(byShare[in], s)
	}
	for in, ordered := range byShare {
		slices.SortFunc(ordered, func(a, b step) int { return cmp.Compare(a.at, b.at) })
		m := meter{in: in, regimes: u.regimes, book: tallied, calendar: periods, at: ordered[0].at, holders: map[Owner]resource.Vector{}}
		for _, s := range ordered {
			m.advance(s.at)
			m.hold(s.config, steps[s])
		}
		m.advance(until)
	}
	return tallied
}

// placedTasks counts the tasks that hold a node by when they begin to count.
func (u unbooked) placedTasks() map[step]int64 {
	steps := map[step]int64{}
	if !anyPlaced(u.view) {
		return steps
	}
	var config *state.Config
	for task := range u.view.Tasks(0) {
		if task.State.Placed() {
			if config == nil || config.ID != task.Config {
				config = u.view.Config(task.Config)
			}
			steps[step{max(task.PlacedAt, u.since, u.moved[task.ID]), config}]++
		}
	}
	return steps
}

// meter runs through time in one share.
type meter struct {
	in       share
	regimes  []regime
	book     book
	calendar calendar
	at       state.Time
	holders  map[Owner]resource.Vector
	total    resource.Vector
}

func (m *meter) hold(config *state.Config, tasks int64) {
	owner := ownerOf(config)
	held := m.holders[owner]
	held.AddTimes(config.Vector, tasks)
	if m.holders[owner] = held; held.IsZero() {
		delete(m.holders, owner)
	}
	m.total.AddTimes(config.Vector, tasks)
}

// advance books what is held, in stretches of one period and one guarantee.
func (m *meter) advance(to state.Time) {
	for m.at < to && len(m.holders) > 0 {
		for len(m.regimes) > 1 && m.regimes[1].from <= m.at {
			m.regimes = m.regimes[1:]
		}
		p := m.calendar.periodOf(m.at)
		end := min(to, m.calendar.end(p))
		if len(m.regimes) > 1 {
			end = min(end, m.regimes[1].from)
		}
		m.charge(m.book.sheet(p), end.Sub(m.at).Hours())
		m.at = end
	}
	m.at = to
}

func (m *meter) charge(to sheet, hours float64) {
	total, guarantee := amountsOf(m.total), amountsOf(m.regimes[0].guarantee(m.in))
	for owner, held := range m.holders {
		var charged Hours
		charged.Used.addTimes(amountsOf(held), hours)
		for i, used := range charged.Used {
			if total[i] > guarantee[i] {
				charged.Borrowed[i] = used * (1 - guarantee[i]/total[i])
			}
		}
		to.add(owner, charged)
	}
}
