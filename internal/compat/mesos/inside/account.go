package inside

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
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
		uid, inode := ownerOf(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr))
		if uid == strconv.Itoa(os.Geteuid()) && (uid != unmappedUID || isHeldInSight(inode)) {
			return conn, nil
		}
		conn.Close()
	}
}

// unmappedUID is how every account of the node looks from a container, and also the user of some images.
const unmappedUID = "65534"

// isHeldInSight reports whether a socket is open in a process whose files this one may look at.
func isHeldInSight(inode string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	return slices.ContainsFunc(files, func(file string) bool {
		target, _ := os.Readlink(file)
		return target == "socket:["+inode+"]"
	})
}

// ownerOf returns the uid and inode of the socket that has connected from one IPv4 address of this machine to another, or "".
func ownerOf(from, to *net.TCPAddr) (uid, inode string) {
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
				return f[7], f[9]
			}
		}
	}
	return "", ""
}
