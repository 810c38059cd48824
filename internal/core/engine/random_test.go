package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Each step of a cluster compares its ledgers with a recount; this drives them
// through every kind of request in any order.
func TestRandomHistoriesAgreeWithARecount(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := newCluster(t, "cpus:8;mem:8192", "cpus:4;cpus(shop):2;mem:4096")
			c.apply(quotaDoc("cpus:10;mem:65536"))
			for range 150 {
				if err := randomRequest(c, random); err != nil && refusal.CodeOf(err) == 0 {
					t.Fatal(err)
				}
				c.manual = random.IntN(3) == 0
				c.run(time.Duration(random.IntN(3)*random.IntN(400)) * time.Second)
				used := c.state.RoleAccount("shop").Charged[quota.ProdShared]
				if short := quota.Short(c.state.Role("shop").Quota, c.state.Names(), used, nil); len(short) > 0 {
					t.Fatalf("use is past the quota: %+v", short)
				}
			}
		})
	}
}

func randomRequest(c *cluster, random *rand.Rand) error {
	n := random.IntN(6)
	name := fmt.Sprint("j", n)
	key, kind := keyOf(name), []job.Kind{job.Service, job.Batch, job.Cron}[(n+random.IntN(10)/9)%3]
	var some job.Instances
	if random.IntN(2) == 0 {
		some = job.OneInstance(random.Uint32N(3))
	}
	var err error
	switch random.IntN(12) {
	case 0, 1, 2, 3:
		_, err = c.Apply(operator, docs(jobDoc(kind, name, 1+random.IntN(4), fmt.Sprint("cpus:", 1+random.IntN(3)), func(spec *job.Spec) {
			spec.Config.Tier = []job.Tier{job.Production, job.Production, job.Preemptible}[random.IntN(3)]
			spec.Policy.MaxFailures, spec.Policy.Gang, spec.Policy.Update.Batch = 2, n == 4 && kind != job.Service, []int{1 + random.IntN(3)}
			if random.IntN(8) == 0 {
				spec.Config.Constraints = []job.Constraint{{Attribute: job.DedicatedAttribute, In: []string{"shop"}}}
			}
			if kind == job.Service && random.IntN(3) == 0 {
				spec.UpdateOnly = some
			}
		})))
	case 4:
		err = c.Scale(operator, key, random.IntN(6))
	case 5:
		err = c.Kill(operator, key, some)
	case 6:
		err = c.Restart(operator, key, some)
	case 7:
		err = []func() error{
			func() error { return c.AbortUpdate(operator, key) },
			func() error { return c.RollBackUpdate(operator, key) },
			func() error { return c.RunCron(operator, key) },
			func() error { _, err := c.RestoreVersion(operator, key, 0); return err },
		}[random.IntN(4)]()
	case 8:
		_, err = c.Apply(operator, docs(quotaDoc(fmt.Sprintf("cpus:%d;mem:65536", random.IntN(16)))))
	case 9:
		c.restartFromSnapshot()
		c.reconnectAll()
	default:
		if tasks := slices.Collect(c.state.NodeTasks(state.NodeID(1 + n%2))); len(tasks) > 0 {
			c.say(tasks[random.IntN(len(tasks))], job.Finished+job.State(random.IntN(4)), 1)
		}
	}
	return err
}
