package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

// maxReplay bounds a handed-over request with the bytes that were read past it.
const maxReplay = 1 << 20

// HandOver gives a client's socket, and the bytes already read from it, to the module that listens
// at path. After nil the caller closes its own copy and writes nothing more. After an error the
// module will never use the socket, even if it was only frozen, so the caller may still answer.
func HandOver(ctx context.Context, path string, client syscall.Conn, replay []byte) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	length := binary.LittleEndian.AppendUint32(nil, uint32(len(replay)))
	if err := SendSocket(conn.(*net.UnixConn), client, length); err != nil {
		return err
	}
	if _, err := conn.Write(replay); err != nil {
		return err
	}
	var token [1]byte
	if _, err := io.ReadFull(conn, token[:]); err != nil {
		return fmt.Errorf("no acknowledgement: %w", err)
	}
	_, err = conn.Write(token[:])
	return err
}

// TakeOver is the module's half of [HandOver]. The caller owns the client's socket, and closes from.
func TakeOver(from *net.UnixConn) (client net.Conn, replay []byte, err error) {
	var length [4]byte
	file, err := ReceiveSocket(from, length[:])
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxReplay {
		return nil, nil, fmt.Errorf("a request of %d bytes is over the limit of %d", size, maxReplay)
	}
	replay = make([]byte, size)
	if _, err := io.ReadFull(from, replay); err != nil {
		return nil, nil, err
	}
	client, err = net.FileConn(file)
	if err != nil {
		return nil, nil, err
	}
	token := []byte{1}
	_, err = from.Write(token)
	if err == nil {
		_, err = io.ReadFull(from, token)
	}
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	return client, replay, nil
}
