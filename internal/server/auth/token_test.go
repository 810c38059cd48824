package auth_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

func stateAfter(t *testing.T, commands ...state.Command) *state.State {
	t.Helper()
	s := state.New()
	if err := s.ApplyEntry(state.Entry{Commands: commands}); err != nil {
		t.Fatal(err)
	}
	return s
}

var ann = auth.Token{Caller: access.Caller{User: "ann", Groups: []string{"ml"}, Admin: true}, Note: "laptop", Created: 1000, Expires: 5000}

func TestTokenHoldsUntilItExpiresOrIsRevoked(t *testing.T) {
	secret := auth.NewSecret()
	put := auth.Put(secret, ann)
	if stored := append([]byte(put.Name), put.Value...); bytes.Contains(stored, []byte(secret[len(secret)-16:])) {
		t.Error("the secret is stored")
	}
	view, want := stateAfter(t, put), ann
	want.ID = auth.IDOf(secret)
	if got, err := auth.Lookup(view, secret, time.UnixMilli(4999)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := auth.Lookup(view, secret, time.UnixMilli(5000)); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("at its end: %v", err)
	}
	if _, err := auth.Lookup(stateAfter(t, put, auth.Revoke(want.ID)), secret, time.UnixMilli(0)); !errors.Is(err, auth.ErrUnknown) {
		t.Errorf("revoked: %v", err)
	}
}

func TestATokenLastsAsLongAsMeantWhateverTheClockDoes(t *testing.T) {
	const start, hour, day = state.Time(1_800_000_000_000), state.Time(3_600_000), state.Time(86_400_000)
	for name, c := range map[string]struct{ atIssue, later state.Time }{
		"issued by a fast clock": {day, 0}, "issued by a slow clock": {-day, 0},
		"used by a fast clock": {0, day}, "used by a slow clock": {0, -day},
	} {
		secret, token := auth.NewSecret(), ann
		token.Created, token.Expires = start+c.atIssue, start+c.atIssue+hour
		view := stateAfter(t, state.Tick{Now: start}, state.SetClock{Offset: c.atIssue}, auth.Put(secret, token),
			state.Tick{Now: start + hour/2}, state.SetClock{Offset: c.later})
		end := start + hour + c.later
		if got, err := auth.Lookup(view, secret, (end - 1).UTC()); err != nil || got.Expires != end {
			t.Errorf("%s: before its end, got %+v, %v", name, got, err)
		}
		if _, err := auth.Lookup(view, secret, end.UTC()); err == nil {
			t.Errorf("%s: it outlasts its hour", name)
		}
	}
}

func TestTheWholeHashMustMatch(t *testing.T) {
	secret, put := auth.NewSecret(), auth.Put(auth.NewSecret(), ann)
	put.Name = auth.IDOf(secret)
	for _, guess := range []string{secret, put.Name, ""} {
		if _, err := auth.Lookup(stateAfter(t, put), guess, time.UnixMilli(0)); !errors.Is(err, auth.ErrUnknown) {
			t.Errorf("%q: %v", guess, err)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	const version1 = "a80101025820349462335eebb6b81cc84526e651897cc7145a794d0e9b56e5ca91172a9603ce0363616e6e0481626d6c05f506666c6170746f70071903e808191388"
	value, _ := hex.DecodeString(version1)
	put := state.PutRecord{RecordKind: "token", Name: auth.IDOf("stint_fixture"), Value: value}
	want := ann
	want.ID = put.Name
	if got, err := auth.Lookup(stateAfter(t, put), "stint_fixture", time.UnixMilli(0)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("version 1: got %+v, %v", got, err)
	}
	value[2]++
	if _, err := auth.Lookup(stateAfter(t, put), "stint_fixture", time.UnixMilli(0)); err == nil || !strings.Contains(err.Error(), "newer format") {
		t.Errorf("version 2: %v", err)
	}
}

func TestNamesThatAnACLCouldMistake(t *testing.T) {
	for name, valid := range map[string]bool{
		"ann": true, "ann@example.com": true, "Data Science": true,
		"": false, "*": false, "group:ops": false, "a\x00b": false, "a\x1b[2J": false, strings.Repeat("a", 257): false,
	} {
		if err := auth.CheckName("user", name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestACacheFollowsEveryChangeToAToken(t *testing.T) {
	secret, demoted := auth.NewSecret(), ann
	demoted.Admin = false
	var cache auth.Cache
	for _, view := range []*state.State{stateAfter(t, auth.Put(secret, ann)), stateAfter(t, auth.Put(secret, demoted)), stateAfter(t)} {
		for _, now := range []time.Time{time.UnixMilli(0), time.UnixMilli(4999), time.UnixMilli(5000)} {
			want, wantErr := auth.Lookup(view, secret, now)
			if got, err := cache.Lookup(view, secret, now); !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
				t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
			}
		}
	}
}
