// Package envelope writes the JSON fields that a signal has wherever it is shown: in the feed, in long
// polls and in sigctl's lines.
package envelope

import (
	"strconv"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// Append appends `"t":…,"at":…,"type":…,"value":…`, without braces, and without "at" if the signal's own
// time is 0. It takes the times in Unix nanoseconds, and writes milliseconds.
func Append(dst []byte, unixNano, at int64, v value.Value) []byte {
	dst = append(dst, `"t":`...)
	dst = strconv.AppendInt(dst, millis(unixNano), 10)
	if millis(at) != 0 {
		dst = append(dst, `,"at":`...)
		dst = strconv.AppendInt(dst, millis(at), 10)
	}
	dst = append(dst, `,"type":"`...)
	dst = append(dst, v.Kind().String()...)
	dst = append(dst, `","value":`...)
	return v.AppendJSON(dst)
}

func millis(unixNano int64) int64 { return unixNano / int64(time.Millisecond) }
