package state

import (
	"iter"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Account is a ledger of what a queue or role holds and waits for.
type Account struct {
	owned
	// Used is the demand of its placed tasks, and Waiting of its PENDING ones.
	Used, Waiting   resource.Vector
	Placed, Pending int
	// Jobs have not ended; RunningJobs have a placed task. JobsIn keeps both,
	// and RoleAccount the first.
	Jobs, RunningJobs int
	// Tasks is the WantedTasks of those jobs.
	Tasks int
	// Bytes is about the memory of a role's configurations, jobs and instances, history included.
	Bytes int64
	// Charged is use as quota counts it. Only RoleAccount keeps it.
	Charged quota.Use

	name string
	// posters is how many configurations and pruned jobs post to it. It goes with the last.
	posters int
}

// accountID spares each posting the search for an account's name. It is not stored.
type accountID uint64

func (a *Account) unshare() {
	resource.Unshare(&a.Used, &a.Waiting)
	a.Charged = a.Charged.Clone()
}

func (a *Account) empty() bool {
	return a.Placed == 0 && a.Pending == 0 && a.Jobs == 0 && a.RunningJobs == 0 && a.Charged.Equal(quota.Use{})
}

func queueAccount(path, pool string) string { return "queue\x00" + path + "\x00" + pool }
func roleAccount(role string) string        { return "role\x00" + role }
func jobsAccount(path string) string        { return "jobs\x00" + path }

var emptyAccount Account

func (s *State) account(name string) *Account {
	if a := s.accounts.at(s.accountByName.at(name)); a != nil {
		return a
	}
	return &emptyAccount
}

// QueueAccount returns the ledger of a queue and all below it, in one pool.
func (s *State) QueueAccount(path, pool string) *Account { return s.account(queueAccount(path, pool)) }

// RoleAccount returns the ledger of a role.
func (s *State) RoleAccount(role string) *Account { return s.account(roleAccount(role)) }

// RoleAccounts yields each role that holds or is charged anything.
func (s *State) RoleAccounts() iter.Seq2[string, *Account] {
	return func(yield func(string, *Account) bool) {
		for name, id := range s.accountByName.from(roleAccount("")) {
			role, isRole := strings.CutPrefix(name, roleAccount(""))
			if a := s.accounts.at(id); !isRole || !a.empty() && !yield(role, a) {
				return
			}
		}
	}
}

// JobsIn returns the job counts of a queue and all below it.
func (s *State) JobsIn(path string) *Account { return s.account(jobsAccount(path)) }

// openAccount returns an account for one more poster.
func (s *State) openAccount(name string) accountID {
	id := s.accountByName.at(name)
	if id == 0 {
		s.lastAccount++
		id = s.lastAccount
		s.accountByName.Set(name, id)
		insert(&s.accounts, id, &Account{name: name})
	}
	edit(&s.accounts, id).posters++
	return id
}

func (s *State) closeAccounts(ids []accountID) {
	for _, id := range ids {
		a := edit(&s.accounts, id)
		if a.posters--; a.posters == 0 {
			s.accounts.remove(id)
			s.accountByName.Delete(a.name)
		}
	}
}

// postUse enters a task that went from one state to another; state 0 is not to exist.
func (s *State) postUse(c *Config, from, to job.State) {
	placed := count(to.Placed()) - count(from.Placed())
	pending := count(to == job.Pending) - count(from == job.Pending)
	if placed == 0 && pending == 0 {
		return
	}
	for _, id := range c.useAccounts {
		a := edit(&s.accounts, id)
		if placed != 0 {
			a.Placed += placed
			a.Used.AddTimes(c.Vector, int64(placed))
		}
		if pending != 0 {
			a.Pending += pending
			a.Waiting.AddTimes(c.Vector, int64(pending))
		}
	}
}

func (s *State) postJobs(c *Config, jobs, running int) {
	for _, id := range c.jobAccounts {
		a := edit(&s.accounts, id)
		a.Jobs += jobs
		a.RunningJobs += running
	}
}

// charged returns, for writing, what the role of a configuration is charged.
func (s *State) charged(c *Config) *quota.Use { return &edit(&s.accounts, c.roleAccount()).Charged }

// chargeTasks charges a role for n more active tasks, or fewer. Tasks of cron
// jobs and of instances under an update count towards the job's own claim.
func (s *State) chargeTasks(j *Job, instance uint32, c *Config, n int) {
	if j.Kind != job.Cron && j.ActiveUpdate() == nil {
		s.countTasks(j, instance, c, n)
		return
	}
	s.charged(c).AddTimes(s.Claim(j), -1)
	s.countTasks(j, instance, c, n)
	s.charged(c).AddTimes(s.Claim(j), 1)
}

// countTasks is chargeTasks for use inside changeJob, which posts the claim itself.
func (s *State) countTasks(j *Job, instance uint32, c *Config, n int) {
	if j.Kind == job.Cron || s.Covered(j, instance) {
		j.editClaim().tasks[c.Class].AddTimes(c.Charge, int64(n))
	} else {
		s.charged(c)[c.Class].AddTimes(c.Charge, int64(n))
	}
}

// Claim returns what a job is charged as a whole: for a cron job the larger of its template and
// its tasks, and for an active update the larger of its sides. An update that starts tasks beside
// others is charged its tasks if those need more, as after a tolerated failure or in a rollback.
func (s *State) Claim(j *Job) quota.Use {
	switch u := j.ActiveUpdate(); {
	case u != nil && (u.Surge > 0 || j.Policy.Availability.StartsFirst()):
		return quota.Larger(j.claim.update, j.claim.tasks)
	case u != nil:
		return j.claim.update
	case j.Kind != job.Cron:
		return quota.Use{}
	case j.Outcome != Open:
		return j.ClaimedTasks().Clone()
	}
	return quota.Larger(s.UseOf(j.Definition), j.ClaimedTasks())
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
