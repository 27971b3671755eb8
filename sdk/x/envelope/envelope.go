// Package envelope writes the JSON fields that a signal has wherever it is shown: in the feed, in long
// polls and in sigctl's lines.
package envelope

import (
	"strconv"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// Append appends `"t":…,"type":…,"value":…`, without braces. The time is in Unix nanoseconds.
func Append(dst []byte, unixNano int64, v value.Value) []byte {
	return v.AppendJSON(appendHead(dst, millis(unixNano), 0, v.Kind()))
}

// AppendAt is [Append] with `"at":…` after the time, unless the signal's own time is 0.
func AppendAt(dst []byte, unixNano, at int64, v value.Value) []byte {
	return v.AppendJSON(appendHead(dst, millis(unixNano), millis(at), v.Kind()))
}

func appendHead(dst []byte, unixMilli, at int64, kind value.Kind) []byte {
	dst = append(dst, `"t":`...)
	dst = strconv.AppendInt(dst, unixMilli, 10)
	if at != 0 {
		dst = strconv.AppendInt(append(dst, `,"at":`...), at, 10)
	}
	dst = append(dst, `,"type":"`...)
	dst = append(dst, kind.String()...)
	return append(dst, `","value":`...)
}

// Encoder is [Append] for a stream, in which most signals have the time and type of the one before.
// The zero Encoder is ready for one goroutine.
type Encoder struct {
	head     []byte
	unixNano int64
	kind     value.Kind
}

// Append appends what [Append] does.
func (e *Encoder) Append(dst []byte, unixNano int64, v value.Value) []byte {
	if unixNano != e.unixNano || v.Kind() != e.kind || e.head == nil {
		e.renew(unixNano, v.Kind())
	}
	return v.AppendJSON(append(dst, e.head...))
}

// AppendAt appends what [AppendAt] does.
func (e *Encoder) AppendAt(dst []byte, unixNano, at int64, v value.Value) []byte {
	if at != 0 {
		return AppendAt(dst, unixNano, at, v)
	}
	return e.Append(dst, unixNano, v)
}

func (e *Encoder) renew(unixNano int64, kind value.Kind) {
	if millis(unixNano) != millis(e.unixNano) || kind != e.kind || e.head == nil {
		e.head = appendHead(e.head[:0], millis(unixNano), 0, kind)
	}
	e.unixNano, e.kind = unixNano, kind
}

func millis(unixNano int64) int64 { return unixNano / int64(time.Millisecond) }
