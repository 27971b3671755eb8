// Package wsio dials and frames WebSocket messages, for programs that read and write many at a time.
package wsio

import "encoding/binary"

// Opcode is the type of a frame.
type Opcode byte

// The opcodes of RFC 6455.
const (
	OpContinuation Opcode = 0
	OpText         Opcode = 1
	OpBinary       Opcode = 2
	OpClose        Opcode = 8
	OpPing         Opcode = 9
	OpPong         Opcode = 10
)

// MaxHeaderSize is the size of the longest frame header.
const MaxHeaderSize = 14

const (
	finalBit     = 0x80
	reservedBits = 0x70
	opcodeBits   = 0x0f
	maskedBit    = 0x80
	length16     = 126
	length64     = 127
)

// Header is the start of a frame.
type Header struct {
	Opcode Opcode
	Final  bool
	// Reserved says that a reserved bit is set.
	Reserved bool
	// Masked says that the header ends in the four bytes of the mask.
	Masked bool
	// Size is the header's own, and Length the payload's.
	Size   int
	Length uint64
}

// ParseHeader reads the header at the start of data, if all of it is there.
func ParseHeader(data []byte) (h Header, complete bool) {
	if len(data) < 2 {
		return h, false
	}
	h = Header{
		Opcode: Opcode(data[0] & opcodeBits), Final: data[0]&finalBit != 0, Reserved: data[0]&reservedBits != 0,
		Masked: data[1]&maskedBit != 0, Size: 2, Length: uint64(data[1] &^ maskedBit),
	}
	switch h.Length {
	case length16:
		h.Size = 4
		if len(data) >= h.Size {
			h.Length = uint64(binary.BigEndian.Uint16(data[2:]))
		}
	case length64:
		h.Size = 10
		if len(data) >= h.Size {
			h.Length = binary.BigEndian.Uint64(data[2:])
		}
	}
	if h.Masked {
		h.Size += 4
	}
	return h, len(data) >= h.Size
}

// AppendHeader appends the header of a server's frame that is a whole message.
func AppendHeader(dst []byte, op Opcode, length int) []byte {
	switch first := finalBit | byte(op); {
	case length < length16:
		return append(dst, first, byte(length))
	case length < 1<<16:
		return append(dst, first, length16, byte(length>>8), byte(length))
	default:
		return binary.BigEndian.AppendUint64(append(dst, first, length64), uint64(length))
	}
}

// AppendFrame appends a server's frame that is a whole message.
func AppendFrame(dst []byte, op Opcode, payload []byte) []byte {
	return append(AppendHeader(dst, op, len(payload)), payload...)
}
