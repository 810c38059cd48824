// Package webhook posts the cluster's events to addresses that administrators
// set: signed, in order and at least once, unless they are counted as lost.
//
// The leader reads them from committed views, each hook at its own pace.
// Nothing queues up for a hook, so a slow receiver holds back only itself.
package webhook

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// The limits on a cluster's hooks, and on a hook's address.
const (
	MaxHooks    = 100
	MaxURLBytes = 2048
)

const (
	hookKind     = "webhook"
	progressKind = "webhook-progress"
	version      = 1
)

// Hook is an address and the events that it wants. It never changes.
type Hook struct {
	Name string `cbor:"1,keyasint"`
	URL  string `cbor:"2,keyasint"`
	// Each filter that is set must match.
	Kinds []string `cbor:"3,keyasint,omitempty"`
	Job   job.Key  `cbor:"4,keyasint,omitzero"`
	Role  string   `cbor:"5,keyasint,omitempty"`
	// ID is random. It tells the hook from an earlier one of its name, and its
	// key is derived from it.
	ID        string     `cbor:"6,keyasint"`
	Created   state.Time `cbor:"7,keyasint"`
	CreatedBy string     `cbor:"8,keyasint,omitempty"`
}

// Progress is how far a hook has come.
type Progress struct {
	// Cursor is the last event that has had its turn.
	Cursor    uint64 `cbor:"1,keyasint,omitempty"`
	Delivered uint64 `cbor:"2,keyasint,omitempty"`
	// Dropped events failed every attempt. Missed ones left the state before
	// their turn, in gaps where some were of the hook's role and kinds.
	Dropped uint64 `cbor:"3,keyasint,omitempty"`
	Missed  uint64 `cbor:"4,keyasint,omitempty"`
	// Error is why the last attempt failed, if it did.
	Error string `cbor:"5,keyasint,omitempty"`
}

// stored is a record's value.
type stored[T any] struct {
	Version int `cbor:"1,keyasint"`
	Value   T   `cbor:"2,keyasint"`
}

func put[T any](e *engine.Engine, kind, name string, value T) error {
	command, err := putCommand(kind, name, value)
	if err != nil {
		return err
	}
	return e.Do(command)
}

func putCommand[T any](kind, name string, value T) (state.Command, error) {
	encoded, err := cbor.Marshal(stored[T]{version, value})
	return state.PutRecord{RecordKind: kind, Name: name, Value: encoded}, err
}

// Renumber returns the commands that keep each hook's place when all events' numbers rise by gap.
func Renumber(view *state.State, gap uint64) (commands []state.Command, err error) {
	for record := range view.Records(progressKind, "") {
		progress, err := get[Progress](view, progressKind, record.Name)
		if err != nil {
			continue // it is delivered nothing anyway
		}
		progress.Cursor += gap
		command, err := putCommand(progressKind, record.Name, progress)
		if err != nil {
			return nil, err
		}
		commands = append(commands, command)
	}
	return commands, nil
}

func get[T any](view *state.State, kind, name string) (value T, err error) {
	record, _ := view.Record(kind, name)
	var s stored[T]
	if err = cbor.Unmarshal(record.Value, &s); s.Version > version {
		return value, fmt.Errorf("webhook %s has format %d, and this server reads up to %d; upgrade the server", name, s.Version, version)
	} else if err != nil {
		return value, fmt.Errorf("webhook %s is damaged; delete it and create it again: %w", name, err)
	}
	return s.Value, nil
}

func load(view *state.State, name string) (Hook, Progress, error) {
	hook, hookErr := get[Hook](view, hookKind, name)
	progress, progressErr := get[Progress](view, progressKind, name)
	hook.Name = name
	return hook, progress, cmp.Or(hookErr, progressErr)
}

// CheckURL accepts a receiver's address, and returns its host. The rest may be
// a secret, so no error quotes it.
func CheckURL(address string, allowHTTP bool) (host string, err error) {
	if len(address) > MaxURLBytes {
		return "", refusal.Field("url", "the address is %d bytes long; shorten it to %d", len(address), MaxURLBytes)
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || strings.Contains(address, " ") {
		return "", refusal.Field("url", "the address is not a URL; write it as https://HOST/PATH")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	switch port, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16); {
	case err != nil || port == 0:
		return "", refusal.Field("url", "the address's port is out of range; use 1 to 65535")
	case u.User != nil:
		return "", refusal.Field("url", "the address holds a user or password, which would be stored in the clear; have the receiver check the signature instead")
	case u.Scheme == "http" && !allowHTTP && !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost"):
		return "", refusal.Field("url", "http would send events to %s in the clear; use https, or allow it with --allow-http", u.Host)
	}
	return u.Host, nil
}

// Create stores a hook whose address and filters have been checked, and returns
// it with its ID. It gets the events from now on.
func Create(e *engine.Engine, hook Hook) (Hook, error) {
	if err := job.CheckName("name", "webhook name", hook.Name); err != nil {
		return hook, err
	}
	others := 0
	for record := range e.State().Records(hookKind, "") {
		if others++; record.Name == hook.Name {
			return hook, refusal.New(refusal.Conflict, "webhook %s exists; choose another name, or delete it first", hook.Name)
		}
	}
	if others >= MaxHooks {
		return hook, refusal.New(refusal.Exhausted, "the cluster has %d webhooks, which is the limit; delete one first", others)
	}
	hook.ID = rand.Text()
	if err := put(e, hookKind, hook.Name, hook); err != nil {
		return hook, err
	}
	return hook, put(e, progressKind, hook.Name, Progress{Cursor: e.State().Counters().LastEvent})
}

// Delete drops a hook.
func Delete(e *engine.Engine, name string) error {
	if _, ok := e.State().Record(hookKind, name); !ok {
		return refusal.New(refusal.NotFound, "there is no webhook %.200q; see `stint webhook list`", name)
	}
	if err := e.Do(state.DeleteRecord{RecordKind: hookKind, Name: name}); err != nil {
		return err
	}
	return e.Do(state.DeleteRecord{RecordKind: progressKind, Name: name})
}
