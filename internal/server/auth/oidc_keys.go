package auth

// The library's own key set keeps a key until it meets an unknown one, so a key
// that the issuer withdraws would work for ever. It also gives an issuer that is
// down the same error as a forged token.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	issuerTimeout  = 5 * time.Second
	maxIssuerBytes = 1 << 20
	// KeysFresh is how long the issuer's keys are used without asking for them again.
	KeysFresh = time.Minute
	// keysKept is how long they are used while it does not answer.
	keysKept = time.Hour
)

type issuerKeys struct {
	issuer string
	client *http.Client
	now    func() time.Time
	// pace is needed because anyone can set off a fetch, with a bad signature.
	pace     *rate.Limiter
	fetching singleflight.Group
	known    atomic.Pointer[knownKeys]
}

type knownKeys struct {
	oidc.StaticKeySet
	fetched time.Time
	// failure is that of the last attempt to fetch newer ones.
	failure error
}

func newIssuerKeys(issuer string) *issuerKeys {
	k := &issuerKeys{issuer: issuer, client: &http.Client{Transport: issuerTransport{}, Timeout: issuerTimeout}, now: time.Now, pace: rate.NewLimiter(0.5, 5)}
	k.known.Store(new(knownKeys))
	return k
}

// signatureCheck is the key set for one token.
type signatureCheck struct {
	keys *issuerKeys
	// unreachable is set if the token could not be judged.
	unreachable error
}

// VerifySignature implements oidc.KeySet.
func (c *signatureCheck) VerifySignature(ctx context.Context, signed string) ([]byte, error) {
	k := c.keys
	known := k.known.Load()
	// An issuer that has just failed is not waited for again.
	if age := k.now().Sub(known.fetched); age < KeysFresh || known.failure != nil && age < keysKept {
		if payload, err := known.VerifySignature(ctx, signed); err == nil {
			if age >= KeysFresh {
				k.refresh()
			}
			return payload, nil
		}
	}
	<-k.refresh()
	if known = k.known.Load(); k.now().Sub(known.fetched) >= keysKept {
		c.unreachable = cmp.Or(known.failure, errors.New("it was asked a moment ago"))
		return nil, c.unreachable
	}
	payload, err := known.VerifySignature(ctx, signed)
	if err != nil {
		c.unreachable = known.failure
	}
	return payload, err
}

func (k *issuerKeys) refresh() <-chan singleflight.Result {
	return k.fetching.DoChan("", func() (any, error) {
		if !k.pace.AllowN(k.now(), 1) {
			return nil, nil
		}
		next := *k.known.Load()
		keys, err := k.fetch()
		if next.failure = err; err == nil {
			next.StaticKeySet, next.fetched = keys, k.now()
		}
		k.known.Store(&next)
		return nil, nil
	})
}

func (k *issuerKeys) fetch() (keys oidc.StaticKeySet, err error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), k.client), k.issuer)
	if err != nil {
		return keys, err
	}
	var config oidc.ProviderConfig
	if err := provider.Claims(&config); err != nil {
		return keys, err
	}
	response, err := k.client.Get(config.JWKSURL)
	if err != nil {
		return keys, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return keys, fmt.Errorf("%s answers %s", config.JWKSURL, response.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return keys, fmt.Errorf("%s: %w", config.JWKSURL, err)
	}
	for _, text := range set.Keys {
		// A key of a kind that is unknown here must not spoil the others.
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}

type issuerTransport struct{}

func (issuerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !trustworthy(request.URL) {
		return nil, errors.New("keys are fetched only over https")
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxIssuerBytes)
	}
	return response, err
}
