package replica

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Network carries Raft's traffic, and is trusted to admit only the cluster's
// servers. Its Addr is where the others reach this one.
type Network interface {
	net.Listener
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// exchangeTimeout bounds one exchange between servers. Raft extends it for a
// snapshot by the snapshot's size.
const exchangeTimeout = 5 * time.Second

func newTransport(network Network, name string, logger hclog.Logger) raft.Transport {
	if network == nil {
		_, transport := raft.NewInmemTransport(raft.ServerAddress(name))
		return transport
	}
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  streamLayer{network},
		Logger:                  logger,
		MaxPool:                 3,
		MaxRPCsInFlight:         maxInFlight,
		Timeout:                 exchangeTimeout,
		MsgpackUseNewTimeFormat: true,
	})
	return screenedTransport{transport, make(chan raft.RPC)}
}

type streamLayer struct{ Network }

func (s streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.Network.Dial(ctx, string(address))
}
