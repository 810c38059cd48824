package job

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// When is what a job waits for of another.
type When string

// The conditions. OnSuccess is empty, so that a Dependency with it is stored as its Key is.
const (
	OnSuccess  When = ""         // a batch job has succeeded, or a service is up
	OnFailure  When = "failure"  // it has ended in any other way
	OnEither   When = "either"   // it has ended
	OnStart    When = "start"    // a task of it has started, or it was killed
	OnInstance When = "instance" // for each instance, its instance of that number has succeeded
)

// WhenNames returns the conditions as documents write them.
func WhenNames() []string {
	return []string{OnSuccess.String(), string(OnFailure), string(OnEither), string(OnStart), string(OnInstance)}
}

// WhenNamed is the inverse of When.String. It does not check the name.
func WhenNamed(name string) When {
	if name == OnSuccess.String() {
		return OnSuccess
	}
	return When(name)
}

func (w When) String() string { return cmp.Or(string(w), "success") }

// Dependency is one job that another comes after. Its fields and Key's are
// stored as one map, so they share one series of numbers.
type Dependency struct {
	Key
	When When `cbor:"4,keyasint,omitempty"`
	// Instances, in the form that ParseInstances reads, stand for the whole job.
	Instances string `cbor:"5,keyasint,omitempty"`
}

// IsPlain reports whether its key says it all.
func (d Dependency) IsPlain() bool { return d == Dependency{Key: d.Key} }

// ByInstance reports whether each instance waits for its own counterpart.
func (d Dependency) ByInstance() bool { return d.When == OnInstance }

// Awaited returns the instances that a valid dependency names, or nil.
func (d Dependency) Awaited() Instances {
	some, _ := ParseInstances(d.Instances) // it fails only for none
	return some
}

func (d Dependency) String() string {
	text := d.Key.String()
	if d.Instances != "" {
		text += " instances " + d.Instances
	}
	if d.When != OnSuccess {
		text += " (" + d.When.String() + ")"
	}
	return text
}

// These bound what it costs to judge a job's dependencies.
const (
	maxAwaitedBytes = 64
	maxAwaited      = 10_000
	maxByInstance   = 16
)

func (s *Spec) validateAfter() error {
	awaited, byInstance := 0, 0
	if err := checkCount("after", len(s.Policy.After), MaxDependencies); err != nil {
		return err
	}
	for i, d := range s.Policy.After {
		field := item("after", i)
		if err := d.Validate(); err != nil {
			return refusal.Field(field, "%v", err)
		}
		if d.ByInstance() {
			byInstance++
		}
		switch {
		case byInstance > maxByInstance:
			return refusal.Field(field+".when", "a job can follow at most %d others instance by instance; use success for the rest", maxByInstance)
		case d.Key == s.Key:
			return refusal.Field(field, "job %s cannot come after itself, which is a cycle; remove it from the list", d.Key)
		case !slices.Contains(WhenNames(), d.When.String()):
			return refusal.Field(field+".when", "when %.40q is unknown; use success, failure, either, start or instance", string(d.When))
		case d.When == OnInstance && (s.Kind == Service || s.Policy.Gang):
			return refusal.Field(field+".when", "a service or a gang waits as a whole, not instance by instance; use success")
		case d.Instances == "":
			continue
		case d.When == OnInstance:
			return refusal.Field(field+".instances", "with when: instance, each instance waits for the one of its own number; remove instances")
		case len(d.Instances) > maxAwaitedBytes:
			return refusal.Field(field+".instances", "the list of instances is %d bytes long; shorten it to %d, or name the job several times", len(d.Instances), maxAwaitedBytes)
		}
		some, err := ParseInstances(d.Instances)
		if err != nil {
			return refusal.Field(field+".instances", "%v", err)
		}
		if awaited += some.Len(); awaited > maxAwaited {
			return refusal.Field(field+".instances", "after names more than %d single instances; wait for whole jobs instead", maxAwaited)
		}
	}
	return nil
}
