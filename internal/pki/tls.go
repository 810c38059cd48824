package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// ErrWrongAuthority means that a server belongs to another cluster than the
// one that a join token pins.
var ErrWrongAuthority = errors.New("the server's certificate authority is not the one that the join token names")

// ServerTLS returns a server's configuration. Clients that ask for ServerName
// may show a certificate; browsers never do ask for it, and so are not
// prompted for one.
func (c *Credentials) ServerTLS(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			current := c.current.Load()
			config := &tls.Config{
				MinVersion:             tls.VersionTLS13,
				Certificates:           []tls.Certificate{current.certificate},
				NextProtos:             protocols,
				SessionTicketsDisabled: true,
				// Small first records suit a page that is drawn as it comes; here each is one more system call.
				DynamicRecordSizingDisabled: true,
			}
			if hello.ServerName == ServerName {
				config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, current.roots
			}
			return config, nil
		},
	}
}

// ClientTLS returns the configuration with which a daemon dials a server.
func (c *Credentials) ClientTLS(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: ServerName,
		RootCAs:    c.current.Load().roots,
		NextProtos: protocols,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			// Without the authority's, which the server has, and would parse and keep for each connection.
			own := c.current.Load().certificate
			own.Certificate = own.Certificate[:1]
			return &own, nil
		},
	}
}

// PinnedTLS returns the configuration with which a machine that knows only the
// authority's pin dials a server.
func PinnedTLS(pin string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		ServerName:         ServerName,
		InsecureSkipVerify: true, // VerifyConnection does it, once it has found the root
		VerifyConnection: func(connection tls.ConnectionState) error {
			for _, candidate := range connection.PeerCertificates {
				if Fingerprint(candidate.RawSubjectPublicKeyInfo) != pin {
					continue
				}
				roots := x509.NewCertPool()
				roots.AddCert(candidate)
				_, err := connection.PeerCertificates[0].Verify(x509.VerifyOptions{DNSName: ServerName, Roots: roots})
				return err
			}
			return ErrWrongAuthority
		},
	}
}
