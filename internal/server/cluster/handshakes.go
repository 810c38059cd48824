package cluster

import (
	"errors"
	"net"
	"runtime"
	"time"
)

// handshakes keeps agents' TLS handshakes to half of the cores. A whole fleet
// dials a new leader at once, which would leave none for Raft and the API.
type handshakes struct {
	computing chan struct{}
	// beginning lets only one new handshake wait for a core, so that those which
	// are half done come first, and a crowd does not time out together.
	beginning chan struct{}
}

func newHandshakes() *handshakes {
	return &handshakes{make(chan struct{}, max(min(runtime.GOMAXPROCS(0), runtime.NumCPU())/2, 1)), make(chan struct{}, 1)}
}

// rationed is a connection whose handshake computes only in its turn. It has no
// turn while it reads or writes, so a slow peer holds up nobody.
type rationed struct {
	net.Conn
	// turns is nil before and after.
	turns *handshakes
}

// begin turns a peer away once too little of its time is left for the work to be of use.
func (c *rationed) begin(turns *handshakes) error {
	select {
	case turns.beginning <- struct{}{}:
	case <-time.After(handshakeTimeout / 2):
		return errors.New("too many agents are connecting")
	}
	turns.computing <- struct{}{}
	<-turns.beginning
	c.turns = turns
	return nil
}

func (c *rationed) finish() {
	if c.turns != nil {
		<-c.turns.computing
		c.turns = nil
	}
}

func (c *rationed) Read(p []byte) (int, error)  { return c.outOfTurn(c.Conn.Read, p) }
func (c *rationed) Write(p []byte) (int, error) { return c.outOfTurn(c.Conn.Write, p) }

func (c *rationed) outOfTurn(transfer func([]byte) (int, error), p []byte) (int, error) {
	if c.turns == nil {
		return transfer(p)
	}
	<-c.turns.computing
	n, err := transfer(p)
	c.turns.computing <- struct{}{}
	return n, err
}
