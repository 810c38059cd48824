package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func withSecret(spec *job.Spec) { spec.Config.Secrets = []job.Secret{{Name: "key", Env: "KEY"}} }

// setSecret does to the core what a server does.
func (c *cluster) setSecret() {
	revision, exists := c.state.SecretRevision("shop", "key")
	if !exists {
		c.ok(c.Do(state.PutRecord{RecordKind: state.SecretRecords, Name: "shop/key"}))
		return
	}
	c.ok(c.Do(state.PutRecord{RecordKind: state.EarlierRecords, Name: fmt.Sprint("shop/key/", revision)},
		state.PutRecord{RecordKind: state.RevisionRecords, Name: "shop/key", Value: fmt.Append(nil, revision+1)}))
}

func (c *cluster) expectRevisions(name string, want ...int) {
	c.t.Helper()
	var got []int
	for task := range c.state.ActiveTasks(c.job(name).ID) {
		got = append(got, c.state.Config(task.Config).RevisionOf("key"))
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("job %s has the revisions %v, want %v", name, got, want)
	}
}

func TestAChangedSecretRollsAndRollsBack(t *testing.T) {
	c, web := newCluster(t, bigNode), jobDoc(job.Service, "web", 2, "", withSecret)
	c.apply(jobDoc(job.Service, "other", 1, ""))
	c.run(time.Minute)
	c.expectApplyRefused(docs(jobDoc(job.Service, "other", 1, "", withSecret)), "role shop has no secret key", "stint secret set shop/key")
	if warnings := c.apply(web)[0].Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "no secret key") {
		t.Fatalf("a new job without its secret gets the warnings %q", warnings)
	}
	c.setSecret()
	c.run(time.Minute)
	c.setSecret()
	c.run(time.Second)
	c.expectRevisions("web", 1, 0)
	c.run(5 * time.Minute)
	if c.expectRevisions("web", 1, 1); c.apply(web)[0].Action != Unchanged || c.job("other").Version != 1 {
		t.Fatal("more changed than the secret's users")
	}

	c.setSecret()
	c.run(time.Second)
	c.exit("web", 0, 1)
	c.run(5 * time.Minute)
	c.restartFromSnapshot()
	c.reconnectAll()
	c.ok(c.Scale(operator, keyOf("web"), 3))
	c.run(time.Second)
	if c.expectRevisions("web", 1, 1, 1); c.job("web").LastUpdate().State != state.RolledBack {
		t.Fatalf("the update is %+v", c.job("web").LastUpdate())
	}
	c.apply(web)
	c.run(5 * time.Minute)
	c.expectRevisions("web", 2, 2)
	_, err := c.RestoreVersion(operator, keyOf("web"), 2)
	c.ok(err)
	c.run(5 * time.Minute)
	c.expectRevisions("web", 1, 1)
}

func TestAChangedSecretMeetsOtherUpdates(t *testing.T) {
	c := newCluster(t, bigNode)
	c.setSecret()
	c.apply(jobDoc(job.Service, "web", 2, "", withSecret))
	c.run(time.Minute)
	// A second value, and then a document, take the place of the first value's update.
	c.setSecret()
	c.run(time.Second)
	c.setSecret()
	c.run(time.Second)
	c.expectRevisions("web", 2, 0)
	c.apply(jobDoc(job.Service, "web", 2, "", withSecret, command("v2")))
	// But a value waits for a user's update, also through a failover.
	c.setSecret()
	c.run(time.Second)
	c.expectRevisions("web", 2, 0)
	c.restartFromLog()
	c.reconnectAll()
	c.run(10 * time.Minute)
	c.expectRevisions("web", 3, 3)
	c.expectRunning("web", "n1:v2 n1:v2")
}
