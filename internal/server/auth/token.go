// Package auth establishes who a request comes from, by a token that the
// cluster issued or one that an OIDC provider signed. The cluster keeps only a
// hash of each secret; a secret is random enough that a fast hash will do.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// secretPrefix lets scanners for leaked secrets know ours.
	secretPrefix  = "stint_"
	secretBytes   = 24
	idBytes       = 8
	recordKind    = "token"
	recordVersion = 1
	maxNameLength = 256
)

// ErrUnknown is the error of a secret that matches no token.
var ErrUnknown = errors.New("the token is not one of this cluster's, or was revoked; check the client's configuration, or ask an administrator for a new one")

// Token is what the cluster knows of a token that it issued.
type Token struct {
	// ID names the token in lists. It follows from the secret and does not reveal it.
	ID string
	access.Caller
	Note    string
	Created state.Time
	// Expires is 0 for never.
	Expires state.Time
	// Parent is set on a browser's session: the id of the token that it came from.
	Parent string
}

// Expired reports whether the token's time is over.
func (t Token) Expired(now time.Time) bool { return t.Expires != 0 && state.TimeOf(now) >= t.Expires }

// dated moves a token's times with a clock that has been set since it was stored,
// so that it lasts as long as it was meant to.
func (t Token) dated(view *state.State, stored state.Record) Token {
	if t.Created == 0 {
		return t
	}
	// The two differ by the time that the request took, too.
	follow := func(at state.Time) state.Time {
		if moved := view.Wall(stored.Changed + at - t.Created); at != 0 && moved.Sub(at).Abs() > time.Minute {
			return moved
		}
		return at
	}
	t.Created, t.Expires = follow(t.Created), follow(t.Expires)
	return t
}

// record is a token as it is stored: a field keeps its number for ever.
type record struct {
	Version int        `cbor:"1,keyasint"`
	Hash    []byte     `cbor:"2,keyasint"`
	User    string     `cbor:"3,keyasint"`
	Groups  []string   `cbor:"4,keyasint,omitempty"`
	Admin   bool       `cbor:"5,keyasint,omitempty"`
	Note    string     `cbor:"6,keyasint,omitempty"`
	Created state.Time `cbor:"7,keyasint,omitempty"`
	Expires state.Time `cbor:"8,keyasint,omitempty"`
	Parent  string     `cbor:"9,keyasint,omitempty"`
}

// NewSecret returns a fresh secret for a token.
func NewSecret() string { return DeriveSecret(rand.Text(), rand.Text()) }

// DeriveSecret returns a secret that can be had again only from both its key and its salt.
func DeriveSecret(key, salt string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(salt))
	return secretPrefix + hex.EncodeToString(mac.Sum(nil)[:secretBytes])
}

// IDOf returns the id of the token that has a secret.
func IDOf(secret string) string {
	id, _ := digest(secret)
	return id
}

func digest(secret string) (id string, hash []byte) {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:idBytes]), sum[:]
}

// Put returns the command that makes a secret stand for a token. It ignores the token's ID.
func Put(secret string, token Token) state.PutRecord {
	id, hash := digest(secret)
	// Strings and integers always encode.
	value, _ := cbor.Marshal(record{recordVersion, hash, token.User, token.Groups, token.Admin, token.Note, token.Created, token.Expires, token.Parent})
	return state.PutRecord{RecordKind: recordKind, Name: id, Value: value}
}

// Revoke returns the command that ends a token.
func Revoke(id string) state.DeleteRecord {
	return state.DeleteRecord{RecordKind: recordKind, Name: id}
}

// Lookup returns the token that a secret stands for, if it is valid now.
func Lookup(view *state.State, secret string, now time.Time) (Token, error) {
	return lookup(view, secret, now, decode)
}

func lookup(view *state.State, secret string, now time.Time, decode func(state.Record) (Token, []byte, error)) (Token, error) {
	id, hash := digest(secret)
	stored, ok := view.Record(recordKind, id)
	if !ok {
		return Token{}, ErrUnknown
	}
	token, storedHash, err := decode(stored)
	switch token = token.dated(view, stored); {
	case err != nil:
		return Token{}, err
	case subtle.ConstantTimeCompare(hash, storedHash) != 1:
		return Token{}, ErrUnknown
	case token.Expired(now):
		return Token{}, fmt.Errorf("the token expired at %s; ask an administrator for a new one", token.Expires.UTC().Format(time.RFC3339))
	}
	return token, nil
}

// Get returns the token with an id. One that this release cannot read has only its ID.
func Get(view *state.State, id string) (Token, bool) {
	stored, ok := view.Record(recordKind, id)
	token, _, _ := decode(stored)
	return token.dated(view, stored), ok
}

// Tokens yields the tokens, expired ones too, in order of id.
func Tokens(view *state.State) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for stored := range view.Records(recordKind, "") {
			if token, _, _ := decode(stored); !yield(token.dated(view, stored)) {
				return
			}
		}
	}
}

func decode(stored state.Record) (token Token, hash []byte, err error) {
	var r record
	if err := cbor.Unmarshal(stored.Value, &r); err != nil || r.Version != recordVersion {
		return Token{ID: stored.Name}, nil, fmt.Errorf("token %s is stored in a newer format than this server reads; upgrade the server", stored.Name)
	}
	caller := access.Caller{User: r.User, Groups: r.Groups, Admin: r.Admin}
	return Token{stored.Name, caller, r.Note, r.Created, r.Expires, r.Parent}, r.Hash, nil
}

// IsSigned reports whether a bearer token has the form of a JWT.
func IsSigned(bearer string) bool { return strings.Count(bearer, ".") == 2 }

// CheckName accepts a user's or group's name that no ACL could take for anything else.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return refusal.Field(what, "the %s is empty; give a name", what)
	case len(name) > maxNameLength:
		return refusal.Field(what, "%s %.40q... is %d bytes long; shorten it to %d", what, name, len(name), maxNameLength)
	case name == "*" || strings.HasPrefix(name, "group:") || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return refusal.Field(what, "%q cannot name a %s; use printable characters, and neither * nor the prefix group:", name, what)
	}
	return nil
}
