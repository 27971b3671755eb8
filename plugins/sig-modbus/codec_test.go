package main

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

func parse(t testing.TB, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// register returns the holding register 0 with further keys.
func register(t testing.TB, keys string) *point {
	t.Helper()
	p, err := parsePoint(parse(t, `{"holding": 0, `+keys+`}`))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestValuesAndTheirRegisters(t *testing.T) {
	for _, c := range []struct{ keys, value, registers string }{
		{`"type": "int16", "scale": 0.1`, "-1.2", "fff4"},
		{`"scale": 0.25`, "2.75", "000b"},
		{`"scale": 10`, "120.0", "000c"},
		{`"type": "int16"`, "-32768", "8000"},
		{`"type": "uint16"`, "65535", "ffff"},
		{`"type": "int32", "order": "cdab"`, "-2", "fffeffff"},
		{`"type": "uint64", "order": "CDAB"`, "72623859790382856", "0708050603040102"},
		{`"type": "int64"`, "-9223372036854775808", "8000000000000000"},
		{`"type": "float16"`, "-2.5", "c100"},
		{`"type": "float32", "order": "BADC"`, "0.1", "cc3dcdcc"},
		{`"type": "string", "registers": 2, "order": "CDAB"`, `"abc"`, "61626300"},
	} {
		p, v := register(t, c.keys), parse(t, c.value)
		data, err := p.encode(v)
		if hex.EncodeToString(data) != c.registers {
			t.Errorf("%s: %s was written as %x, %v", c.keys, v, data, err)
			continue
		}
		if back, err := p.decode(data, 0); back.String() != v.String() {
			t.Errorf("%s: %x was read as %s, %v", c.keys, data, back, err)
		}
	}
}

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	nan := value.Double(math.NaN())
	for keys, values := range map[string][]value.Value{
		`"type": "uint16"`:                 {value.Int(-1), value.Int(65536), value.Double(2.5), value.Bool(true), value.String("1"), nan},
		`"type": "int16"`:                  {value.Int(32768), value.Int(-32769)},
		`"type": "int16", "scale": 0.1`:    {value.Double(3276.75), value.Int(4000), nan},
		`"type": "uint64"`:                 {value.Int(-1), value.Double(1 << 64)},
		`"type": "int64"`:                  {value.Double(1 << 63), value.Double(math.Inf(-1))},
		`"type": "float16"`:                {value.Int(70000)},
		`"type": "float32"`:                {value.Double(1e39), nan},
		`"type": "string", "registers": 1`: {value.String("abc"), value.String("\x00a"), value.Int(1)},
	} {
		for _, v := range values {
			if data, err := register(t, keys).encode(v); err == nil {
				t.Errorf("%s: %s was written as %x", keys, v, data)
			}
		}
	}
}

func TestRequestsStayWithinTheProtocolsLimits(t *testing.T) {
	var entries []string
	for i := range 70 {
		entries = append(entries, fmt.Sprintf(`"f%d": {"input": %d, "type": "float32"}`, i, 2*i))
	}
	for i := range 2001 {
		entries = append(entries, fmt.Sprintf(`"c%d": {"coil": %d}`, i, i))
	}
	entries = append(entries, `"wide": {"holding": 0, "type": "int64"}, "within": {"holding": 1}, "next": {"holding": 4}, "apart": {"holding": 6}`)
	points, err := parsePoints(parse(t, "{"+strings.Join(entries, ",")+"}"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, b := range planBlocks(points) {
		first, count := b.span()
		got = append(got, fmt.Sprint(b[0].table.name, " ", first, "+", count))
	}
	if want := "coil 0+2000, coil 2000+1, holding 0+5, holding 6+1, input 0+124, input 124+16"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// Whatever is read can be written, and is then read the same.
func FuzzPoint(f *testing.F) {
	for name := range dataTypes {
		f.Add(`{"holding": 3, "order": "DCBA", "type": "`+name+`"}`, []byte("\x01\x02\x03\x04\x05\x06\x07\x7f"))
	}
	f.Add(`{"input": 0, "type": "string", "registers": 2}`, []byte("ab \x00"))
	f.Add(`{"input": 0, "scale": 0.1}`, []byte("\xff\xff"))
	f.Add(`{"coil": 65535}`, []byte("\x01\x00"))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		given, _ := value.ParseJSON([]byte(text))
		p, err := parsePoint(given)
		if err != nil || len(data) < 2*p.count {
			return
		}
		v, err := p.decode(data, p.address)
		if err != nil {
			return
		}
		written, err := p.encode(v)
		if p.scale != 0 { // Scaling may round.
			return
		}
		if err != nil {
			t.Fatalf("%s was read, but: %v", v, err)
		}
		if back, _ := p.decode(written, p.address); !back.Equal(v) {
			t.Fatalf("%s came back as %s", v, back)
		}
	})
}
