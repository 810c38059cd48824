package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/stint-scheduler/stint/internal/core/access"
)

var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// ErrIssuer means that a token could not be judged, as its issuer did not answer.
var ErrIssuer = errors.New("the OIDC issuer cannot be reached")

// OIDCConfig says whose signed tokens to accept.
type OIDCConfig struct {
	// Issuer is the provider's URL: https, or http on loopback.
	Issuer string
	// Audience is the client id that tokens must be made out to.
	Audience string
	// UserClaim holds the user's name; the default is "sub".
	UserClaim string
	// GroupsClaim holds the user's groups; the default is "groups".
	GroupsClaim string
	// AdminGroup, if set, makes its members administrators of the cluster.
	AdminGroup string
}

// OIDC verifies the tokens of one issuer. It first contacts the issuer when a
// token comes, so a cluster starts while the issuer is down.
type OIDC struct {
	config OIDCConfig
	keys   *issuerKeys
}

// NewOIDC checks a configuration.
func NewOIDC(config OIDCConfig) (*OIDC, error) {
	if issuer, err := url.Parse(config.Issuer); err != nil || issuer.Host == "" || !trustworthy(issuer) {
		return nil, fmt.Errorf("OIDC issuer %q must be an https URL, such as https://login.example.com", config.Issuer)
	}
	if config.Audience == "" {
		return nil, errors.New("OIDC needs an audience, or tokens for any application would pass; give the client id that the issuer has for Stint")
	}
	config.UserClaim, config.GroupsClaim = cmp.Or(config.UserClaim, "sub"), cmp.Or(config.GroupsClaim, "groups")
	return &OIDC{config, newIssuerKeys(config.Issuer)}, nil
}

func trustworthy(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname())
	return address.Scheme == "https" || address.Scheme == "http" && ip.IsLoopback()
}

// Verify returns who a signed token stands for, and until when.
func (o *OIDC) Verify(ctx context.Context, signed string) (access.Caller, time.Time, error) {
	check := &signatureCheck{keys: o.keys}
	token, err := oidc.NewVerifier(o.config.Issuer, check, &oidc.Config{ClientID: o.config.Audience, SupportedSigningAlgs: algorithms}).Verify(ctx, signed)
	if check.unreachable != nil {
		return access.Caller{}, time.Time{}, fmt.Errorf("%w: %.300w", ErrIssuer, check.unreachable)
	} else if err != nil {
		return access.Caller{}, time.Time{}, fmt.Errorf("the token is not accepted (%.300w); sign in again", err)
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return access.Caller{}, time.Time{}, fmt.Errorf("the token's claims cannot be read: %w", err)
	}
	caller, err := o.callerOf(claims)
	return caller, token.Expiry, err
}

func (o *OIDC) callerOf(claims map[string]any) (access.Caller, error) {
	var caller access.Caller
	caller.User, _ = claims[o.config.UserClaim].(string)
	if err := CheckName("user", caller.User); err != nil {
		return access.Caller{}, fmt.Errorf("the token's claim %q does not name a user: %v", o.config.UserClaim, err) //nolint:errorlint // not a refusal of the request's fields
	}
	if verified, stated := claims["email_verified"]; o.config.UserClaim == "email" && stated && verified != true && verified != "true" {
		return access.Caller{}, errors.New("the token's email address is not verified; verify it with the issuer")
	}
	groups, isList := claims[o.config.GroupsClaim].([]any)
	if !isList {
		groups = []any{claims[o.config.GroupsClaim]}
	}
	for _, group := range groups {
		if name, _ := group.(string); name != "" {
			caller.Groups = append(caller.Groups, name)
		}
	}
	caller.Admin = slices.Contains(caller.Groups, o.config.AdminGroup)
	return caller, nil
}
