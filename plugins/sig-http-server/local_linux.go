package main

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// These mirror inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg of sock_diag(7). Ports and
// addresses are big-endian.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	socketQuery struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	socketAnswer struct {
		Header        unix.NlMsghdr
		Family, State uint8
		_             [2]byte
		ID            socketID
		_             [3]uint32
		User, Inode   uint32
	}
)

// peerUser returns who owns the other end of a TCP connection within this machine. It asks the kernel
// for that one socket, where /proc/net/tcp would list them all.
func peerUser(conn net.Conn) (uint32, error) {
	answer, err := askKernel(queryFor(addressOf(conn.RemoteAddr()), addressOf(conn.LocalAddr())))
	if err != nil {
		return 0, err
	}
	// A socket that has been closed shows as root's, and one that is gone as any that listens on its port.
	if answer.Inode == 0 || answer.State == unix.BPF_TCP_LISTEN {
		return 0, errors.New("the caller has closed its socket")
	}
	return answer.User, nil
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

func queryFor(local, remote netip.AddrPort) socketQuery {
	const noCookie = ^uint32(0)
	q := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: [2]uint32{noCookie, noCookie}}}
	q.Header = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Is4() {
		q.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(q.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(q.ID.RemotePort[:], remote.Port())
	copy(q.ID.Local[:], local.Addr().AsSlice())
	copy(q.ID.Remote[:], remote.Addr().AsSlice())
	return q
}

// askKernel does not block: the kernel answers within the write.
func askKernel(query socketQuery) (answer socketAnswer, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return answer, os.NewSyscallError("netlink", err)
	}
	defer unix.Close(fd)
	message, _ := binary.Append(nil, binary.NativeEndian, query) // Its size is fixed.
	if _, err := unix.Write(fd, message); err != nil {
		return answer, os.NewSyscallError("netlink", err)
	}
	message = make([]byte, binary.Size(answer)) // What follows is cut off.
	if _, err := unix.Read(fd, message); err != nil {
		return answer, os.NewSyscallError("netlink", err)
	}
	_, _ = binary.Decode(message, binary.NativeEndian, &answer)
	if answer.Header.Type == unix.NLMSG_ERROR {
		negated := int32(binary.NativeEndian.Uint32(message[unix.SizeofNlMsghdr:]))
		return answer, os.NewSyscallError("sock_diag", syscall.Errno(-negated))
	}
	return answer, nil
}
