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
