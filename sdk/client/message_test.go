package client

import (
	"fmt"
	"math"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

var wireValues = []struct {
	kind, text string
	want       value.Value
}{
	{"int", "3", value.Int(3)},
	{"int", "9007199254740993", value.Int(9007199254740993)},
	{"int", "9223372036854775807", value.Int(math.MaxInt64)},
	{"int", "-9223372036854775808", value.Int(math.MinInt64)},
	{"bool", "true", value.Bool(true)},
	{"double", "2.0", value.Double(2)},
	{"double", "2", value.Double(2)},
	{"double", "null", value.Double(math.NaN())},
	{"string", `"a\"}\n"`, value.String("a\"}\n")},
	{"bytes", `"AP8="`, value.Bytes([]byte{0, 255})},
	{"list", `[null,-9223372036854775808]`, value.List(value.Double(math.NaN()), value.Int(math.MinInt64))},
	{"map", `{"n":9007199254740993}`, value.Map(map[string]value.Value{"n": value.Int(9007199254740993)})},
}

func wireSignal(kind, text string) []byte {
	return fmt.Appendf(nil, `{"op":"signal","id":"12","seq":0,"idx":1761212345678001,"t":1761212345678,"type":%q,"value":%s}`, kind, text)
}

func TestBothParsersReadEveryType(t *testing.T) {
	for _, c := range wireValues {
		want := Event{Value: c.want, UnixMilli: 1761212345678, Index: 1761212345678001}
		var scanned Event
		if id, ok := scanSignal(wireSignal(c.kind, c.text), &scanned); !ok || string(id) != "12" || scanned != want {
			t.Errorf("scanning the %s %s gave %q, %v, %v", c.kind, c.text, id, scanned, ok)
		}
		if m, err := parseMessage(wireSignal(c.kind, c.text)); err != nil || m.signal() != want {
			t.Errorf("parsing the %s %s gave %v, %v", c.kind, c.text, m.signal(), err)
		}
	}
}

func TestAnUnreadableValueIsOneDrop(t *testing.T) {
	for kind, text := range map[string]string{"map": `{"�":1,"�":2}`, "bytes": `"*"`, "int": `1.5`, "complex": `1`} {
		m, err := parseMessage(wireSignal(kind, text))
		if err != nil || m.signal() != (Event{Gap: Lost, Count: 1}) {
			t.Errorf("the %s %s gave %v, %v", kind, text, m.signal(), err)
		}
	}
}

func TestScanningANumberAllocatesNothing(t *testing.T) {
	for _, text := range [][]byte{wireSignal("int", "3"), wireSignal("int", "-3"), wireSignal("double", "0.25")} {
		if n := testing.AllocsPerRun(100, func() { scanSignal(text, new(Event)) }); n > 0 {
			t.Errorf("%v allocations for %s", n, text)
		}
	}
}

// FuzzScanSignal holds the fast parser to the general one.
func FuzzScanSignal(f *testing.F) {
	for _, c := range wireValues {
		f.Add(wireSignal(c.kind, c.text))
	}
	f.Add([]byte(`{"op":"signal","id":"1","seq":0,"t":1,"type":"int","value":3,"value":4}`))
	f.Add([]byte(`{"op":"dropped","id":"1","count":12}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := parseMessage(text)
		parsed := m.signal()
		var scanned Event
		if id, ok := scanSignal(text, &scanned); ok && (err != nil || m.Op != "signal" || m.ID != string(id) || parsed != scanned) {
			t.Fatalf("scanned %q %v, but parsed %+v, %v", id, scanned, m, err)
		}
	})
}

func FuzzParsePacked(f *testing.F) {
	f.Add([]byte("\x01\x01a\x05s/i/t\x00\x02\x07\x03\x10\x00\x00\x00\x00\x00\x00\x00\x01\x00\x02\x03\x01x\x01\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, frame, err := parsePacked(data)
		if err != nil {
			return
		}
		events := frame.appendEvents(nil)
		first, last := frame.indexRange()
		if len(events) != frame.signals.Len() || events[0].Index != first || events[len(events)-1].Index != last {
			t.Fatalf("the indices %d to %d do not fit %v", first, last, events)
		}
	})
}
