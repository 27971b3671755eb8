package expr_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func signal(t testing.TB, json string) value.Value {
	t.Helper()
	v, err := value.ParseSignal([]byte(json))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func compile(t testing.TB, text string) *expr.Expr {
	t.Helper()
	e, err := expr.Compile(text, expr.Options{Variables: []string{"input", "state"}, MaxLength: expr.MaxProjectLength})
	if err != nil {
		t.Fatalf("%.100s: %v", text, err)
	}
	return e
}

// outcome returns the value as JSON, or the reason.
func outcome(e *expr.Expr, input value.Value) string {
	now := func() time.Time { return time.Date(2026, 10, 15, 8, 30, 0, 0, time.UTC) }
	v, err := e.Value(&expr.Env{Input: input, State: value.Int(10), Now: now})
	if err != nil {
		return err.Error()
	}
	return v.String()
}

func TestTheLanguage(t *testing.T) {
	input := signal(t, `{"t":"95.5","n":21,"d":21.0,"ints":[1],"doubles":[1.0],"xs":[3,null,"1.5",2],"topic":"a/f7/b"}`)
	for _, row := range [][2]string{
		{"[input.n * 9 / 5 + 32, input.d * 9 / 5 + 32]", "[69.8,69.8]"},
		{"round(230 / 3520 * 100, 2)", "6.53"},
		{"[div(7, 2), div(-7, 2), div(7.5, 2)]", "[3,-3,3]"},
		{"[input.t > 80, input.t == 95.5, 100 > input.t, input.t > '100', input.t == '95.50']", "[true,true,true,true,false]"},
		{"[input.t + 1, -input.t, '7' % 2, ' +007 ' * 1]", "[96.5,-95.5,1,7]"},
		{"[input.ints == input.doubles, {a: [1]} == {a: [1.0]}, [1] == [1, 1], {a: 1} == {b: 1}, [1] != [true]]", "[true,true,false,false,true]"},
		{"[[[1]] ~ [1.0], input.xs == [3.0, input.xs[1], 1.5, 2]]", "[true,true]"},
		{`['a\"b', "a\'b"]`, `["a\"b","a'b"]`},
		{`{key: input.n, "flow rate": 2, b: [],}`, `{"b":[],"flow rate":2,"key":21}`},
		{"[input.x ?? input.y ?? 3, input.n ?? 3, input.x > 1 ?? false, (input.x ?? 0) > 1]", "[3,21,false,false]"},
		{"[if(input.n > 1, 'a', input.x), if(false, 1 / 0, state)]", `["a",10]`},
		{"{a: input.x ?? omit(), b: [omit(), 1, if(true, omit(), 2)]}", `{"b":[1]}`},
		{"[number(input.t), number(true), int(input.t), int(-2.7), int(false)]", "[95.5,1,95,-2,0]"},
		{"[text(1), text('a'), text([1.5]), text(true)]", `["1","a","[1.5]","true"]`},
		{"[abs(-2), abs(-2.5), abs(2), floor(-1.5), ceil(1.2), round(2.5), round(-2.5)]", "[2,2.5,2,-2,2,3,-3]"},
		{"[round(1.005, 2), round(-0.001, 1), round(1250, -2), round(7, 2), round(1e300, 2), round(69.84, 1), round(0.3, 1)]", "[1.01,0.0,1300,7,1e+300,69.8,0.3]"},
		{"[sqrt(9), pow(2, 32), pow(2, -1), pow(2, 64), log(1), log(1000, 10)]", "[3.0,4294967296,0.5,18446744073709552000.0,0.0,3.0]"},
		{"[min(input.xs), max(input.xs), sum(input.xs), mean(1, 2), max(1, [5], 2.5), sum([])]", "[1.5,3,6.5,1.5,5,0]"},
		{"[bit(5, 0), bit(5, 1), bit(-1, 63), bit(input.d, 2)]", "[true,false,true,true]"},
		{"[len('größe'), len(input.xs), len({a: 1}), keys({b: 1, a: 2})]", `[5,4,1,["a","b"]]`},
		{"entries({b: [1], a: 2})", `[{"key":"a","value":2},{"key":"b","value":[1]}]`},
		{"merge({a: 1, b: 1, z: 1}, {b: 2, c: 2}, {a: 3})", `{"a":3,"b":2,"c":2,"z":1}`},
		{"[concat('a', 1, true), concat([1], [], [2])]", `["a1true",[1,2]]`},
		{"[slice('größe', 1, -1), slice([1, 2, 3], -2), slice([1], 5, 2)]", `["röß",[2,3],[]]`},
		{"[split(input.topic, '/')[1], join([1, 'a'], '-'), lower('Ä'), upper('a'), trim(' a\\x00'), replace('1,5', ',', '.')]", `["f7","1-a","ä","A","a","1.5"]`},
		{`[matches(input.topic, '^a/f\\d+/'), matches('b', 'a')]`, "[true,false]"},
		{`[parse_json('{"a":1,"b":nan}'), to_json({a: 'b'})]`, `[{"a":1},"{\"a\":\"b\"}"]`},
		{"[{'7': 'a'}[7], [5, 6]['1'], {'7': 1} ~ 7]", `["a",6,true]`},
		{"[now(), format_time(now()), format_time(1500)]", `[1792053000000,"2026-10-15T08:30:00Z","1970-01-01T00:00:01.5Z"]`},
		{"format_time('2026-10-18T08:30:00.25Z', 'day %u 1 Jan %F %T.%L%%')", `"day 7 1 Jan 2026-10-18 08:30:00.250%"`},
		{"[parse_time('2026-10-15T10:30:00+02:00'), parse_time('2026-10-15 08:30:00.5'), parse_time('15.10.2026 08:30', '%d.%m.%Y %H:%M')]", "[1792053000000,1792053000500,1792053000000]"},
	} {
		if got := outcome(compile(t, row[0]), input); got != row[1] {
			t.Errorf("%s\n got %s\nwant %s", row[0], got, row[1])
		}
	}
}

func TestTimesFollowTheirZone(t *testing.T) {
	e := compile(t, "[format_time(now(), '%H', 'Europe/Berlin'), parse_time('2026-10-15T10:30:00', '', 'Europe/Berlin') == now()]")
	if got := outcome(e, value.Value{}); got != `["10",true]` {
		t.Error(got)
	}
}

func TestAnUndecidableResultSaysWhy(t *testing.T) {
	input := signal(t, `{"temp":95,"s":"warm","xs":[1,"a"],"odd key":0}`)
	for text, want := range map[string]string{
		"input.t > 80":                     `input.t is missing; the map has: "odd key", s, temp, xs`,
		"{a: input.t}":                     "input.t is missing;",
		"input.t > 1 || input.u":           "input.t is missing;",
		"input.t ?? input.u":               "input.u is missing;",
		"input.s > 80":                     `input.s is "warm", not a number`,
		"input.s == 80":                    `input.s == 80 cannot compare "warm" with 80`,
		"input * 2":                        `input is a map ("odd key", s, temp, xs), not a number`,
		"input.temp.x":                     "input.temp is 95, not a map",
		"input.xs[2]":                      "input.xs[2] is missing; the list has the items 0 to 1",
		"{a: 1}[input.s]":                  `{a: 1}[input.s] ("warm") is missing; the map has: a`,
		"1 / input['odd key']":             "1 / input['odd key'] divides by zero",
		"sum(input.xs)":                    `an item of input.xs is "a", not a number`,
		"sqrt(-input.temp)":                "sqrt(-input.temp) has no finite result",
		"bit(1, input.temp)":               "input.temp is 95, not from 0 to 63",
		"parse_time(input.s)":              `input.s is "warm", not a time such as`,
		"parse_json(input.s)":              `input.s is "warm", not a JSON value`,
		"min(slice(input.xs, 0, 0))":       "has no numbers",
		"input.temp * 1000000000000000000": "overflows a 64-bit int",
	} {
		if got := outcome(compile(t, text), input); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestWhatCanNeverGiveTheNeededTypeIsRefused(t *testing.T) {
	for _, row := range []struct {
		text   string
		result expr.Result
		want   string
	}{
		{"80", expr.ResultBool, "at character 1: a condition needs a bool, but 80 is an int"},
		{`"abc"`, expr.ResultBool, "is a string"},
		{"input.t - 15", expr.ResultBool, "input.t - 15 is a number; compare it"},
		{"'a' * input", "", "* needs a number, but 'a' is a string"},
		{"input + 'a'", "", "concat(a, b) joins strings"},
		{"input / 10 % 10", "", "div(a, b) gives an int"},
		{"1 < input < 5", "", "< needs a number or a string, but 1 < input is a bool"},
		{"len(input) == 'a'", "", "cannot compare an int with a string"},
		{"input && 1", "", "at character 10: && needs a bool"},
		{"upper(len(input))", "", "upper needs a string"},
		{"[input].a", "", ".a needs a map"},
		{"input + 1 / 0", "", "1 / 0 divides by zero"},
		{"input > 1", expr.ResultKey, "needs a string or an int"},
		{"{a: input}", expr.ResultList, "needs a list"},
		{"if(input, 'a', true)", expr.ResultNumber, "needs a number"},
	} {
		e, err := expr.Compile(row.text, expr.Options{Result: row.result})
		if !errors.Is(err, expr.ErrType) || !strings.Contains(err.Error(), row.want) {
			t.Errorf("%s gave %v, want %q", row.text, err, row.want)
			continue
		}
		if v, decided := e.Eval(value.Int(1)); decided {
			t.Errorf("%s gave %v", row.text, v)
		}
	}
}

func TestOtherMistakesLeaveNoExpression(t *testing.T) {
	for text, want := range map[string]string{
		"rond(input)":                  `unknown function "rond"; did you mean round?`,
		"pow(input)":                   "pow cannot take 1 arguments; write pow(x, y)",
		"state":                        `unknown name "state"`,
		"inptu":                        "did you mean input?",
		"input.a == null":              "there is no null",
		"input.a and input.b":          "write &&",
		"omit()":                       "omit() can only stand",
		"[1 + omit()]":                 "omit() can only stand",
		"{a: 1, a: 2}":                 `at character 8: the key "a" is repeated`,
		"input.t ?? 0 > 5":             "?? before > needs parentheses",
		"matches(input, '(')":          "missing closing )",
		"matches('a', input)":          "the same for every signal",
		"matches(input, '(abc){900}')": "more than 2000 steps",
		"format_time(0, '%Q')":         `unknown directive "%Q"`,
		"format_time(0, '', 'Mars')":   `does not know the zone "Mars"`,
		"parse_time(input, 'Jan %d')":  "cannot read the text",
	} {
		e, err := expr.Compile(text, expr.Options{})
		if e != nil || errors.Is(err, expr.ErrType) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestResultsAreConverted(t *testing.T) {
	for _, row := range []struct {
		result      expr.Result
		input, want string
	}{
		{expr.ResultNumber, `"95.5"`, "95.5"},
		{expr.ResultKey, `"7"`, `"7"`},
		{expr.ResultKey, "7.0", "7"},
		{expr.ResultKey, "7.5", "input is 7.5, not a string or an int"},
		{expr.ResultList, "1", "input is 1, not a list"},
	} {
		e, _ := expr.Compile("input", expr.Options{Result: row.result})
		if got := outcome(e, signal(t, row.input)); got != row.want {
			t.Errorf("%s as %s gave %s", row.input, row.result, got)
		}
	}
}

func TestValuesAreBounded(t *testing.T) {
	deepest := signal(t, strings.Repeat("[", value.MaxDepth)+strings.Repeat("]", value.MaxDepth))
	for _, text := range []string{"[input]", "{a: input}", "concat([input[0]], [[input[0]]])"} {
		if got := outcome(compile(t, text), deepest); !strings.Contains(got, "nested more than 32") {
			t.Errorf("%s gave %.60s", text, got)
		}
	}
	large := value.String(strings.Repeat("a", 1<<20))
	for _, text := range []string{"[input, input, input, input]", "concat(input, input, input, input)", "replace(input, 'a', input)", "join([1, 2, 3, 4, 5], input)"} {
		if got := outcome(compile(t, text), large); !strings.Contains(got, "more than 3 MiB") {
			t.Errorf("%s gave %.60s", text, got)
		}
	}
}

func TestEvaluationsShareABudget(t *testing.T) {
	list := value.List(make([]value.Value, 1000)...)
	// The fallback must not turn an evaluation that was cut short into an answer.
	e := compile(t, "(input ~ 1 ?? true) || true")
	budget := expr.Budget(100_000)
	env := expr.Env{Input: list, Budget: &budget}
	answers := 0
	for range 100 {
		_, err := e.Holds(&env)
		if err == nil {
			answers++
		} else if !errors.Is(err, expr.ErrOverBudget) {
			t.Fatal(err)
		}
	}
	if answers == 0 || answers > 10 || budget != 0 {
		t.Errorf("%d answers left %d", answers, budget)
	}
	long := compile(t, strings.Repeat("sum(input) + ", 70)+"1")
	if got := outcome(long, value.List(make([]value.Value, 400_000)...)); got != expr.ErrOverBudget.Error() {
		t.Errorf("without a shared budget: %s", got)
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		`!(input.n % 2 == 1) || input["site"] ~ 'n\x41'`, "-input.tags[1] / 1.5e3 <= 2", "((", `"\`,
		"{a: input.x ?? omit(), 'b': [if(input.ok, 1, 2)]}", "merge(input, {k: split(input.site, '-')})", "params.a[0] + params.m[input.site]",
		"format_time(parse_time('1', '%y'), '%u')", "matches(slice(to_json(input), -3), 'a{2}')", "round(pow(min(input.tags[1], 3), 9), 2)",
	} {
		f.Add(seed)
	}
	params := signal(f, `{"a":[-1.5],"m":{"north-2":"`+strings.Repeat("x", 300)+`"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		bound, err := scopeOf(params).Bind(text)
		if err != nil {
			bound = text
		}
		e, err := expr.Parse(bound)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "at character ") && len(bound) <= expr.MaxLength {
				t.Fatalf("the error gives no place: %v", err)
			}
			return
		}
		result, err := e.Value(&expr.Env{Input: reading})
		if err != nil {
			if err.Error() == "" {
				t.Fatal("no reason")
			}
			return
		}
		if _, err := value.ParseBatch(value.BatchOf(result).Packed()); err != nil {
			t.Fatalf("the result is no sound value: %v", err)
		}
		if holds, _ := e.Test(reading); holds != (result == value.Bool(true)) && !strings.Contains(text, "now") && !strings.Contains(text, "time") {
			t.Fatalf("Value gave %v and Test %v", result, holds)
		}
	})
}
