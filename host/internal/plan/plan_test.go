package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func optional(properties ...capsule.Property) []capsule.Property {
	for i := range properties {
		properties[i] = properties[i].Optional()
	}
	return properties
}

var types = map[string]capsule.Type{
	"box": {
		Name: "box", Inputs: []string{capsule.Default, "enabled"}, Outputs: []string{capsule.Default, "error"},
		Properties: optional(
			capsule.String("text", ""), capsule.Int("n", ""), capsule.Double("x", ""), capsule.Bool("flag", ""), capsule.String("type", ""),
			capsule.Int("for_ms", ""), capsule.Int("for_months", ""), capsule.List("list", ""), capsule.Map("headers", "").AsTemplate(),
			capsule.Expression("expression", ""), capsule.Condition("when", ""), capsule.Template("topic", ""),
		),
	},
	"tick": {Name: "tick", Outputs: []string{"count"}},
	"fork": {Name: "fork", Inputs: []string{"left", "right"}, Outputs: []string{"true", "false"}},
	"join": {
		Name: "join", LinkedInputs: true, Outputs: []string{capsule.Default},
		CheckInputs: func(_ capsule.Properties, inputs []string) error {
			if len(inputs) == 1 {
				return errors.New("needs two inputs")
			}
			return nil
		},
	},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func parse(t testing.TB, format document.Format, text string) *document.Node {
	t.Helper()
	root, err := format.Parse([]byte(text))
	must(t, err)
	return root
}

func compileYAML(t testing.TB, text string) (*Plan, error) {
	params := ReadParams(parse(t, document.YAML, `{limit: -15, hold: 2m, site: "a/${b}", ids: [1, 2], rule: input > 1}`), nil)
	c := NewCompiler(Scope{Types: types, Common: Common{Params: params}}, "s.yaml")
	p := c.Service("s", parse(t, document.YAML, text), nil)
	return p, document.Refusal(c.Report)
}

// box puts its first line on line 4.
func box(lines string) string {
	return "capsules:\n  a:\n    type: box\n    " + strings.ReplaceAll(lines, "\n", "\n    ")
}

func TestWhatAPropertyBecomes(t *testing.T) {
	for lines, want := range map[string]string{
		"text: no":                       `{"text":"no"}`,
		"text: 1.10":                     `{"text":"1.10"}`,
		"text: True # yes":               `{"text":"True"}`,
		"n: 010\nx: 2":                   `{"n":10,"x":2.0}`,
		"for: 1h30m":                     `{"for_ms":5400000}`,
		"for: 1.5d":                      `{"for_ms":129600000}`,
		"for: 3mo":                       `{"for_months":3}`,
		"for: ${1 + 1}mo":                `{"for_months":2}`,
		"for: 0":                         `{"for_ms":0}`,
		"for: ${params.hold}":            `{"for_ms":120000}`,
		"n: ${params.limit * 2}":         `{"n":-30}`,
		"text: ${params.limit}":          `{"text":"-15"}`,
		"text: <${params.site}> $${x}":   `{"text":"<a/${b}> ${x}"}`,
		"list: ${params.ids}":            `{"list":[1,2]}`,
		`list: [a, 1, "${params.hold}"]`: `{"list":["a",1,"2m"]}`,
		"attr_value: {type: t}":          `{"type":"t"}`,

		"when: input < params.limit # cold":      `{"when":"input < -15"}`,
		"when: ${params.rule}":                   `{"when":"input > 1"}`,
		"when: true":                             `{"when":"true"}`,
		"expression: 2.50":                       `{"expression":"2.5"}`,
		"expression: [60 * 60, \"'ok'\", false]": `{"expression":"[60 * 60, 'ok', false]"}`,
		"expression:\n  a b: input.x ?? omit()\n  c: {d: params.limit}": `{"expression":"{\"a b\": input.x ?? omit(), \"c\": {\"d\": -15}}"}`,

		"topic: ${params.site}/${input.n + params.limit}": `{"topic":"a/$${b}/${input.n + -15}"}`,
		"headers:\n  V: 1.10\n  K: ${input.k}":            `{"headers":{"K":"${input.k}","V":"1.10"}}`,
	} {
		p, err := compileYAML(t, box(lines))
		if err != nil {
			t.Errorf("%s: %v", lines, err)
			continue
		}
		wantEqual(t, value.Map(p.Instances[0].Properties).String(), want)
	}
}

func links(p *Plan) (described []string) {
	for _, link := range p.Links {
		text := fmt.Sprintf("%s/%s>%s/%s", link.From.Instance, link.From.Terminal, link.To.Instance, link.To.Terminal)
		described = append(described, strings.ReplaceAll(text, "/"+capsule.Default, ""))
	}
	return described
}

func TestEachFormOfFrom(t *testing.T) {
	p, err := compileYAML(t, `
capsules:
  a: {type: box, from: t, description: first, at: [1, 2.5]}
  b: {type: box, from: [a, b/error]}
  c: {type: box, from: {in: [a], enabled: f/true}}
  f: {type: fork, from: {right: c}}
  j: {type: join, from: {y: a, x: [b, c]}}
  k: {type: join, from: [t, f/false]}
  t: {type: tick}`)
	must(t, err)
	wantEqual(t, links(p), []string{
		"t/count>a", "a>b", "b/error>b", "a>c", "f/true>c/enabled", "c>f/right", "a>j/y", "b>j/x", "c>j/x", "t/count>k/t", "f/false>k/f",
	})
	wantEqual(t, fmt.Sprint(p.Instances[4].Type.Inputs, p.Instances[5].Type.Inputs, types["join"].Inputs), "[x y] [f t] []")
	wantEqual(t, []any{p.AutoStart, p.KeepState, p.Instances[0].Description, *p.Instances[0].At}, []any{true, true, "first", [2]float64{1, 2.5}})
}

var mistakes = map[string]string{
	"capsule: {}":                       "1: capsule: unknown key; the keys here are: auto_start, execution, capsules, keep_state, description, params, blueprint; did you mean capsules?",
	"capsules:":                         "1: capsules: has no value",
	"capsules: [a]":                     "1: capsules: must be an object, not a list",
	"capsules: {}\nexecution: []":       "2: execution: a service has capsules or execution, not both",
	"capsules: {}\nauto_start: no":      `2: auto_start: must be true or false, not the text "no"`,
	"capsules:\n  a b: {type: box}":     `2: capsules["a b"]: the name of an instance must be`,
	"capsules:\n  a: {}":                "2: capsules.a.type: is required",
	"capsules:\n  a: {type: bocx}":      "did you mean box?",
	"capsules:\n  a: {type: mqtt_in}":   "add --module mqtt",
	"capsules:\n  a: {type: mqtt-out}":  "did you mean mqtt_out?",
	box("form: a"):                      "did you mean from?",
	box("expresion: a"):                 "did you mean expression?",
	box("at: [1]"):                      "4: capsules.a.at: must be the position",
	box("description: Pump #3"):         `4: capsules.a.description: YAML takes "#3" for a comment`,
	box("from: aa"):                     `4: capsules.a.from: no instance "aa" in this service; it has: a`,
	box("from: a/eror"):                 "did you mean error?",
	box("from: a, a/error"):             "several sources are a list: [a, a/error]",
	box("from:\n  - a\n  - a"):          "6: capsules.a.from[1]: this source is listed twice",
	box("from: {enable: a}"):            "did you mean enabled?",
	box("for: 90"):                      "4: capsules.a.for: 90 is no duration such as 250ms, 90s, 2m, 1h30m or 7d; a number of milliseconds goes in for_ms",
	box("for: -1s"):                     "is no duration",
	box("for: 106751d24h"):              "is no duration",
	box("for: 1500us"):                  "not a whole number of milliseconds",
	box("for_ms: 90s"):                  "with a unit, write for: 90s",
	box("for_ms: 1\nfor: 1s"):           "5: capsules.a.for: is also given as for_ms, on line 4",
	box("flag: on"):                     "only true and false are bools",
	box("text: #"):                      "4: capsules.a.text: has no value, since # starts a comment",
	box("text: null"):                   "must not be null",
	box("topic: {a: 1}"):                "must be a string, not an object; if it is text that starts with { or [, put it in quotes",
	box("text: ${input.key}"):           "4: capsules.a.text: at character 3: this property is settled at load",
	box("topic: ${params.sit}"):         "did you mean site?",
	box("topic: ${secrets.key}"):        "this template cannot read secrets",
	box("when: input > params.limt"):    "did you mean limit?",
	box("when: input.t - 15"):           "4: capsules.a.when: ",
	box("when: input == 'a #b'"):        `YAML takes " #" for the start of a comment`,
	box("expression:\n  a: 1\n  b: ok"): `text needs inner quotes: "'ok'"`,

	box("expression:\n  a: 1\n  b: \"'a' * 2\""):   "6: capsules.a.expression.b: ",
	box("expression:\n  day: \"2026-10-15\""):      `5: capsules.a.expression.day: "2026-10-15" would be worked out as a number; for text write "'2026-10-15'"`,
	box("expression:\n  day: 2026-10-15"):          "would be worked out as a number",
	box("expression: {a: round(input, 1)}"):        "a comma ends a value",
	box("expression: {a:1}"):                       "YAML needs a space after the colon",
	box(`expression: ["1, 2"]`):                    "4: capsules.a.expression[0]: ",
	box("from: f") + "\n  f: {type: fork}":         "f (fork) has no default output; its outputs are: true, false",
	box("n: 1") + "\n  f: {type: fork, from: a}":   "5: capsules.f.from: f (fork) has no default input",
	box("n: 1") + "\n  t: {type: tick, from: a}":   "t (tick) has no inputs",
	box("n: 1") + "\n  j: {type: join, from: [a]}": "5: capsules.j.from: needs two inputs",
}

func TestEachMistakeIsOneProblemWithItsPlaceAndCure(t *testing.T) {
	for text, want := range mistakes {
		_, err := compileYAML(t, text)
		if err == nil || !strings.HasPrefix(err.Error(), "s.yaml:") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestStringsOfTheReleasedFormAreLiteral(t *testing.T) {
	c := NewCompiler(Scope{Types: types}, "a.cfg")
	instance := c.Configuration("a", parse(t, document.JSON, `{"type":"box","attr_value":{"text":"${a} $${b}","topic":"x/${input}"}}`))
	must(t, document.Refusal(c.Report))
	wantEqual(t, instance.Properties.String("text"), "${a} $${b}")
	template, err := instance.Properties.Template("topic")
	must(t, err)
	text, whole := template.Prefix()
	wantEqual(t, []any{text, whole}, []any{"x/${input}", true})
}

// FuzzService holds that a service without problems means the same once it has been through the API.
func FuzzService(f *testing.F) {
	for text := range mistakes {
		f.Add(text)
	}
	f.Add(box("text: 1.10\nfor: 2m\nfrom: a\nexpression: {a: [2.0, input]}\ntopic: a/${input}"))
	f.Fuzz(func(t *testing.T, text string) {
		root, err := document.YAML.Parse([]byte(text))
		if err != nil {
			return
		}
		c := NewCompiler(Scope{Types: types}, "s.yaml")
		before := c.Service("s", root, instances{})
		shown := c.JSON(root)
		wantEqual(t, json.Valid(shown), true)
		if len(c.Problems) > 0 {
			return
		}
		edited, err := document.YAML.Rewrite([]byte(text), parse(t, document.JSON, string(shown)))
		must(t, err)
		after := NewCompiler(Scope{Types: types}, "s.yaml").Service("s", parse(t, document.YAML, string(edited)), instances{})
		wantEqual(t, before.Same(after), true)
	})
}
