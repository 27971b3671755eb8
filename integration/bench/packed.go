package main

import (
	"encoding/binary"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// packedKind is the first byte of a packed frame of the feed.
const packedKind = 1

// The tags of a packed frame's records.
const (
	tagInt byte = iota
	tagBool
	tagDouble
	tagString
	tagBytes
	tagMap
	tagList
	tagTime byte = 0x10
)

// packedFrame is what the feed sends for a lone signal.
func packedFrame(v value.Value) []byte {
	var batch value.Batch
	batch.SetTime(time.Now().UnixNano())
	batch.Add(v)
	return append([]byte{packedKind, 1, '0', 0, 1, 0}, batch.Packed()...)
}

// deliverPacked counts the values of a packed frame, stepping over each.
func (v *viewer) deliverPacked(frame []byte) {
	at := skipField(frame, skipField(frame, 1)) // The id and the terminal.
	at = skipField(frame, skipVarint(frame, at))
	for at < len(frame) {
		tag := frame[at]
		at++
		switch {
		case tag == tagInt || tag == tagBool:
			at = skipVarint(frame, at)
		case tag == tagDouble || tag == tagTime:
			at += 8
		case tag == tagString || tag == tagBytes:
			at = skipField(frame, at)
		case (tag == tagMap || tag == tagList) && at+4 <= len(frame):
			at += 4 + int(binary.LittleEndian.Uint32(frame[at:]))
		default:
			at = len(frame) + 1
		}
		if tag != tagTime {
			v.delivered++
		}
	}
	if at > len(frame) {
		v.refused(frame)
	}
}

// skipVarint returns where the varint at an offset ends: past the frame, if it is cut short.
func skipVarint(frame []byte, at int) int {
	for at < len(frame) && frame[at] >= 0x80 {
		at++
	}
	return at + 1
}

func skipField(frame []byte, at int) int {
	length, _ := binary.Uvarint(frame[min(at, len(frame)):])
	return skipVarint(frame, at) + int(min(length, uint64(len(frame))))
}
