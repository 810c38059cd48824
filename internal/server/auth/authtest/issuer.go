// Package authtest is an OIDC issuer on loopback, for tests.
package authtest

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// Audience is who an Issuer's tokens are made out to.
const Audience = "stint"

// Issuer publishes one key and signs tokens with it.
type Issuer struct {
	URL string
	// Down makes it fail every request.
	Down atomic.Bool
	// Requests counts those that it got.
	Requests atomic.Int64

	key atomic.Pointer[ed25519.PrivateKey]
}

// Start runs an issuer for the length of a test.
func Start(t testing.TB) *Issuer {
	issuer := new(Issuer)
	issuer.Rotate()
	server := httptest.NewServer(issuer)
	t.Cleanup(server.Close)
	issuer.URL = server.URL
	return issuer
}

// Rotate replaces the key.
func (i *Issuer) Rotate() {
	_, key, _ := ed25519.GenerateKey(nil)
	i.key.Store(&key)
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.Requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	self, public := "http://"+r.Host, i.key.Load().Public().(ed25519.PublicKey)
	switch {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/keys":
		_ = json.NewEncoder(w).Encode(map[string]any{"keys": []any{map[string]any{"kty": "OKP", "crv": "Ed25519", "x": encode(public)}}})
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"issuer": self, "jwks_uri": self + "/keys", "id_token_signing_alg_values_supported": []string{"EdDSA"}})
	}
}

// Sign returns a token that is good for an hour, unless the claims say otherwise.
func (i *Issuer) Sign(claims map[string]any) string {
	all := map[string]any{"iss": i.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	payload, _ := json.Marshal(all)
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(payload)
	return signed + "." + encode(ed25519.Sign(*i.key.Load(), []byte(signed)))
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }
