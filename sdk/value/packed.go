package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"
)

// The packed form is specified in proto/signals.proto.

const containerHeader = 5 // the tag and a 32-bit length

var errTruncated = errors.New("cut short")

// borrow views b as a string. The string is good only while b stays unchanged.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// view is the reverse of borrow. The result must not be written to.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendPacked(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.kind))
	switch v.kind {
	case KindInt:
		return binary.AppendVarint(dst, int64(v.bits))
	case KindBool:
		return append(dst, byte(v.bits))
	case KindDouble:
		return binary.LittleEndian.AppendUint64(dst, v.bits)
	case KindString, KindBytes:
		return appendText(dst, v.data)
	default:
		return append(binary.LittleEndian.AppendUint32(dst, uint32(len(v.data))), v.data...)
	}
}

// cutText and cutPacked trust their input: it was built here or has passed checkPacked.
func cutText(packed string) (text, rest string) {
	size, n := uint64(packed[0]), 1
	if size >= 0x80 {
		size, n = binary.Uvarint(view(packed))
	}
	return packed[n : n+int(size)], packed[n+int(size):]
}

func cutPacked(packed string) (v Value, rest string) {
	v.kind, rest = Kind(packed[0]), packed[1:]
	switch v.kind {
	case KindInt:
		i, n := binary.Varint(view(rest))
		v.bits, rest = uint64(i), rest[n:]
	case KindBool:
		v.bits, rest = uint64(rest[0]), rest[1:]
	case KindDouble:
		v.bits, rest = binary.LittleEndian.Uint64(view(rest)), rest[8:]
	case KindString, KindBytes:
		v.data, rest = cutText(rest)
	default:
		end := 4 + int(binary.LittleEndian.Uint32(view(rest)))
		v.data, rest = rest[4:end], rest[end:]
	}
	return v, rest
}

// packedSize returns the length of the first value in packed, which it trusts.
func packedSize(packed string) int {
	switch Kind(packed[0]) {
	case KindInt:
		size := 2
		for packed[size-1] >= 0x80 {
			size++
		}
		return size
	case KindBool:
		return 2
	case KindDouble:
		return 9
	case KindString, KindBytes:
		_, rest := cutText(packed[1:])
		return len(packed) - len(rest)
	default:
		return containerHeader + int(binary.LittleEndian.Uint32(view(packed[1:])))
	}
}

// checkUvarint refuses padded varints too, so that equal values have equal bytes.
func checkUvarint(packed []byte) (uint64, []byte, error) {
	number, n := binary.Uvarint(packed)
	if n <= 0 || (n > 1 && packed[n-1] == 0) {
		return 0, nil, errors.New("malformed varint")
	}
	return number, packed[n:], nil
}

func checkLength(packed []byte, size uint64) (head, rest []byte, err error) {
	if size > uint64(len(packed)) {
		return nil, nil, errTruncated
	}
	return packed[:size], packed[size:], nil
}

func checkText(packed []byte) (text, rest []byte, err error) {
	size, rest, err := checkUvarint(packed)
	if err != nil {
		return nil, nil, err
	}
	return checkLength(rest, size)
}

// checkPacked validates the first value in packed, which lies inside depth containers.
func checkPacked(packed []byte, depth int) (rest []byte, err error) {
	if len(packed) < 2 {
		return nil, errTruncated
	}
	switch kind, body := Kind(packed[0]), packed[1:]; kind {
	case KindInt:
		_, rest, err = checkUvarint(body)
	case KindBool:
		if rest = body[1:]; body[0] > 1 {
			err = errors.New("a bool that is neither 0 nor 1")
		}
	case KindDouble:
		_, rest, err = checkLength(body, 8)
	case KindString, KindBytes:
		_, rest, err = checkText(body)
	case KindMap, KindList:
		return checkContainer(kind, body, depth+1)
	default:
		err = fmt.Errorf("unknown tag %d", kind)
	}
	return rest, err
}

func checkContainer(kind Kind, body []byte, depth int) ([]byte, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	if len(body) < 4 {
		return nil, errTruncated
	}
	entries, rest, err := checkLength(body[4:], uint64(binary.LittleEndian.Uint32(body)))
	var key, previous []byte
	for err == nil && len(entries) > 0 {
		if kind == KindMap {
			if key, entries, err = checkText(entries); err != nil {
				break
			}
			if previous != nil && string(key) <= string(previous) {
				return nil, errors.New("map keys are not in ascending order")
			}
			previous = key
		}
		entries, err = checkPacked(entries, depth)
	}
	return rest, err
}
