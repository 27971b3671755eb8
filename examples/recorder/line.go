package main

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// line is a signal or a gap in a recording.
type line struct {
	Time     time.Time       `json:"time,omitzero"`
	At       time.Time       `json:"at,omitzero"` // the signal's own time
	Terminal string          `json:"terminal"`
	Value    json.RawMessage `json:"value,omitempty"`
	// Packed is the value once more, where JSON would not give it back: it has no bytes, no
	// non-finite doubles and no invalid UTF-8.
	Packed []byte `json:"packed,omitempty"`
	Lost   uint64 `json:"lost,omitempty"`
	// Inexact says that Lost is only an estimate.
	Inexact bool `json:"inexact,omitempty"`
}

func newLine(terminal string, s value.Signal) line {
	if s.Lost > 0 {
		return line{Terminal: terminal, Lost: s.Lost, Inexact: s.Inexact}
	}
	l := line{Time: time.Unix(0, s.Time).UTC(), Terminal: terminal, Value: s.Value.AppendJSON(nil)}
	if s.At > 0 {
		l.At = time.Unix(0, s.At).UTC()
	}
	back, err := value.ParseJSON(l.Value)
	if err != nil || back != s.Value {
		l.Packed = value.BatchOf(s.Value).Packed()
	}
	return l
}

// addTo is the reverse of newLine, but for when the signal was seen.
func (l line) addTo(b *value.Batch) error {
	var at int64
	if !l.At.IsZero() {
		at = l.At.UnixNano()
	}
	switch {
	case l.Lost > 0:
		b.AddGap(value.Gap{Count: l.Lost, Inexact: l.Inexact})
	case l.Packed != nil:
		packed, err := value.ParseBatch(l.Packed)
		if err != nil {
			return err
		}
		for s := range packed.Borrowed() {
			b.AddAt(s.Value, at)
		}
	case l.Value == nil:
		return errors.New(`it has neither "value" nor "lost"`)
	default:
		v, err := value.ParseJSON(l.Value)
		if err != nil {
			return err
		}
		b.AddAt(v, at)
	}
	return nil
}
