package client

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
)

// message is anything that the feed sends, or the body of a polled signal.
type message struct {
	Op      string          `json:"op"`
	ID      string          `json:"id"`
	Index   int64           `json:"idx"`
	Time    int64           `json:"t"`
	Type    string          `json:"type"`
	Value   json.RawMessage `json:"value"`
	Count   uint64          `json:"count"`
	Dropped uint64          `json:"dropped"`
	Error   fault.Code      `json:"error"`
	Message string          `json:"message"`
}

func parseMessage(text []byte) (m message, err error) {
	if err = json.Unmarshal(text, &m); err != nil {
		err = fmt.Errorf("the server sent %.100q: %w", text, err)
	}
	return m, err
}

// event returns the signal or gap that a message of the feed stands for, if any.
func (m message) event() (event Event, ok bool) {
	switch m.Op {
	case "signal":
		return m.signal(), true
	case "dropped":
		return Event{Gap: Lost, Count: m.Count}, true
	case "reset":
		return Event{Gap: Restarted}, true
	default:
		return Event{}, false
	}
}

// signal returns the signal in m. A value that cannot be read, such as a map whose keys became
// equal when their invalid UTF-8 was replaced, costs that signal and not the stream.
func (m message) signal() Event {
	v, err := parseValue([]byte(m.Type), m.Value)
	if err != nil {
		return Event{Gap: Lost, Count: 1}
	}
	return Event{Value: v, UnixMilli: m.Time, Index: m.Index}
}

var errWrongType = errors.New("the value is not of its type")

func parseValue(kind, text []byte) (value.Value, error) {
	v, err := value.ParseJSONWith(text, value.NullsAsNaN)
	if err != nil || v.Kind().String() == string(kind) {
		return v, err
	}
	if encoded, ok := v.AsString(); ok && string(kind) == "bytes" {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		return value.Bytes(decoded), err
	}
	if number, ok := v.AsNumber(); ok && string(kind) == "double" {
		return value.Double(number), nil
	}
	return v, errWrongType
}

// scanSignal reads a signal that is written exactly as our feed writes it, several times faster
// than parseMessage, which is there for all that it declines. id points into text.
func scanSignal(text []byte, event *Event) (id []byte, ok bool) {
	if text, ok = cut(text, `{"op":"signal","id":"`); !ok {
		return nil, false
	}
	n := countDigits(text)
	id = text[:n]
	if text, ok = cut(text[n:], `","seq":`); !ok {
		return nil, false
	}
	if _, text, ok = scanInt(text); !ok {
		return nil, false
	}
	if rest, indexed := cut(text, `,"idx":`); indexed {
		if event.Index, text, ok = scanInt(rest); !ok {
			return nil, false
		}
	}
	if text, ok = cut(text, `,"t":`); !ok {
		return nil, false
	}
	if event.UnixMilli, text, ok = scanInt(text); !ok {
		return nil, false
	}
	event.Value, ok = scanValue(text)
	return id, ok
}

// scanValue reads the type and the value that end a signal.
func scanValue(text []byte) (value.Value, bool) {
	if digits, ok := cut(text, `,"type":"int","value":`); ok {
		if n, rest, ok := scanInt(digits); ok && string(rest) == "}" {
			return value.Int(n), true
		}
	}
	kind, ok := cut(text, `,"type":"`)
	n := 0
	for ok && n < len(kind) && kind[n] != '"' {
		n++
	}
	if text, ok = cut(kind[n:], `","value":`); !ok || len(text) == 0 || text[len(text)-1] != '}' {
		return value.Value{}, false
	}
	v, err := parseValue(kind[:n], text[:len(text)-1])
	return v, err == nil
}

// scanInt reads up to 18 digits, which cannot overflow.
func scanInt(text []byte) (number int64, rest []byte, ok bool) {
	n := 0
	for ; n < len(text) && text[n]-'0' < 10; n++ {
		number = number*10 + int64(text[n]-'0')
	}
	return number, text[n:], n == 1 || (n > 1 && n <= 18 && text[0] != '0')
}

func countDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' < 10 {
		n++
	}
	return n
}

// cut is inlined with its constant prefix, which makes the comparison a few instructions.
func cut(text []byte, prefix string) (rest []byte, ok bool) {
	if len(text) < len(prefix) || string(text[:len(prefix)]) != prefix {
		return nil, false
	}
	return text[len(prefix):], true
}
