package broker

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// unsentBytes returns how many written bytes the other side's kernel has not acknowledged.
func unsentBytes(conn net.Conn) (count int64) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // It fails only for a closed socket.
		queued, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		count = int64(queued)
	})
	return count
}

// AckNow has the kernel acknowledge what has been read. It would wait 40 ms for data to send with that, and
// a broker that leaves Nagle's algorithm on, as Mosquitto does by default, holds its next packets meanwhile.
func (s *Socket) AckNow() { s.setQuickAck(1) }

// AckLater has the kernel put its acknowledgements off, so that the broker's packs many messages into a segment.
func (s *Socket) AckLater() { s.setQuickAck(0) }

func (s *Socket) setQuickAck(on int) {
	raw, err := s.Conn.(*net.TCPConn).SyscallConn()
	if err == nil { // A socket that is closed has nothing to acknowledge.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, on) })
	}
}
