package engine

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// admitAfter refuses a dependency that is unknown, can never succeed, or closes a cycle.
func (s *submission) admitAfter(together map[job.Key]*job.Spec) error {
	lookUp := func(key job.Key) (job.Kind, []job.Key) {
		if spec := together[key]; spec != nil {
			return spec.Kind, spec.Policy.After
		}
		if j := s.state.JobByKey(key); j != nil {
			return j.Kind, j.Policy.After
		}
		return "", nil
	}
	// via holds, for each job reached, the one that comes after it.
	via := map[job.Key]job.Key{}
	for next := []job.Key{s.spec.Key}; len(next) > 0; next = next[1:] {
		_, after := lookUp(next[0])
		if next[0] == s.spec.Key {
			after = s.spec.Policy.After
		}
		for _, key := range after {
			if key == s.spec.Key {
				return cycleRefusal(key, next[0], via)
			}
			if _, seen := via[key]; !seen {
				via[key] = next[0]
				next = append(next, key)
			}
		}
	}
	for _, key := range s.spec.Policy.After {
		switch kind, _ := lookUp(key); {
		case kind == "" && (s.job == nil || !slices.Contains(s.job.Policy.After, key)):
			return refusal.New(refusal.NotFound, "job %s comes after %s, which does not exist; apply that first, or both together", s.spec.Key, key).At("after")
		case kind != "" && kind != job.Batch:
			return refusal.Field("after", "job %s is a %s job, which never succeeds; only a batch job can be waited for", key, kind)
		}
	}
	return nil
}

func cycleRefusal(first, last job.Key, via map[job.Key]job.Key) error {
	path := []string{first.String()}
	for key := last; key != first; key = via[key] {
		path = append(path, key.String())
	}
	path = append(path, first.String())
	slices.Reverse(path)
	return refusal.Field("after", "these jobs form a cycle: %s; remove one of the dependencies", strings.Join(path, " after "))
}
