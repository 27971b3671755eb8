package value

import "encoding/binary"

// Most keys and strings are short. Taken as one or two words, they are checked and copied without a call.

// wordAt reads eight bytes, the first as the lowest.
func wordAt(s string, at int) uint64 { return binary.LittleEndian.Uint64([]byte(s[at : at+8])) }

// twoWords is the size of the blocks in which short texts are checked and copied.
const twoWords = 16

// highBits has the highest bit of each byte.
const highBits = 0x8080808080808080

func twoWordsAt(s string, at int) (first, second uint64) {
	block := []byte(s[at : at+twoWords])
	return binary.LittleEndian.Uint64(block), binary.LittleEndian.Uint64(block[8:])
}

// paddedWords returns the start of part, with zeros after its end.
func paddedWords(part []byte) (first, second uint64) {
	var padded [twoWords]byte
	copy(padded[:], part)
	return twoWordsAt(borrow(padded[:]), 0)
}

func putTwoWords(dst []byte, at int, first, second uint64) {
	block := dst[at : at+twoWords : at+twoWords]
	binary.LittleEndian.PutUint64(block, first)
	binary.LittleEndian.PutUint64(block[8:], second)
}
