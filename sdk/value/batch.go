package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// MaxWireSize is the largest [Value.Size] that crosses between processes. A larger value is counted as lost.
const MaxWireSize = 3 << 20

const (
	tagTime = 0x10
	tagLost = 0x11
	// tagInexact is a gap whose count is an estimate.
	tagInexact = 0x12
	// tagAt and tagWaited each stand before the one value that they are about.
	tagAt     = 0x13
	tagWaited = 0x14

	timeSize = 1 + 8 // of the records of all three kinds of time
)

// Retained is the [Signal.Waited] of a message that a broker has kept for nobody knows how long.
const Retained = 1

// Gap stands for signals that were lost. The zero Gap is none.
type Gap struct {
	Count uint64
	// Inexact says that Count is only an estimate: more or fewer signals may be missing.
	Inexact bool
}

// maxGap is the largest count that JSON carries exactly.
const maxGap = 1<<53 - 1

// Plus returns one gap that stands for both.
func (g Gap) Plus(other Gap) Gap {
	sum := g.Count + other.Count
	return Gap{Count: min(sum, maxGap), Inexact: g.Inexact || other.Inexact || sum > maxGap}
}

// Signal is one step of a [Batch]: a value, or a gap.
type Signal struct {
	Value Value
	// Time is when the value was seen, in Unix nanoseconds; 0 if the batch does not say.
	Time int64
	// At is the value's own time, when a device measured it, in Unix nanoseconds; 0 if it has none.
	At int64
	// Waited is for a value without a time of its own that has waited through an outage: when that
	// began, in Unix nanoseconds, or [Retained]. It is 0 for any other, and in taps.
	Waited int64
	// Lost, if above 0, makes this a gap of that many signals, with no value.
	Lost uint64
	// Inexact says that Lost is only an estimate.
	Inexact bool
}

// Gap returns the gap that s is, or the zero Gap for a value.
func (s Signal) Gap() Gap { return Gap{Count: s.Lost, Inexact: s.Inexact} }

// Batch is a run of signals on one terminal, with their times and gaps, packed as they cross
// between processes. The zero Batch is empty. Like a slice, a copy shares its bytes, but a batch
// that was received is never written to: a change to it is made in memory of its own.
type Batch struct {
	data     []byte
	values   int
	lost     uint64
	inexact  bool
	ownTimes bool
	waited   bool
	received bool // others may hold data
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
	b := Batch{data: slices.Clip(packed), received: true}
	for rest := borrow(packed); rest != ""; {
		count, size, err := checkEntries(rest, false, 0)
		b.values, rest = b.values+count, rest[size:]
		if err == nil && rest != "" {
			size, err = b.checkTimeOrGap(rest)
			rest = rest[size:]
		}
		if err != nil {
			return Batch{}, fmt.Errorf("packed signals, record at byte %d: %w", len(packed)-len(rest), err)
		}
	}
	return b, nil
}

// checkTimeOrGap validates the time or gap that packed starts with, and counts a gap. The size is 0 with an error.
func (b *Batch) checkTimeOrGap(packed string) (size int, err error) {
	switch tag := packed[0]; tag {
	case tagTime:
		if len(packed) < timeSize {
			return 0, errTruncated
		}
		return timeSize, nil
	case tagAt, tagWaited:
		if len(packed) <= timeSize {
			return 0, errTruncated
		}
		if int64(wordAt(packed, 1)) <= 0 || packed[timeSize] >= tagTime {
			return 0, errors.New("a value's time must be after 1970, and right before the value")
		}
		b.ownTimes = b.ownTimes || tag == tagAt
		b.waited = b.waited || tag == tagWaited
		return timeSize, nil
	case tagLost, tagInexact:
		lost, end := checkUvarint(packed, 1)
		if end == 0 {
			return 0, errVarint
		}
		if lost == 0 || lost > maxGap {
			return 0, fmt.Errorf("a gap of %d signals", lost)
		}
		b.lost += lost
		b.inexact = b.inexact || tag == tagInexact
		return end, nil
	default:
		return 0, unknownTag(tag)
	}
}

// Add appends a value.
func (b *Batch) Add(v Value) {
	b.data = appendPacked(b.data, v)
	b.values++
}

// SetTime gives the values added after it a time, in Unix nanoseconds.
func (b *Batch) SetTime(unixNano int64) { b.addTime(tagTime, unixNano) }

func (b *Batch) addTime(tag byte, unixNano int64) {
	b.data = binary.LittleEndian.AppendUint64(append(b.data, tag), uint64(unixNano))
}

// AddAt appends a value with its own time, in Unix nanoseconds, or with none unless that is above 0.
func (b *Batch) AddAt(v Value, at int64) {
	if at > 0 {
		b.addTime(tagAt, at)
		b.ownTimes = true
	}
	b.Add(v)
}

// AddWaited appends a value with its [Signal.Waited].
func (b *Batch) AddWaited(v Value, since int64) {
	if since > 0 {
		b.addTime(tagWaited, since)
		b.waited = true
	}
	b.Add(v)
}

// AppendSignal appends a value or a gap, with all of s but its Time.
func (b *Batch) AppendSignal(s Signal) {
	switch {
	case s.Lost > 0:
		b.AddGap(s.Gap())
	case s.At > 0:
		b.AddAt(s.Value, s.At)
	default:
		b.AddWaited(s.Value, s.Waited)
	}
}

