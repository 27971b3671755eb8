package value_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

func TestJSONIsWrittenExactly(t *testing.T) {
	for want, v := range map[string]value.Value{
		`[9007199254740993,-9223372036854775808]`: value.List(value.Int(1<<53+1), value.Int(math.MinInt64)),
		`[2.0,-0.0,0.1,0.000001,1e-07]`: value.List(
			value.Double(2), value.Double(math.Copysign(0, -1)), value.Double(0.1), value.Double(1e-6), value.Double(1e-7)),
		`[100000000000000000000.0,1e+21]`: value.List(value.Double(1e20), value.Double(1e21)),
		`[null,{"a":null}]`:               value.List(value.Double(math.NaN()), value.Map(fields{"a": value.Double(math.Inf(-1))})),
		`"+/8="`:                          value.Bytes([]byte{0xfb, 0xff}),
		`"\"\\\n\r\t\u0000\u001f<é😀"`:     value.String("\"\\\n\r\t\x00\x1f<é😀"),
		"{\"k\uFFFD\":\"a\uFFFDb\"}":      value.Map(fields{"k\xff": value.String("a\xc3b")}),
		`{"":0,"B":0,"a":0,"é":0}`:        value.Map(fields{"é": {}, "a": {}, "B": {}, "": {}}),
		`[[],{},true,false,""]`:           value.List(value.List(), value.Map(nil), value.Bool(true), value.Bool(false), value.String("")),
	} {
		if got := v.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAShortDecimalIsWrittenInItsShortestForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := float64(rapid.Int64Range(-2e15, 2e15).Draw(t, "digits")) / math.Pow10(rapid.IntRange(0, 6).Draw(t, "places"))
		for _, f := range []float64{f, math.Nextafter(f, 1e300)} {
			want := strconv.FormatFloat(f, 'f', -1, 64)
			if got := value.Double(f).String(); math.Abs(f) >= 1e-6 && strings.TrimSuffix(got, ".0") != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestJSONIsReadExactly(t *testing.T) {
	for text, want := range map[string]value.Value{
		"9007199254740993":                value.Int(1<<53 + 1),
		"-9223372036854775808":            value.Int(math.MinInt64),
		"-0":                              value.Int(0),
		"1.0":                             value.Double(1),
		"1E2":                             value.Double(100),
		`"\ud83d\ude00\/"`:                value.String("😀/"),
		"\r\n{ \"b\" : [ ] ,\t\"a\":1}\n": value.Map(fields{"a": value.Int(1), "b": value.List()}),
	} {
		buffer := []byte(text)
		got, err := value.ParseJSON(buffer)
		if clear(buffer); err != nil || got != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
}

func TestBadJSONIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "byte 0: expected a value, but the text ends",
		"[1, 9223372036854775808]": "byte 4: 9223372036854775808 does not fit a 64-bit int",
		"1e999":                    "does not fit a double",
		`{"a":null}`:               "byte 5: null is not a value",
		`{"a":1,"b":2,"\u0061":3}`: `the key "a" is repeated`,
		"[1,]":                     "expected a value",
		"[1 2]":                    `expected "," or "]"`,
		"{a:1}":                    "expected a quoted key",
		`{"a" 1}`:                  `expected ":"`,
		"01":                       "expected a digit",
		"1.":                       "expected a digit",
		`"abc\`:                    "a closing quote",
		"\"a\nb\"":                 "control character",
		"\"\xff\"":                 "not valid UTF-8",
		`"\x"`:                     "escape",
	} {
		if _, err := value.ParseJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestNulls(t *testing.T) {
	nan := value.Double(math.NaN())
	text := []byte(`{"a":null,"b":[null,1]}`)
	list := value.List(nan, value.Int(1))
	for nulls, want := range map[value.Nulls]value.Value{
		value.NullsAsNaN: value.Map(fields{"a": nan, "b": list}),
		value.OmitNulls:  value.Map(fields{"b": list}),
	} {
		if got, err := value.ParseJSONWith(text, nulls); err != nil || got != want {
			t.Errorf("choice %d gave %v, %v", nulls, got, err)
		}
		if _, err := value.ParseJSONWith([]byte("null"), nulls); errors.Is(err, value.ErrNull) != (nulls == value.OmitNulls) {
			t.Errorf("choice %d: a lone null gave %v", nulls, err)
		}
	}
}

func TestJSONDepthIsLimited(t *testing.T) {
	if got, err := value.ParseJSON([]byte(nested(value.MaxDepth).String())); err != nil || got != nested(value.MaxDepth) {
		t.Errorf("the deepest value gave %v, %v", got, err)
	}
	for _, text := range []string{"[" + nested(value.MaxDepth).String() + "]", strings.Repeat(`{"a":[`, 1<<20)} {
		if _, err := value.ParseJSON([]byte(text)); !errors.Is(err, value.ErrTooDeep) {
			t.Errorf("%.40s gave %v", text, err)
		}
	}
}

func TestJSONRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := values(3, true).Draw(t, "value")
		indented, err := json.MarshalIndent(want, "", "\t")
		var got value.Value
		if err = errors.Join(err, json.Unmarshal(indented, &got)); err != nil || got != want {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestEveryValueGivesValidJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if text := values(3, false).Draw(t, "value").AppendJSON(nil); !json.Valid(text) || !utf8.Valid(text) {
			t.Fatalf("got %q", text)
		}
	})
}

// fromStandard converts what encoding/json read.
func fromStandard(decoded any) value.Value {
	switch d := decoded.(type) {
	case bool:
		return value.Bool(d)
	case string:
		return value.String(d)
	case json.Number:
		if n, err := d.Int64(); err == nil {
			return value.Int(n)
		}
		f, _ := d.Float64()
		return value.Double(f)
	case []any:
		var items []value.Value
		for _, item := range d {
			items = append(items, fromStandard(item))
		}
		return value.List(items...)
	case map[string]any:
		m := fields{}
		for key, field := range d {
			m[key] = fromStandard(field)
		}
		return value.Map(m)
	default:
		return value.Double(math.NaN())
	}
}

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"b":[1,-2.5e3,null],"a":{"é":"\u00e9\n"}}`, `"12345678\"9"`, "[true,false] ", "-0.0", "[[", `"\ud800"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := value.ParseJSONWith(text, value.NullsAsNaN)
		if err != nil {
			stricter := errors.Is(err, value.ErrTooDeep) || !utf8.Valid(text) ||
				strings.Contains(err.Error(), "does not fit") || strings.Contains(err.Error(), "is repeated")
			if json.Valid(text) && !stricter {
				t.Fatalf("valid JSON was refused: %v", err)
			}
			return
		}
		var decoded any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&decoded); err != nil || !json.Valid(text) || got != fromStandard(decoded) {
			t.Fatalf("got %v; encoding/json reads %v, %v", got, decoded, err)
		}
		if again, err := value.ParseJSONWith(got.AppendJSON(nil), value.NullsAsNaN); err != nil || again != got {
			t.Fatalf("%v came back as %v, %v", got, again, err)
		}
	})
}

func TestBytesAreWrittenAsTheStandardLibraryDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), rapid.IntRange(0, 200).Draw(t, "size"), 200).Draw(t, "data")
		want, _ := json.Marshal(append([]byte{}, data...))
		if got := value.Bytes(data).String(); got != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestTextOfAnyBytesIsWrittenAndReadBack(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "12345678", "é", "冷蔵庫", "\xdc", "\xa2", "\x80", "\xe5\x86", `"`, `\`, "\n", "\x01"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(parts).Draw(t, "parts"), "")
		written := value.String(text).AppendJSON(nil)
		var standard string
		err := json.Unmarshal(written, &standard)
		read, readErr := value.ParseJSON(written)
		if want := string([]rune(text)); err != nil || readErr != nil || standard != want || read != value.String(want) {
			t.Fatalf("%q was written as %q, and read as %v: %v, %v", text, written, read, err, readErr)
		}
	})
}
