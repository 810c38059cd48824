// Package pki is the cluster's certificate authority and the identities that
// it certifies. A daemon makes its own key, which never leaves its machine and
// outlives its certificates: the key's fingerprint is what a name is bound to
// and what is revoked.
package pki

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
)

// ServerName is in every server's certificate and in no node's, so that a
// server can be verified at whatever address it is reached.
const ServerName = "server.stint"

// Kind tells servers from nodes.
type Kind string

// The kinds of daemon.
const (
	Server Kind = "server"
	Node   Kind = "node"
)

// Identity is what a certificate says of its holder.
type Identity struct {
	Kind Kind
	Name string
	// Key is the fingerprint of the holder's public key.
	Key string
}

// Fingerprint names a public key given in PKIX form.
func Fingerprint(publicKey []byte) string {
	sum := sha256.Sum256(publicKey)
	return hex.EncodeToString(sum[:])
}

// PeerOf returns the identity at the other end of a connection, if it showed a
// certificate that was verified.
func PeerOf(connection *tls.ConnectionState) (Identity, bool) {
	if connection == nil || len(connection.VerifiedChains) == 0 {
		return Identity{}, false
	}
	return identityOf(connection.VerifiedChains[0][0])
}

func identityOf(certificate *x509.Certificate) (Identity, bool) {
	units := certificate.Subject.OrganizationalUnit
	if len(units) != 1 || (Kind(units[0]) != Server && Kind(units[0]) != Node) {
		return Identity{}, false
	}
	return Identity{Kind(units[0]), certificate.Subject.CommonName, Fingerprint(certificate.RawSubjectPublicKeyInfo)}, true
}

type peerKey struct{}

// WithPeer marks a request as coming from a verified daemon.
func WithPeer(ctx context.Context, peer Identity) context.Context {
	return context.WithValue(ctx, peerKey{}, peer)
}

// PeerFrom returns the daemon that a request comes from.
func PeerFrom(ctx context.Context) (Identity, bool) {
	peer, ok := ctx.Value(peerKey{}).(Identity)
	return peer, ok
}
