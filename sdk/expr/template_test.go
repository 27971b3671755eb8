package expr_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const someParams = `{"limit":-15,"prefix":"a/b","odd":"${x}$","m":{"f7":{"max":2.0}},"xs":[1,"it's"]}`

func scopeOf(params value.Value) *expr.Scope {
	return expr.NewScope(maps.Collect(params.Fields()), nil)
}

func TestBindWritesParametersIn(t *testing.T) {
	for text, want := range map[string]string{
		"input.t > params.limit - 2":            "input.t > -15 - 2",
		"{z: params.xs[1], a: params['limit']}": `{z: "it's", a: -15}`,
		"params.m[input.key].max":               `{"f7": {"max": 2.0}}[input.key].max`,
		"params.m.f8.max ?? params.m.f7.max":    `{"f7": {"max": 2.0}}.f8.max ?? 2.0`,
		"'params.limit' == input.params":        "'params.limit' == input.params",
		"1 + params.limt ?? 2":                  "at character 5: unknown parameter params.limt; params has: limit, m, odd, prefix, xs; did you mean limit?",
		"params.m.f8":                           "at character 1: unknown parameter params.m.f8; params.m has: f7; did you mean f7?",
	} {
		got, err := scopeOf(signal(t, someParams)).Bind(text)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestALiteralGivesItsValue(t *testing.T) {
	deepest := signal(t, strings.Repeat("[", value.MaxDepth)+"-1"+strings.Repeat("]", value.MaxDepth))
	odd := value.List(value.Int(math.MinInt64), value.Double(1e-7), value.Double(math.Inf(-1)), value.String("\xff\x00é'\"\\"))
	for _, want := range []value.Value{deepest, odd, signal(t, someParams)} {
		if got, _ := compile(t, expr.Literal(want)).Eval(value.Value{}); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestALargeParameterIsLookedUpAtAFixedCost(t *testing.T) {
	limits := map[string]value.Value{}
	var names []value.Value
	for i := range 10_000 {
		limits[fmt.Sprint("f", i)] = value.MapOf(value.Pair("max", value.Int(int64(i))))
		names = append(names, value.String(fmt.Sprint("f", i)))
	}
	sites := value.MapOf(value.Pair("north", value.Map(limits)))
	params := value.MapOf(value.Pair("names", value.List(names...)), value.Pair("sites", sites))
	scope := scopeOf(params)
	defer runtime.KeepAlive(scope)
	bound, err := scope.Bind("[params.sites[input.site][input.key].max ?? -1, params.names ~ input.key, params.names[input.n] ?? '']")
	if err != nil {
		t.Fatal(err)
	}
	e := compile(t, bound)
	for input, want := range map[string]string{
		`{"site":"north","key":"f9999","n":9998}`: `[9999,true,"f9998"]`,
		`{"site":"north","key":"g","n":10000}`:    `[-1,false,""]`,
	} {
		budget := expr.Budget(1000)
		got, err := e.Value(&expr.Env{Input: signal(t, input), Budget: &budget})
		if err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v", input, got, err)
		}
	}
}

func TestSettleTemplate(t *testing.T) {
	for _, row := range []struct{ text, variables, want string }{
		{"${params.limit - 2}", "", "-17"},
		{"${ params.m.f7 }", "", `{"max":2.0}`},
		{"${params.prefix}/$${x}/${params.limit}$", "", `"a/b/${x}/-15$"`},
		{"${params.limit}", "input", `"-15"`},
		{"${params.prefix}/${input.t + params.limit}/$${x}", "input", `"a/b/${input.t + -15}/$${x}"`},
		{"${params.odd}${input}", "input", `"$${x}${'$'}${input}"`},
		{"${secrets.token}${now()}", "input secrets", `"${secrets.token}${now()}"`},
		{"a/${input.key}", "", "at character 5: this property is settled at load, so it can read params but not input"},
		{"${secrets.token}", "input", "at character 3: this template cannot read secrets"},
		{"${params.prefix * 2}", "", `in ${params.prefix * 2}: at character 1: * needs a number, but "a/b" is a string`},
		{"${params.limit", "", `at character 15: expected "}", but the expression ends (for a literal ${, write $${)`},
	} {
		v, err := scopeOf(signal(t, someParams)).SettleTemplate(row.text, strings.Fields(row.variables))
		got := v.String()
		if err != nil {
			got = err.Error()
		}
		if got != row.want {
			t.Errorf("%s\n got %s\nwant %s", row.text, got, row.want)
		}
	}
}

func fill(t *testing.T, text string, input value.Value, escape expr.Escape) (string, error) {
	t.Helper()
	template, err := expr.ParseTemplate(text, nil)
	if err != nil {
		t.Fatal(err)
	}
	filled, err := template.Fill(nil, &expr.Env{Input: input}, escape)
	return string(filled), err
}

func TestWhatASignalFillsInStaysText(t *testing.T) {
	for _, row := range []struct {
		escape            expr.Escape
		text, input, want string
	}{
		{expr.EscapeNone, "$${a} ${input} ${'$'}${{a: '}'}.a}", `[1]`, "${a} [1] $}"},
		{expr.EscapeMQTT, "${input}/${input}", `"$a/+#% é.\u0000"`, "%24a%2F%2B%23%25 é.%00/$a%2F%2B%23%25 é.%00"},
		{expr.EscapeMQTT, "a/${input}", `""`, `input is "", not a name`},
		{expr.EscapeMQTT, "a/${input.key}", `{"id":1}`, "input.key is missing; the map has: id"},
		{expr.EscapeNATS, "a.${input}", `"1.5 *>/\r\n"`, "a.1%2E5%20%2A%3E/%0D%0A"},
		{expr.EscapeURL, "http://h/${input}?q=${input}", `"../a?b&c=é#"`, "http://h/..%2Fa%3Fb%26c%3D%C3%A9%23?q=..%2Fa%3Fb%26c%3D%C3%A9%23"},
		{expr.EscapeURL, "http://h/${input}/x", `".."`, `input is "..", not a segment of a path`},
		{expr.EscapeURL, "http://h/?q=${input}", `".."`, "http://h/?q=.."},
		{expr.EscapeForm, "a=${input}", `"b&c +"`, "a=b%26c%20%2B"},
		{expr.EscapeHeader, "Key ${input}", `"a b\r\nX: é"`, "Key a b%0D%0AX: %C3%A9"},
		{expr.EscapeJSON, `{"a":"\" ${input}","b":${input}}`, `"x\",\n"`, `{"a":"\" x\",\n","b":"x\",\n"}`},
		{expr.EscapeJSON, `["${input}",${input}]`, `{"a":1}`, `["{\"a\":1}",{"a":1}]`},
		{expr.EscapeLineProtocol, `${input},${input}=${input} ${input}=${input},s="${input}"`, `"a b,c=\"\n"`,
			`a\ b\,c="\n,a\ b\,c\="\n=a\ b\,c\="\n a\ b\,c\="\n="a b,c=\"\n",s="a b,c=\"\n"`},
		{expr.EscapeLineProtocol, "m a=${input},b=${input}i ${input}\nm,t=${input} c=${input > 1}", `"21"`, "m a=21,b=21i 21\nm,t=21 c=true"},
		{expr.EscapeLineProtocol, `m\ n,t=${input} a=1`, `"x\\"`, `input is "x\\", not a name for the line protocol`},
		{expr.EscapeLineProtocol, "${input} a=1", `"#m"`, "not a name for the line protocol"},
		{expr.EscapeLineProtocol, "m a=${input[0]}", `[null]`, "input[0] is NaN, not a finite number"},
		{expr.EscapeLineProtocol, "m a=1 ${input}", `"1\nm a=2"`, "not a whole number"},
	} {
		got, err := fill(t, row.text, signal(t, row.input), row.escape)
		if got != row.want && (got != "" || !strings.Contains(fmt.Sprint(err), row.want)) {
			t.Errorf("%s\n got %s, %v\nwant %s", row.text, got, err, row.want)
		}
	}
}

func TestSecretsStandAloneAndAreNeverShown(t *testing.T) {
	variables := []string{"input", "secrets"}
	if _, err := expr.ParseTemplate("${concat(secrets.a, input)}", variables); !strings.Contains(fmt.Sprint(err), "must stand alone") {
		t.Errorf("a secret inside an expression gave %v", err)
	}
	template, err := expr.ParseTemplate("${secrets.hook}/${input}?${secrets.other}", variables)
	if err != nil {
		t.Fatal(err)
	}
	template = template.WithSecrets(map[string]string{"hook": "http://h/s3cret"})
	filled, _ := template.Fill(nil, &expr.Env{Input: value.Int(1)}, expr.EscapeURL)
	prefix, whole := template.Prefix()
	got := fmt.Sprintln(string(filled), prefix, whole, template.Secrets(), template.Outline("x"), template)
	want := "http://h/s3cret/1?${secrets.other} http://h/s3cret/ false [other] http://h/s3cret/x?${secrets.other} ${secrets.hook}/${input}?${secrets.other}\n"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("a/${input}/$${b}${params.odd}${{a: input}.a}", "x\"/\\\n")
	f.Add("$$${${", "\xff%")
	params := signal(f, someParams)
	f.Fuzz(func(t *testing.T, text, input string) {
		env := &expr.Env{Input: value.String(input)}
		if got, err := fill(t, expr.QuoteTemplate(text), env.Input, expr.EscapeMQTT); err != nil || got != text {
			t.Fatalf("quoted text came back as %q, %v", got, err)
		}
		if got, _ := fill(t, `["${input}",${input}]`, env.Input, expr.EscapeJSON); !json.Valid([]byte(got)) {
			t.Fatalf("no JSON: %s", got)
		}
		topic, _ := fill(t, "${input}", env.Input, expr.EscapeMQTT)
		if back, err := url.PathUnescape(topic); err != nil || back != input || strings.ContainsAny(topic, "/+#\x00") {
			t.Fatalf("the topic %q", topic)
		}
		if line, _ := fill(t, `m,t=${input} a=${input},b="${input}"`, env.Input, expr.EscapeLineProtocol); strings.Contains(line, "\n") {
			t.Fatalf("two lines: %s", line)
		}
		settled, err := scopeOf(params).SettleTemplate(text, []string{"input"})
		if err != nil {
			return
		}
		remaining, _ := settled.AsString()
		template, err := expr.ParseTemplate(remaining, nil)
		if err != nil {
			return
		}
		for escape := range expr.EscapeLineProtocol + 1 {
			if _, err := template.Fill(nil, env, escape); err != nil && err.Error() == "" {
				t.Fatal("no reason")
			}
		}
	})
}
