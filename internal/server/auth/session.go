package auth

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// CodeLifetime is how long a sign-in code can be exchanged for a session.
	CodeLifetime = 10 * time.Minute
	// SessionLifetime is how long a session lasts, unless its parent expires sooner.
	SessionLifetime = 12 * time.Hour
	// MaxSessions bounds one user's sessions, and their unused codes. The oldest make room.
	MaxSessions = 32

	// A code is stored like a token, under a kind of its own so that no call accepts it.
	// Its Expires is that of its parent.
	codeKind   = "sign-in"
	codeLength = 32
)

// ErrUnknownCode is the error of a sign-in code that starts no session.
var ErrUnknownCode = errors.New("this sign-in link has been used or has expired; `stint ui` prints a new one")

// DeriveCode is DeriveSecret for a sign-in code.
func DeriveCode(key, salt string) string {
	return strings.TrimPrefix(DeriveSecret(key, salt), secretPrefix)[:codeLength]
}

// PutCode returns the commands that make a code stand for a session, and drop
// the codes that have expired or must make room.
func PutCode(view *state.State, code string, session Token) []state.Command {
	stale := func(t Token) bool { return session.Created >= t.Created.Add(CodeLifetime) }
	put := Put(code, session)
	put.RecordKind = codeKind
	return append(makeRoom(view, codeKind, session.User, stale), put)
}

// LookupCode returns the session that a code would start now.
func LookupCode(view *state.State, code string, now time.Time) (Token, error) {
	id, hash := digest(code)
	stored, _ := view.Record(codeKind, id)
	session, storedHash, err := decode(stored)
	session = session.dated(view, stored)
	if err != nil || subtle.ConstantTimeCompare(hash, storedHash) != 1 || session.Expired(now) || state.TimeOf(now) >= session.Created.Add(CodeLifetime) {
		return Token{}, ErrUnknownCode
	}
	session.ID, session.Created = "", state.TimeOf(now)
	end := session.Created.Add(SessionLifetime)
	session.Expires = min(end, cmp.Or(session.Expires, end))
	return session, nil
}

// StartSession returns the commands that spend a code and make a secret stand for its session.
func StartSession(view *state.State, code, secret string, session Token) []state.Command {
	stale := func(t Token) bool { return t.Expired(session.Created.UTC()) }
	return append(makeRoom(view, recordKind, session.User, stale), state.DeleteRecord{RecordKind: codeKind, Name: IDOf(code)}, Put(secret, session))
}

// RevokeWithSessions returns the commands that end a token with the sessions and codes that came from it.
func RevokeWithSessions(view *state.State, id string) []state.Command {
	commands := []state.Command{Revoke(id)}
	for _, kind := range []string{recordKind, codeKind} {
		for t := range derived(view, kind) {
			if t.Parent == id {
				commands = append(commands, state.DeleteRecord{RecordKind: kind, Name: t.ID})
			}
		}
	}
	return commands
}

// RevokeAll returns the commands that end every token, session and code.
func RevokeAll(view *state.State) (commands []state.Command) {
	for _, kind := range []string{recordKind, codeKind} {
		for stored := range view.Records(kind, "") {
			commands = append(commands, state.DeleteRecord{RecordKind: kind, Name: stored.Name})
		}
	}
	return commands
}

// derived yields the sessions, or the codes.
func derived(view *state.State, kind string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for stored := range view.Records(kind, "") {
			if t, _, _ := decode(stored); t.Parent != "" && !yield(t) {
				return
			}
		}
	}
}

// makeRoom drops what is stale, and as many of a user's oldest as leaves room for one more.
func makeRoom(view *state.State, kind, user string, stale func(Token) bool) (commands []state.Command) {
	var dropped, own []Token
	for t := range derived(view, kind) {
		if stale(t) {
			dropped = append(dropped, t)
		} else if t.User == user {
			own = append(own, t)
		}
	}
	slices.SortStableFunc(own, func(a, b Token) int { return cmp.Compare(a.Created, b.Created) })
	for _, t := range append(dropped, own[:max(0, len(own)+1-MaxSessions)]...) {
		commands = append(commands, state.DeleteRecord{RecordKind: kind, Name: t.ID})
	}
	return commands
}
