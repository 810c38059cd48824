package port

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// diagRequest and diagSocket are the kernel's inet_diag_req_v2 and inet_diag_msg.
type (
	diagRequest struct {
		unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		_                      [48]byte
	}
	diagSocket struct {
		_          [4]byte
		Port       [2]byte
		_          [2]byte
		Address    [16]byte
		_          [40]byte
		UID, Inode uint32
	}
)

// Listeners returns the machine's sockets that wait for TCP connections, and its
// UDP sockets that take datagrams from anyone. Unlike /proc/net, the kernel's
// sock_diag does not go through every connection for that.
func Listeners() (all []Listener, err error) {
	err = list(map[uint8]uint32{unix.IPPROTO_TCP: 1 << unix.BPF_TCP_LISTEN, unix.IPPROTO_UDP: 1 << unix.BPF_TCP_CLOSE}, func(family, protocol uint8, s diagSocket) {
		address := netip.AddrFrom16(s.Address).Unmap()
		if family == unix.AF_INET {
			address = netip.AddrFrom4([4]byte(s.Address[:]))
		}
		all = append(all, Listener{
			Address: address, Port: uint32(binary.BigEndian.Uint16(s.Port[:])), UDP: protocol == unix.IPPROTO_UDP, UID: s.UID, Inode: s.Inode,
		})
	})
	return all, err
}

// Connections returns the inodes of the machine's TCP sockets that can still send.
func Connections() (map[uint32]bool, error) {
	inodes := map[uint32]bool{}
	err := list(map[uint8]uint32{unix.IPPROTO_TCP: 1<<unix.BPF_TCP_ESTABLISHED | 1<<unix.BPF_TCP_CLOSE_WAIT}, func(_, _ uint8, s diagSocket) {
		inodes[s.Inode] = true
	})
	return inodes, err
}

// list finds the sockets of some protocols, each in a set of states.
func list(states map[uint8]uint32, found func(family, protocol uint8, s diagSocket)) error {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return fmt.Errorf("list sockets: %w", err)
	}
	defer unix.Close(socket)
	buffer := make([]byte, 32<<10)
	for protocol, wanted := range states {
		for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
			request := diagRequest{Family: family, Protocol: protocol, States: wanted}
			request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
			err := dump(socket, request, buffer, func(s diagSocket) { found(family, protocol, s) })
			// A kernel may lack IPv6, or the module for UDP.
			if err != nil && (!errors.Is(err, unix.ENOENT) || protocol == unix.IPPROTO_TCP && family == unix.AF_INET) {
				return fmt.Errorf("list sockets: %w", err)
			}
		}
	}
	return nil
}

func dump(socket int, request diagRequest, buffer []byte, found func(diagSocket)) error {
	encoded, _ := binary.Append(nil, binary.NativeEndian, request)
	if _, err := unix.Write(socket, encoded); err != nil {
		return err
	}
	for {
		n, err := unix.Read(socket, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, message := range messages {
			if kind := message.Header.Type; kind == unix.NLMSG_DONE || kind == unix.NLMSG_ERROR {
				if code := int32(binary.NativeEndian.Uint32(message.Data)); code < 0 {
					return unix.Errno(-code)
				}
				return nil
			}
			var s diagSocket
			if _, err := binary.Decode(message.Data, binary.NativeEndian, &s); err != nil {
				return err
			}
			found(s)
		}
	}
}
