package value_test

import (
	"errors"
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

type fields = map[string]value.Value

// values draws values at most depth deep. With plain, only those that JSON gives back.
func values(depth int, plain bool) *rapid.Generator[value.Value] {
	text := rapid.String()
	choices := []*rapid.Generator[value.Value]{
		rapid.Map(rapid.Int64(), value.Int), rapid.Map(rapid.Bool(), value.Bool), rapid.Map(rapid.Float64(), value.Double),
	}
	if !plain {
		raw := rapid.SliceOf(rapid.Byte())
		text = rapid.Map(raw, func(b []byte) string { return string(b) })
		choices = append(choices, rapid.Map(raw, value.Bytes),
			rapid.Map(rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}), value.Double))
	}
	choices = append(choices, rapid.Map(text, value.String))
	if depth > 0 {
		child := values(depth-1, plain)
		choices = append(choices, rapid.Map(rapid.MapOfN(text, child, 0, 4), value.Map),
			rapid.Map(rapid.SliceOfN(child, 0, 4), func(items []value.Value) value.Value { return value.List(items...) }))
	}
	return rapid.OneOf(choices...)
}

func nested(depth int) (v value.Value) {
	for range depth {
		v = value.List(v)
	}
	return v
}

func TestAccessorsTakeOnlyTheirKind(t *testing.T) {
	for name, v := range map[string]value.Value{
		"int": {}, "bool": value.Bool(true), "double": value.Double(1), "string": value.String("a"),
		"bytes": value.Bytes([]byte("a")), "map": value.Map(fields{"a": {}}), "list": value.List(value.Int(1)),
	} {
		if kind, ok := value.ParseKind(name); !ok || kind != v.Kind() || kind.String() != name {
			t.Errorf("%s has the kind %v", name, v.Kind())
		}
		_, isInt := v.AsInt()
		_, isBool := v.AsBool()
		_, isNumber := v.AsNumber()
		_, isString := v.AsString()
		_, isBytes := v.AsBytes()
		_, hasField := v.Field("a")
		_, hasItem := v.Item(0)
		got := []bool{isInt, isBool, isNumber, isString, isBytes, hasField, hasItem}
		want := []bool{name == "int", name == "bool", name == "int" || name == "double", name == "string", name == "bytes", name == "map", name == "list"}
		if !slices.Equal(got, want) {
			t.Errorf("%s: the accessors say %v", name, got)
		}
	}
}

func TestBytesAreCopiedBothWays(t *testing.T) {
	given := []byte("abc")
	v := value.Bytes(given)
	taken, _ := v.AsBytes()
	clear(given)
	clear(taken)
	if v != value.Bytes([]byte("abc")) {
		t.Errorf("the value became %v", v)
	}
}

func TestContainersGiveBackTheirEntries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOf(values(2, false)).Draw(t, "items")
		list := value.List(items...)
		if !slices.Equal(slices.Collect(list.Items()), items) || list.Len() != len(items) {
			t.Fatalf("the list is %v", list)
		}
		for i := -1; i <= len(items); i++ {
			if item, ok := list.Item(i); ok != (i >= 0 && i < len(items)) || (ok && item != items[i]) {
				t.Fatalf("item %d is %v, %v", i, item, ok)
			}
		}

		given := rapid.MapOf(rapid.String(), values(2, false)).Draw(t, "fields")
		m := value.Map(given)
		var keys []string
		for key, field := range m.Fields() {
			if found, _ := m.Field(key); field != given[key] || found != field {
				t.Fatalf("field %q is %v", key, field)
			}
			keys = append(keys, key)
		}
		if !slices.IsSorted(keys) || len(keys) != len(given) || m.Len() != len(given) {
			t.Fatalf("the keys are %q", keys)
		}
	})
}

func TestMapOfTakesAnyOrderButNoRepeat(t *testing.T) {
	a, b := value.Pair("a", value.Int(1)), value.Pair("b", value.Int(2))
	if got := value.MapOf(b, a); got != value.MapOf(a, b) || got.String() != `{"a":1,"b":2}` {
		t.Errorf("got %s", got)
	}
	defer func() {
		if recover() == nil {
			t.Error("a key was taken twice")
		}
	}()
	value.MapOf(a, b, a)
}

func TestBuildingTooDeepPanics(t *testing.T) {
	deepest := nested(value.MaxDepth)
	if deepest.Depth() != value.MaxDepth {
		t.Errorf("the depth is %d", deepest.Depth())
	}
	for _, build := range []func(){func() { value.List(deepest) }, func() { value.Map(fields{"a": deepest}) }} {
		func() {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, value.ErrTooDeep) {
					t.Errorf("the panic is %v", err)
				}
			}()
			build()
		}()
	}
}

func TestCompareNumbersIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MaxInt64, math.MinInt64, 1<<53 + 1})).Draw(t, "int")
		f := rapid.OneOf(rapid.Float64(), rapid.Just(float64(n)), rapid.Just(math.Inf(1))).Draw(t, "double")
		want := new(big.Float).SetInt64(n).Cmp(big.NewFloat(f))
		forth, ok := value.CompareNumbers(value.Int(n), value.Double(f))
		back, _ := value.CompareNumbers(value.Double(f), value.Int(n))
		if !ok || forth != want || back != -want {
			t.Fatalf("got %d and %d, want %d", forth, back, want)
		}
	})
	for _, v := range []value.Value{value.Double(math.NaN()), value.String("1"), value.Bool(true)} {
		if _, ok := value.CompareNumbers(v, value.Int(1)); ok {
			t.Errorf("%v has an order", v)
		}
	}
}

func TestKeysPickAndBuildAsFieldAndMapDo(t *testing.T) {
	names := rapid.OneOf(rapid.StringMatching(`[ab\x00]{0,3}`), rapid.StringMatching(`k{13,17}[ab]`), rapid.StringMatching(`k{130}`))
	rapid.Check(t, func(t *rapid.T) {
		given := rapid.MapOf(names, values(2, false)).Draw(t, "map")
		m := value.Map(given)
		sorted := slices.Sorted(maps.Keys(given))
		var inOrder []value.Value
		for _, name := range sorted {
			inOrder = append(inOrder, given[name])
		}
		if got := value.NewKeys(sorted...).Map(inOrder); got != m {
			t.Fatalf("built %v, want %v", got, m)
		}
		sought := slices.Sorted(slices.Values(rapid.SliceOfDistinct(names, rapid.ID).Draw(t, "sought")))
		picked := make([]value.Value, len(sought))
		found := value.NewKeys(sought...).Pick(m, picked)
		for i, name := range sought {
			want, has := given[name]
			if picked[i] != want || (found>>i&1 == 1) != has {
				t.Fatalf("%q: picked %v of %v, found %b", name, picked[i], m, found)
			}
		}
	})
}
