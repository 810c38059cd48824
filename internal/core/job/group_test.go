package job

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

func TestAGroupAddsToItsJobsMapsAndReplacesTheRest(t *testing.T) {
	spec := NewSpec(Key{"ml", "dev", "train"}, Batch)
	spec.Config.Command.Shell, spec.Config.TimeLimit = "train", time.Hour
	spec.Config.Env, spec.Config.Constraints = map[string]string{"A": "job", "B": "job"}, []Constraint{{Attribute: "rack", Limit: 2}}
	spec.SetGroups([]Group{
		{Name: "head", Instances: 1},
		{Name: "worker", Instances: 4, Command: Command{Args: []string{"work"}}, Env: map[string]string{"B": "own"}, Constraints: []Constraint{{Attribute: "model", In: []string{"a"}}}},
	})
	want := []string{
		"1 head [/bin/sh -c train] 1h0m0s map[A:job B:job] [{rack [] [] 2}]",
		"4 worker [work] 1h0m0s map[A:job B:own] [{rack [] [] 2} {model [a] [] 0}]",
	}
	for i, m := range spec.Members() {
		c := m.Config
		if got := fmt.Sprintln(m.Count, c.Group, c.Command.Argv(), c.TimeLimit, c.Env, c.Constraints); got != want[i]+"\n" {
			t.Errorf("got %swant %s", got, want[i])
		}
	}
	if spec.Instances != 5 || spec.Config.Env["B"] != "job" {
		t.Errorf("the job has %d instances and the variables %v", spec.Instances, spec.Config.Env)
	}
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// randomGroup draws from few values, so that groups often agree with each other and with their job.
func randomGroup(r *rand.Rand, name string) Group {
	rack, model := Constraint{Attribute: "rack", In: []string{"a"}}, Constraint{Attribute: "model", NotIn: []string{"b"}}
	return Group{
		Name: name, Instances: 1 + r.IntN(3),
		Resources:   oneOf(r, nil, resource.Quantities{"cpus": 1000}, resource.Quantities{"cpus": 2000, "gpus": 1000}),
		Command:     oneOf(r, Command{}, Command{Shell: "a"}, Command{Args: []string{"b"}}),
		Env:         oneOf(r, nil, map[string]string{"A": ""}, map[string]string{"A": "1", "B": "2"}),
		Ports:       oneOf(r, nil, []string{"http"}, []string{"http", "admin"}),
		Image:       oneOf(r, "", "a", "b"),
		Constraints: oneOf(r, nil, []Constraint{rack}, []Constraint{rack, model}, []Constraint{model}),
		TimeLimit:   oneOf(r, 0, time.Minute, time.Hour),
	}
}

// A stored job is turned back into a document to be scaled, restarted or shown, and must then run the same.
func TestSetMembersIsTheInverseOfMembers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		spec := NewSpec(Key{"ml", "dev", "train"}, Batch)
		spec.Config.Constraints = oneOf(random, nil, []Constraint{{Attribute: "node", Limit: 1}})
		spec.Config = randomGroup(random, "").over(spec.Config)
		for i := range random.IntN(4) {
			spec.SetGroups(append(spec.Groups, randomGroup(random, fmt.Sprint("g", i))))
		}
		again := NewSpec(spec.Key, Batch)
		again.SetMembers(spec.Members())
		// Printing makes no difference between nil and empty.
		if got, want := fmt.Sprintf("%+v", again.Members()), fmt.Sprintf("%+v", spec.Members()); got != want || again.Instances != spec.Instances {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		if err := again.Validate(); err != nil && spec.Validate() == nil {
			t.Fatalf("%+v came back invalid: %v", spec, err)
		}
	}
}
