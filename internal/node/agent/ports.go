package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// portPatience is how long a task waits for a port that is in use. A lost task is
// replaced without back-off, so this also paces one that has no other port to get.
const portPatience = time.Second

var errPortInUse = errors.New("in use by another process on the node")

// awaitPorts checks what the scheduler cannot know: that no process outside the
// cluster has the ports that it assigned.
func awaitPorts(ctx context.Context, ports []uint32) error {
	taken := slices.IndexFunc(ports, portInUse)
	if taken >= 0 && sleep(ctx, portPatience) {
		taken = slices.IndexFunc(ports, portInUse)
	}
	if taken < 0 {
		return nil
	}
	return portTaken(ports[taken])
}

func portTaken(port uint32) error {
	return fmt.Errorf("port %d is %w; stop that, or leave the port out of the agent's --resources", port, errPortInUse)
}

// portInUse binds the port on every address, for TCP and UDP. It never listens,
// so nothing can connect meanwhile.
func portInUse(port uint32) bool {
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
