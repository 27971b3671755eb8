package value

import (
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
)

// MaxWireSize is the largest [Value.Size] that crosses between processes. A larger value is counted as lost.
const MaxWireSize = 3 << 20

const (
	tagTime = 0x10
	tagLost = 0x11
)

// Signal is one step of a [Batch]: a value, or a gap.
type Signal struct {
	Value Value
	// Time is when the value was seen, in Unix nanoseconds; 0 if the batch does not say.
	Time int64
	// Lost, if above 0, makes this a gap of that many signals, with no value.
	Lost uint64
}

// Batch is a run of signals on one terminal, with their times and gaps, packed as they cross
// between processes. The zero Batch is empty. Like a slice, a copy shares its bytes.
type Batch struct {
	data   []byte
	values int
	lost   uint64
}

// BatchOf returns a batch of the values, without times.
func BatchOf(values ...Value) Batch {
	var b Batch
	for _, v := range values {
		b.Add(v)
	}
	return b
}

// ParseBatch checks packed bytes from another process, and keeps them without a copy.
func ParseBatch(packed []byte) (Batch, error) {
	b := Batch{data: packed}
	for rest := packed; len(rest) > 0; {
		var err error
		offset := len(packed) - len(rest)
		switch rest[0] {
		case tagTime:
			_, rest, err = checkLength(rest[1:], 8)
		case tagLost:
			var lost uint64
			if lost, rest, err = checkUvarint(rest[1:]); err == nil && (lost == 0 || lost >= 1<<53) {
				err = fmt.Errorf("a gap of %d signals", lost)
			}
			b.lost += lost
		default:
			rest, err = checkPacked(rest, 0)
			b.values++
		}
		if err != nil {
			return Batch{}, fmt.Errorf("packed signals, record at byte %d: %w", offset, err)
		}
	}
	return b, nil
}

// Add appends a value.
func (b *Batch) Add(v Value) {
	b.data = appendPacked(b.data, v)
	b.values++
}

// SetTime gives the values added after it a time, in Unix nanoseconds.
func (b *Batch) SetTime(unixNano int64) {
	b.data = binary.LittleEndian.AppendUint64(append(b.data, tagTime), uint64(unixNano))
}

// AddLost appends a gap of count signals, if count is above 0.
func (b *Batch) AddLost(count uint64) {
	if count > 0 {
		b.data = binary.AppendUvarint(append(b.data, tagLost), count)
		b.lost += count
	}
}

// Append copies other to the end of b.
func (b *Batch) Append(other Batch) {
	b.data = append(b.data, other.data...)
	b.values += other.values
	b.lost += other.lost
}

// Reset empties b and keeps its memory.
func (b *Batch) Reset() { *b = Batch{data: b.data[:0]} }

// Len counts the values.
func (b Batch) Len() int { return b.values }

// Lost sums the gaps.
func (b Batch) Lost() uint64 { return b.lost }

// Packed returns the bytes of b, without a copy.
func (b Batch) Packed() []byte { return b.data }

// All yields the values and gaps in order. The values may be kept.
func (b Batch) All() iter.Seq[Signal] {
	return func(yield func(Signal) bool) {
		for s := range b.Borrowed() {
			if s.Value = s.Value.Clone(); !yield(s) {
				return
			}
		}
	}
}

// Borrowed is [Batch.All] without allocation: its values point into the batch, and must be
// cloned to outlive it.
func (b Batch) Borrowed() iter.Seq[Signal] {
	return func(yield func(Signal) bool) {
		var s Signal
		for rest := borrow(b.data); rest != ""; {
			switch rest[0] {
			case tagTime:
				s.Time, rest = int64(binary.LittleEndian.Uint64(view(rest[1:]))), rest[9:]
				continue
			case tagLost:
				lost, n := binary.Uvarint(view(rest[1:]))
				s.Value, s.Lost, rest = Value{}, lost, rest[1+n:]
			default:
				s.Value, rest = cutPacked(rest)
				s.Lost = 0
			}
			if !yield(s) {
				return
			}
		}
	}
}

// Clone returns v in memory of its own, so that it holds on to no batch or larger value.
func (v Value) Clone() Value {
	if v.data != "" {
		v.data = strings.Clone(v.data)
	}
	return v
}
