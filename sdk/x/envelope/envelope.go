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
	return v.AppendJSON(appendHead(dst, unixNano/int64(time.Millisecond), v.Kind()))
}

func appendHead(dst []byte, millis int64, kind value.Kind) []byte {
	dst = append(dst, `"t":`...)
	dst = strconv.AppendInt(dst, millis, 10)
	dst = append(dst, `,"type":"`...)
	dst = append(dst, kind.String()...)
	return append(dst, `","value":`...)
}

// Encoder is [Append] for a stream, in which most signals have the time and type of the one before.
// The zero Encoder is ready for one goroutine.
type Encoder struct {
	head   []byte
	millis int64
	kind   value.Kind
}

// Append appends what [Append] does.
func (e *Encoder) Append(dst []byte, unixNano int64, v value.Value) []byte {
	millis := unixNano / int64(time.Millisecond)
	if e.head == nil || millis != e.millis || v.Kind() != e.kind {
		e.millis, e.kind = millis, v.Kind()
		e.head = appendHead(e.head[:0], e.millis, e.kind)
	}
	return v.AppendJSON(append(dst, e.head...))
}
