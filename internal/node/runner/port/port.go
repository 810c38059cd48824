// Package port tells what uses the node's ports.
package port

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"
)

// ErrInUse is in the chain of what Taken returns.
var ErrInUse = errors.New("in use by another process on the node")

// Taken returns the failure of a task whose port is in use.
func Taken(port uint32) error {
	return fmt.Errorf("port %d is %w; stop that, or leave the port out of the agent's --resources", port, ErrInUse)
}

// InUse binds the port on every address, for TCP and UDP. It never listens,
// so nothing can connect meanwhile.
func InUse(port uint32) bool {
	// A child that is being forked would keep the port for a moment.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for family, address := range map[int]syscall.Sockaddr{
		syscall.AF_INET:  &syscall.SockaddrInet4{Port: int(port)},
		syscall.AF_INET6: &syscall.SockaddrInet6{Port: int(port)},
	} {
		for _, kind := range []int{syscall.SOCK_STREAM, syscall.SOCK_DGRAM} {
			if errors.Is(tryBind(family, kind, address), syscall.EADDRINUSE) {
				return true
			}
		}
	}
	return false
}

func tryBind(family, kind int, address syscall.Sockaddr) error {
	socket, err := syscall.Socket(family, kind, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	if kind == syscall.SOCK_STREAM {
		// As servers do, so that the closed connections of an earlier one do not count.
		if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
			return err
		}
	}
	return syscall.Bind(socket, address)
}

// Listener is a socket that waits for peers on a port.
type Listener struct {
	Address netip.Addr
	Port    uint32
	UDP     bool
	// UID is the account that made it, and Inode names it.
	UID, Inode uint32
}
