package expr_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// tableScope has the table fridges, with the keys 0 to rows-1.
func tableScope(rows int) *expr.Scope {
	byKey := map[string]value.Value{}
	for i := range rows {
		byKey[fmt.Sprint(i)] = value.MapOf(value.Pair("high", value.Int(int64(i))))
	}
	params := map[string]value.Value{"name": value.String("fridges")}
	return expr.NewScope(params, map[string]*expr.Constant{"fridges": expr.NewTable("fridges", value.Map(byKey))})
}

func bindAndCompile(t testing.TB, scope *expr.Scope, text string) *expr.Expr {
	t.Helper()
	defer runtime.KeepAlive(scope)
	bound, err := scope.Bind(text)
	if err != nil {
		t.Fatal(err)
	}
	return compile(t, bound)
}

func TestATableIsReadAtAFixedCost(t *testing.T) {
	scope := tableScope(20_000)
	for text, want := range map[string]string{
		"[tables.fridges[input].high, tables[params.name][text(input)].high, tables.fridges['5'].high]": "[9999,9999,5]",
		"[tables.fridges ~ input, keys(tables.fridges) ~ text(input), len(tables.fridges)]":             "[true,true,20000]",
		"[tables.fridges[input / 1].high, tables.fridges.x.high ?? -1]":                                 "[9999,-1]",
		"tables.fridges[-input].high": `tables.fridges[-input] ("-9999") is missing; tables.fridges has no such entry`,
		"tables.fridges[input].low":   "tables.fridges[input].low is missing; the map has: high",
	} {
		budget := expr.Budget(1000)
		got, err := bindAndCompile(t, scope, text).Value(&expr.Env{Input: value.Int(9999), Budget: &budget})
		if got.String() != want && fmt.Sprint(err) != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
}

func TestAnUnknownTableOrRowShowsAtLoad(t *testing.T) {
	for text, want := range map[string]string{
		"tables.fridge[input] ?? 1": "there is no tables/fridge.csv; the tables are: fridges; did you mean fridges?",
		"tables.fridges['7']":       "tables.fridges has: ",
		"tables[input]":             "a table is named at load",
	} {
		if _, err := tableScope(3).Bind(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestAChangedTableChangesTheTextButNotTheCanonicalOne(t *testing.T) {
	const text = "tables.fridges[input].high"
	first, same, other := bindAndCompile(t, tableScope(3), text), bindAndCompile(t, tableScope(3), text), bindAndCompile(t, tableScope(4), text)
	if first.String() != same.String() || first.String() == other.String() || other.Canonical() != text {
		t.Errorf("got %s, %s, %s and %s", first, same, other, other.Canonical())
	}
}

func TestAConstantLivesAsLongAsItIsRead(t *testing.T) {
	e := bindAndCompile(t, tableScope(5), "tables.fridges[input]")
	text := strings.Clone(e.String())
	runtime.GC()
	held := expr.ConstantsIn(text)
	reference, json := held[0].Reference(), held[0].Value().String()
	runtime.KeepAlive(e)

	runtime.GC()
	if _, err := expr.Compile(text, expr.Options{MaxLength: expr.MaxProjectLength}); !strings.Contains(fmt.Sprint(err), "is not loaded") {
		t.Fatalf("with nothing to hold it: %v", err)
	}
	received, err := expr.ParseConstant(reference, json)
	if got := outcome(compile(t, text), value.Int(4)); err != nil || got != `{"high":4}` {
		t.Errorf("got %s, %v", got, err)
	}
	runtime.KeepAlive(received)
}

func BenchmarkTableLookUp(b *testing.B) {
	for _, rows := range []int{100, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			e, env := bindAndCompile(b, tableScope(rows), "tables.fridges[input].high"), new(expr.Env)
			keys := make([]value.Value, rows)
			for i := range keys {
				keys[i] = value.String(fmt.Sprint(i))
			}
			for i := 0; b.Loop(); i++ {
				env.Input = keys[i%rows]
				if _, err := e.Value(env); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
