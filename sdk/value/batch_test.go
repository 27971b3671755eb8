package value_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

func TestBatchRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var whole, part value.Batch
		var want []value.Signal
		var now int64
		count, lost := 0, uint64(0)
		t.Repeat(map[string]func(*rapid.T){
			"value": func(t *rapid.T) {
				v := values(2, false).Draw(t, "value")
				part.Add(v)
				want, count = append(want, value.Signal{Value: v, Time: now}), count+1
			},
			"time": func(t *rapid.T) {
				now = rapid.Int64().Draw(t, "time")
				part.SetTime(now)
			},
			"gap": func(t *rapid.T) {
				gap := rapid.Uint64Range(0, 1<<40).Draw(t, "gap")
				if part.AddLost(gap); gap > 0 {
					want, lost = append(want, value.Signal{Lost: gap, Time: now}), lost+gap
				}
			},
			"append": func(*rapid.T) {
				whole.Append(part)
				part.Reset()
			},
		})
		whole.Append(part)
		parsed, err := value.ParseBatch(bytes.Clone(whole.Packed()))
		for _, b := range []value.Batch{whole, parsed} {
			got := slices.Collect(b.All())
			if clear(b.Packed()); err != nil || !slices.Equal(got, want) || b.Len() != count || b.Lost() != lost {
				t.Fatalf("got %v with %d values and %d lost, %v", got, b.Len(), b.Lost(), err)
			}
		}
	})
}

// Modules in other languages depend on these bytes.
func TestThePackedFormIsStable(t *testing.T) {
	var b value.Batch
	b.SetTime(1)
	b.AddLost(300)
	b.Add(value.Map(fields{"k": value.List(value.Int(-2), value.Bool(true), value.Double(2), value.String("s"), value.Bytes([]byte{9}))}))
	want := "\x10\x01\x00\x00\x00\x00\x00\x00\x00" + "\x11\xac\x02" + "\x05\x1a\x00\x00\x00" + "\x01k" + "\x06\x13\x00\x00\x00" +
		"\x00\x03" + "\x01\x01" + "\x02\x00\x00\x00\x00\x00\x00\x00\x40" + "\x03\x01s" + "\x04\x01\x09"
	if string(b.Packed()) != want {
		t.Errorf("got %x, want %x", b.Packed(), want)
	}
}

func TestParseBatchRefusesMalformedBytes(t *testing.T) {
	for packed, want := range map[string]string{
		"\x00\x02\x07\x00":             "byte 2: unknown tag 7",
		"\x00\x80\x00":                 "malformed varint",
		"\x01\x02":                     "neither 0 nor 1",
		"\x02\x00":                     "cut short",
		"\x03\x05abc":                  "cut short",
		"\x06\xff\xff\xff\xff":         "cut short",
		"\x10\x00":                     "cut short",
		"\x11\x00":                     "a gap of 0",
		"\x06\x02\x00\x00\x00\x11\x01": "unknown tag 17",
		"\x05\x08\x00\x00\x00\x01b\x00\x00\x01a\x00\x00": "ascending",
		"\x05\x06\x00\x00\x00\x00\x00\x00\x00\x00\x00":   "ascending",
	} {
		if _, err := value.ParseBatch([]byte(packed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%x gave %v, want %q", packed, err, want)
		}
	}
}

func TestParseBatchLimitsDepth(t *testing.T) {
	deepest := value.BatchOf(nested(value.MaxDepth)).Packed()
	if _, err := value.ParseBatch(deepest); err != nil {
		t.Error(err)
	}
	deeper := append(binary.LittleEndian.AppendUint32([]byte{byte(value.KindList)}, uint32(len(deepest))), deepest...)
	if _, err := value.ParseBatch(deeper); !errors.Is(err, value.ErrTooDeep) {
		t.Errorf("one level more gave %v", err)
	}
}

func TestWritingABorrowedBatchAsJSONAllocatesNothing(t *testing.T) {
	b := value.BatchOf(value.Int(1e9), value.Double(0.5), value.Map(fields{"a": value.List(value.String("é"), value.Bytes([]byte{1}))}))
	text := make([]byte, 0, 256)
	if got := testing.AllocsPerRun(100, func() {
		for s := range b.Borrowed() {
			text = s.Value.AppendJSON(text[:0])
		}
	}); got != 0 {
		t.Errorf("%v allocations", got)
	}
}

func FuzzParseBatch(f *testing.F) {
	seed := value.BatchOf(value.Map(fields{"a": nested(3), "b": value.Double(1)}), value.String("text"), value.Bool(true))
	seed.SetTime(1)
	seed.AddLost(2)
	f.Add(seed.Packed())
	f.Fuzz(func(t *testing.T, packed []byte) {
		b, err := value.ParseBatch(packed)
		if err != nil {
			return
		}
		count, lost := 0, uint64(0)
		for s := range b.Borrowed() {
			if lost += s.Lost; s.Lost > 0 {
				continue
			}
			count++
			if !json.Valid(s.Value.AppendJSON(nil)) || s.Value.Depth() > value.MaxDepth || !bytes.Contains(packed, value.BatchOf(s.Value).Packed()) {
				t.Fatalf("%v is no JSON, too deep, or has two packed forms", s.Value)
			}
		}
		if count != b.Len() || lost != b.Lost() {
			t.Fatalf("found %d values and %d lost; the batch says %d and %d", count, lost, b.Len(), b.Lost())
		}
	})
}
