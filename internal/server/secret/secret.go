// Package secret seals the values that roles keep for their tasks. The log,
// snapshots and backups hold only the sealed form, which opens under the
// cluster's key and its own role and name, and under no other.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// The limits on a secret's value, and on the secrets of one role.
const (
	MaxBytes   = 64 << 10
	MaxPerRole = 1000
)

const (
	recordKind = state.SecretRecords
	version    = 1
	// mostNamed bounds the jobs that a refusal names.
	mostNamed = 5
)

// stored is a record's value.
type stored struct {
	Version int `cbor:"1,keyasint"`
	// Sealed is a random nonce, and then the value under AES-256-GCM.
	Sealed []byte `cbor:"2,keyasint"`
	By     string `cbor:"3,keyasint,omitempty"`
}

// Name identifies a secret.
type Name struct{ Role, Name string }

func (n Name) String() string { return n.Role + "/" + n.Name }

// Validate checks both parts of the name.
func (n Name) Validate() error {
	if err := job.CheckName("role", "role", n.Role); err != nil {
		return err
	}
	return job.CheckName("name", "secret name", n.Name)
}

// Info is what may be shown of a secret.
type Info struct {
	Name    string
	Updated state.Time
	By      string
}

func sealer(clusterKey []byte) (cipher.AEAD, error) {
	if len(clusterKey) < 32 {
		return nil, fmt.Errorf("the cluster's key has %d bytes, not 32", len(clusterKey))
	}
	key, err := hkdf.Key(sha256.New, clusterKey, nil, "stint secrets v1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Put returns the commands that create or replace a secret on behalf of a user. Only
// another value than it has makes a new revision, and so restarts anything.
func Put(view *state.State, clusterKey []byte, name Name, value []byte, by string) ([]state.Command, error) {
	if err := name.Validate(); err != nil {
		return nil, err
	}
	if len(value) == 0 || len(value) > MaxBytes {
		return nil, refusal.Field("value", "secret %s has %d bytes; give it from 1 to %d", name, len(value), MaxBytes)
	}
	others := 0
	for record := range view.Records(recordKind, name.Role+"/") {
		if record.Name != name.String() {
			others++
		}
	}
	if others >= MaxPerRole {
		return nil, refusal.New(refusal.Exhausted, "role %s has %d secrets, which is the limit; delete one first", name.Role, others)
	}
	aead, err := sealer(clusterKey)
	if err != nil {
		return nil, err
	}
	encoded, err := cbor.Marshal(stored{Version: version, Sealed: aead.Seal(nil, nil, value, []byte(name.String())), By: by})
	if err != nil {
		return nil, err
	}
	commands := []state.Command{state.PutRecord{RecordKind: recordKind, Name: name.String(), Value: encoded}}
	old, exists := view.Record(recordKind, name.String())
	if !exists {
		return append(commands, endBackOff(view, name)...), nil
	}
	if had, err := Open(view, clusterKey, name); err == nil && bytes.Equal(had, value) {
		return commands, nil
	}
	revision, _ := view.SecretRevision(name.Role, name.Name)
	pinned := pinnedRevisions(view, name)
	if pinned[strconv.Itoa(revision)] {
		commands = append(commands, state.PutRecord{RecordKind: state.EarlierRecords, Name: fmt.Sprint(name, "/", revision), Value: old.Value})
	}
	// The revision goes last, since services are updated as soon as it has changed.
	return append(append(commands, dropEarlier(view, name, pinned)...),
		state.PutRecord{RecordKind: state.RevisionRecords, Name: name.String(), Value: []byte(strconv.Itoa(revision + 1))}), nil
}

// endBackOff returns the commands that retry at once the tasks which could not start without a secret.
func endBackOff(view *state.State, name Name) (commands []state.Command) {
	for _, j := range Users(view, name) {
		if j.Tasks[job.Throttled] == 0 {
			continue
		}
		waiting := view.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool {
			task, _ := view.Task(instance.Task)
			return task.State == job.Throttled && task.Reason == job.ReasonBackOff
		})
		if len(waiting) > 0 && (!j.Policy.Gang || waiting.Len() == j.Size()) { // a gang restarts only whole
			commands = append(commands, state.MarkRestart{Job: j.ID, Instances: waiting})
		}
	}
	return commands
}

// pinnedRevisions returns, in decimal, the revisions of a secret that a service runs, or could be taken back to.
func pinnedRevisions(view *state.State, name Name) map[string]bool {
	pinned := map[string]bool{}
	for j := range view.JobsNamed(name.Role+"/", "") {
		if j.Kind != job.Service || j.Ended {
			continue
		}
		configs := view.ConfigsInUse(j)
		for _, d := range j.Versions {
			configs = append(configs, view.Config(d.Config()))
		}
		for _, c := range configs {
			if revision := strconv.Itoa(c.RevisionOf(name.Name)); !pinned[revision] && slices.Contains(c.SecretNames(), name.Name) {
				pinned[revision] = true
			}
		}
	}
	return pinned
}

func dropEarlier(view *state.State, name Name, kept map[string]bool) (commands []state.Command) {
	for record := range view.Records(state.EarlierRecords, name.String()+"/") {
		if !kept[path.Base(record.Name)] {
			commands = append(commands, state.DeleteRecord{RecordKind: state.EarlierRecords, Name: record.Name})
		}
	}
	return commands
}

// Users returns the jobs that have not ended and whose tasks get a secret, or may yet.
func Users(view *state.State, name Name) []*state.Job {
	return view.JobsUsing(name.Role, func(c *state.Config) bool { return slices.Contains(c.SecretNames(), name.Name) })
}

// Delete returns the commands that drop a secret with its earlier values, unless it is in use.
func Delete(view *state.State, name Name) ([]state.Command, error) {
	if err := name.Validate(); err != nil {
		return nil, err
	}
	if _, ok := view.Record(recordKind, name.String()); !ok {
		return nil, refusal.New(refusal.NotFound, "there is no secret %s; see `stint secret list %s`", name, name.Role)
	}
	if users := Users(view, name); len(users) > 0 {
		var keys []string
		for _, j := range users[:min(len(users), mostNamed)] {
			keys = append(keys, j.Key.String())
		}
		if len(users) > mostNamed {
			keys = append(keys, fmt.Sprintf("and %d more", len(users)-mostNamed))
		}
		return nil, refusal.New(refusal.Conflict, "secret %s is in use by %s; take it out of each job, or kill the job and let it end", name, strings.Join(keys, ", "))
	}
	return append(dropEarlier(view, name, nil),
		state.DeleteRecord{RecordKind: recordKind, Name: name.String()}, state.DeleteRecord{RecordKind: state.RevisionRecords, Name: name.String()}), nil
}

// Open returns a secret's newest value.
func Open(view *state.State, clusterKey []byte, name Name) ([]byte, error) {
	revision, _ := view.SecretRevision(name.Role, name.Name)
	return OpenRevision(view, clusterKey, name, revision)
}

// OpenRevision returns one of a secret's values.
func OpenRevision(view *state.State, clusterKey []byte, name Name, revision int) ([]byte, error) {
	record, ok := view.SecretRecord(name.Role, name.Name, revision)
	if !ok {
		return nil, refusal.New(refusal.NotFound, "role %s has no secret %s; create it with `stint secret set %s`", name.Role, name.Name, name)
	}
	var s stored
	err := cbor.Unmarshal(record.Value, &s)
	if s.Version > version {
		return nil, fmt.Errorf("secret %s has format %d, and this server reads up to %d; upgrade the server", name, s.Version, version)
	} else if err != nil {
		return nil, fmt.Errorf("secret %s is damaged; set it again: %w", name, err)
	}
	aead, err := sealer(clusterKey)
	if err != nil {
		return nil, err
	}
	value, err := aead.Open(nil, nil, s.Sealed, []byte(name.String()))
	if err != nil {
		return nil, fmt.Errorf("secret %s does not open with this cluster's key; set it again", name)
	}
	return value, nil
}

// List yields a role's secrets in order of name.
func List(view *state.State, role string) iter.Seq[Info] {
	return func(yield func(Info) bool) {
		for record := range view.Records(recordKind, role+"/") {
			var s stored
			_ = cbor.Unmarshal(record.Value, &s) // a damaged one is listed, so that it can be replaced
			if !yield(Info{strings.TrimPrefix(record.Name, role+"/"), record.Changed, s.By}) {
				return
			}
		}
	}
}
