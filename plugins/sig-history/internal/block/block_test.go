package block

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/value"
)

var oddDoubles = []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), math.SmallestNonzeroFloat64, 69.80000000000001, 1e15 + 0.5}

func drawValue(t *rapid.T, depth int) value.Value {
	switch kind := rapid.IntRange(0, 10).Draw(t, "kind"); {
	case kind == 0:
		return value.Int(rapid.Int64().Draw(t, "int"))
	case kind == 1:
		return value.Bool(rapid.Bool().Draw(t, "bool"))
	case kind == 2:
		return value.Double(math.Float64frombits(rapid.Uint64().Draw(t, "bits")))
	case kind == 3:
		return value.Double(rapid.SampledFrom(oddDoubles).Draw(t, "odd"))
	case kind == 4:
		return value.String(rapid.SampledFrom([]string{"", "north", "95.5", "\xfe\x00"}).Draw(t, "text"))
	case kind == 5:
		return value.List(value.Bytes([]byte{0, 255}), value.Int(int64(depth)))
	case kind == 6 || depth == 3:
		return value.Double(float64(rapid.IntRange(-9999, 9999).Draw(t, "hundredths")) / 100)
	default:
		fields := map[string]value.Value{}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "a.b", "key"}), 0, 4).Draw(t, "names") {
			fields[name] = drawValue(t, depth+1)
		}
		return value.Map(fields)
	}
}

func build(rows []Row) *Block {
	b := new(Block)
	b.Build([]Group{{Key: NoKey, End: len(rows)}}, rows, slices.ContainsFunc(rows, func(r Row) bool { return r.At != 0 }))
	return b
}

func rowsOf(values ...value.Value) (rows []Row) {
	for i, v := range values {
		rows = append(rows, Row{Time: int64(i), Ordinal: int64(i), Value: v})
	}
	return rows
}

// check compares a part of a stored block, and its totals, with the rows that it was made of.
func check(t rapid.TB, rows []Row, start, end int) {
	var b Block
	if err := b.Decode(build(rows).Encode()); err != nil {
		t.Fatal(err)
	}
	if got := b.Rows(nil, start, end); !slices.Equal(got, rows[start:end]) {
		t.Fatalf("got %v, want %v", got, rows[start:end])
	}
	var got, want Totals
	got.AddRows(&b, start, end)
	for _, row := range rows[start:end] {
		want.Add(row.Value, row.When())
	}
	// Sums depend on the order of adding, so the store's tests check them with numbers for which they do not.
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Field{}, "Sum", "lastTime", "lastAt")); diff != "" {
		t.Fatal(diff)
	}
}

func TestRowsComeBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Row {
			row := Row{Time: rapid.Int64().Draw(t, "time"), Ordinal: rapid.Int64().Draw(t, "ordinal"), Value: drawValue(t, 0)}
			if rapid.IntRange(0, 9).Draw(t, "own time") == 0 {
				row.At = row.Time - rapid.Int64Range(-1<<50, 1<<50).Draw(t, "lag")
			}
			return row
		}), 1, 40).Draw(t, "rows")
		start := rapid.IntRange(0, len(rows)).Draw(t, "start")
		check(t, rows, start, rapid.IntRange(start, len(rows)).Draw(t, "end"))
	})
}

func TestOddDoublesAmongDecimalsAreExactAndCheap(t *testing.T) {
	var values []value.Value
	for i := range 1000 {
		values = append(values, value.Double(float64(2000+i*7%50)/100))
	}
	for i, odd := range oddDoubles {
		values[100*i+1] = value.Double(odd)
	}
	rows := rowsOf(values...)
	check(t, rows, 0, len(rows))
	if size := len(build(rows).Encode()); size > len(rows) {
		t.Errorf("%d decimals take %d bytes", len(rows), size)
	}
}

func TestMapsWhoseNamesAreDataAndTheDeepestMaps(t *testing.T) {
	var many []value.Value
	for i := range 2 * maxColumns {
		many = append(many, value.MapOf(value.Pair(fmt.Sprint("sensor", i), value.Int(int64(i)))))
	}
	check(t, rowsOf(many...), 0, len(many))
	check(t, rowsOf(many...), 7, 20)

	deep := value.List()
	for deep.Depth() < value.MaxDepth {
		deep = value.MapOf(value.Pair("in", deep))
	}
	check(t, rowsOf(deep), 0, 1)
}

func TestTotals(t *testing.T) {
	var totals Totals
	for _, text := range []string{`{"key":7,"t":"95.5","on":true,"in":{"n":4}}`, `{"key":"7","t":1,"on":false,"site":"north"}`, `3`} {
		v, err := value.ParseJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		totals.Add(v, 0)
	}
	totals.Add(value.Double(math.NaN()), 0)
	got := fmt.Sprint(totals.Count)
	for _, f := range totals.Fields {
		got += fmt.Sprintf(" | %v %d %v %v %v %v", f.Path, f.Count, f.Min, f.Max, f.Sum, f.Last)
	}
	if want := "4 |  1 3 3 3 3 | in.n 1 4 4 4 4 | on 2 0 1 1 0 | t 2 1 95.5 96.5 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	reading := value.MapOf(value.Pair("a", value.Double(21.5)), value.Pair("b", value.MapOf(value.Pair("c", value.String("x")))))
	for _, rows := range [][]Row{rowsOf(reading, value.Int(1), reading), rowsOf(value.Double(math.Pi), value.Double(math.E), value.List())} {
		plain, err := codec.Expand(build(rows).Encode())
		if err != nil {
			f.Fatal(err)
		}
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		_, _ = ParseSummary(codec.Compress(plain), len(plain)%2 == 0)
		var b Block
		if b.parse(plain) != nil || len(b.Times) == 0 {
			return
		}
		new(Totals).AddRows(&b, len(b.Times)/2, len(b.Times))
		rows := b.Rows(nil, 0, len(b.Times))
		check(t, rows, 0, len(rows))
	})
}
