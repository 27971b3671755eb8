package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// A frame is one message of an exported terminal: a version byte, a byte of flags, three
// little-endian 64-bit numbers (run, age in nanoseconds, position), then packed signals.
const (
	frameVersion = 1
	headerSize   = 2 + 3*8
	timeSize     = 1 + 8 // of a record
	// maxPosition is what a gap can count.
	maxPosition = 1<<53 - 1
)

const (
	// flagLate says that the service was already running when the run began.
	flagLate = 1 << iota
	// flagLast marks the end of a run.
	flagLast
)

// The other bits of the flags count the run's inexact gaps so far, up to maxEstimates. Such a gap
// travels as a jump in the position, which an edge that knows no better takes for a plain gap.
const (
	estimatesShift = 2
	maxEstimates   = 1<<(8-estimatesShift) - 1
)

// frame without signals is a heartbeat, which shows a loss at the tail.
type frame struct {
	flags byte
	// run names one unbroken tap of the terminal.
	run uint64
	// age is how long ago the run began. Unlike a time, it needs no two clocks to agree.
	age time.Duration
	// position counts the run's signals before these, lost ones included.
	position uint64
	signals  value.Batch
}

func (f frame) end() uint64 { return f.position + uint64(f.signals.Len()) + f.signals.Lost() }

func (f frame) estimates() byte { return f.flags >> estimatesShift }

func (f frame) appendTo(dst []byte) []byte {
	dst = append(dst, frameVersion, f.flags)
	for _, number := range [...]uint64{f.run, uint64(f.age), f.position} {
		dst = binary.LittleEndian.AppendUint64(dst, number)
	}
	if f.signals.HasOwnTimes() {
		dst = appendOwnTimes(dst, f.signals)
	}
	return append(dst, f.signals.WithoutOwnTimes().Packed()...)
}

var errNoFrame = errors.New("the message is not from the export of a sighost of this version")

// parseFrame keeps the memory of payload.
func parseFrame(payload []byte) (f frame, err error) {
	if len(payload) < headerSize || payload[0] != frameVersion {
		return f, errNoFrame
	}
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(payload[2+8*i:]) }
	f = frame{flags: payload[1], run: number(0), age: time.Duration(number(1)), position: number(2)}
	if f.position > maxPosition {
		return f, errNoFrame
	}
	f.signals, err = parseSignals(payload[headerSize:])
	return f, err
}

// split yields f as frames of at most limit bytes, each good until the next. A value too large
// for any becomes a gap.
func (f frame) split(limit int) iter.Seq[frame] {
	room, ownTimeSize := limit-headerSize, 0
	if f.signals.HasOwnTimes() {
		room, ownTimeSize = room-timeSize, timeSize
	}
	size := func(b value.Batch) int { return len(b.Packed()) + ownTimeSize*b.Len() } // At most.
	return func(yield func(frame) bool) {
		if size(f.signals) <= room {
			yield(f)
			return
		}
		part, stamped := f, int64(0)
		part.signals = value.Batch{}
		var one value.Batch
		for s := range f.signals.Borrowed() {
			one.Reset()
			one.AppendSignal(s)
			if timeSize+size(one) > room {
				one.Reset()
				one.AddLost(1)
			}
			if used := size(part.signals); used > 0 && used+timeSize+size(one) > room {
				if !yield(part) {
					return
				}
				part.position, stamped = part.end(), 0
				part.signals.Reset()
			}
			if s.Time != stamped {
				part.signals.SetTime(s.Time)
				stamped = s.Time
			}
			part.signals.Append(one)
		}
		yield(part)
	}
}

// Own times travel before the signals, in records that an edge which knows no own times passes over: as
// times that no value follows. The first is the number of values, negated. Then comes each value's, or 0.

func appendOwnTimes(dst []byte, signals value.Batch) []byte {
	var table value.Batch
	table.SetTime(-int64(signals.Len()))
	for s := range signals.Borrowed() {
		if s.Lost == 0 {
			table.SetTime(s.At)
		}
	}
	return append(dst, table.Packed()...)
}

// parseSignals reads what follows a frame's header.
func parseSignals(packed []byte) (value.Batch, error) {
	const timeTag = 0x10
	timeAt := func(i int) int64 { return int64(binary.LittleEndian.Uint64(packed[i*timeSize+1:])) }
	if len(packed) < timeSize || packed[0] != timeTag || timeAt(0) >= 0 {
		return value.ParseBatch(packed)
	}
	if timeAt(0) <= -int64(len(packed)/timeSize) {
		return value.Batch{}, errNoFrame
	}
	count := int(-timeAt(0))
	plain, err := value.ParseBatch(packed[(1+count)*timeSize:])
	if err != nil || plain.Len() != count {
		return value.Batch{}, cmp.Or(err, errNoFrame)
	}
	var signals value.Batch
	var stamped int64
	for s := range plain.Borrowed() {
		if s.Time != stamped {
			signals.SetTime(s.Time)
			stamped = s.Time
		}
		if s.Lost == 0 {
			s.At = timeAt(1 + signals.Len())
		}
		signals.AppendSignal(s)
	}
	return signals, nil
}
