package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/pki"
)

// Joining says who a daemon is and how it finds its cluster.
type Joining struct {
	// Dir keeps the daemon's identity.
	Dir string
	// Name is the daemon's. If empty it keeps the name that it joined under, or
	// takes DefaultName, or else the machine's.
	Name, DefaultName string
	// Servers are addresses to try, beside those heard of earlier.
	Servers []string
	// Token is needed only to join.
	Token  string
	Logger *slog.Logger
}

// Connect returns a node's link to its cluster, having joined it first if need be.
func Connect(ctx context.Context, j Joining) (*Link, error) {
	credentials, err := j.open(pki.Node)
	if err != nil {
		return nil, err
	}
	expired := credentials.Certified() && time.Now().After(credentials.Expiry())
	switch {
	case expired && j.Token == "":
		return nil, fmt.Errorf("this node's certificate expired on %s; start it once with a new STINT_JOIN_TOKEN, from `%s`", credentials.Expiry().Format(time.DateOnly), tokenCommand(pki.Node))
	case !credentials.Certified() && (j.Token == "" || len(j.Servers) == 0):
		return nil, fmt.Errorf("this node has not joined a cluster; give STINT_JOIN_TOKEN and --join, as `%s` prints them", tokenCommand(pki.Node))
	case expired || !credentials.Certified() || j.pinsAnother(credentials):
		if err := j.join(ctx, pki.Node, credentials); err != nil {
			return nil, err
		}
	}
	return newLink(j.Dir, j.Servers, credentials, j.Logger), nil
}

// pinsAnother reports whether the token is for a cluster with other keys than
// the one joined, as after a restore without them.
func (j *Joining) pinsAnother(credentials *pki.Credentials) bool {
	token, err := parseJoinToken(j.Token, pki.Node)
	return err == nil && token.pin != credentials.Pin()
}

// open loads the daemon's credentials and settles its name.
func (j *Joining) open(kind pki.Kind) (*pki.Credentials, error) {
	if err := os.MkdirAll(j.Dir, 0o700); err != nil {
		return nil, err
	}
	credentials, err := pki.OpenCredentials(j.Dir)
	if err != nil {
		return nil, err
	}
	if credentials.Certified() {
		identity := credentials.Identity()
		if identity.Kind != kind || (j.Name != "" && j.Name != identity.Name) {
			return nil, fmt.Errorf("%s belongs to %s %s; start it as that, or choose another --data-dir", j.Dir, identity.Kind, identity.Name)
		}
		j.Name = identity.Name
	} else if j.Name = cmp.Or(j.Name, j.DefaultName); j.Name == "" {
		if j.Name, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	if err := checkName(kind, j.Name); err != nil {
		return nil, fmt.Errorf("%w; choose another with --name", err)
	}
	return credentials, nil
}

func checkName(kind pki.Kind, name string) error { return job.CheckName("name", string(kind), name) }

// join trades the token for a certificate. It keeps trying while no server
// answers, since machines boot in any order.
func (j *Joining) join(ctx context.Context, kind pki.Kind, credentials *pki.Credentials) error {
	token, err := parseJoinToken(j.Token, kind)
	if err != nil {
		return err
	}
	if len(j.Servers) == 0 {
		return errors.New("a join token needs a server's address; give one with --join")
	}
	transport := newTransport(pki.PinnedTLS(token.pin))
	defer transport.CloseIdleConnections()
	request := &stintv1.JoinRequest{Token: token.String(), Server: kind == pki.Server, Name: j.Name, PublicKey: credentials.PublicKey()}
	for attempt := 0; ; attempt++ {
		address := j.Servers[attempt%len(j.Servers)]
		call, cancel := context.WithTimeout(ctx, callTimeout)
		response, err := peerAt(transportTo(transport, address)).Join(call, request)
		cancel()
		switch code := connect.CodeOf(err); {
		case err == nil:
			return j.keep(response, credentials)
		case errors.Is(err, pki.ErrWrongAuthority):
			return fmt.Errorf("cannot join through %s: %w; check the address and the token", address, pki.ErrWrongAuthority)
		case code == connect.CodeInvalidArgument, code == connect.CodePermissionDenied, code == connect.CodeFailedPrecondition:
			return fmt.Errorf("cannot join through %s: %s", address, messageOf(err))
		case ctx.Err() != nil:
			return ctx.Err()
		}
		j.Logger.Warn("cannot join yet", "server", address, "error", messageOf(err))
		sleep(ctx, min(time.Duration(1+attempt/len(j.Servers))*200*time.Millisecond, 10*time.Second))
	}
}

// keep stores the certificate last, since it is what marks the join as done.
func (j *Joining) keep(response *stintv1.JoinResponse, credentials *pki.Credentials) error {
	if err := storeAddresses(j.Dir, response.GetAddresses()); err != nil {
		return err
	}
	if keys := response.GetClusterKeys(); len(keys) > 0 {
		if err := durable.WriteFile(filepath.Join(j.Dir, KeysFile), keys); err != nil {
			return err
		}
	}
	return credentials.Install(response.GetCertificates())
}
