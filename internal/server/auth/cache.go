package auth

import (
	"bytes"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

const maxCachedTokens = 4096

// Cache saves decoding a token's record for each call. It is never stale, since
// it is asked only about the bytes that a view holds. The zero value is ready.
type Cache struct {
	mu      sync.Mutex
	decoded map[string]cached
}

type cached struct {
	value, hash []byte
	token       Token
}

// Lookup is the package's Lookup. The token's groups must not be changed.
func (c *Cache) Lookup(view *state.State, secret string, now time.Time) (Token, error) {
	return lookup(view, secret, now, c.decode)
}

func (c *Cache) decode(stored state.Record) (Token, []byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.decoded[stored.Name]; ok && bytes.Equal(known.value, stored.Value) {
		return known.token, known.hash, nil
	}
	token, hash, err := decode(stored)
	if err == nil {
		if c.decoded == nil || len(c.decoded) >= maxCachedTokens {
			c.decoded = map[string]cached{}
		}
		c.decoded[stored.Name] = cached{stored.Value, hash, token}
	}
	return token, hash, err
}
