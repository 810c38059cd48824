package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestEditDoesNotResumeAnUpdateThatIsOver(t *testing.T) {
	c := updating(t, 4, func(spec *job.Spec) { spec.Policy.Update.Rollback = false })
	c.exit("web", 0, 3)
	c.run(time.Minute)
	c.expectUpdate(state.UpdateFailed, "baaa")
	c.expectRefusal(func() error {
		_, err := c.Edit(operator, keyOf("web"), Edit{Priority: new(1)})
		return err
	}, "not all instances", "apply its document")
}

func TestEditKeepsToTheMappings(t *testing.T) {
	c := newCluster(t, bigNode)
	tree := queue.Default()
	tree.Root.Submit, tree.Root.Queues = []string{queue.Any}, []queue.Spec{percent("own", 50), percent("other", 50)}
	tree.Mappings, tree.MappingsOverride = []queue.Mapping{{User: queue.Any, Queue: "own"}}, true
	c.apply(document.Document{Queues: &tree}, document.Document{Role: &document.Role{Name: "shop", Members: []string{"ann"}}})
	ann := access.Caller{User: "ann"}
	c.apply(jobDoc(job.Batch, "work", 1, ""))
	c.expectRefusal(func() error {
		_, err := c.Edit(ann, keyOf("work"), Edit{Queue: new("other")})
		return err
	}, "mappings", "root.own")
	_, err := c.Edit(operator, keyOf("work"), Edit{Queue: new("other")})
	c.ok(err)
}

func TestRenumberedGroupsTakeNoQuotaThatWasNotAdmitted(t *testing.T) {
	c := newCluster(t, bigNode)
	grouped := func(tier job.Tier, groups ...job.Group) document.Document {
		return jobDoc(job.Cron, "nightly", 1, "", func(spec *job.Spec) {
			spec.Config.Tier, spec.Policy.Cron.Schedule = tier, "@daily"
			spec.SetGroups(groups)
		})
	}
	group := func(name string, instances int, cpus resource.Amount) job.Group {
		return job.Group{Name: name, Instances: instances, Resources: resource.Quantities{resource.CPUs: cpus}}
	}
	c.apply(quotaDoc("cpus:3;mem:64GiB"), grouped(job.Preemptible, group("big", 4, 2*resource.One)))
	c.ok(c.RunCron(operator, keyOf("nightly")))
	c.run(time.Second)
	c.apply(grouped(job.Production, group("big", 1, 2*resource.One), group("pad", 3, resource.One/10)))
	production := 0
	for task := range c.state.ActiveTasks(c.job("nightly").ID) {
		if c.state.Config(task.Config).Class == quota.ProdShared {
			production++
		}
	}
	if production != 1 {
		t.Errorf("%d large tasks became production work, and the quota has room for 1", production)
	}
}

func TestAnUpdateIsChargedForTasksThatAlreadyRunBesideOthers(t *testing.T) {
	c := newCluster(t, "cpus:2;mem:8192")
	web := func(note string) document.Document {
		return jobDoc(job.Service, "web", 2, "cpus:1", production, func(spec *job.Spec) {
			spec.Policy.Availability.Surge, spec.Config.Annotations = 1, map[string]string{"note": note}
			spec.Policy.Update.Pulse = time.Minute // so that the update stays active
		})
	}
	c.apply(quotaDoc("cpus:3;mem:64GiB"), web("a"))
	c.run(time.Minute)
	c.ok(c.Restart(operator, keyOf("web"), nil))
	c.run(0)
	c.apply(web("b"))
	if used := c.state.RoleAccount("shop").Charged[quota.ProdShared].At(resource.CPUsAt); c.job("web").Outgoing != 1 || used != 3*resource.One {
		t.Errorf("with %d tasks beside others, the role is charged %v cpus; want 1 and 3", c.job("web").Outgoing, used)
	}
}

func TestARefusalSaysWhenOnlyTheSurgeLacksQuota(t *testing.T) {
	c := newCluster(t, bigNode)
	web := func(instances int, command string) document.Document {
		return jobDoc(job.Service, "web", instances, "cpus:1", production, func(spec *job.Spec) {
			spec.Policy.Availability.Surge, spec.Config.Command.Shell = 1, command
		})
	}
	c.apply(quotaDoc("cpus:2;mem:64GiB"), web(2, "old"))
	c.run(time.Minute)
	c.expectApplyRefused(docs(web(2, "new")), "1 more cpus", "only the surge of 1", "maxDown: 0")
	if _, err := c.Apply(operator, docs(web(3, "new"))); err == nil || strings.Contains(err.Error(), "surge") {
		t.Errorf("an update that is too large by itself gave %v", err)
	}
}

func TestAPlanSaysWhenTheSurgeHasNoRoom(t *testing.T) {
	for node, warned := range map[string]bool{"cpus:2;mem:8192": true, "cpus:3;mem:8192": false} {
		c := newCluster(t, node)
		web := func(command string) document.Document {
			return jobDoc(job.Service, "web", 2, "cpus:1", func(spec *job.Spec) {
				spec.Policy.Availability.Surge, spec.Config.Command.Shell = 1, command
			})
		}
		c.apply(web("old"))
		c.run(time.Minute)
		plan, err := c.Trial().Plan(operator, docs(web("new")))
		if c.ok(err); strings.Contains(strings.Join(plan.Warnings, ""), "room for the surge") != warned {
			t.Errorf("on %s the warnings are %q", node, plan.Warnings)
		}
	}
}
