package gateway

import (
	"errors"
	"net"
	"syscall"
)

// GroupLink is the name of a symbolic link in each module's private folder. Its target is no path,
// but the gateway's process group, in decimal. The host keeps it current.
const GroupLink = "gateway"

// PeerPID returns the process at the other end of a unix socket, or 0 for one outside this PID namespace.
func PeerPID(conn net.Conn) (int, error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return 0, errors.New("it is not a unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var pid int
	var readErr error
	err = raw.Control(func(fd uintptr) { pid, readErr = peerPID(int(fd)) })
	return pid, errors.Join(err, readErr)
}

// GroupListener accepts only the processes of one process group, and hangs up on all others.
type GroupListener struct {
	*net.UnixListener
	// Admits is asked for each connection, with the group of its peer.
	Admits func(group int) bool
	// Process, unless it is 0, is one more that is admitted, without its group.
	Process int
}

// ListenForGroup listens on a unix socket.
func ListenForGroup(path string, admits func(group int) bool) (GroupListener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	return GroupListener{UnixListener: listener, Admits: admits}, err
}

// Accept implements [net.Listener].
func (l GroupListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptUnix()
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// AcceptUnix waits for the next connection that is admitted.
func (l GroupListener) AcceptUnix() (*net.UnixConn, error) {
	for {
		conn, err := l.UnixListener.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if l.admitsPeer(conn) {
			return conn, nil
		}
		conn.Close()
	}
}

func (l GroupListener) admitsPeer(conn net.Conn) bool {
	pid, err := PeerPID(conn)
	if err != nil {
		return false
	}
	if pid == 0 {
		return true // This process runs in a container of its own, and cannot tell those outside apart.
	}
	if pid == l.Process {
		return true
	}
	group, err := syscall.Getpgid(pid)
	return err == nil && l.Admits(group)
}
