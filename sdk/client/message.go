package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
)

// message is anything that the feed sends, or the body of a polled signal.
type message struct {
	Op        string          `json:"op"`
	ID        string          `json:"id"`
	Terminal  string          `json:"terminal"`
	Epoch     int64           `json:"epoch"`
	ExactFrom int64           `json:"exact_from"`
	Index     int64           `json:"idx"`
	Time      int64           `json:"t"`
	At        int64           `json:"at"`
	Type      string          `json:"type"`
	Value     json.RawMessage `json:"value"`
	Count     uint64          `json:"count"`
	Exact     *bool           `json:"exact"`
	Reason    string          `json:"reason"`
	Dropped   uint64          `json:"dropped"`
	Error     fault.Code      `json:"error"`
	Message   string          `json:"message"`
}

func parseMessage(text []byte) (m message, err error) {
	err = json.Unmarshal(text, &m)
	if err != nil {
		err = fmt.Errorf("the server sent %.100q: %w", text, err)
	}
	return m, err
}

func (m *message) inexact() bool { return m.Exact != nil && !*m.Exact }

// loss returns the gap that a dropped message stands for.
func (m *message) loss() Event {
	reason := Reason(max(slices.Index(reasonNames, m.Reason), 0))
	return Event{Gap: Lost, Count: m.Count, Inexact: m.inexact(), Reason: reason, Terminal: m.Terminal}
}

// signal returns the signal in m. A value that cannot be read, such as a map whose keys became
// equal when their invalid UTF-8 was replaced, costs that signal and not the stream.
func (m *message) signal() Event {
	v, err := envelope.ParseValue([]byte(m.Type), m.Value)
	if err != nil {
		return Event{Gap: Lost, Count: 1, Terminal: m.Terminal}
	}
	return Event{Value: v, UnixMilli: m.Time, At: m.At, Index: m.Index, Terminal: m.Terminal}
}

// scanSignal reads a signal that is written exactly as our feed writes it, several times faster
// than parseMessage, which is there for all that it declines. id points into text.
func scanSignal(text []byte, event *Event) (id []byte, ok bool) {
	s := scanner{rest: text}
	s.expect(`{"op":"signal","id":"`)
	id = s.digits()
	s.expect(`","seq":`)
	s.number()
	if s.startsWith(`,"idx":`) {
		s.expect(`,"idx":`)
		event.Index = s.number()
	}
	s.expect(`,"t":`)
	event.UnixMilli = s.number()
	if s.startsWith(`,"at":`) {
		s.expect(`,"at":`)
		event.At = s.number()
	}
	s.expect(`,"type":"`)
	kind, valueText, found := bytes.Cut(s.rest, []byte(`","value":`))
	valueText, closed := bytes.CutSuffix(valueText, []byte("}"))
	if !found || !closed {
		return nil, false
	}
	if string(kind) == "int" {
		digits := scanner{rest: valueText}
		event.Value = value.Int(digits.number())
		if digits.rest != nil && len(digits.rest) == 0 {
			return id, true
		}
	}
	v, err := envelope.ParseValue(kind, valueText)
	event.Value = v
	return id, err == nil
}

// scanner reads text of a known form. After a mismatch, rest is nil.
type scanner struct{ rest []byte }

// startsWith is inlined with its constant prefix, which makes the comparison a few instructions.
func (s *scanner) startsWith(prefix string) bool {
	return len(s.rest) >= len(prefix) && string(s.rest[:len(prefix)]) == prefix
}

func (s *scanner) expect(prefix string) {
	if s.startsWith(prefix) {
		s.rest = s.rest[len(prefix):]
	} else {
		s.rest = nil
	}
}

func (s *scanner) digits() []byte {
	n := 0
	for n < len(s.rest) && s.rest[n]-'0' < 10 {
		n++
	}
	digits := s.rest[:n]
	s.rest = s.rest[n:]
	return digits
}

// number reads up to 18 digits, which cannot overflow.
func (s *scanner) number() (number int64) {
	text, n := s.rest, 0
	for ; n < len(text) && text[n]-'0' < 10; n++ {
		number = number*10 + int64(text[n]-'0')
	}
	s.rest = text[n:]
	if n == 0 || n > 18 || (n > 1 && text[0] == '0') {
		s.rest = nil
	}
	return number
}
