package state

import (
	"cmp"
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// PrunedJob is the little that history keeps of a batch job once it has dropped
// the rest: enough for the jobs that come after it, and for its document to be
// applied again without repeating what succeeded. A new job of its name replaces it.
type PrunedJob struct {
	Key         job.Key         `cbor:"1,keyasint"`
	Outcome     Outcome         `cbor:"2,keyasint"`
	EndedAt     Time            `cbor:"3,keyasint,omitempty"`
	Fingerprint job.Fingerprint `cbor:"4,keyasint"`
	// Instances has each instance once, under its outcome, in order of outcome.
	Instances []EndedInstances `cbor:"5,keyasint,omitempty"`
	// ID and Numbers are as in Job.
	ID      JobID  `cbor:"6,keyasint,omitempty"`
	Numbers uint32 `cbor:"7,keyasint,omitempty"`
	Gang    bool   `cbor:"8,keyasint,omitempty"`
	// Groups has the instances of each group that has a name.
	Groups map[string]job.Instances `cbor:"9,keyasint,omitempty"`
}

// EndedInstances are those of a pruned job that have one outcome.
type EndedInstances struct {
	Outcome Outcome             `cbor:"1,keyasint"`
	Set     job.PackedInstances `cbor:"2,keyasint"`
}

// RecordOf returns what is to be left of an ended batch job.
func (s *State) RecordOf(j *Job) *PrunedJob {
	spec := s.Spec(j, j.Definition)
	p := &PrunedJob{Key: j.Key, ID: j.ID, Numbers: j.Numbers, Outcome: j.Outcome, EndedAt: j.EndedAt, Fingerprint: spec.Fingerprint(), Gang: j.Policy.Gang}
	var byOutcome [numOutcomes]job.Instances
	for number, instance := range s.Instances(j.ID, 0) {
		if instance.Config != 0 {
			byOutcome[cmp.Or(instance.Outcome, Killed)].Append(number)
		}
	}
	for outcome, set := range byOutcome {
		if len(set) > 0 {
			p.Instances = append(p.Instances, EndedInstances{Outcome(outcome), set.Pack()})
		}
	}
	for _, g := range j.Groups {
		if name := s.Config(g.Config).Group; name != "" {
			if p.Groups == nil {
				p.Groups = map[string]job.Instances{}
			}
			p.Groups[name] = p.Groups[name].With(g.Instances)
		}
	}
	return p
}

// OutcomeOf returns how an instance ended, and whether the job had it.
func (p *PrunedJob) OutcomeOf(number uint32) (Outcome, bool) {
	for _, ended := range p.Instances {
		if ended.Set.Contains(number) {
			return ended.Outcome, true
		}
	}
	return Open, false
}

// Succeeded returns a group's successes. Those of a named group are counted from
// its first instance, since its numbers move when an earlier group changes its size.
func (p *PrunedJob) Succeeded(group string) (succeeded job.Instances) {
	if len(p.Instances) == 0 || p.Instances[0].Outcome != Succeeded {
		return nil
	} else if group == "" {
		return p.Instances[0].Set.Unpack()
	}
	var rank uint32
	for number := range p.Groups[group].All() {
		if p.Instances[0].Set.Contains(number) {
			succeeded.Append(rank)
		}
		rank++
	}
	return succeeded
}

// chargedBytes is what the record counts towards its role's storage. A small one
// counts nothing: their number has a bound, and they must not keep a role from new work.
func (p *PrunedJob) chargedBytes() int64 {
	var size int
	for _, ended := range p.Instances {
		size += ended.Set.Bytes()
	}
	return int64(max(size-recordBytes, 0))
}

func (s *State) putPruned(p *PrunedJob) {
	s.dropPruned(p.Key)
	s.pruned.Set(p.Key.String(), p)
	if size := p.chargedBytes(); size > 0 {
		edit(&s.accounts, s.openAccount(roleAccount(p.Key.Role))).Bytes += size
	}
}

func (s *State) dropPruned(key job.Key) {
	p := s.Pruned(key)
	if p == nil {
		return
	}
	s.pruned.Delete(key.String())
	if size := p.chargedBytes(); size > 0 {
		id := s.accountByName.at(roleAccount(key.Role))
		edit(&s.accounts, id).Bytes -= size
		s.closeAccounts([]accountID{id})
	}
}

// Pruned returns what is left of a job, or nil.
func (s *State) Pruned(key job.Key) *PrunedJob {
	if s.pruned.Len() == 0 {
		return nil
	}
	return s.pruned.at(key.String())
}

// PrunedJobs yields what is left of jobs, in order of key.
func (s *State) PrunedJobs() iter.Seq[*PrunedJob] { return s.pruned.values("") }

// PrunedCount returns how many there are.
func (s *State) PrunedCount() int { return s.pruned.Len() }

// ForgetPruned drops the last that is known of jobs.
type ForgetPruned struct {
	Keys []job.Key `cbor:"1,keyasint"`
}

func (ForgetPruned) Kind() Kind { return kindForgetPruned }

func (c ForgetPruned) apply(s *State) error {
	for _, key := range c.Keys {
		s.dropPruned(key)
	}
	return nil
}
