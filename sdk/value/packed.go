package value

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// The packed form is specified in proto/sighost/v1/signals.proto.

const containerHeader = 5 // the tag and a 32-bit length

// borrow views b as a string. The string is good only while b stays unchanged.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// view is the reverse of borrow. The result must not be written to.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendPacked(dst []byte, v Value) []byte {
	dst = appendPackedHead(dst, v)
	if v.data == "" {
		return dst
	}
	return append(dst, v.data...)
}

// maxHeadSize is the most that appendPackedHead appends.
const maxHeadSize = 1 + binary.MaxVarintLen64

// appendPackedHead appends all of v but its data.
func appendPackedHead(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.kind))
	switch v.kind {
	case KindInt:
		return binary.AppendUvarint(dst, zigzag(int64(v.bits)))
	case KindBool:
		return append(dst, byte(v.bits))
	case KindDouble:
		return binary.LittleEndian.AppendUint64(dst, v.bits)
	case KindString, KindBytes:
		return binary.AppendUvarint(dst, uint64(len(v.data)))
	default:
		return binary.LittleEndian.AppendUint32(dst, uint32(len(v.data)))
	}
}

func zigzag(n int64) uint64 { return uint64(n<<1) ^ uint64(n>>63) }

func unzigzag(bits uint64) int64 { return int64(bits>>1) ^ -int64(bits&1) }

// varintWords returns the bytes of a uvarint, the first as the lowest.
func varintWords(n uint64) (first, second uint64, size int) {
	size = (bits.Len64(n|1) + 6) / 7
	first = n&0x0fffffff | n<<4&0x0fffffff_00000000
	first = first&0x00003fff_00003fff | first<<2&0x3fff0000_3fff0000
	first = first&0x007f007f_007f007f | first<<1&0x7f007f00_7f007f00
	return first | highBits&^(math.MaxUint64<<(8*uint(size-1))), n>>56 | n>>63<<8, size
}

// The functions that cut trust their input: it was built here or has passed checkEntries.

// uvarintAt reads the varint at packed[at], and returns where it ends.
func uvarintAt(packed string, at int) (n uint64, end int) {
	last := packed[at]
	n = uint64(last)
	for shift := uint(7); last >= 0x80; shift += 7 {
		at++
		last = packed[at]
		n += (uint64(last) - 1) << (shift & 63) // The 1 takes back the high bit of the byte before.
	}
	return n, at + 1
}

func cutText(packed string) (text, rest string) {
	size, start := uvarintAt(packed, 0)
	return packed[start : start+int(size)], packed[start+int(size):]
}

func cutPacked(packed string) (v Value, rest string) {
	kind, rest := Kind(packed[0]), packed[1:]
	switch kind {
	case KindInt:
		bits, end := uvarintAt(rest, 0)
		return Int(unzigzag(bits)), rest[end:]
	case KindBool:
		return Value{kind: kind, bits: uint64(rest[0])}, rest[1:]
	case KindDouble:
		return Value{kind: kind, bits: wordAt(rest, 0)}, rest[8:]
	case KindString, KindBytes:
		text, rest := cutText(rest)
		return Value{kind: kind, data: text}, rest
	default:
		end := 4 + int(binary.LittleEndian.Uint32(view(rest)))
		return Value{kind: kind, data: rest[4:end]}, rest[end:]
	}
}

// findField returns the packed fields of a map from the value of key on, or "" if it has no such key.
func findField(packed, key string) (rest string) {
	for at := 0; at < len(packed); at = valueEnd(packed, at) {
		size, start := uvarintAt(packed, at)
		at = start + int(size)
		// The first bytes differ for most keys, and comparing them saves a call.
		if int(size) == len(key) && (key == "" || packed[start] == key[0]) && packed[start:at] == key {
			return packed[at:]
		}
	}
	return ""
}

// valueEnd returns where the value that starts at packed[at] ends.
func valueEnd(packed string, at int) (end int) {
	switch Kind(packed[at]) {
	case KindDouble:
		return at + 9
	case KindInt, KindBool: // A bool reads as a varint of one byte.
		_, end = uvarintAt(packed, at+1)
		return end
	case KindString, KindBytes:
		size, start := uvarintAt(packed, at+1)
		return start + int(size)
	default:
		return at + containerHeader + int(binary.LittleEndian.Uint32([]byte(packed[at+1:at+containerHeader])))
	}
}
