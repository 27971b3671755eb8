// Package payload turns the bodies of messages into values, and back.
package payload

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// The formats.
const (
	JSON  = "json"
	Text  = "text"
	Bytes = "bytes"
)

var errNotText = errors.New("the payload is not UTF-8; the format bytes takes any payload")

// FormatProperty declares the property format.
func FormatProperty() capsule.Property {
	return capsule.String("format", "What a payload is.").OneOf(JSON, Text, Bytes).Or(value.String(JSON))
}

// TooLarge refuses a payload of that size.
func TooLarge(size int) error {
	return fmt.Errorf("%d bytes are over the limit of %d for a value", size, value.MaxWireSize)
}

// Decode adds a payload's value to batch: alone, or else as the field payload of a map with the others.
func Decode(batch *value.Batch, format string, payload []byte, others []value.Entry) error {
	var v value.Value
	switch {
	case format == JSON && len(others) == 0:
		return batch.AddSignal(payload)
	case format == JSON:
		return batch.AddSignalIn(payload, "payload", others...)
	case format == Bytes:
		v = value.Bytes(payload)
	case utf8.Valid(payload):
		v = value.String(string(payload))
	default:
		return errNotText
	}
	if len(others) > 0 {
		v = value.MapOf(append([]value.Entry{value.Pair("payload", v)}, others...)...)
	}
	if v.Size() > value.MaxWireSize {
		return TooLarge(v.Size())
	}
	batch.Add(v)
	return nil
}

// Encode returns the value as JSON along with any error.
func Encode(format string, v value.Value) ([]byte, error) {
	if text, ok := v.AsString(); ok && format != JSON {
		return []byte(text), nil
	}
	if format != Bytes {
		return v.AppendJSON(make([]byte, 0, v.Size()+v.Size()/4)), nil
	}
	if raw, ok := v.AsBytes(); ok {
		return raw, nil
	}
	return v.AppendJSON(nil), fmt.Errorf("the format bytes takes bytes or a string, and this is of type %s", v.Kind())
}

// Excerpt returns as much of a payload as a report quotes.
func Excerpt(payload []byte) value.Value {
	const maxBytes = 1024
	return value.String(string(payload[:min(len(payload), maxBytes)]))
}
