package daemon

import (
	"context"
	"path/filepath"
	"time"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

// firstAdmin is the user of the token that a server gives its operator.
const firstAdmin = "admin"

func grantAdmin(e *engine.Engine, user, secret string) error {
	return e.Do(auth.Put(secret, auth.Token{
		Caller:  access.Caller{User: user, Admin: true},
		Note:    "made from a server's data directory",
		Created: state.TimeOf(time.Now()),
	}))
}

// AdminConfig returns the configuration of a new administrator of the cluster
// to which the server with the given data directory belongs.
func AdminConfig(ctx context.Context, dir string) (client.Config, error) {
	secret := auth.NewSecret()
	addresses, err := cluster.GrantAdmin(ctx, dir, firstAdmin, secret)
	if err != nil {
		return client.Config{}, wire.ToError(err)
	}
	authority, err := cluster.ReadKeys(filepath.Join(dir, cluster.KeysFile))
	if err != nil {
		return client.Config{}, err
	}
	return secureConfig(addresses, secret, authority), nil
}

func secureConfig(addresses []string, secret string, authority *pki.Authority) client.Config {
	config := clientConfig("https://", addresses)
	config.Token, config.CA = secret, string(authority.CertificatePEM())
	return config
}

func clientConfig(scheme string, addresses []string) client.Config {
	config := client.Config{Address: scheme + addresses[0]}
	if len(addresses) > 1 {
		for _, address := range addresses {
			config.Addresses = append(config.Addresses, scheme+address)
		}
	}
	return config
}
