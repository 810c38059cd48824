// Package usage accounts for what tasks have held over time.
//
// Usage before one moment is booked: it is in the state's records, by the hour.
// What came after is worked out from the tasks themselves, in the same way for
// a report and for the next booking. So a new leader carries on without a gap,
// and neither the engine nor the log pays anything for each task.
package usage

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// The positions in Amounts.
const (
	CPUs = iota
	MemGiB
	GPUs
)

// Amounts are of the three resources that are accounted, or their hours.
type Amounts [3]float64

func amountsOf(v resource.Vector) Amounts {
	const one = float64(resource.One)
	return Amounts{
		CPUs:   float64(v.At(resource.CPUsAt)) / one,
		MemGiB: float64(v.At(resource.MemAt)) / one / 1024,
		GPUs:   float64(v.At(resource.GPUsAt)) / one,
	}
}

func (a *Amounts) addTimes(other Amounts, factor float64) {
	for i := range a {
		a[i] += other[i] * factor
	}
}

// Owner is whom usage is booked to.
type Owner struct {
	Queue string `cbor:"1,keyasint"`
	Role  string `cbor:"2,keyasint"`
	User  string `cbor:"3,keyasint"`
}

// Hours is an owner's usage in some period.
type Hours struct {
	Used Amounts `cbor:"4,keyasint,omitzero"`
	// Borrowed is the part of Used that was above the queue's guarantee, which all
	// in the queue share in proportion to their use.
	Borrowed Amounts `cbor:"5,keyasint,omitzero"`
	// Preempted is the whole runs of the tasks that were preempted in the period.
	Preempted   Amounts `cbor:"6,keyasint,omitzero"`
	Preemptions int64   `cbor:"7,keyasint,omitzero"`
}

func (h *Hours) add(other Hours) {
	h.Used.addTimes(other.Used, 1)
	h.Borrowed.addTimes(other.Borrowed, 1)
	h.Preempted.addTimes(other.Preempted, 1)
	h.Preemptions += other.Preemptions
}

// Row is an owner with its usage.
type Row struct {
	Owner
	Hours
}

// sheet is the usage of one period.
type sheet map[Owner]Hours

func (s sheet) add(owner Owner, hours Hours) {
	sum := s[owner]
	sum.add(hours)
	s[owner] = sum
}

// Usage is kept by the hour for KeptByHour, then by the day up to KeptByDay.
const (
	KeptByHour = 35 * 24 * time.Hour
	KeptByDay  = 3 * 366 * 24 * time.Hour
)

const (
	hour = state.Time(time.Hour / time.Millisecond)
	day  = 24 * hour
)

// period is an hour or a day of UTC, or the rest of one in which the clock was
// set. It starts at a time of the state, so that when a wrong clock is corrected,
// what was booked meanwhile moves to the right hours.
type period struct{ start, length state.Time }

func (p period) end() state.Time { return p.start + p.length }

// calendar divides the state's time into periods, as of some time.
type calendar struct {
	clock state.Clock
	now   state.Time
}

// wall takes offsets to the minute, so that a clock's small corrections move no period.
func (c calendar) wall(t state.Time) state.Time {
	return t.Add(c.clock.Wall(t).Sub(t).Round(time.Minute))
}

// periodOf returns the period that holds a time.
func (c calendar) periodOf(t state.Time) period {
	p := period{t - c.wall(t)%day, day}
	if p.end() > c.now.Add(-KeptByHour) {
		p = period{t - c.wall(t)%hour, hour}
	}
	setting, _ := c.clock.At(t)
	return period{max(p.start, setting.From), p.length}
}

// end returns when the period after one starts.
func (c calendar) end(p period) state.Time {
	_, set := c.clock.At(p.start)
	return min(p.end()-c.wall(p.start)%p.length, set)
}

// book holds a sheet for each period.
type book map[period]sheet

func (b book) sheet(p period) sheet {
	if b[p] == nil {
		b[p] = sheet{}
	}
	return b[p]
}
