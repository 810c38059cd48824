package engine

import (
	"testing"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/queue"
)

func TestWhatIsStatedForTheFirstTimeIsCreated(t *testing.T) {
	c := newCluster(t, bigNode)
	for _, step := range []struct {
		user, quota string
		want        Action
	}{{"ann", "cpus:1", Created}, {"ann", "cpus:1", Unchanged}, {"bob", "cpus:2", Updated}} {
		tree := queue.Default()
		tree.Root.Queues[0].Submit = []string{step.user}
		role := &document.Role{Name: "shop", Members: []string{step.user}}
		for _, d := range docs(document.Document{Role: role}, quotaDoc(step.quota), document.Document{Queues: &tree}) {
			if got := c.apply(d)[0]; got.Action != step.want {
				t.Errorf("%s is %s, want %s", got.Kind, got.Action, step.want)
			}
		}
	}
}
