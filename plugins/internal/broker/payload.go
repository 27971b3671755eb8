package broker

import (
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

var errNotText = errors.New("the payload is not UTF-8; the format bytes takes any payload")

func formatProperty() capsule.Property {
	return capsule.String("format", "What a payload is.").OneOf(formatJSON, formatText, formatBytes).Or(value.String(formatJSON))
}

func tooLarge(size int) error {
	return fmt.Errorf("%d bytes are over the limit of %d for a value", size, value.MaxWireSize)
}

// decode adds a payload's value to batch: alone, or else as the field payload of a map with the others.
func decode(batch *value.Batch, format string, payload []byte, others []value.Entry) error {
	var v value.Value
	switch {
	case format == formatJSON && len(others) == 0:
		return batch.AddSignal(payload)
	case format == formatJSON:
		return batch.AddSignalIn(payload, "payload", others...)
	case format == formatBytes:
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
		return tooLarge(v.Size())
	}
	batch.Add(v)
	return nil
}

// encode returns the value as JSON along with any error.
func encode(format string, v value.Value) ([]byte, error) {
	if text, ok := v.AsString(); ok && format != formatJSON {
		return []byte(text), nil
	}
	if format != formatBytes {
		return v.AppendJSON(make([]byte, 0, v.Size()+v.Size()/4)), nil
	}
	if raw, ok := v.AsBytes(); ok {
		return raw, nil
	}
	return v.AppendJSON(nil), fmt.Errorf("the format bytes takes bytes or a string, and this is of type %s", v.Kind())
}

// failure is why a message could not be used. Its text is made only when somebody looks.
type failure struct {
	topicWord, topic string
	reason           error
}

func (f *failure) Error() string { return fmt.Sprintf("%s %.200q: %v", f.topicWord, f.topic, f.reason) }

// Report counts a failure, and emits {payload, reason, topic} at the error output. topicWord is the
// protocol's word for a topic.
func (l *Link) Report(ctx capsule.Context, topicWord, topic string, payload []byte, reason error) {
	l.Unusable.Add(1)
	ctx.Reject(&failure{topicWord: topicWord, topic: topic, reason: reason})
	ctx.Output(ErrorOutput).Emit(value.MapOf(
		value.Pair("payload", value.String(string(payload[:min(len(payload), excerptLimit)]))),
		value.Pair("reason", value.String(reason.Error())),
		value.Pair(topicWord, value.String(topic)),
	))
}
