package main

import (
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
	return append(dst, f.signals.Packed()...)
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
	f.signals, err = value.ParseBatch(payload[headerSize:])
	return f, err
}

// split yields f as frames of at most limit bytes, each good until the next. A value too large
// for any becomes a gap.
func (f frame) split(limit int) iter.Seq[frame] {
	const timeSize = 9
	room := limit - headerSize
	return func(yield func(frame) bool) {
		if len(f.signals.Packed()) <= room {
			yield(f)
			return
		}
		part, stamped := f, int64(0)
		part.signals = value.Batch{}
		var one value.Batch
		for s := range f.signals.Borrowed() {
			one.Reset()
			addSignal(&one, s)
			if timeSize+len(one.Packed()) > room {
				one.Reset()
				one.AddLost(1)
			}
			if used := len(part.signals.Packed()); used > 0 && used+timeSize+len(one.Packed()) > room {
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

// addSignal adds a value or a gap, without its time.
func addSignal(b *value.Batch, s value.Signal) {
	if s.Lost > 0 {
		b.AddGap(s.Gap())
	} else {
		b.Add(s.Value)
	}
}
