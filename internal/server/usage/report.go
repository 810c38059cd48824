package usage

import (
	"cmp"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// Query selects the usage for a report. Its times, and the report's, are by the wall clock.
type Query struct {
	Since, Until state.Time
	// Only holds the filters; its Queue takes in those below it.
	Only                    Owner
	ByQueue, ByRole, ByUser bool
}

// Report is the answer to a Query.
type Report struct {
	// Since and Until are moved to the edges of the periods in which usage is kept.
	Since, Until state.Time
	Rows         []Row
	Total        Hours
}

// line returns the line of the report that an owner's usage goes on, if any.
func (q Query) line(owner Owner) (line Owner, ok bool) {
	if q.ByQueue {
		line.Queue = owner.Queue
	}
	if q.ByRole {
		line.Role = owner.Role
	}
	if q.ByUser {
		line.User = owner.User
	}
	below, within := strings.CutPrefix(owner.Queue, cmp.Or(q.Only.Queue, owner.Queue))
	return line, within && (below == "" || below[0] == '.') &&
		cmp.Or(q.Only.Role, owner.Role) == owner.Role && cmp.Or(q.Only.User, owner.User) == owner.User
}

// edges widens the query's period to whole hours. Among days it takes the
// nearest midnight, or else the reports of two local months would share a day.
func (q Query) edges(now state.Time) (since, until state.Time) {
	first, last := calendar{now: now}.periodOf(q.Since), calendar{now: now}.periodOf(q.Until-1)
	since, until = first.start, last.end()
	if q.Since-first.start >= day/2 {
		since = first.end()
	}
	if last.length == day && q.Until-last.start < day/2 {
		until = last.start
	}
	if since >= until {
		return first.start, last.end()
	}
	return since, until
}

func (u unbooked) report(q Query, now state.Time) (Report, error) {
	now = max(now, u.view.Now()+1)
	periods, wall := calendar{u.view.Clock(), now}, u.view.Wall(now)
	since, until := q.edges(wall)
	r := Report{Since: min(since, wall), Until: min(until, wall)}
	within := func(p period) bool { return since <= periods.wall(p.start) && periods.wall(p.start) < until }
	lines := sheet{}
	count := func(owner Owner, hours Hours) {
		if line, ok := q.line(owner); ok {
			lines.add(line, hours)
			r.Total.add(hours)
		}
	}
	for p, record := range storedSheets(u.view) {
		if !within(p) {
			continue
		}
		value, err := decode(record)
		if err != nil {
			return r, err
		}
		for _, row := range value.Rows {
			count(row.Owner, row.Hours)
		}
	}
	for p, fresh := range u.tally(now) {
		if within(p) {
			for owner, hours := range fresh {
				count(owner, hours)
			}
		}
	}
	r.Rows = lines.rows()
	return r, nil
}
