package metrics

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// maxSubjects bounds the jobs, the roles, and the queues over all pools, that are shown.
const maxSubjects = 1000

func (s *scrape) cluster() {
	for st, n := range s.view.TaskCounts() {
		if st := job.State(st); st.Active() {
			s.gauge("stint_tasks", "Tasks that have not ended.", float64(n), "state", st.String())
		}
	}
	s.gauge("stint_jobs", "Jobs that have not ended.", float64(s.view.JobsIn(queue.RootName).Jobs))
	var nodes [state.NodeRemoved][state.NumModes]float64
	var aside float64
	for node := range s.view.Nodes() {
		if node.Status != state.NodeRemoved {
			nodes[node.Status][node.Mode]++
			aside += oneIf(node.Fault != "")
		}
	}
	for status, modes := range nodes {
		for mode, n := range modes {
			s.gauge("stint_nodes", "Nodes by whether they are heard from, and by maintenance.", n,
				"status", state.NodeStatus(status).String(), "maintenance", state.Mode(mode).String())
		}
	}
	s.gauge("stint_nodes_set_aside", "Nodes that take no tasks because of a fault.", aside)
}

// busiest keeps the maxSubjects with the most tasks, and says how many it left out.
func busiest[T any](s *scrape, kind string, all []T, account func(T) *state.Account) []T {
	if len(all) > maxSubjects {
		tasks := func(subject T) int { return account(subject).Placed + account(subject).Pending }
		slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(tasks(b), tasks(a)) })
	}
	return firstSubjects(s, kind, all)
}

func firstSubjects[T any](s *scrape, kind string, all []T) []T {
	s.gauge("stint_metrics_omitted", "Queues, roles or jobs that are left out, there being too many.", float64(max(len(all)-maxSubjects, 0)), "kind", kind)
	return all[:min(len(all), maxSubjects)]
}

type queueInPool struct {
	*queue.Queue
	pool    string
	account *state.Account
}

func (s *scrape) queues(preemptions map[string]uint64) {
	pools := slices.Concat([]string{""}, s.view.Pools(), s.view.Queues().Pools())
	slices.Sort(pools)
	var all []queueInPool
	for _, pool := range slices.Compact(pools) {
		for _, q := range s.view.Queues().Queues() {
			all = append(all, queueInPool{q, pool, s.view.QueueAccount(q.Path, pool)})
		}
	}
	shares, counted := map[string][]queue.Share{}, map[string]bool{}
	for _, q := range busiest(s, "queue", all, func(q queueInPool) *state.Account { return q.account }) {
		if shares[q.pool] == nil {
			shares[q.pool] = s.view.Shares(q.pool)
		}
		s.queue(q, shares[q.pool][q.Index])
		if q.IsLeaf() && !counted[q.Path] {
			counted[q.Path] = true
			s.counter("stint_preemptions_total", "Tasks of a leaf queue that were preempted or revoked.", preemptions[q.Path], "queue", q.Path)
		}
	}
}

func amount(v resource.Vector, i int) float64 { return wire.FromAmount(v.At(i)) }

func (s *scrape) queue(q queueInPool, share queue.Share) {
	for name, n := range map[string]int{"placed": q.account.Placed, "pending": q.account.Pending} {
		s.gauge("stint_queue_tasks", "Tasks in a queue and beneath it.", float64(n), "queue", q.Path, "pool", q.pool, "state", name)
	}
	for i, name := range s.view.Names() {
		capacity, guarantee := amount(s.view.Capacity(q.pool), i), amount(share.Guarantee, i)
		used, demand := amount(q.account.Used, i), amount(q.account.Waiting, i)
		if capacity == 0 && used == 0 && demand == 0 || name == resource.Lacking {
			continue
		}
		labels := []string{"queue", q.Path, "pool", q.pool, "resource", name}
		s.gauge("stint_queue_guarantee", "What a queue is guaranteed.", guarantee, labels...)
		s.gauge("stint_queue_maximum", "What a queue may use at most.", min(amount(share.Max, i), capacity), labels...)
		s.gauge("stint_queue_used", "What a queue's placed tasks hold.", used, labels...)
		s.gauge("stint_queue_borrowed", "What a queue holds above its guarantee.", max(used-guarantee, 0), labels...)
		s.gauge("stint_queue_demand", "What a queue's PENDING tasks ask for.", demand, labels...)
	}
}

var classNames = map[quota.Class]string{
	quota.ProdShared: "prodShared", quota.ProdDedicated: "prodDedicated",
	quota.NonProdShared: "nonProdShared", quota.NonProdDedicated: "nonProdDedicated",
}

func (s *scrape) roles() {
	var names []string
	for role := range s.view.Roles() {
		names = append(names, role.Name)
	}
	for name := range s.view.RoleAccounts() {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range busiest(s, "role", slices.Compact(names), s.view.RoleAccount) {
		role, account := s.view.Role(name), s.view.RoleAccount(name)
		s.amounts("stint_role_quota", "A role's quota for production work.", role.Quota, "role", name)
		s.amounts("stint_role_limit", "What a role may run at once.", role.Limit, "role", name)
		s.amounts("stint_role_used", "What a role's placed tasks hold.", s.view.Names().Quantities(account.Used), "role", name)
		for class, className := range classNames {
			s.amounts("stint_role_charged", "A role's use as quota counts it.", s.view.Names().Quantities(account.Charged[class]), "role", name, "class", className)
		}
	}
}

func (s *scrape) amounts(name, help string, amounts map[string]resource.Amount, labels ...string) {
	for resourceName, value := range amounts {
		s.gauge(name, help, wire.FromAmount(value), append(labels, "resource", resourceName)...)
	}
}
