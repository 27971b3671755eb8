package expr_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"strings"
	"testing"

	"gonum.org/v1/gonum/dsp/fourier"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func TestBytesListsAndTimes(t *testing.T) {
	input := signal(t, `{"frame":"Af84AQID/w==","xs":[2,4,4,4,5,5,7,9],"holes":[3,null,"4"],"rows":[[1,2],[3]],"type":"i16le"}`)
	const frame = "from_base64(input.frame)"
	for text, want := range map[string]string{
		"to_hex(@)": `"01ff38010203ff"`,
		"[@[1], len(@), @ == from_hex('01FF38010203ff'), @ == from_base64('Af84AQID/w')]":           "[255,7,true,true]",
		"[to_hex(slice(@, 1, 3)), to_hex(slice(@, -1))]":                                            `["ff38","ff"]`,
		"[unpack(@, 1, 'i16be'), unpack(@, 1, input.type), unpack(@, 6, 'i8'), unpack(@, 6, 'u8')]": "[-200,14591,-1,255]",
		"[unpack(@, 3, 'u24be'), unpack(@, 4, 'i24le'), unpack(from_hex('c1aa6666'), 0, 'f32be')]":  "[66051,-64766,-21.3]",
		"[bits(180, 2, 4), bits(-1, 1, 63), bits(5, 0, 64), exp(0), round(exp(1), 5)]":              "[13,9223372036854775807,5,1.0,2.71828]",

		"[stddev(input.xs), stddev([0.1, 0.1, 0.1]), rms([3, -3]), round(rms(input.holes), 4)]":                        "[2.0,0.0,3.0,3.5355]",
		"[percentile(input.xs, 0), percentile(input.xs, 50), percentile(input.xs, 100), percentile([4, 1, 2, 3], 25)]": "[2.0,4.5,9.0,1.75]",
		"[spectrum([3, 1, 3, 1]), spectrum([1, 0, -1, 0]), spectrum([-5])]":                                            "[[2.0,0.0,1.0],[0.0,1.0,0.0],[5.0]]",

		"map(filter(input.xs, item > 4), item * 10 + index)":           "[50,51,72,93]",
		"map(input.rows, [map(item, item + index), index])":            "[[[1,3],0],[[3],1]]",
		"map(input.xs, item - input.xs[index - 1] ?? omit())":          "[2,0,0,1,0,2,2]",
		"map(input.rows, map(item, item / len(input.xs)))":             "[[0.125,0.25],[0.375]]",
		"[map([], input.absent), map([1, 2], input.absent ?? omit())]": "[[],[]]",

		"format_time(parse_time('3.7.2026 8:05', '%d.%m.%Y %H:%M'))":           `"2026-07-03T08:05:00Z"`,
		"format_time(parse_time('2026-7-3 8:5:1.250', '%F %T.%L'))":            `"2026-07-03T08:05:01.25Z"`,
		"format_time(parse_time('7/3/26 8:05 pm', '%m/%d/%y %I:%M %p'))":       `"2026-07-03T20:05:00Z"`,
		"format_time(parse_time('20260703 0805', '%Y%m%d %H%M'))":              `"2026-07-03T08:05:00Z"`,
		"[parse_time('2026/32', '%Y/%j') == parse_time('1feb2026', '%d%b%Y')]": "[true]",

		"unpack(@, 6, 'u16be')":                                   "reads past the end: it needs 8 bytes, and there are 7",
		"unpack(@, 9223372036854775807, 'u16be')":                 "reads past the end",
		"unpack(@, -1, 'u8')":                                     "-1 is -1, not an offset from 0 up",
		"unpack(@, 0, input.frame)":                               "not a type such as",
		"unpack(input.frame, 0, 'u8')":                            `input.frame is "Af84AQID/w==", not bytes`,
		"unpack(from_hex(concat(to_hex(@), '80')), 0, 'u64le')":   "overflows a 64-bit int",
		"unpack(from_hex(concat('7fc0', to_hex(@))), 0, 'f32be')": "has no finite result",
		"@[7]":                          "is missing; there are 7 bytes",
		"from_base64(input.type)":       `input.type is "i16le", not base64`,
		"from_hex(input.type)":          "not pairs of hex digits",
		"bits(len(@), 60, 5)":           "5 is 5, not from 1 to 4",
		"exp(1000 * len(@))":            "has no finite result",
		"percentile(input.xs, 101)":     "not from 0 to 100",
		"rms(slice(input.xs, 0, 0))":    "has no numbers",
		"stddev(input.rows)":            "an item of input.rows is a list, not a finite number",
		"spectrum(input.holes)":         "an item of input.holes is NaN, not a finite number",
		"band_rms(input.xs, 8, 5, 9)":   "has no bin from 5 to 9 Hz; they are 1 Hz apart, up to 4 Hz",
		"band_rms(input.xs, 0, 0, 1)":   "not a rate above 0",
		"filter(input.xs, item)":        "item is 2, not a bool",
		"map(input.xs, input.absent)":   "input.absent is missing",
		"map(input.xs, 1 / (item - 5))": "divides by zero",
	} {
		text = strings.ReplaceAll(text, "@", frame)
		got := outcome(compile(t, text), input)
		if isValue := strings.ContainsAny(want[:1], `["`); got != want && (isValue || !strings.Contains(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestMistakesInTheseFunctionsShowAtLoad(t *testing.T) {
	for text, want := range map[string]string{
		"unpack(input, 0, 'i16')":           "'i16' is not a type such as",
		"map(item, 1)":                      `unknown name "item"`,
		"[map(input, item), index]":         `unknown name "index"`,
		"filter(input, index + 1)":          "filter needs a bool",
		"filter(input, omit())":             "omit() can only stand",
		"levels(input)":                     "must stand alone in a topic's template",
		"parse_time(input, '%d.%m. %H:%M')": "the layout has no year",
	} {
		if _, err := expr.Compile(text, expr.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestUnpackAgreesWithPackageBinary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 9, 9).Draw(t, "data")
		for name, want := range map[string]int64{
			"u16be": int64(binary.BigEndian.Uint16(data[1:])), "i16le": int64(int16(binary.LittleEndian.Uint16(data[1:]))),
			"u32le": int64(binary.LittleEndian.Uint32(data[1:])), "i32be": int64(int32(binary.BigEndian.Uint32(data[1:]))),
			"i64be": int64(binary.BigEndian.Uint64(data[1:])), "i64le": int64(binary.LittleEndian.Uint64(data[1:])),
		} {
			if got := eval(t, fmt.Sprintf("unpack(from_hex('%x'), 1, '%s')", data, name)); got != fmt.Sprint(want) {
				t.Fatalf("%s gave %s, want %d", name, got, want)
			}
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte{1, 2, 3}, int64(1), "i16be")
	f.Add([]byte("AQID"), int64(math.MaxInt64), "f64le")
	e := compile(f, "[unpack(input[0], input[1], input[2]) ?? 0, input[0][input[1]] ?? 0, from_base64(text(input[0])) ?? from_hex(text(input[0])) ?? 0]")
	f.Fuzz(func(t *testing.T, data []byte, offset int64, layout string) {
		result, decided := e.Eval(value.List(value.Bytes(data), value.Int(offset), value.String(layout)))
		number, _ := result.Item(0)
		if outside := offset < 0 || offset >= int64(len(data)); !decided || (outside && number != value.Int(0)) {
			t.Fatalf("got %v, %v", result, decided)
		}
	})
}

func listOf(samples []float64) value.Value {
	items := make([]value.Value, len(samples))
	for i, sample := range samples {
		items[i] = value.Double(sample)
	}
	return value.List(items...)
}

func TestASpectrumAgreesWithTheDefinition(t *testing.T) {
	e := compile(t, "[spectrum(input), band_rms(input, 100, 0, 50), rms(input)]")
	env := new(expr.Env) // One for lists of all lengths.
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Float64Range(-100, 100), 1, 70).Draw(t, "samples")
		env.Input = listOf(samples)
		result, err := e.Value(env)
		if err != nil {
			t.Fatal(err)
		}
		near := func(list value.Value, i int, want float64) {
			item, _ := list.Item(i)
			if got, ok := item.AsNumber(); !ok || math.Abs(got-want) > 1e-9 {
				t.Fatalf("item %d of %v is not %v", i, list, want)
			}
		}
		amplitudes, _ := result.Item(0)
		n := len(samples)
		for bin := range n/2 + 1 {
			var sum complex128
			for i, sample := range samples {
				sum += cmplx.Rect(sample, -2*math.Pi*float64(bin*i)/float64(n))
			}
			want := cmplx.Abs(sum) / float64(n)
			if bin > 0 && 2*bin < n {
				want *= 2
			}
			near(amplitudes, bin, want)
		}
		whole, _ := result.Item(2)
		want, _ := whole.AsNumber()
		near(result, 1, want)
	})
}

func sines(count int) []float64 {
	samples := make([]float64, count)
	for i := range samples {
		turn := 2 * math.Pi * float64(i) / float64(count)
		samples[i] = 1 + 3*math.Sin(50*turn) + 4*math.Cos(120*turn)
	}
	return samples
}

func TestAJobOf4096SamplesTakesAFractionOfTheBudget(t *testing.T) {
	for text, want := range map[string]string{
		"round(band_rms(input.s, 4096, 50, 120), 6)":                                      "3.535534",
		"round(rms(map(input.s, item - mean(input.s))), 6)":                               "3.535534",
		"len(map(input.s, item - input.s[index - 1] ?? omit()))":                          "4095",
		"len(filter(input.s, input.s ~ input.s[0] && index < len(input.s)))":              "4096",
		"map(filter(map(spectrum(input.s), [index, round(item)]), item[1] > 0), item[0])": "[0,50,120]",
	} {
		budget := expr.MaxCost / 10
		got, err := compile(t, text).Value(&expr.Env{Input: value.MapOf(value.Pair("s", listOf(sines(4096)))), Budget: &budget})
		if err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
}

func TestLoopsAndTransformsAreBounded(t *testing.T) {
	for text, count := range map[string]int{"map(input, len(filter([item, input][1], item > 0)))": 20_000, "spectrum(input)": 100_003} {
		if _, err := compile(t, text).Value(&expr.Env{Input: listOf(sines(count))}); !errors.Is(err, expr.ErrOverBudget) {
			t.Errorf("%s gave %v", text, err)
		}
	}
	if got := outcome(compile(t, "map(input, input)"), listOf(sines(4096))); !strings.Contains(got, "more than 3 MiB") {
		t.Errorf("got %.80s", got)
	}
}

func TestWhatIsComputedOnceIsComputedAgainForTheNextInput(t *testing.T) {
	e, env := compile(t, "map(input, item - min(input))"), new(expr.Env)
	for input, want := range map[string]string{"[1,2]": "[0,1]", "[7,5]": "[2,0]"} {
		env.Input = signal(t, input)
		if got, err := e.Value(env); err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v", input, got, err)
		}
	}
}

func TestLevelsFillSeveralOfATopic(t *testing.T) {
	settled, err := scopeOf(signal(t, someParams)).SettleTemplate("${levels(input)}/${levels(params.prefix)}/${input}", []string{"input"})
	if err != nil {
		t.Fatal(err)
	}
	template, _ := settled.AsString()
	for input, want := range map[string]string{
		"$hall/$lamp+#": "%24hall/$lamp%2B%23/a/b/$hall%2F$lamp%2B%23",
		"hall//lamp":    `input is "hall//lamp", not names with / between them`,
	} {
		got, err := fill(t, template, value.String(input), expr.EscapeMQTT)
		if got != want && fmt.Sprint(err) != want {
			t.Errorf("%s gave %s, %v", input, got, err)
		}
	}
}

// BenchmarkSpectrum sets the functions beside the bare transform of the same 4,096 samples.
func BenchmarkSpectrum(b *testing.B) {
	samples := sines(4096)
	b.Run("bare_fft", func(b *testing.B) {
		fft := fourier.NewFFT(len(samples))
		var coefficients []complex128
		for b.Loop() {
			coefficients = fft.Coefficients(coefficients, samples)
		}
	})
	runCosted(b, listOf(samples), map[string]string{"spectrum": "spectrum(input)", "band_rms": "band_rms(input, 4096, 10, 1000)"})
}
