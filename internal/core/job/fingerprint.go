package job

import (
	"crypto/sha256"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// Fingerprint stands for what was applied of a batch job. It is stored, and
// taken of the stored form, in which a field that is not set leaves no trace:
// so a later release with more fields finds the same.
type Fingerprint struct {
	// Work is of what the job runs. Results of other work do not count for it.
	Work [16]byte `cbor:"1,keyasint"`
	// Terms is of all else that could make a failed instance succeed, such as its
	// resources and time limit, and of the number of instances.
	Terms [16]byte `cbor:"2,keyasint"`
}

var canonical, _ = cbor.CoreDetEncOptions().EncMode() // the options are valid

// Fingerprint leaves out annotations, and all that the cluster fills in.
func (s *Spec) Fingerprint() Fingerprint {
	work, terms := map[string]Template{}, map[string]any{}
	for _, m := range s.Members() {
		c := m.Config
		work[c.Group] = c.work()
		c.Queue, c.Pool, c.Priority, c.Nice, c.Annotations = "", "", 0, 0, nil
		terms[c.Group] = []any{m.Count, c}
	}
	if s.Indices != nil {
		terms["/indices"] = s.Indices // no group has such a name
	}
	sum := func(value any) [16]byte {
		data, _ := canonical.Marshal(value) // stored types always encode
		whole := sha256.Sum256(data)
		return [16]byte(whole[:16])
	}
	p := &s.Policy
	return Fingerprint{sum(work), sum([]any{terms, Policy{MaxFailures: p.MaxFailures, Gang: p.Gang, After: p.After, RetryOn: p.RetryOn, NoRerun: p.NoRerun}})}
}

// work returns the template without what only bounds or watches a task. A field
// that is added counts as work unless it is cleared here.
func (t Template) work() Template {
	t.Resources, t.NoDefaultResources, t.CPUCap, t.MaxProcesses, t.Logs = nil, false, false, 0, Logs{}
	t.Health, t.KillGrace, t.LostAfter, t.AtMostOnce, t.ImageSecret = nil, 0, 0, false, ""
	t.Volumes = slices.Clone(t.Volumes)
	for i := range t.Volumes {
		t.Volumes[i].Size = 0
	}
	t.Stop, t.API = StopPolicy{}, ""
	t.Checkpoint = nil
	return t
}
