package value_test

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

func TestOneOddFieldCostsNoOther(t *testing.T) {
	for want, texts := range map[string][]string{
		`{"t":95.5}`: {
			`{"t":95.5,"h":nan}`, `{"h":-nan,"t":95.5}`, `{"t":95.5,"h":NaN,"p":-Infinity,"q": inf ,"r":+INF}`, `{"t":95.5,"h":null}`,
			`{"t":95.5,"h":ovf,"p":None,"q":undefined}`, `{"t":95.5,"h":-1.#IND00,"p":-nan(ind)}`, `{"t":95.5,"h":1e999}`, `{"h":,"t":95.5,"p":}`,
			"{\"t\":95.5}\x00", "\uFEFF{\"t\":95.5}\r\n\x00\x00", `{"t":95.5,}`, `{"t":+095.50}`, `{"t":1,"t":95.5}`,
		},
		`[1,null,0.5,5.0,true]`:               {`[1,nan,.5,5.,True,]`},
		`{"id":"89445012345678901234"}`:       {`{"id":89445012345678901234}`},
		`["a\tb","C:\\data","` + "\uFFFDC\"]": {"[\"a\tb\",\"C:\\data\",\"\xb0C\"]"},
		"21":                                  {"21\x00", "021"},
	} {
		for _, text := range texts {
			got, err := value.ParseSignal([]byte(text))
			var batch value.Batch
			err = errors.Join(err, batch.AddSignal([]byte(text)))
			if err != nil || got.String() != want || string(batch.Packed()) != string(value.BatchOf(got).Packed()) {
				t.Errorf("%q gave %v, %v", text, got, err)
			}
		}
	}
}

func TestWhatCannotBeReadIsNoSignal(t *testing.T) {
	for _, text := range []string{"", "\x00", "nan", "null", "ON", "21,5", "1\x002\x00", `{"t":1}{"t":2}`, `{"t":1`, `{"t":warm}`, `{"t":-}`, "1e999", "89445012345678901234"} {
		if got, err := value.ParseSignal([]byte(text)); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
	var batch value.Batch
	var tooLarge *value.SizeError
	if err := batch.AddSignal([]byte("[" + strings.Repeat("0.5,", 400_000) + "1]")); !errors.As(err, &tooLarge) || batch.Len() > 0 {
		t.Errorf("a value over the limit gave %v", err)
	}
}

func TestASignalIsAddedInsideAMap(t *testing.T) {
	var batch value.Batch
	var want []value.Value
	for _, text := range []string{`{"b":1,"a":[]}`, `"a\n"`, "7"} {
		if err := batch.AddSignalIn([]byte(text), "payload", value.Pair("at", value.Int(1))); err != nil {
			t.Fatal(err)
		}
		payload, _ := value.ParseJSON([]byte(text))
		want = append(want, value.Map(fields{"payload": payload, "at": value.Int(1)}))
	}
	err := batch.AddSignalIn([]byte(nested(value.MaxDepth).String()), "payload")
	if !errors.Is(err, value.ErrTooDeep) || string(batch.Packed()) != string(value.BatchOf(want...).Packed()) {
		t.Errorf("got %q, %v", batch.Packed(), err)
	}
}

func TestParseNumberAgreesWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{0,20}(\.[0-9]{0,18})?([eE][-+]?[0-9]{0,3})?`).Draw(t, "text")
		got, ok := value.ParseNumber(text)
		f, err := strconv.ParseFloat(text, 64)
		want := value.Double(f)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			want = value.Int(n)
		}
		if ok != (err == nil) || (ok && got != want) {
			t.Fatalf("got %v, %v; want %v, %v", got, ok, want, err)
		}
	})
	for _, text := range []string{"nan", "inf", "0x10", "1_000", "1 2", "21 °C", fmt.Sprint(math.MaxFloat64, "0")} {
		if got, ok := value.ParseNumber(text); ok {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func FuzzParseSignal(f *testing.F) {
	for _, seed := range []string{`{"b":[1,nan,+.5,],"a":"\q","b":1.#INF}`, "\uFEFF21\x00", `{"long key 1":1,"long key 0":{"b":1,"a":}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := value.ParseSignal(text)
		strict, strictErr := value.ParseJSONWith(text, value.OmitNulls)
		if strictErr == nil && (err != nil || got != strict) {
			t.Fatalf("sound JSON gave %v, %v", got, err)
		}
		if _, err := value.ParseBatch(value.BatchOf(got).Packed()); err != nil {
			t.Fatalf("no sound value: %v", err)
		}
	})
}
