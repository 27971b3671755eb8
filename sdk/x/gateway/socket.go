package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// SendSocket sends a copy of socket along with a short message.
func SendSocket(over *net.UnixConn, socket syscall.Conn, message []byte) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	// File().Fd() would make the shared socket blocking.
	var sendErr error
	err = raw.Control(func(fd uintptr) { _, _, sendErr = over.WriteMsgUnix(message, syscall.UnixRights(int(fd)), nil) })
	return errors.Join(err, sendErr)
}

// ReceiveSocket is the reverse of [SendSocket]. It fills message.
func ReceiveSocket(over *net.UnixConn, message []byte) (*os.File, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	n, controlSize, _, _, err := over.ReadMsgUnix(message, control)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("no socket came with the message; the limit on open files may be reached")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, errors.New("the message carries something other than a socket")
	}
	file := os.NewFile(uintptr(fds[0]), "socket")
	if _, err := io.ReadFull(over, message[n:]); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// SocketPair returns the two ends of a new unix socket, neither of which a child process inherits.
func SocketPair() (a, b *net.UnixConn, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	a, errA := AdoptSocket(fds[0])
	b, errB := AdoptSocket(fds[1])
	if err := errors.Join(errA, errB); err != nil {
		for _, end := range []*net.UnixConn{a, b} {
			if end != nil {
				end.Close()
			}
		}
		return nil, nil, err
	}
	return a, b, nil
}

// AdoptSocket takes over the descriptor of a unix socket, and keeps it from child processes.
func AdoptSocket(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("descriptor %d is not a unix socket", fd), conn.Close())
	}
	return unix, nil
}
