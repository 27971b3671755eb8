package block

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
)

// Most readings are short decimals, such as 21.53, whose bits look random. They are stored as the
// int 2153 and a scale. A correction to the bits, mostly 0, makes that exact for any double.
// Doubles that are not decimals are stored as the bits in which each differs from the one before it.
const (
	maxDecimals = 9
	notDecimal  = maxDecimals + 1
)

func toBits(f float64) int64   { return int64(math.Float64bits(f)) }
func fromBits(n int64) float64 { return math.Float64frombits(uint64(n)) }

// split returns a double as a scaled int and a correction.
func split(double int64, scale float64) (scaled, correction int64) {
	product := math.RoundToEven(fromBits(double) * scale)
	if math.Abs(product) < 1<<53 { // Not so for NaN.
		scaled = int64(product)
	}
	return scaled, double - toBits(float64(scaled)/scale)
}

// chooseDecimals returns the number of decimals that stores a sample in the fewest bits, or notDecimal.
func chooseDecimals(doubles []int64) int {
	const samples = 16
	stride := len(doubles)/samples | 1
	best, bestCost := notDecimal, 0
	for i := 0; i < len(doubles); i += stride {
		changed := uint64(doubles[i] ^ doubles[max(i-1, 0)])
		bestCost += 16 + bits.Len64(changed>>bits.TrailingZeros64(changed))
	}
	for decimals := range notDecimal {
		scale, cost := math.Pow10(decimals), 0
		for i := 0; i < len(doubles); i += stride {
			previous, _ := split(doubles[max(i-1, 0)], scale)
			scaled, correction := split(doubles[i], scale)
			cost += magnitude(scaled-previous) + 2*magnitude(correction)
		}
		if cost < bestCost {
			best, bestCost = decimals, cost
		}
	}
	return best
}

func magnitude(n int64) int { return bits.Len64(uint64(max(n, -n))) }

func appendDoubles(dst []byte, doubles []int64) []byte {
	decimals := chooseDecimals(doubles)
	dst = codec.AppendCount(dst, decimals)
	if decimals == notDecimal {
		for shift := 0; shift < 64; shift += 8 {
			var previous int64
			for _, double := range doubles {
				dst = append(dst, byte((double^previous)>>shift))
				previous = double
			}
		}
		return dst
	}
	scale := math.Pow10(decimals)
	var corrections []byte
	var previous int64
	corrected := 0
	for i, double := range doubles {
		scaled, correction := split(double, scale)
		dst = binary.AppendVarint(dst, scaled-previous)
		previous = scaled
		if correction != 0 {
			corrections = codec.AppendCount(corrections, i-corrected)
			corrections = binary.AppendVarint(corrections, correction)
			corrected = i
		}
	}
	return codec.AppendText(dst, corrections)
}

func parseDoubles(r *codec.Reader, doubles []int64) {
	decimals := r.Count(notDecimal)
	if decimals == notDecimal {
		clear(doubles)
		for shift := 0; shift < 64; shift += 8 {
			for i, part := range r.Take(len(doubles)) {
				doubles[i] |= int64(part) << shift
			}
		}
		for i := 1; i < len(doubles); i++ {
			doubles[i] ^= doubles[i-1]
		}
		return
	}
	scale := math.Pow10(decimals)
	r.Deltas(doubles)
	for i, scaled := range doubles {
		doubles[i] = toBits(float64(scaled) / scale)
	}
	corrections := codec.NewReader(r.Text())
	for at := 0; corrections.Len() > 0; {
		at += corrections.Count(len(doubles) - 1 - at)
		doubles[at] += corrections.Int()
	}
	if corrections.Finish() != nil {
		r.Fail()
	}
}