// AddLost appends a gap of exactly count signals, if count is above 0.
func (b *Batch) AddLost(count uint64) { b.AddGap(Gap{Count: count}) }

// AddGap appends a gap, if its count is above 0.
func (b *Batch) AddGap(gap Gap) {
	if gap.Count == 0 {
		return
	}
	tag := byte(tagLost)
	if gap.Inexact {
		tag, b.inexact = tagInexact, true
	}
	count := min(gap.Count, maxGap)
	b.data = binary.AppendUvarint(append(b.data, tag), count)
	b.lost += count
}

// WithPlainGaps returns b with its inexact gaps as plain ones, for a reader that knows no other kind.
func (b Batch) WithPlainGaps() Batch {
	if !b.inexact {
		return b
	}
	return b.rewrite(func(s *Signal) { s.Inexact = false })
}

// HasOwnTimes reports whether any value has a time of its own.
func (b Batch) HasOwnTimes() bool { return b.ownTimes }

// WithoutOwnTimes returns b without [Signal.At] and [Signal.Waited], for a reader that knows neither.
func (b Batch) WithoutOwnTimes() Batch {
	if !b.ownTimes && !b.waited {
		return b
	}
	return b.rewrite(func(s *Signal) { s.At, s.Waited = 0, 0 })
}

// WithoutWaited returns b without [Signal.Waited].
func (b Batch) WithoutWaited() Batch {
	if !b.waited {
		return b
	}
	return b.rewrite(func(s *Signal) { s.Waited = 0 })
}

func (b Batch) rewrite(change func(*Signal)) Batch {
	changed := Batch{data: make([]byte, 0, len(b.data))}
	var time int64
	var s Signal
	for s = range b.Borrowed() {
		if s.Time != time {
			time = s.Time
			changed.SetTime(time)
		}
		change(&s)
		changed.AppendSignal(s)
	}
	return changed
}

// Append copies other to the end of b.
func (b *Batch) Append(other Batch) {
	b.data = append(b.data, other.data...)
	b.values += other.values
	b.lost += other.lost
	b.inexact = b.inexact || other.inexact
	b.ownTimes = b.ownTimes || other.ownTimes
	b.waited = b.waited || other.waited
}

// Clone returns b in memory of its own.
func (b Batch) Clone() Batch {
	var own Batch
	own.Append(b)
	return own
}

// Reset empties b. It keeps its memory, unless b was received.
func (b *Batch) Reset() {
	if b.received {
		b.data = nil
	}
	*b = Batch{data: b.data[:0]}
}

// Len counts the values.
func (b Batch) Len() int { return b.values }

// Lost sums the gaps.
func (b Batch) Lost() uint64 { return b.lost }

// Gap returns one gap that stands for all of b's.
func (b Batch) Gap() Gap { return Gap{Count: b.lost, Inexact: b.inexact} }

// Packed returns the bytes of b, without a copy. They must not be written to.
func (b Batch) Packed() []byte { return b.data }

// All yields the values and gaps in order. The values may be kept.
func (b Batch) All() iter.Seq[Signal] { return b.signals(true) }

// Borrowed is [Batch.All] without allocation: its values point into the batch, and must be
// cloned to outlive it.
func (b Batch) Borrowed() iter.Seq[Signal] { return b.signals(false) }

func (b Batch) signals(cloned bool) iter.Seq[Signal] {
	return func(yield func(Signal) bool) {
		// Each signal is built anew from these: copying one that was just changed in parts is slow.
		var time, at, waited int64
		for rest := borrow(b.data); rest != ""; {
			var v Value
			var lost uint64
			tag := rest[0]
			switch tag {
			case tagTime:
				time, rest = int64(wordAt(rest, 1)), rest[timeSize:]
				continue
			case tagAt:
				at, rest = int64(wordAt(rest, 1)), rest[timeSize:]
				continue
			case tagWaited:
				waited, rest = int64(wordAt(rest, 1)), rest[timeSize:]
				continue
			case tagLost, tagInexact:
				var end int
				lost, end = uvarintAt(rest, 1)
				rest = rest[end:]
			default:
				v, rest = cutPacked(rest)
				if cloned {
					v = v.Clone()
				}
			}
			more := yield(Signal{Value: v, Time: time, At: at, Waited: waited, Lost: lost, Inexact: tag == tagInexact})
			if !more {
				return
			}
			at, waited = 0, 0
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

// TrustedBatch is [ParseBatch] without the check, for bytes that are known to be the [Batch.Packed] of
// a batch with that [Batch.Len] and [Batch.Gap], and with no own times. Reading a batch made of any
// other bytes may panic.
func TrustedBatch(packed []byte, values int, gap Gap) Batch {
	return Batch{data: slices.Clip(packed), values: values, lost: gap.Count, inexact: gap.Inexact, received: true}
}

// TrustedBatchWithOwnTimes is [TrustedBatch] for one in which values may have times of their own.
func TrustedBatchWithOwnTimes(packed []byte, values int, gap Gap) Batch {
	b := TrustedBatch(packed, values, gap)
	b.ownTimes = true
	return b
}
