package expr_test

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const undecided = "undecided"

var reading, _ = value.ParseJSONWith(
	[]byte(`{"n":7,"t":21.5,"ok":true,"site":"north-2","tags":["a",2,[3]],"odd key":{"größe":1},"nan":null}`), value.NullsAsNaN)

func eval(t rapid.TB, text string) string {
	t.Helper()
	e, err := expr.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if result, decided := e.Eval(reading); decided {
		return result.String()
	}
	return undecided
}

func TestEval(t *testing.T) {
	for want, texts := range map[string][]string{
		"7":                    {"1 + 2 * 3", "10 - 2 - 1", "input.n", `input["n"]`, "div(15, 2)", "- -7", "6--1", "(1+6)*1", "17 % 10", "\tinput\r\n.n "},
		"-1":                   {"-7 % 2", "div(-3, 2)", "-input.tags[1] + 1", `-input["odd key"].größe`, "1 -2"},
		"3":                    {"input.tags[2][0]", "input.tags[1 + 1][0]"},
		"7.5":                  {"15 / 2", "15 / 2.0", "input.t - 14", "75e-1"},
		"-0.0":                 {"-(0.0)"},
		"-9223372036854775808": {"-9223372036854775808"},
		`"it's \"é\"\n"`:       {`"it's \"\u00e9\"\n"`, `'it\'s "é"\n'`},
		"true": {
			"true || false && false", "1 < 2 == 3 < 4", "!false == true", "1 == 1.0", "2 <= 2", "2 >= 2.0", `"B" < "a"`, "true != false",
			"9007199254740993 > 9007199254740992.0", "9223372036854775807 < 9223372036854775808.0", "input.tags == input.tags",
			`input.site ~ "th-"`, `input.tags ~ 2.0`, `input ~ "ok"`, "input.nan != input.nan",
			"input.absent || true", "true || 1 / 0 > 0", "5 || input.ok",
		},
		"false": {
			"2 < 2", "2 > 2", "9007199254740993 == 9007199254740992.0", `input.site ~ "N"`, "input.tags ~ 3", `input ~ "absent"`,
			"input.nan < 1", "input.nan >= 1", "input.nan == input.nan", "input.absent && false", "false && input.absent", "false || false",
		},
		undecided: {
			"input.absent", "input.n.x", "input.tags[3]", "input.tags[-1]", "input.tags[0.0]", "input[0]", "input.site[0]", "input.absent.x",
			`1 == "one"`, `1 != "one"`, `1 < "one"`, "true < false", `"a" + "b"`, "true + 1", "!1", `-"a"`, "7 ~ 7", `"7" ~ 7`, `7 ~ "7"`, "5.0 % 2",
			"1 / 0", "1.0 / 0", "1 / 0.0", "1 % 0", "9223372036854775807 + 1", "-(-9223372036854775808)", "div(-9223372036854775808, -1)",
			"input.absent && true", "false || input.absent", "true && 1", "!input.absent",
		},
	} {
		for _, text := range texts {
			if got := eval(t, text); got != want {
				t.Errorf("%s gave %s, want %s", text, got, want)
			}
		}
	}
}

func TestIntArithmeticIsExactOrUndecided(t *testing.T) {
	type operation = func(z, x, y *big.Int) *big.Int
	operations := map[string]operation{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem}
	ints := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64, -1, 0, 1, 1 << 32, -1 << 31}))
	rapid.Check(t, func(t *rapid.T) {
		a, b := ints.Draw(t, "a"), ints.Draw(t, "b")
		for symbol, operate := range operations {
			want := undecided
			if b != 0 || (symbol != "/" && symbol != "%") {
				if exact := operate(new(big.Int), big.NewInt(a), big.NewInt(b)); exact.IsInt64() {
					want = exact.String()
				}
			}
			text := fmt.Sprint(a, symbol, b)
			if symbol == "/" {
				text = fmt.Sprintf("div(%d, %d)", a, b)
			}
			if eval(t, text) != want {
				t.Fatalf("%s gave %s, want %s", text, eval(t, text), want)
			}
		}
	})
}

func TestErrorsGiveThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "at character 1: expected a value, but the expression ends",
		"input > ":                      "at character 9: expected a value",
		"input = 1":                     `at character 7: expected an operator or the end, found "= 1"`,
		`"é" == north`:                  `at character 8: unknown name "north"`,
		"inputs":                        `at character 1: unknown name "inputs"`,
		"(1 + 2":                        `at character 7: expected ")"`,
		"input[0":                       `at character 8: expected "]"`,
		"input.0":                       "at character 7: expected a key",
		`1 + "abc`:                      "at character 5: the string has no closing quote",
		`"a\d"`:                         "at character 3: unknown escape",
		"1 + 9223372036854775808":       "at character 5: 9223372036854775808 does not fit",
		"1e999":                         "does not fit a double",
		strings.Repeat("(", 33) + "1":   "at character 34: nested more than 32",
		strings.Repeat("!", 1000):       "nested more than 32",
		strings.Repeat("1+", 512) + "1": "1025 bytes long; the limit is 1024",
	} {
		if _, err := expr.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", text, err, want)
		}
	}
}

func TestTheLimitsThemselvesAreAllowed(t *testing.T) {
	deepest := strings.Repeat("(", expr.MaxDepth) + "512" + strings.Repeat(")", expr.MaxDepth)
	for _, text := range []string{deepest, strings.Repeat("1+", 511) + " 1"} {
		if got := eval(t, text); got != "512" {
			t.Errorf("%.40s gave %s", text, got)
		}
	}
}

func TestEvalAllocatesNothing(t *testing.T) {
	e, err := expr.Parse(`input.t * 1.8 + input.n % 4 > 40 && input.site ~ "north" && input.tags ~ 2 && input.tags[2][0] == 3`)
	if err != nil {
		t.Fatal(err)
	}
	if got := testing.AllocsPerRun(100, func() {
		if holds, _ := e.Test(reading); !holds {
			t.Fatal("the condition does not hold")
		}
	}); got != 0 {
		t.Errorf("%v allocations", got)
	}
}
