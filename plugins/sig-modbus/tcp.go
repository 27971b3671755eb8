package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// headerSize is that of the MBAP header: a transaction id, a protocol id, a length and the unit.
const headerSize = 7

// tcp is the transport for Modbus TCP. It drops the connection after anything but a whole answer, so a
// late one has nowhere to arrive.
type tcp struct {
	address string
	timeout time.Duration

	conn        *net.TCPConn // nil while there is none
	reader      *bufio.Reader
	transaction uint16
}

var errHungUp = errors.New("the device closed the connection")

func (t *tcp) answerTimeout() time.Duration { return t.timeout }

func (t *tcp) exchange(ctx context.Context, r request) ([]byte, error) {
	reused := t.conn != nil
	data, err := t.attempt(ctx, r)
	if reused && errors.Is(err, errHungUp) { // Devices close a connection that has been idle.
		return t.attempt(ctx, r)
	}
	return data, err
}

func (t *tcp) attempt(ctx context.Context, r request) ([]byte, error) {
	if err := t.connect(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoLink, err)
	}
	if r.expired() {
		return nil, errExpired
	}
	data, err := t.roundTrip(ctx, r)
	if _, answered := errors.AsType[exception](err); err != nil && !answered {
		t.close()
	}
	return data, err
}

func (t *tcp) connect(ctx context.Context) error {
	if t.conn != nil {
		return nil
	}
	dialer := net.Dialer{Timeout: t.timeout}
	conn, err := dialer.DialContext(ctx, "tcp", t.address)
	if err != nil {
		return err
	}
	t.conn, t.reader = conn.(*net.TCPConn), bufio.NewReader(conn)
	// Otherwise the system would go on sending a write after the close, and deliver it once a cable is back.
	return t.conn.SetLinger(0)
}

func (t *tcp) roundTrip(ctx context.Context, r request) ([]byte, error) {
	conn := t.conn
	if err := conn.SetDeadline(time.Now().Add(t.timeout)); err != nil {
		return nil, errHungUp
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	t.transaction++
	frame := binary.BigEndian.AppendUint16(make([]byte, 0, headerSize+len(r.pdu)), t.transaction)
	frame = append(frame, 0, 0, 0, byte(1+len(r.pdu)), r.unit)
	_, err := conn.Write(append(frame, r.pdu...))
	if err == nil {
		_, err = t.reader.Peek(1)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, noAnswer(t.timeout)
	case err != nil:
		return nil, errHungUp
	}
	return readTCPAnswer(t.reader, t.transaction, r)
}

// readTCPAnswer reads one frame, and returns its data if it answers the request.
func readTCPAnswer(from io.Reader, transaction uint16, r request) ([]byte, error) {
	var header [headerSize]byte
	n, err := io.ReadFull(from, header[:])
	if err != nil {
		return nil, fmt.Errorf("short answer: it ends after %d bytes, within its header", n)
	}
	answered, protocol := binary.BigEndian.Uint16(header[0:]), binary.BigEndian.Uint16(header[2:])
	size, unit := int(binary.BigEndian.Uint16(header[4:]))-1, header[6]
	switch {
	case protocol != 0 || size < 2 || size > maxPDU:
		return nil, fmt.Errorf("malformed answer: % x is not a header of Modbus TCP", header)
	case answered != transaction:
		return nil, fmt.Errorf("the answer is to transaction %d, not %d", answered, transaction)
	}
	pdu := make([]byte, size)
	n, err = io.ReadFull(from, pdu)
	if err != nil {
		return nil, fmt.Errorf("short answer: it ends after %d of %d bytes", headerSize+n, headerSize+size)
	}
	// A gateway may sign its exceptions with an id of its own.
	if unit != r.unit && pdu[0]&exceptionFlag == 0 {
		return nil, fmt.Errorf("the answer is from unit %d", unit)
	}
	return r.dataOf(pdu)
}

func (t *tcp) close() {
	if t.conn != nil {
		t.conn.Close()
		t.conn = nil
	}
}
