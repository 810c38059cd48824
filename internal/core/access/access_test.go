package access

import (
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var callers = []Caller{
	{User: "root", Admin: true},
	{User: "ann"},
	{User: "bob", Groups: []string{"other", "sellers"}},
	{User: "cy", Groups: []string{"ops"}},
	{User: "di"},
	// A user's name is no group, and a group's no user.
	{User: "sellers", Groups: []string{"ann", "di"}},
	{User: "group:ops"},
}

// cluster has a job of the role shop in root.team.web. Team is administered by
// the group ops, and root.lab by di.
func cluster(t *testing.T) *state.State {
	web := queue.Spec{Name: "web", Submit: []string{"ann"}, MaxPriority: new(int32(5))}
	team := queue.Spec{Name: "team", Submit: []string{"group:sellers"}, Administer: []string{"group:ops"}, Queues: []queue.Spec{web}}
	w := state.NewWriter(state.New(), 1)
	for _, command := range []state.Command{
		state.SetQueues{Config: queue.Config{Root: queue.Spec{Queues: []queue.Spec{team, {Name: "lab", Administer: []string{"di"}}}}}},
		state.SetRole{Name: "shop", Members: []string{"ann", "group:sellers"}},
		state.SetRole{Name: "open", Members: []string{"*"}},
		state.DefineConfig{Role: "shop", User: "ann", Config: job.Config{Scheduling: job.Scheduling{Queue: "root.team.web"}}},
		state.PutJob{Key: job.Key{Role: "shop", Env: "prod", Name: "web"}, JobKind: job.Service, Groups: state.OneGroup(1, 1)},
	} {
		if err := w.Do(command); err != nil {
			t.Fatal(err)
		}
	}
	return w.State()
}

func TestWhoMayDoWhat(t *testing.T) {
	s := cluster(t)
	web, lab := s.Queues().Get("root.team.web"), s.Queues().Get("root.lab")
	for _, c := range []struct {
		what    string
		require func(Caller) error
		may     string
	}{
		{"administer the cluster", func(c Caller) error { return c.RequireAdmin("drain nodes") }, "root"},
		{"act as a role", func(c Caller) error { return c.RequireMember(s, "shop") }, "root ann bob"},
		{"act as a role that is open to all", func(c Caller) error { return c.RequireMember(s, "open") }, "root ann bob cy di sellers group:ops"},
		{"act as a role that was never set", func(c Caller) error { return c.RequireMember(s, "ann") }, "root"},
		{"submit, by the leaf's list or an ancestor's", func(c Caller) error { return c.RequireSubmit(web, 5) }, "root ann bob cy"},
		{"submit above maxPriority", func(c Caller) error { return c.RequireSubmit(web, 6) }, "root cy"},
		{"submit to a leaf with no list", func(c Caller) error { return c.RequireSubmit(lab, 0) }, "root di"},
		{"stop a job or see inside it", func(c Caller) error { return c.RequireJob(s, s.Job(1)) }, "root ann bob cy"},
	} {
		for _, caller := range callers {
			err, may := c.require(caller), slices.Contains(strings.Fields(c.may), caller.User)
			if may && err != nil || !may && refusal.CodeOf(err) != refusal.Denied {
				t.Errorf("%s: %s may: %t, and got %v", c.what, caller.User, may, err)
			}
		}
	}
}

func TestOnlyAnAdministratorHasAQueueThatIsGone(t *testing.T) {
	for _, caller := range callers {
		if caller.Administers(nil) != caller.Admin {
			t.Errorf("%s administers it: %t", caller.User, !caller.Admin)
		}
	}
}
