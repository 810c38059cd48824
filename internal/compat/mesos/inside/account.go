package inside

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// ownAccount accepts only connections from the account that it runs as. Executors
// send no token, and every task on the node can reach its loopback.
type ownAccount struct{ net.Listener }

func (l ownAccount) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if ownerOf(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)) == strconv.Itoa(os.Geteuid()) {
			return conn, nil
		}
		conn.Close()
	}
}

// ownerOf returns the uid of the socket that has connected from one IPv4 address of this machine to another, or "".
func ownerOf(from, to *net.TCPAddr) string {
	// Java connects from an IPv6 socket, whose address ends as the IPv4 one is written.
	written := func(a *net.TCPAddr) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.IP.To4()), a.Port)
	}
	local, remote := written(from), written(to)
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		file, err := os.Open(table)
		if err != nil {
			continue
		}
		defer file.Close()
		for lines := bufio.NewScanner(file); lines.Scan(); {
			if !strings.Contains(lines.Text(), local) {
				continue
			}
			// A socket that its process has closed has no inode, and shows uid 0.
			if f := strings.Fields(lines.Text()); len(f) > 9 && strings.HasSuffix(f[1], local) && strings.HasSuffix(f[2], remote) && f[9] != "0" {
				return f[7]
			}
		}
	}
	return ""
}
