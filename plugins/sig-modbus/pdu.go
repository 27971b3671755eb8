package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// The function codes in use.
const (
	readCoils      = 1
	readDiscretes  = 2
	readHolding    = 3
	readInputs     = 4
	writeCoil      = 5
	writeRegister  = 6
	diagnostics    = 8
	writeRegisters = 16

	// exceptionFlag is set in the function code of an answer that is an exception.
	exceptionFlag = 0x80
)

// The most that one request may carry.
const (
	maxReadBits       = 2000
	maxReadRegisters  = 125
	maxWriteRegisters = 123
	maxPDU            = 253
)

// request is one question to a unit. Its PDU is the part that TCP and RTU have in common.
type request struct {
	unit byte
	pdu  []byte
	// notAfter, unless zero, is the last moment at which it may be sent.
	notAfter time.Time
}

var errExpired = errors.New("it expired before it could be written")

func (r request) expired() bool { return !r.notAfter.IsZero() && time.Now().After(r.notAfter) }

// newPDU returns a function code and the two words that follow it in every request.
func newPDU(function byte, first, second int) []byte {
	pdu := binary.BigEndian.AppendUint16([]byte{function}, uint16(first))
	return binary.BigEndian.AppendUint16(pdu, uint16(second))
}

// answerShape returns how the PDU of a good answer begins, and its size.
func (r request) answerShape() (head []byte, size int) {
	function, count := r.pdu[0], int(binary.BigEndian.Uint16(r.pdu[3:]))
	switch function {
	case readCoils, readDiscretes:
		size = (count + 7) / 8
	case readHolding, readInputs:
		size = 2 * count
	default:
		return r.pdu[:5], 5
	}
	return []byte{function, byte(size)}, 2 + size
}

// dataOf checks the PDU of an answer, and returns the data in it. The error may be an [exception].
func (r request) dataOf(answer []byte) ([]byte, error) {
	head, size := r.answerShape()
	switch {
	case len(answer) == 2 && answer[0] == r.pdu[0]|exceptionFlag:
		return nil, exception(answer[1])
	case len(answer) != size:
		return nil, fmt.Errorf("malformed answer: it has %d bytes, where %d were due", len(answer), size)
	case !bytes.HasPrefix(answer, head):
		return nil, fmt.Errorf("malformed answer: it begins with % x, where % x was due", answer[:len(head)], head)
	}
	return answer[len(head):], nil
}

// exception is the code with which a device turns a request down.
type exception byte

const (
	illegalFunction exception = 1
	illegalAddress  exception = 2
	illegalValue    exception = 3
	deviceFailure   exception = 4
	acknowledge     exception = 5
	deviceBusy      exception = 6
	memoryParity    exception = 8
	gatewayNoPath   exception = 10
	gatewayNoAnswer exception = 11
)

var exceptionNames = map[exception]string{
	illegalFunction: "illegal function",
	illegalAddress:  "illegal data address",
	illegalValue:    "illegal data value",
	deviceFailure:   "device failure",
	acknowledge:     "the device is still at work",
	deviceBusy:      "the device is busy",
	memoryParity:    "memory parity error",
	gatewayNoPath:   "the gateway has no path to the unit",
	gatewayNoAnswer: "the gateway got no answer from the unit",
}

func (e exception) Error() string {
	name, known := exceptionNames[e]
	if !known {
		return fmt.Sprintf("exception %d", byte(e))
	}
	return fmt.Sprintf("exception %d (%s)", byte(e), name)
}

// isRefusal reports whether the unit is there and objects to this request, and not to any.
func isRefusal(err error) bool {
	e, ok := errors.AsType[exception](err)
	return ok && e != acknowledge && e != deviceBusy && e != gatewayNoPath && e != gatewayNoAnswer
}
