package main

import (
	"encoding/json"
	"fmt"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const offsetPart = capsule.OffsetPrefix + "stream"

// offset is how far a stream has been emitted. Its times are the server's, in Unix nanoseconds.
type offset struct {
	Stream  string `json:"stream"`
	Created int64  `json:"created"`
	// Sequence and Time are those of the last message. Time is 0 if that is not known.
	Sequence uint64 `json:"sequence"`
	Time     int64  `json:"time"`
	// Accounted is the sequence up to which all has been emitted, marked as a gap, or was of another subject.
	Accounted uint64 `json:"accounted"`
	// Rereading says that the stream may have used sequences again. It is read from its start, and times
	// tell which message is the first new one.
	Rereading bool `json:"rereading"`
}

// advance takes in a message, and reports whether it has been emitted before.
func (o *offset) advance(sequence uint64, time int64) (repeat bool) {
	o.Accounted = max(o.Accounted, sequence)
	if sequence <= o.Sequence && (!o.Rereading || time <= o.Time) {
		return true
	}
	o.Sequence, o.Time, o.Rereading = sequence, time, false
	return false
}

func (o offset) part() capsule.Part {
	return capsule.Part{Name: offsetPart, Value: value.MapOf(
		value.Pair("stream", value.String(o.Stream)), value.Pair("created", value.Int(o.Created)),
		value.Pair("sequence", value.Int(int64(o.Sequence))), value.Pair("time", value.Int(o.Time)),
		value.Pair("accounted", value.Int(int64(o.Accounted))), value.Pair("rereading", value.Bool(o.Rereading)),
	)}
}

func parseOffset(v value.Value) (o offset, err error) {
	err = json.Unmarshal(v.AppendJSON(nil), &o)
	if err != nil {
		return offset{}, fmt.Errorf("it is not the offset of a stream: %w", err)
	}
	return o, nil
}
