package main

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/gopcua/opcua/ua"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/value"
)

// The parts of a status code.
const (
	severityBad       = 0x8000_0000
	severityUncertain = 0x4000_0000
	codeBits          = 0xffff_0000
	// overflowBits mark a value beside which the server's queue has dropped others.
	overflowBits = 0x0480
)

func isBad(status ua.StatusCode) bool { return status&severityBad != 0 }

func qualityOf(status ua.StatusCode) string {
	switch {
	case isBad(status):
		return "bad"
	case status&severityUncertain != 0:
		return "uncertain"
	}
	return "good"
}

// statusName returns the standard's name, such as BadSensorFailure.
func statusName(status ua.StatusCode) string {
	known, isKnown := ua.StatusCodes[status&codeBits]
	if !isKnown {
		return fmt.Sprintf("0x%08X", uint32(status))
	}
	return strings.ReplaceAll(strings.TrimPrefix(known.Name, "Status"), "ID", "Id")
}

var errNoValue = errors.New("the node has no value")

// valueOf returns what a node holds, or why that is no value.
func valueOf(data *ua.DataValue) (value.Value, error) {
	if isBad(data.Status) {
		return value.Value{}, fmt.Errorf("its quality is bad: %s", statusName(data.Status))
	}
	return convert(data.Value, 0)
}

// convert takes what the library has decoded. depth counts the lists around it.
func convert(decoded any, depth int) (value.Value, error) {
	v := reflect.ValueOf(decoded)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return value.Value{}, errNoValue
	}
	switch x := decoded.(type) {
	case *ua.Variant:
		if x.Type() == ua.TypeIDByte && x.Has(ua.VariantArrayValues) {
			return convertList(reflect.ValueOf(x.Value()), depth) // They are numbers, though Go holds them as it does a ByteString.
		}
		return convert(x.Value(), depth)
	case bool:
		return value.Bool(x), nil
	case float32:
		return field.Finite(value.Widen(x))
	case float64:
		return field.Finite(x)
	case []byte:
		return value.Bytes(x), nil
	case time.Time:
		if x.IsZero() {
			return value.Value{}, errNoValue
		}
		return value.Int(x.UnixMilli()), nil
	case *ua.LocalizedText:
		return value.String(x.Text), nil
	case *ua.QualifiedName:
		return value.String(x.Name), nil
	case *ua.NodeID, *ua.GUID:
		return value.String(fmt.Sprint(x)), nil
	}
	switch {
	case v.CanInt():
		return value.Int(v.Int()), nil
	case v.CanUint():
		return field.Unsigned(v.Uint())
	case v.Kind() == reflect.String:
		return value.String(v.String()), nil
	case v.Kind() == reflect.Slice:
		return convertList(v, depth)
	}
	return value.Value{}, errors.New("it holds a structure; name the nodes of its members")
}

// maxDimensions is far above what servers have, and leaves room below the limit on a value's depth.
const maxDimensions = 8

func convertList(slice reflect.Value, depth int) (value.Value, error) {
	if slice.Kind() != reflect.Slice {
		return value.Value{}, errNoValue
	}
	if depth == maxDimensions {
		return value.Value{}, fmt.Errorf("it has more than %d dimensions", maxDimensions)
	}
	items := make([]value.Value, slice.Len())
	for i := range items {
		var err error
		items[i], err = convert(slice.Index(i).Interface(), depth+1)
		if err != nil {
			return value.Value{}, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return value.List(items...), nil
}

// maxAhead is how far a server's clock may run ahead before its times count as wrong.
const maxAhead = 5 * time.Minute

// timeOf returns when the source measured the value, or else when the server got it. It is zero if there
// is no time, or a wrong one. An old time is not wrong: a value keeps that of its last change.
func timeOf(data *ua.DataValue, now time.Time) (time.Time, error) {
	at := data.SourceTimestamp
	if at.Unix() <= 0 {
		at = data.ServerTimestamp
	}
	switch {
	case at.Unix() <= 0:
		return time.Time{}, nil
	case at.Sub(now) > maxAhead:
		return time.Time{}, fmt.Errorf("its time, %s, is in the future; set the server's clock", at.UTC().Format(time.RFC3339))
	}
	return at, nil
}
