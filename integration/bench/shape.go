package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// shape is a kind of payload. sighost's source builds the nth value; a peer's writes the same JSON
// directly, which is as cheap as a publisher can be. bun/source.js has them too.
type shape struct {
	value func(n int64) value.Value
	json  func(dst []byte, n int64) []byte
}

// The shapes' names. A stamp is the time of its own making.
const (
	ints    = "ints"
	records = "10-field maps"
	texts   = "1 KiB strings"
	blobs   = "32 KiB bytes"
	stamps  = "stamps"
	// stampedReadings are warm and cold in turn, and have a stamp.
	stampedReadings = "stamped readings"
	// These two depend on the number of devices.
	deviceReadings = "120-byte readings"
	samples        = "samples"
)

var (
	text = strings.Repeat("0123456789abcdef", 64)
	blob = bytes.Repeat([]byte{0, 1, 127, 255}, 8<<10)
)

var shapes = map[string]shape{
	ints: {value.Int, appendInt},
	stamps: {
		stampValue,
		func(dst []byte, _ int64) []byte { return appendInt(dst, monotonicMicros()) },
	},
	stampedReadings: {json: func(dst []byte, n int64) []byte {
		return fmt.Appendf(dst, `{"device":"freezer-1","temp_c":%d,"stamp":%d}`, -10-n%2*10, monotonicMicros())
	}},
	records: {recordValue, appendRecord},
	texts: {
		func(int64) value.Value { return value.String(text) },
		func(dst []byte, _ int64) []byte { return append(append(append(dst, '"'), text...), '"') },
	},
	blobs: {
		func(int64) value.Value { return value.Bytes(blob) },
		func(dst []byte, _ int64) []byte {
			return append(base64.StdEncoding.AppendEncode(append(dst, '"'), blob), '"')
		},
	},
}

func appendInt(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) }

func appendDouble(dst []byte, f float64) []byte { return strconv.AppendFloat(dst, f, 'f', -1, 64) }

func stampValue(int64) value.Value { return value.Int(monotonicMicros()) }

// reading is a short number, as a sensor gives.
func reading(n int64) float64 { return float64(n%1000) + 0.25 }

func recordValue(n int64) value.Value {
	return value.MapOf(
		value.Pair("alarm", value.Bool(n%2 == 0)), value.Pair("batch", value.Int(n/100)), value.Pair("count", value.Int(n)),
		value.Pair("flow", value.Double(reading(n))), value.Pair("level", value.Double(reading(n+1))), value.Pair("line", value.String("bottling")),
		value.Pair("pressure", value.Double(reading(n+2))), value.Pair("rpm", value.Int(n%3000)), value.Pair("state", value.String("running")),
		value.Pair("temperature", value.Double(reading(n+3))))
}

func appendRecord(dst []byte, n int64) []byte {
	dst = strconv.AppendBool(append(dst, `{"alarm":`...), n%2 == 0)
	dst = appendInt(append(dst, `,"batch":`...), n/100)
	dst = appendInt(append(dst, `,"count":`...), n)
	dst = appendDouble(append(dst, `,"flow":`...), reading(n))
	dst = appendDouble(append(dst, `,"level":`...), reading(n+1))
	dst = appendDouble(append(dst, `,"line":"bottling","pressure":`...), reading(n+2))
	dst = appendInt(append(dst, `,"rpm":`...), n%3000)
	return append(appendDouble(append(dst, `,"state":"running","temperature":`...), reading(n+3)), '}')
}
