package expr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// runCosted also reports the budget that an evaluation takes, which should be near its nanoseconds.
func runCosted(b *testing.B, input value.Value, texts map[string]string) {
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			e := compile(b, text)
			var budget expr.Budget
			env := expr.Env{Input: input, Budget: &budget}
			for b.Loop() {
				budget = expr.MaxCost
				if _, err := e.Value(&env); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(expr.MaxCost-budget), "budget/op")
		})
	}
}

func BenchmarkReading(b *testing.B) {
	limits := map[string]value.Value{}
	for i := range 10_000 {
		limits[fmt.Sprint("f", i)] = value.Int(int64(i))
	}
	runCosted(b, signal(b, `{"id":"f4711","topic":"freezer/f4711/telemetry","ts":1792053000000,"temp":-3.7,"humidity":61.25,"door":false}`), map[string]string{
		"condition": "input.temp > -15 && !input.door",
		"map":       "{key: input.id, celsius: (input.temp - 32) * 5 / 9}",
		"split":     "split(input.topic, '/')[1]",
		"fallback":  "number(input.temp_c ?? input.DS18B20.Temperature ?? input.temp)",
		"table":     "input.temp > " + expr.Literal(value.Map(limits)) + "[input.id]",
		"time":      "format_time(input.ts, '%F %H')",
	})
}

func BenchmarkLargeInput(b *testing.B) {
	const size = 20_000
	fields := map[string]value.Value{}
	for i := range size {
		fields[fmt.Sprint(i)] = value.Int(1)
	}
	input := value.Map(map[string]value.Value{
		"ints": value.List(make([]value.Value, size)...), "doubles": signal(b, "["+strings.Repeat("0.0,", size)+"]"),
		"map": value.Map(fields), "text": value.String(strings.Repeat("aÄ", size)), "json": value.String(value.Map(fields).String()),
	})
	runCosted(b, input, map[string]string{
		"contains": "input.ints ~ 1", "equal": "input.ints == input.doubles", "sum": "sum(input.ints)", "field": "input.map ~ 'z'",
		"entries": "entries(input.map)", "merge": "merge(input.map, input.map)", "concat": "concat(input.ints, input.ints)",
		"split": "split(input.text, '')", "join": "join(input.ints, '')", "lower": "lower(input.text)", "replace": "replace(input.text, '', 'x')",
		"matches": "matches(input.text, '(.*){9}x')", "parse": "parse_json(input.json)", "nest": "[[[[input.ints]]]]", "len": "len(input.ints)",
	})
}
