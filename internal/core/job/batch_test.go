package job

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzSteppedInstances(f *testing.F) {
	for _, text := range []string{"1-11:2", "3,5-9:2,20-22", "0-999999:7", "1-3:9", "1,3,5,8,11,14", "1-5:0", "4:2", "9-1:2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := ParseInstances(text)
		if err != nil {
			return
		}
		if again, err := ParseInstances(set.Stepped()); err != nil || !slices.Equal(set, again) {
			t.Errorf("%q is written as %q, which reads as %v, %v", text, set.Stepped(), again, err)
		}
	})
}

func TestBadBatchFieldsAreRefused(t *testing.T) {
	other := Key{"a", "b", "d"}
	for want, edit := range map[string]func(*Spec){
		"numbered from 0":       func(s *Spec) { s.SetIndices(OneInstance(3)); s.Policy.Gang = true },
		"all of its instances":  func(s *Spec) { s.Policy.MaxRunning, s.Policy.Gang = 1, true },
		"maxRunning is -1":      func(s *Spec) { s.Policy.MaxRunning = -1 },
		"for work that ends":    func(s *Spec) { s.Kind, s.Policy.NoRerun = Service, true },
		"from 1 to 255":         func(s *Spec) { s.Policy.RetryOn = []string{"0"} },
		"out-of-memory":         func(s *Spec) { s.Policy.RetryOn = []string{"oom"} },
		"rerun: false forbids":  func(s *Spec) { s.Policy.RetryOn, s.Policy.NoRerun = []string{"preempted"}, true },
		"a program can act on":  func(s *Spec) { s.Config.Checkpoint = &Checkpoint{"KILL", time.Second, ToMain} },
		"not one plain address": func(s *Spec) { s.Policy.Notify = &Notify{[]Occasion{AtEnd}, "a@b\r\nBcc: c@d"} },
		"use success, failure":  func(s *Spec) { s.Policy.After = []Dependency{{Key: other, When: "ok"}} },
		"waits as a whole":      func(s *Spec) { s.Policy.After, s.Policy.Gang = []Dependency{{Key: other, When: OnInstance}}, true },
		"wait for whole jobs":   func(s *Spec) { s.Policy.After = []Dependency{{Key: other, Instances: "0-10000"}} },
	} {
		spec := NewSpec(Key{"a", "b", "c"}, Batch)
		spec.Config.Command.Shell = "work"
		if edit(&spec); spec.Validate() == nil || !strings.Contains(spec.Validate().Error(), want) {
			t.Errorf("got %v, want %q in it", spec.Validate(), want)
		}
	}
}
