package job

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func TestKeysAreSafeInPaths(t *testing.T) {
	if key, err := ParseKey("shop/prod/web-1.0_b"); err != nil || key.String() != "shop/prod/web-1.0_b" {
		t.Fatalf("got %v, %v", key, err)
	}
	for _, text := range []string{"", "a/b", "a/b/c/d", "a//c", "a/../c", "a/b/c..d", "a/b/.c", "-a/b/c", "a/b/c d", "a/b/\x1b[2J", "a/b/" + strings.Repeat("x", 129)} {
		if _, err := ParseKey(text); err == nil || strings.ContainsRune(err.Error(), 0x1b) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestInstancesJoinAndPrint(t *testing.T) {
	set, err := ParseInstances("7, 0-2,3,9-10,1")
	if err != nil || set.String() != "0-3,7,9-10" || set.Len() != 7 || !slices.Equal(slices.Collect(set.All()), []uint32{0, 1, 2, 3, 7, 9, 10}) {
		t.Fatalf("got %v, %v", set, err)
	}
	for n := range uint32(12) {
		if set.Contains(n) != slices.Contains(slices.Collect(set.All()), n) {
			t.Errorf("Contains(%d) is %t", n, set.Contains(n))
		}
	}
	for _, text := range []string{"", "a", "3-1", "-1", "1,", "0-1000000"} {
		if _, err := ParseInstances(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestNoStateIsADeadEndAndEndsAreFinal(t *testing.T) {
	for from := Throttled; from <= Lost; from++ {
		if parsed, ok := ParseState(from.String()); !ok || parsed != from {
			t.Errorf("%s reads back as %s", from, parsed)
		}
		if from.CanBecome(Killed) != from.Active() {
			t.Errorf("%s can become KILLED: %t", from, from.CanBecome(Killed))
		}
		for to := Throttled; to <= Lost; to++ {
			if from.CanBecome(to) && (from.Ended() || from.Placed() && to.Waiting() || from.Stopping() && to < Killing) {
				t.Errorf("%s can become %s", from, to)
			}
		}
	}
}

func TestValidatePointsAtTheField(t *testing.T) {
	for field, spoil := range map[string]func(*Spec){
		"":               func(s *Spec) { s.Config.Files = []File{{Path: "a", Content: strings.Repeat("x", MaxConfigBytes)}} },
		"instances":      func(s *Spec) { s.Instances = MaxInstances + 1 },
		"tier":           func(s *Spec) { s.Config.Tier = "gold" },
		"command":        func(s *Spec) { s.Config.Command = Command{} },
		"resources.cpu":  func(s *Spec) { s.Config.Resources = resource.Quantities{"cpu": 1} },
		"resources.mem":  func(s *Spec) { s.Config.Resources = resource.Quantities{"mem": -1} },
		"resources.gpus": func(s *Spec) { s.Config.Resources = resource.Quantities{"gpus": 1500} },
		"ports[1]":       func(s *Spec) { s.Config.Ports = []string{"a-b", "A_b"} },
		"env.A=B":        func(s *Spec) { s.Config.Env = map[string]string{"A=B": ""} },
		"env.A":          func(s *Spec) { s.Config.Env = map[string]string{"A": "\x00"} },
		"health.port":    func(s *Spec) { s.Config.Health = NewHealth() },
		"constraints[0]": func(s *Spec) { s.Config.Constraints = []Constraint{{Attribute: "rack"}} },
		"constraints[0].in": func(s *Spec) {
			s.Config.Constraints = []Constraint{{Attribute: DedicatedAttribute, In: []string{"other/db"}}}
		},
		"files[0].path":       func(s *Spec) { s.Config.Files = []File{{Path: "a/../../b"}} },
		"files[1].path":       func(s *Spec) { s.Config.Files = []File{{Path: "a"}, {Path: "./a/b"}} },
		"downloads[0].sha256": func(s *Spec) { s.Config.Downloads = []Download{{URL: "https://example.org/a", Path: "a"}} },
		"secrets[0]":          func(s *Spec) { s.Config.Secrets = []Secret{{Name: "key"}} },
		"mounts":              func(s *Spec) { s.Config.Mounts = []Mount{{Source: "/a", Target: "/a"}} },
		"lostAfter":           func(s *Spec) { s.Config.AtMostOnce, s.Config.LostAfter = true, time.Second },
		"maxFailures":         func(s *Spec) { s.Policy.MaxFailures = 0 },
		"gang":                func(s *Spec) { s.Policy.Gang = true },
		"update.batch":        func(s *Spec) { s.Policy.Update.Batch = []int{1, 0} },
		"update.deadline":     func(s *Spec) { s.Policy.Update.Deadline = time.Second },
		"availability":        func(s *Spec) { s.Policy.Availability.MinUp = 1 },
	} {
		spec := NewSpec(Key{"shop", "prod", "web"}, Service)
		spec.Config.Command.Shell = "serve"
		if err := spec.Validate(); err != nil {
			t.Fatal(err)
		}
		spoil(&spec)
		if refused, ok := errors.AsType[*refusal.Error](spec.Validate()); !ok || refused.Field != field {
			t.Errorf("want a refusal at %q, got %+v", field, refused)
		}
	}
}
