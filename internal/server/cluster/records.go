package cluster

import (
	"crypto/rand"
	"fmt"
	"iter"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/pki"
)

// The kinds of record that this package keeps in the state.
const (
	clusterRecords = "cluster"
	tokenRecords   = "join-token"
	revokedRecords = "revoked-key"

	originName = "origin"
)

func memberRecords(kind pki.Kind) string { return string(kind) + "-key" }

// Origin tells one cluster from another, and from its own past.
type Origin struct {
	// ID lasts for ever, through restores too.
	ID string `cbor:"1,keyasint"`
	// Restore is empty at first, and new after each restore from a backup.
	Restore string `cbor:"2,keyasint,omitempty"`
	// Pin identifies the certificate authority.
	Pin string `cbor:"3,keyasint"`
}

// OriginOf reads a state's origin, which its first leader writes.
func OriginOf(view *state.State) (Origin, bool) { return get[Origin](view, clusterRecords, originName) }

// member binds a name to the key that joined under it.
type member struct {
	Key string `cbor:"1,keyasint"`
}

// expiring is a join token, or the revocation of a key.
type expiring struct {
	// Expires is zero for never.
	Expires state.Time `cbor:"1,keyasint,omitempty"`
}

// revokedName includes the holder: anyone with a join token can present
// another machine's public key, and removing them must not lock that one out.
func revokedName(id pki.Identity) string { return string(id.Kind) + "/" + id.Name + "/" + id.Key }

func revoked(view *state.State, id pki.Identity) bool {
	_, found := view.Record(revokedRecords, revokedName(id))
	return found
}

// revocation returns the commands that unbind a name and shut its key out.
func revocation(view *state.State, kind pki.Kind, name string, now state.Time) []state.Command {
	m, ok := get[member](view, memberRecords(kind), name)
	if !ok {
		return nil
	}
	var until expiring
	if kind == pki.Node { // a server renews its own certificate
		until.Expires = now.Add(pki.Lifetime)
	}
	return []state.Command{
		state.DeleteRecord{RecordKind: memberRecords(kind), Name: name},
		put(revokedRecords, revokedName(pki.Identity{Kind: kind, Name: name, Key: m.Key}), until),
	}
}

// pruning returns the commands that delete the expired records of a kind.
func pruning(view *state.State, kind string, now state.Time) (commands []state.Command) {
	for name, record := range all[expiring](view, kind) {
		if record.Expires != 0 && record.Expires <= now {
			commands = append(commands, state.DeleteRecord{RecordKind: kind, Name: name})
		}
	}
	return commands
}

// rebirth returns the commands that make a backup's state that of a new
// cluster under the given authority: the old servers and join tokens are shut
// out. Nodes stay, and may join again if the authority is another.
func rebirth(view *state.State, pin string) []state.Command {
	origin, ok := OriginOf(view)
	if !ok {
		origin.ID = rand.Text()
	}
	commands := []state.Command{put(clusterRecords, originName, Origin{ID: origin.ID, Restore: rand.Text(), Pin: pin})}
	for name := range all[member](view, memberRecords(pki.Server)) {
		commands = append(commands, revocation(view, pki.Server, name, 0)...)
	}
	for name := range all[expiring](view, tokenRecords) {
		commands = append(commands, state.DeleteRecord{RecordKind: tokenRecords, Name: name})
	}
	return commands
}

func get[T any](view *state.State, kind, name string) (record T, ok bool) {
	stored, ok := view.Record(kind, name)
	ok = ok && cbor.Unmarshal(stored.Value, &record) == nil
	return record, ok
}

func all[T any](view *state.State, kind string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for stored := range view.Records(kind, "") {
			var record T
			if cbor.Unmarshal(stored.Value, &record) == nil && !yield(stored.Name, record) {
				return
			}
		}
	}
}

func put(kind, name string, record any) state.Command {
	data, err := cbor.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("a %s record cannot be encoded: %v", kind, err))
	}
	return state.PutRecord{RecordKind: kind, Name: name, Value: data}
}
