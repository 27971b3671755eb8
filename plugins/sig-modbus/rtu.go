package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.bug.st/serial"
)

const (
	// lateTimeouts is for how many time-outs an answer is still expected after it was given up.
	lateTimeouts = 10
	// maxHeard bounds what is read in search of one answer. It is room for four of the longest frames.
	maxHeard = 1024
	// readSlice is how long a read may block before it looks at its context.
	readSlice = 100 * time.Millisecond
)

// rtu is the transport for a serial bus.
//
// An answer there names its unit, its function and its size, but not the address that was read. So a unit
// that still owes an answer is first sent an echo request, whose answer looks like no other. A unit answers
// in order: once it has echoed, or refused to, nothing older is on its way.
type rtu struct {
	path    string
	mode    serial.Mode
	timeout time.Duration

	port    serial.Port      // nil while it is closed
	freeAt  time.Time        // when the next frame may begin
	overdue [256]lateAnswers // by unit
	echoes  int
}

// lateAnswers says until when a unit's answers that were given up may still come.
type lateAnswers struct {
	request, echo time.Time
	// mixed says that an echo was outstanding before the request. A refusal to echo may then be the older one.
	mixed bool
	// unclear says that such a refusal has come. Only waiting helps now.
	unclear bool
}

var errUnclear = errors.New("an earlier answer may still be on its way")

func (t *rtu) answerTimeout() time.Duration { return t.timeout }

func (t *rtu) exchange(ctx context.Context, r request) ([]byte, error) {
	if err := t.open(); err != nil {
		return nil, t.lose(err)
	}
	if err := t.settle(ctx, r.unit); err != nil {
		return nil, err
	}
	if err := t.send(ctx, r); err != nil {
		return nil, err
	}
	data, answered, err := t.receive(ctx, r)
	if !answered {
		pending := &t.overdue[r.unit]
		*pending = lateAnswers{request: t.lateLimit(), echo: pending.echo, mixed: time.Now().Before(pending.echo)}
	}
	return data, err
}

func (t *rtu) open() error {
	if t.port != nil {
		return nil
	}
	port, err := serial.Open(t.path, &t.mode)
	if err != nil {
		return err
	}
	t.port = port
	t.freeAt = time.Now().Add(t.timeout) // The process before this one may have asked something.
	return nil
}

// settle makes sure that the unit owes no answer.
func (t *rtu) settle(ctx context.Context, unit byte) error {
	pending := &t.overdue[unit]
	if time.Now().After(pending.request) {
		return nil
	}
	if pending.unclear {
		return errUnclear
	}
	t.echoes++
	echo := request{unit: unit, pdu: newPDU(diagnostics, 0, t.echoes)}
	if err := t.send(ctx, echo); err != nil {
		return err
	}
	_, _, err := t.receive(ctx, echo)
	switch {
	case err == nil:
		*pending = lateAnswers{}
	case isRefusal(err) && !pending.mixed:
		pending.request = time.Time{}
	case isRefusal(err):
		pending.echo, pending.unclear = t.lateLimit(), true
		return errUnclear
	default:
		pending.echo = t.lateLimit()
		return err
	}
	return nil
}

func (t *rtu) lateLimit() time.Time { return time.Now().Add(lateTimeouts * t.timeout) }

func (t *rtu) send(ctx context.Context, r request) error {
	select {
	case <-time.After(time.Until(t.freeAt)):
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.expired() {
		return errExpired
	}
	if err := t.port.ResetInputBuffer(); err != nil {
		return t.lose(err)
	}
	frame := append([]byte{r.unit}, r.pdu...)
	if _, err := t.port.Write(binary.LittleEndian.AppendUint16(frame, crc(frame))); err != nil {
		return t.lose(err)
	}
	return nil
}

// receive reads until the answer is there or overdue. answered is also true for one that is damaged.
func (t *rtu) receive(ctx context.Context, r request) (data []byte, answered bool, err error) {
	defer func() { t.freeAt = time.Now().Add(t.frameGap()) }()
	_, size := r.answerShape()
	const framing = 3 // the unit and the checksum
	deadline := time.Now().Add(t.timeout + t.timeOf(len(r.pdu)+size+2*framing))
	heard := make([]byte, 0, maxHeard)
	for ctx.Err() == nil && len(heard) < maxHeard {
		left := time.Until(deadline)
		n, err := t.read(heard[len(heard):maxHeard], min(max(left, 0), readSlice))
		if err != nil {
			return nil, false, t.lose(err)
		}
		heard = heard[:len(heard)+n]
		if pdu := findRTUAnswer(heard, r); pdu != nil {
			data, err := r.dataOf(pdu)
			return data, true, err
		}
		if left <= 0 {
			break
		}
	}
	if len(heard) == 0 {
		return nil, false, noAnswer(t.timeout)
	}
	answered, err = diagnose(heard, r)
	return nil, answered, err
}

func (t *rtu) read(into []byte, wait time.Duration) (int, error) {
	if err := t.port.SetReadTimeout(wait); err != nil {
		return 0, err
	}
	return t.port.Read(into)
}

// findRTUAnswer returns the PDU of the first sound frame that can answer the request, or nil. It
// passes over noise, and over the late answers of other units.
func findRTUAnswer(heard []byte, r request) []byte {
	head, goodSize := r.answerShape()
	for ; len(heard) >= 5; heard = heard[1:] {
		var end int
		switch {
		case heard[0] != r.unit:
			continue
		case heard[1] == r.pdu[0]|exceptionFlag:
			end = 3
		case bytes.HasPrefix(heard[1:], head):
			end = 1 + goodSize
		default:
			continue
		}
		if len(heard) < end+2 {
			return nil // What follows is this frame's data, whatever it looks like.
		}
		if binary.LittleEndian.Uint16(heard[end:]) == crc(heard[:end]) {
			return heard[1:end]
		}
	}
	return nil
}

// diagnose says what is wrong with bytes that hold no answer, and whether they were meant as one.
func diagnose(heard []byte, r request) (answered bool, err error) {
	head, size := r.answerShape()
	switch {
	case heard[0] != r.unit || !bytes.HasPrefix(heard[1:], head):
		return false, fmt.Errorf("malformed answer: % .16x; check the baud rate, the parity and the wiring", heard)
	case len(heard) < size+3:
		return true, fmt.Errorf("short answer: it ends after %d of %d bytes", len(heard), size+3)
	}
	return true, errors.New("damaged answer: its CRC is wrong")
}

func crc(frame []byte) uint16 {
	sum := uint16(0xffff)
	for _, b := range frame {
		sum ^= uint16(b)
		for range 8 {
			sum = sum>>1 ^ 0xa001*(sum&1)
		}
	}
	return sum
}

// timeOf is how long that many bytes take on the line, at 11 bits each.
func (t *rtu) timeOf(size int) time.Duration {
	return time.Duration(size) * 11 * time.Second / time.Duration(t.mode.BaudRate)
}

// frameGap is the silence that the standard wants between frames.
func (t *rtu) frameGap() time.Duration { return max(t.timeOf(7)/2, 1750*time.Microsecond) }

// lose closes the port, which the next request opens again.
func (t *rtu) lose(cause error) error {
	t.close()
	return fmt.Errorf("%w: %s: %w", errNoLink, t.path, cause)
}

func (t *rtu) close() {
	if t.port != nil {
		t.port.Close()
		t.port = nil
	}
}
