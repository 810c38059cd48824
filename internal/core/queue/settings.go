package queue

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	maxMinRunTime      = 365 * 24 * time.Hour
	maxPrincipalLength = 256
	principalRule      = "use up to 256 bytes without spaces, commas or control characters"
)

// settle lays the queue's own settings over the inherited ones, and checks them.
func (q *Queue) settle() error {
	spec := q.Spec
	q.Stopped = q.Stopped || spec.Stopped
	override(&q.Ordering, spec.Ordering)
	override(&q.MaxPriority, spec.MaxPriority)
	override(&q.DefaultPriority, spec.DefaultPriority)
	override(&q.MinUserLimitPercent, spec.MinUserLimitPercent)
	override(&q.UserLimitFactor, spec.UserLimitFactor)
	override(&q.MinRunTime, spec.MinRunTime)
	override(&q.PreemptUsers, spec.PreemptUsers)
	if spec.Preemptible != nil {
		q.NoPreemption = !*spec.Preemptible
	}
	q.MaxJobs, q.MaxRunningJobs, q.MaxTasks = jobLimit(spec.MaxJobs), jobLimit(spec.MaxRunningJobs), jobLimit(spec.MaxTasks)
	return cmp.Or(q.settleAccess(), q.checkSettings(), q.settleDefaults(), q.checkACL("submit", spec.Submit), q.checkACL("administer", spec.Administer), q.checkShares())
}

func override[T any](setting, stated *T) {
	if stated != nil {
		*setting = *stated
	}
}

func jobLimit(stated *int32) int {
	if stated == nil {
		return NoLimit
	}
	return int(*stated)
}

func (q *Queue) settleAccess() error {
	if access := q.Spec.Access; access != nil && !slices.Contains(access.Pools, Any) {
		for i, pool := range access.Pools {
			if !q.CanUsePool(pool) {
				return q.refuse(indexed("poolAccess", i), "its parent may not use pool %s; give %s access first", pool, q.Parent.Path)
			}
		}
		q.access = access.Pools
	}
	override(&q.DefaultPool, q.Spec.DefaultPool)
	if !q.CanUsePool(q.DefaultPool) {
		if q.Spec.DefaultPool != nil {
			return q.refuse("defaultPool", "it may not use its default pool %s; add that to poolAccess", q.DefaultPool)
		}
		q.DefaultPool = ""
	}
	return nil
}

func (q *Queue) checkSettings() error {
	switch {
	case q.Ordering > OrderFair:
		return q.refuse("ordering", "the ordering is unknown; use default, fifo or fair")
	case q.DefaultPriority > q.MaxPriority:
		field := "defaultPriority"
		if q.Spec.DefaultPriority == nil {
			field = "maxPriority"
		}
		return q.refuse(field, "defaultPriority %d is above maxPriority %d; lower the one or raise the other", q.DefaultPriority, q.MaxPriority)
	case q.MinUserLimitPercent < 0 || q.MinUserLimitPercent > hundred:
		return q.refuse("minUserLimitPercent", "minUserLimitPercent is %s; use 0 to 100", q.MinUserLimitPercent)
	case q.UserLimitFactor < 0 || q.UserLimitFactor > MaxDecimal:
		return q.refuse("userLimitFactor", "userLimitFactor is %s; use up to %s, or 0 for no limit", q.UserLimitFactor, MaxDecimal)
	case q.MinRunTime < 0 || q.MinRunTime > maxMinRunTime:
		return q.refuse("minRunTime", "minRunTime is %s; use 0s to a year", q.MinRunTime)
	case q.MaxJobs < 0:
		return q.refuse("maxJobs", "maxJobs is %d; write 0 or more, or leave it out for no limit", q.MaxJobs)
	case q.MaxTasks < 0:
		return q.refuse("maxTasks", "maxTasks is %d; write 0 or more, or leave it out for no limit", q.MaxTasks)
	case q.MaxRunningJobs < 0:
		return q.refuse("maxRunningJobs", "maxRunningJobs is %d; write 0 or more, or leave it out for no limit", q.MaxRunningJobs)
	}
	return nil
}

func (q *Queue) checkACL(field string, acl []string) error {
	if len(acl) > MaxListLength {
		return q.refuse(field, "%s has more than %d entries; use groups", field, MaxListLength)
	}
	for i, entry := range acl {
		if name := strings.TrimPrefix(entry, GroupPrefix); !IsPrincipal(name) || entry == GroupPrefix+Any {
			return q.refuse(indexed(field, i), "%.80q in %s is not a user, group:NAME or \"*\"; %s", entry, field, principalRule)
		}
	}
	return nil
}

// IsPrincipal reports whether name can be that of a user or group. It judges
// by code point alone, never by Unicode's tables, which differ between releases
// while every server must agree.
func IsPrincipal(name string) bool {
	unsafe := func(r rune) bool {
		isBidiOrInvisible := 0x2000 <= r && r <= 0x206F || r == 0xFEFF
		return r <= ' ' || r == ',' || 0x7F <= r && r <= 0xA0 || isBidiOrInvisible || r == 0xFFFD
	}
	return name != "" && len(name) <= maxPrincipalLength && !strings.ContainsFunc(name, unsafe)
}

func isName(name string) bool { return isPoolName(name) && !strings.Contains(name, ".") }

func isPoolName(name string) bool {
	unsafe := func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && r != '_' && r != '-' && r != '.'
	}
	return name != "" && len(name) <= MaxNameLength && name[0] != '-' && name[0] != '.' && !strings.ContainsFunc(name, unsafe)
}
