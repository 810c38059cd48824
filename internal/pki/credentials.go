package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/stint-scheduler/stint/internal/durable"
)

const (
	keyFile         = "identity.key"
	certificateFile = "identity.crt"
)

// Credentials are one daemon's key and, once it has joined, its certificate.
// TLS configurations made from them follow a renewal.
type Credentials struct {
	dir       string
	key       *ecdsa.PrivateKey
	publicKey []byte
	current   atomic.Pointer[certified]
}

type certified struct {
	certificate tls.Certificate
	identity    Identity
	pin         string
	roots       *x509.CertPool
}

// OpenCredentials loads the credentials in a directory. A key is made and
// stored first if there is none, so that an interrupted join can be repeated.
func OpenCredentials(dir string) (*Credentials, error) {
	key, err := loadOrMakeKey(filepath.Join(dir, keyFile))
	if err != nil {
		return nil, err
	}
	c := &Credentials{dir: dir, key: key}
	if c.publicKey, err = x509.MarshalPKIXPublicKey(key.Public()); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, certificateFile)
	chain, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	loaded, err := c.parse(chain)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; delete it and join again", path, err)
	}
	c.current.Store(loaded)
	return c, nil
}

func loadOrMakeKey(path string) (*ecdsa.PrivateKey, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		if block, _ := pem.Decode(text); block != nil {
			if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
				return key, nil
			}
		}
		return nil, fmt.Errorf("%s is damaged; remove this machine from the cluster, empty its data directory and join again", path)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, durable.WriteFile(path, encodeBlock(privateKeyBlock, der))
}

func (c *Credentials) parse(text []byte) (*certified, error) {
	var chain []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		chain = append(chain, certificate)
	}
	if len(chain) != 2 {
		return nil, errors.New("it must hold a certificate and its authority")
	}
	leaf, authority := chain[0], chain[1]
	identity, ok := identityOf(leaf)
	if !ok || !c.key.PublicKey.Equal(leaf.PublicKey) {
		return nil, errors.New("it does not certify this machine's key")
	}
	if err := leaf.CheckSignatureFrom(authority); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &certified{
		certificate: tls.Certificate{Certificate: [][]byte{leaf.Raw, authority.Raw}, PrivateKey: c.key, Leaf: leaf},
		identity:    identity,
		pin:         Fingerprint(authority.RawSubjectPublicKeyInfo),
		roots:       roots,
	}, nil
}

// Install stores a chain that Authority.Issue returned, and starts to use it.
func (c *Credentials) Install(chain []byte) error {
	loaded, err := c.parse(chain)
	if err != nil {
		return fmt.Errorf("the new certificate is unusable: %w", err)
	}
	if err := durable.WriteFile(filepath.Join(c.dir, certificateFile), chain); err != nil {
		return err
	}
	c.current.Store(loaded)
	return nil
}

// PublicKey returns the key to certify, in PKIX form.
func (c *Credentials) PublicKey() []byte { return c.publicKey }

// Certified reports whether there is a certificate, which the methods below need.
func (c *Credentials) Certified() bool { return c.current.Load() != nil }

// Identity returns what the certificate says.
func (c *Credentials) Identity() Identity { return c.current.Load().identity }

// Pin identifies the authority that signed the certificate.
func (c *Credentials) Pin() string { return c.current.Load().pin }

// Expiry returns when the certificate ends.
func (c *Credentials) Expiry() time.Time { return c.current.Load().certificate.Leaf.NotAfter }

// RenewAt returns when a third of the certificate's life has passed.
func (c *Credentials) RenewAt() time.Time { return c.Expiry().Add(-Lifetime * 2 / 3) }

// RemoveCredentials deletes the key and certificate in a directory, if any.
func RemoveCredentials(dir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(dir, certificateFile)), os.RemoveAll(filepath.Join(dir, keyFile)))
}

// HasCertificate reports whether the credentials in a directory are certified.
func HasCertificate(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, certificateFile))
	return err == nil
}
