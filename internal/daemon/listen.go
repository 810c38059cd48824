package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/stint-scheduler/stint/internal/durable"
)

// DefaultPort is the servers' port unless an address gives another.
const DefaultPort = "7420"

// portFile holds the port that was picked for port 0.
const portFile = "port"

// splitAddress reads HOST:PORT, HOST or :PORT, with or without a URL's scheme.
func splitAddress(flag, address, defaultPort string) (host, port string, err error) {
	bare := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(address), "https://"), "http://"), "/")
	if host, port, err = net.SplitHostPort(bare); err != nil {
		host, port = strings.Trim(bare, "[]"), defaultPort
	}
	_, badPort := strconv.ParseUint(port, 10, 16)
	if badPort != nil || strings.ContainsAny(host, "/ @?#") || strings.Contains(host, ":") && net.ParseIP(host) == nil {
		return "", "", fmt.Errorf("%s %q is not an address; write it as HOST:PORT, with a port up to 65535", flag, address)
	}
	return host, port, nil
}

func serverAddresses(given []string) ([]string, error) {
	addresses := make([]string, len(given))
	for i, address := range given {
		host, port, err := splitAddress("--join", address, DefaultPort)
		if err != nil {
			return nil, err
		}
		addresses[i] = net.JoinHostPort(host, port)
	}
	return addresses, nil
}

// listen opens a server's port. For port 0 it prefers the one that it had last
// time, where clients and other servers will look for it.
func listen(dir, address string) (net.Listener, error) {
	host, port, err := splitAddress("--listen", address, DefaultPort)
	if err != nil {
		return nil, err
	}
	remembered := filepath.Join(dir, portFile)
	if last, err := os.ReadFile(remembered); err == nil && port == "0" {
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, strings.TrimSpace(string(last)))); err == nil {
			return listener, nil
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %s is in use; stop what listens there, or choose another with --listen (port 0 picks one)", port)
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if port == "0" {
		if err := durable.WriteFile(remembered, fmt.Appendln(nil, listener.Addr().(*net.TCPAddr).Port)); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	return listener, nil
}

// advertised returns the address at which others reach a listener.
func advertised(given string, listener net.Listener) (string, error) {
	bound := listener.Addr().(*net.TCPAddr)
	host, port, err := splitAddress("--advertise", given, strconv.Itoa(bound.Port))
	switch {
	case err != nil:
		return "", err
	case net.ParseIP(host).IsUnspecified() || port == "0":
		return "", fmt.Errorf("--advertise %q cannot be dialled; give the address at which other machines reach this one", given)
	case host == "" && bound.IP.IsUnspecified():
		host = ownAddress()
	case host == "":
		host = bound.IP.String()
	}
	return net.JoinHostPort(host, port), nil
}

// ownAddress returns the machine's first IPv4 address, else its first IPv6 one,
// else loopback.
func ownAddress() string {
	best := net.IPv4(127, 0, 0, 1)
	addresses, _ := net.InterfaceAddrs() // without any, loopback is right
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			if network.IP.To4() != nil {
				return network.IP.String()
			} else if best.IsLoopback() {
				best = network.IP
			}
		}
	}
	return best.String()
}

// loopbackAddress checks the address of a dev cluster.
func loopbackAddress(address string) (host, port string, err error) {
	if host, port, err = splitAddress("--listen", address, DefaultPort); err != nil {
		return "", "", err
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return "", "", fmt.Errorf("--listen %s is not on loopback, and dev serves plain HTTP; use 127.0.0.1, or `stint server` for other machines", address)
	}
	return host, port, nil
}
