// Package quota decides whether a role may submit more work. It holds the
// arithmetic; the state keeps each role's Use up to date as tasks come and go,
// so a check costs the same however many tasks there are.
package quota

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Class is one of the four ways in which use is counted.
type Class uint8

// The classes. Only ProdShared is checked against the quota.
const (
	ProdShared Class = iota
	ProdDedicated
	NonProdShared
	NonProdDedicated
)

// ClassOf returns the class that a task is counted in.
func ClassOf(config *job.Config) Class {
	class := ProdShared
	if config.Tier != job.Production {
		class = NonProdShared
	}
	if config.Dedicated() {
		class++
	}
	return class
}

// Use is an amount in each Class.
type Use [4]resource.Vector

// Of returns the use of n tasks.
func Of(class Class, demand resource.Vector, n int) Use {
	var use Use
	use[class].AddTimes(demand, int64(n))
	return use
}

// AddTimes adds n times other.
func (u *Use) AddTimes(other Use, n int64) {
	for class := range u {
		u[class].AddTimes(other[class], n)
	}
}

// Clone returns a copy that shares no memory.
func (u Use) Clone() Use {
	for class := range u {
		u[class] = u[class].Clone()
	}
	return u
}

// Equal reports whether the two hold the same amounts.
func (u Use) Equal(other Use) bool {
	for class := range u {
		if !u[class].Equal(other[class]) {
			return false
		}
	}
	return true
}

// Covers reports whether u has, in each class, enough of all that other asks for.
func (u Use) Covers(other Use) bool {
	for class := range u {
		if !u[class].Covers(other[class]) {
			return false
		}
	}
	return true
}

// Larger returns the larger of two sides, class by class and resource by
// resource: what an update or a cron job is charged.
func Larger(a, b Use) Use {
	larger := a.Clone()
	for class := range larger {
		larger[class].Raise(b[class])
	}
	return larger
}

// OfUpdate returns what an update is charged: the larger of its sides, and the
// largest of its tasks once more for each that it may run beside an old one.
func OfUpdate(from, to, largest Use, surge int) Use {
	charge := Larger(from, to)
	charge.AddTimes(largest, int64(surge))
	return charge
}

// Shortfall is one resource that a quota has too little of.
type Shortfall struct {
	Resource             string
	Asked, Used, Allowed resource.Amount
}

// Short returns the resources of which used plus asked is above the quota. A
// quota covers cpus, mem and disk, and any other resource that it names.
func Short(quota resource.Limits, names resource.Names, used, asked resource.Vector) []Shortfall {
	var short []Shortfall
	for i, name := range names {
		allowed, named := quota[name]
		if (named || i <= resource.DiskAt) && used.At(i)+asked.At(i) > allowed {
			short = append(short, Shortfall{name, asked.At(i), used.At(i), allowed})
		}
	}
	return short
}

// Lacking is Short for work that was admitted before, and so waits only for what it asks for.
// The volumes that a role keeps can leave it above its quota of disk.
func Lacking(quota resource.Limits, names resource.Names, used, asked resource.Vector) []Shortfall {
	return slices.DeleteFunc(Short(quota, names, used, asked), func(s Shortfall) bool { return s.Asked <= 0 })
}

// Exceeded is the refusal of work that a quota is too small for.
type Exceeded struct {
	Short   []Shortfall
	refusal *refusal.Error
}

func (e *Exceeded) Error() string { return e.refusal.Error() }
func (e *Exceeded) Unwrap() error { return e.refusal }

// Note adds what the figures alone do not tell.
func (e *Exceeded) Note(text string) { e.refusal.Message += "; " + text }

// Admit refuses asked more production work unless it fits the role's quota.
func Admit(role string, quota resource.Limits, names resource.Names, used, asked resource.Vector) error {
	short := Short(quota, names, used, asked)
	if len(short) == 0 {
		return nil
	}
	needs := make([]string, len(short))
	enough := resource.Limits{}
	maps.Copy(enough, quota)
	for i, s := range short {
		needs[i] = fmt.Sprintf("%s more %s (asks %s, uses %s, quota %s)", s.format(s.Used+s.Asked-s.Allowed), s.Resource,
			s.format(s.Asked), s.format(s.Used), s.format(s.Allowed))
		enough[s.Resource] = s.Used + s.Asked
	}
	return &Exceeded{short, refusal.New(refusal.Exhausted,
		"quota: role %s needs %s; raise it with `stint quota set %s '%s'` or use tier preemptible",
		role, strings.Join(needs, " and "), role, enough).At("resources")}
}

// CheckNew refuses a quota that is below the role's present use.
func CheckNew(role string, quota resource.Limits, names resource.Names, used resource.Vector) error {
	short := Short(quota, names, used, nil)
	if len(short) == 0 {
		return nil
	}
	below := make([]string, len(short))
	for i, s := range short {
		below[i] = fmt.Sprintf("%s %s (the new quota has %s)", s.format(s.Used), s.Resource, s.format(s.Allowed))
	}
	return &Exceeded{short, refusal.New(refusal.Conflict,
		"quota: role %s already uses %s; allow at least that, or scale down its production jobs first",
		role, strings.Join(below, " and ")).At("quota")}
}

func (s Shortfall) format(amount resource.Amount) string { return resource.Format(s.Resource, amount) }
