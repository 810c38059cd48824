package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// Lifetime is how long a daemon's certificate lasts.
	Lifetime = 90 * 24 * time.Hour

	authorityLifetime = 30 * 365 * 24 * time.Hour
	// clockSkew backdates certificates for machines whose clocks are behind the
	// issuer's, which may be its own once corrected. Browsers refuse much longer.
	clockSkew      = 365 * 24 * time.Hour
	clusterKeySize = 32

	certificateBlock = "CERTIFICATE"
	privateKeyBlock  = "EC PRIVATE KEY"
	clusterKeyBlock  = "STINT CLUSTER KEY V1"
)

// Authority holds what all servers share outside the log, snapshots and
// backups: the key that signs certificates, and the key that seals secrets.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	clusterKey  []byte
}

// NewAuthority makes the keys of a new cluster.
func NewAuthority(now time.Time) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Stint authority " + rand.Text()[:8]},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	clusterKey := make([]byte, clusterKeySize)
	_, _ = rand.Read(clusterKey) // never fails
	return &Authority{certificate, key, clusterKey}, nil
}

// ParseAuthority reads what Marshal wrote.
func ParseAuthority(text []byte) (*Authority, error) {
	blocks := map[string][]byte{}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks[block.Type] = block.Bytes
	}
	for _, name := range []string{certificateBlock, privateKeyBlock, clusterKeyBlock} {
		if blocks[name] == nil {
			return nil, fmt.Errorf("it has no %s block", name)
		}
	}
	certificate, err := x509.ParseCertificate(blocks[certificateBlock])
	if err != nil {
		return nil, err
	}
	key, err := x509.ParseECPrivateKey(blocks[privateKeyBlock])
	if err != nil {
		return nil, err
	}
	if !key.PublicKey.Equal(certificate.PublicKey) || len(blocks[clusterKeyBlock]) != clusterKeySize {
		return nil, errors.New("its keys are damaged")
	}
	return &Authority{certificate, key, blocks[clusterKeyBlock]}, nil
}

// Marshal returns the certificate and both keys as PEM.
func (a *Authority) Marshal() ([]byte, error) {
	key, err := x509.MarshalECPrivateKey(a.key)
	if err != nil {
		return nil, err
	}
	text := a.CertificatePEM()
	text = append(text, encodeBlock(privateKeyBlock, key)...)
	return append(text, encodeBlock(clusterKeyBlock, a.clusterKey)...), nil
}

// CertificatePEM returns what clients must trust.
func (a *Authority) CertificatePEM() []byte { return encodeBlock(certificateBlock, a.certificate.Raw) }

// Pin identifies the authority to someone who does not yet have its certificate.
func (a *Authority) Pin() string { return Fingerprint(a.certificate.RawSubjectPublicKeyInfo) }

// ClusterKey returns the key that seals secrets.
func (a *Authority) ClusterKey() []byte { return a.clusterKey }

// Issue certifies a public key in PKIX form. It returns the certificate
// followed by the authority's, as PEM. Only a server's certificate can serve
// TLS, under ServerName and the given hosts.
func (a *Authority) Issue(kind Kind, name string, publicKey []byte, hosts []string, now time.Time) ([]byte, error) {
	parsed, err := x509.ParsePKIXPublicKey(publicKey)
	if key, ok := parsed.(*ecdsa.PublicKey); err != nil || !ok || key.Curve != elliptic.P256() {
		return nil, errors.New("the public key must be ECDSA P-256 in PKIX form")
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, OrganizationalUnit: []string{string(kind)}},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(Lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if kind == Server {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = []string{ServerName}
		for _, host := range hosts {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, parsed, a.key)
	if err != nil {
		return nil, err
	}
	return append(encodeBlock(certificateBlock, der), a.CertificatePEM()...), nil
}

func encodeBlock(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
