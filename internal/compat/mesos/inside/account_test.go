//go:build linux

package inside

import (
	"net"
	"os"
	"strconv"
	"testing"
)

func TestTheOtherEndOfAConnectionIsFound(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	uid, inode := ownerOf(conn.LocalAddr().(*net.TCPAddr), conn.RemoteAddr().(*net.TCPAddr))
	if uid != strconv.Itoa(os.Geteuid()) || !isHeldInSight(inode) {
		t.Errorf("its uid is %q, or its socket %q is not seen", uid, inode)
	}
	if conn.Close(); isHeldInSight(inode) {
		t.Error("a socket that nobody holds is seen")
	}
}
