package auth_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/auth/authtest"
)

type claims = map[string]any

func trust(t *testing.T, issuer *authtest.Issuer, config auth.OIDCConfig) *auth.OIDC {
	t.Helper()
	config.Issuer, config.Audience = issuer.URL, authtest.Audience
	verifier, err := auth.NewOIDC(config)
	if err != nil {
		t.Fatal(err)
	}
	return verifier
}

func TestClaimsBecomeACaller(t *testing.T) {
	issuer := authtest.Start(t)
	for _, test := range []struct {
		config auth.OIDCConfig
		claims claims
		want   access.Caller
	}{
		{auth.OIDCConfig{}, claims{"sub": "ann", "groups": []string{"ml", ""}, "admin": true}, access.Caller{User: "ann", Groups: []string{"ml"}}},
		{auth.OIDCConfig{AdminGroup: "ops"}, claims{"sub": "ann", "groups": "ops"}, access.Caller{User: "ann", Groups: []string{"ops"}, Admin: true}},
		{
			auth.OIDCConfig{UserClaim: "email", GroupsClaim: "teams", AdminGroup: "ops"},
			claims{"email": "ann@example.com", "email_verified": true, "groups": []string{"ops"}}, access.Caller{User: "ann@example.com"},
		},
	} {
		got, expires, err := trust(t, issuer, test.config).Verify(t.Context(), issuer.Sign(test.claims))
		if err != nil || !reflect.DeepEqual(got, test.want) || !expires.After(time.Now()) {
			t.Errorf("%v: got %+v until %v, %v", test.claims, got, expires, err)
		}
	}
}

func TestTokensThatAreNotOursAreRefused(t *testing.T) {
	issuer, other := authtest.Start(t), authtest.Start(t)
	payload := strings.Split(issuer.Sign(claims{"email": "ann"}), ".")[1]
	for name, token := range map[string]string{
		"expired":          issuer.Sign(claims{"email": "ann", "exp": time.Now().Add(-time.Minute).Unix()}),
		"another audience": issuer.Sign(claims{"email": "ann", "aud": "wiki"}),
		"another issuer":   issuer.Sign(claims{"email": "ann", "iss": other.URL}),
		"another key":      other.Sign(claims{"email": "ann", "iss": issuer.URL}),
		"unsigned":         "eyJhbGciOiJub25lIn0." + payload + ".",
		"no user":          issuer.Sign(nil),
		"user is a group":  issuer.Sign(claims{"email": "group:ops"}),
		"unverified":       issuer.Sign(claims{"email": "ann", "email_verified": false}),
	} {
		if caller, _, err := trust(t, issuer, auth.OIDCConfig{UserClaim: "email"}).Verify(t.Context(), token); err == nil || errors.Is(err, auth.ErrIssuer) {
			t.Errorf("%s: got %+v, %v", name, caller, err)
		}
	}
}

func TestIssuerMayBeDownAndMayRotateItsKey(t *testing.T) {
	issuer := authtest.Start(t)
	issuer.Down.Store(true)
	verifier := trust(t, issuer, auth.OIDCConfig{})
	verify := func() error {
		_, _, err := verifier.Verify(t.Context(), issuer.Sign(claims{"sub": "ann"}))
		return err
	}
	if err := verify(); !errors.Is(err, auth.ErrIssuer) {
		t.Errorf("down from the start: %v", err)
	}
	issuer.Down.Store(false)
	if err := verify(); err != nil {
		t.Errorf("back up: %v", err)
	}
	issuer.Rotate()
	if err := verify(); err != nil {
		t.Errorf("with a new key: %v", err)
	}
	issuer.Down.Store(true)
	if err := verify(); err != nil {
		t.Errorf("down, with the key known: %v", err)
	}
}

func TestAWithdrawnKeyStopsWorkingAndAnIssuerThatIsDownRefusesNobody(t *testing.T) {
	issuer := authtest.Start(t)
	verifier := trust(t, issuer, auth.OIDCConfig{})
	advance := verifier.Clock()
	expect := func(when, token, want string) {
		t.Helper()
		got := "accepted"
		if _, _, err := verifier.Verify(t.Context(), token); errors.Is(err, auth.ErrIssuer) {
			got = "not judged"
		} else if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s, the token is %s", when, got)
		}
	}
	first := issuer.Sign(claims{"sub": "ann"})
	expect("at first", first, "accepted")
	issuer.Rotate()
	advance(auth.KeysFresh)
	expect("once its key is withdrawn", first, "refused")

	second := issuer.Sign(claims{"sub": "ann"})
	issuer.Rotate()
	issuer.Down.Store(true)
	advance(auth.KeysFresh)
	expect("with a known key and the issuer down", second, "accepted")
	expect("with a new key and the issuer down", issuer.Sign(claims{"sub": "ann"}), "not judged")
	advance(time.Hour)
	expect("after an hour of that", second, "not judged")
	issuer.Down.Store(false)
	expect("when the issuer is back", second, "refused")
}

func TestBadSignaturesDoNotFloodTheIssuer(t *testing.T) {
	issuer := authtest.Start(t)
	verifier, forged := trust(t, issuer, auth.OIDCConfig{}), authtest.Start(t).Sign(claims{"sub": "ann", "iss": issuer.URL})
	start := time.Now()
	for range 200 {
		if _, _, err := verifier.Verify(t.Context(), forged); err == nil {
			t.Fatal("accepted")
		}
	}
	if got, most := issuer.Requests.Load(), 12+int64(time.Since(start).Seconds()); got > most {
		t.Errorf("the issuer got %d requests, want at most %d", got, most)
	}
}

func TestUnsafeConfigurationsAreRefused(t *testing.T) {
	for _, config := range []auth.OIDCConfig{
		{Issuer: "http://login.example.com", Audience: "stint"}, {Issuer: "login.example.com", Audience: "stint"}, {Issuer: "https://login.example.com"},
	} {
		if _, err := auth.NewOIDC(config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}
