package value_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

func checkInt(t *testing.T, n int64) {
	want := strconv.FormatInt(n, 10)
	back, _ := value.ParseNumber(want)
	if got := value.Int(n).String(); got != want || back != value.Int(n) {
		t.Fatalf("%s was written as %s, and read as %v", want, got, back)
	}
}

func checkDouble(t *testing.T, f float64) {
	if size := math.Abs(f); size < 1e-6 || size >= 1e21 || math.IsNaN(f) {
		return
	}
	want := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(want, ".") {
		want += ".0"
	}
	back, _ := value.ParseNumber(want)
	if got := value.Double(f).String(); got != want || back != value.Double(f) {
		t.Fatalf("%s was written as %s, and read as %v", want, got, back)
	}
}

func checkDecimal(t *testing.T, digits uint64, places int) {
	text := strconv.FormatUint(digits, 10)
	point := max(len(text)-places, 1)
	text = text[:point] + "." + text[point:]
	want, _ := strconv.ParseFloat(text, 64)
	if got, _ := value.ParseNumber(text); got != value.Double(want) {
		t.Fatalf("%s was read as %v", text, got)
	}
	checkDouble(t, want)
}

func TestNumbersAreWrittenAndReadAsStrconvDoes(t *testing.T) {
	for power := int64(1); power <= 1e18 && power > 0; power *= 10 {
		for _, n := range []int64{power - 1, power, power + 1, -power, math.MinInt64, math.MaxInt64} {
			checkInt(t, n)
		}
	}
	for exponent := -21; exponent <= 70; exponent++ {
		for _, f := range []float64{math.Ldexp(1, exponent), math.Pow10(exponent)} {
			checkDouble(t, math.Nextafter(f, 0))
			checkDouble(t, f)
			checkDouble(t, -math.Nextafter(f, math.Inf(1)))
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 30_000 {
		checkInt(t, random.Int64()>>random.IntN(64))
		checkDouble(t, math.Ldexp(1+random.Float64(), random.IntN(74)-21))
		// Few bits make the ties, in writing and in reading.
		checkDouble(t, math.Ldexp(float64(random.Uint64()>>(11+random.IntN(53))), -random.IntN(40)))
		checkDecimal(t, random.Uint64()>>random.IntN(64), random.IntN(20))
		checkDecimal(t, (1<<52+random.Uint64()>>12)*10+5, 1)
	}
}

func FuzzNumbers(f *testing.F) {
	f.Add(math.Float64bits(-19.833333333333332), uint8(3))
	f.Fuzz(func(t *testing.T, bits uint64, places uint8) {
		checkInt(t, int64(bits))
		checkDouble(t, math.Float64frombits(bits))
		checkDecimal(t, bits, int(places%20))
	})
}
