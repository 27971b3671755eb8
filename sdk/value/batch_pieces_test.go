package value

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPiecesHaveTheSameSignalsWithinTheirLimits(t *testing.T) {
	values := []Value{Int(0), Int(-1 << 60), Bool(true), Double(2), String(strings.Repeat("x", 200)), Bytes(nil), List(Int(1)), MapOf()}
	const timeRecordSize = 9
	rapid.Check(t, func(t *rapid.T) {
		var b Batch
		for _, step := range rapid.SliceOf(rapid.IntRange(-3, len(values)-1)).Draw(t, "steps") {
			switch step {
			case -3:
				b.SetTime(int64(b.Len()))
			case -2, -1:
				b.AddGap(Gap{Count: 300, Inexact: step == -1})
			default:
				b.Add(values[step])
			}
		}
		maxValues, maxBytes := rapid.IntRange(1, 9).Draw(t, "values"), rapid.IntRange(1, 500).Draw(t, "bytes")
		var got []Signal
		for piece := range b.Pieces(maxValues, maxBytes) {
			signals := slices.Collect(piece.All())
			parsed, err := ParseBatch(piece.Packed())
			if err != nil || parsed.Len() != piece.Len() || parsed.Gap() != piece.Gap() {
				t.Fatalf("the totals of %v are wrong: %v", signals, err)
			}
			if piece.Len() > maxValues || (len(signals) > 1 && len(piece.Packed()) > maxBytes+timeRecordSize) {
				t.Fatalf("a piece has %d values in %d bytes", piece.Len(), len(piece.Packed()))
			}
			got = append(got, signals...)
		}
		if want := slices.Collect(b.All()); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
