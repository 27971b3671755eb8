// Package codec holds the encodings that all stored parts of the history share.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// ErrDamaged reports stored bytes that cannot be read.
var ErrDamaged = errors.New("damaged data")

// maxExpanded is well above the largest thing that the history compresses.
const maxExpanded = 128 << 20

// The constructors fail only for invalid options.
var (
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxExpanded))
)

// Compress returns plain as one zstd frame, with a checksum.
func Compress(plain []byte) []byte { return encoder.EncodeAll(plain, nil) }

// Expand is the reverse of [Compress].
func Expand(frame []byte) ([]byte, error) {
	plain, err := decoder.DecodeAll(frame, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return plain, nil
}

// AppendCount appends an unsigned varint.
func AppendCount(dst []byte, count int) []byte { return binary.AppendUvarint(dst, uint64(count)) }

// AppendText appends a length and the text.
func AppendText[T string | []byte](dst []byte, text T) []byte {
	return append(AppendCount(dst, len(text)), text...)
}

// AppendDeltas appends each number's difference from the one before it, as a signed varint.
func AppendDeltas(dst []byte, numbers []int64) []byte {
	var previous int64
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n-previous)
		previous = n
	}
	return dst
}

// AppendPaced appends the differences of the differences, which are 0 for numbers that rise at a steady pace.
func AppendPaced(dst []byte, numbers []int64) []byte {
	var previous, pace int64
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n-previous-pace)
		previous, pace = n, n-previous
	}
	return dst
}

// Reader reads what the Append functions wrote. After a failure it returns zeros.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Fail marks the data as damaged.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Len counts the bytes that are left.
func (r *Reader) Len() int { return len(r.rest) }

// Finish returns [ErrDamaged] if a read has failed or bytes are left.
func (r *Reader) Finish() error {
	if r.failed || len(r.rest) > 0 {
		return ErrDamaged
	}
	return nil
}

// Count reads an unsigned varint of at most limit.
func (r *Reader) Count(limit int) int {
	count, size := binary.Uvarint(r.rest)
	if size <= 0 || count > uint64(limit) {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int(count)
}

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Take returns the next size bytes without a copy, or nil if there are fewer.
func (r *Reader) Take(size int) []byte {
	if size > len(r.rest) {
		r.Fail()
		return nil
	}
	taken := r.rest[:size:size]
	r.rest = r.rest[size:]
	return taken
}

// Text reads what [AppendText] wrote, without a copy.
func (r *Reader) Text() []byte { return r.Take(r.Count(len(r.rest))) }

// Deltas fills numbers with what [AppendDeltas] wrote. Queries spend most of their time here.
func (r *Reader) Deltas(numbers []int64) {
	var sum int64
	data, at := r.rest, 0
	for i := range numbers {
		if at < len(data) && data[at] < 0x80 {
			zigzag := int64(data[at])
			sum += zigzag>>1 ^ -(zigzag & 1)
			at++
		} else {
			delta, size := binary.Varint(data[at:])
			if size <= 0 {
				clear(numbers)
				r.Fail()
				return
			}
			sum += delta
			at += size
		}
		numbers[i] = sum
	}
	r.rest = data[at:]
}

// Paced fills numbers with what [AppendPaced] wrote.
func (r *Reader) Paced(numbers []int64) {
	r.Deltas(numbers)
	var sum int64
	for i, delta := range numbers {
		sum += delta
		numbers[i] = sum
	}
}
