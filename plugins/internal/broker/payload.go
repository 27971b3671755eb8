package broker

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// ErrorOutput is where a capsule reports what it cannot use.
const ErrorOutput = "error"

// excerptLimit is how much of a payload a report quotes.
const excerptLimit = 1024

const (
	formatJSON  = "json"
	formatText  = "text"
	formatBytes = "bytes"
)

func formatProperty() capsule.Property {
	return capsule.String("format", "What a payload is.").OneOf(formatJSON, formatText, formatBytes).Or(value.String(formatJSON))
}

func tooLarge(size int) error {
	return fmt.Errorf("%d bytes are over the limit of %d for a value", size, value.MaxWireSize)
}

// decode returns a value that shares no memory with payload.
func decode(format string, payload []byte) (value.Value, error) {
	switch {
	case len(payload) > value.MaxWireSize:
		return value.Value{}, tooLarge(len(payload))
	case format == formatJSON:
		return value.ParseJSONWith(bytes.TrimPrefix(payload, []byte("\uFEFF")), value.OmitNulls)
	case format == formatBytes:
		return value.Bytes(payload), nil
	case !utf8.Valid(payload):
		return value.Value{}, errors.New("the payload is not UTF-8; the format bytes takes any payload")
	default:
		return value.String(string(payload)), nil
	}
}

// encode returns the value as JSON along with any error.
func encode(format string, v value.Value) ([]byte, error) {
	if format != formatJSON {
		if text, ok := v.AsString(); ok {
			return []byte(text), nil
		}
	}
	if format != formatBytes {
		return v.AppendJSON(nil), nil
	}
	if raw, ok := v.AsBytes(); ok {
		return raw, nil
	}
	return v.AppendJSON(nil), fmt.Errorf("the format bytes takes bytes or a string, and this is of type %s", v.Kind())
}

// Report emits {payload, reason, topic} at an error output. topicWord is the protocol's word for a topic.
func (l *Link) Report(ctx capsule.Context, topicWord string, m Message, reason error) {
	l.Unusable.Add(1)
	ctx.Output(ErrorOutput).Emit(value.Map(map[string]value.Value{
		topicWord: value.String(m.Topic),
		"reason":  value.String(reason.Error()),
		"payload": value.String(string(m.Payload[:min(len(m.Payload), excerptLimit)])),
	}))
}

func (l *Link) discard(ctx capsule.Context, count uint64) {
	if count > 0 {
		l.Lost.Add(count)
		ctx.Discard(count)
	}
}
