package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t interface{ Fatalf(string, ...any) }, format Format, text string) *Node {
	root, err := format.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return root
}

var readings = map[string]string{
	"a: no\nb: on\nc: 2026-10-15\nd: 1_000\ne: 12:30":          `{"a":"no","b":"on","c":"2026-10-15","d":"1_000","e":"12:30"}`,
	"a: [010, 0o10, 0x1F, +5, .5, 5., 1e3, -0.50, ., +, .inf]": `{"a":[10,8,31,5,0.5,5.0,1e3,-0.50,".","+",".inf"]}`,
	"a: True\nb: ~\nc:\nd: '5'\ne: !!str 5":                    `{"a":true,"b":null,"c":null,"d":"5","e":"5"}`,
	"%YAML 1.2\n---\na: 1\n...\n":                              `{"a":1}`,
	"a: 1\n---\n# nothing more\n":                              `{"a":1}`,
	"a: 1\rb: 2\r":                                             `{"a":1,"b":2}`,
	"a: >-\r\n  x &&\r\n  !y\r\nb: |\r\n  z\r\n":               `{"a":"x && !y","b":"z\n"}`,
	"a: &x {b: 1, c: 2}\nd:\n  <<: *x\n  c: 3\ne: *x":          `{"a":{"b":1,"c":2},"d":{"c":3,"b":1},"e":{"b":1,"c":2}}`,
	"a: x != y && !z\nb: a/#\nc:\t1":                           `{"a":"x != y && !z","b":"a/#","c":1}`,
	"# nothing":                                                `null`,
}

func TestYAMLHasTheTypesOfVersion12(t *testing.T) {
	for text, want := range readings {
		if got := string(mustParse(t, YAML, text).JSON()); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

var traps = map[string]string{
	"c:\n  f:\n    when: !input.open":     "f.yaml:3: c.f.when: YAML takes a value that starts with ! for a tag; put",
	"c:\n  when: ! input.open":            "f.yaml:2: c.when: YAML takes a value that starts with !",
	"c:\n  when: !!input.open":            "f.yaml:2: c.when: YAML takes a value that starts with !",
	"c:\n  when: !(a || b) && c":          "f.yaml:2: c.when: YAML takes a value that starts with !",
	"c:\n  when: !input['a b']":           "f.yaml:2: c.when: YAML takes a value that starts with !",
	"c: {when: !input.open, b: 1}":        "f.yaml:1: c.when: YAML takes a value that starts with !",
	"c:\n  subject: *.temp":               "f.yaml:2: c.subject: YAML takes a value that starts with * for an alias",
	"c:\n  subject: *x":                   "f.yaml:2: c.subject: YAML takes a value that starts with *",
	"c:\n  subject: >\n  b: 1":            "f.yaml:2: c.subject: YAML takes a lone > or |",
	"c:\n  when: > 5":                     "f.yaml:2: c.when: YAML takes a value that starts with >",
	"c:\r\n  e: concat('a: ', input)\r\n": `f.yaml:2: c.e: YAML takes ": " in a value`,
	"c:\n  e: 'a' == input\n  b: 1":       "f.yaml:2: c.e: YAML ends a value that starts with a quote",
	"c: {topic: a/${input.key}, b: 1}":    "f.yaml:1: c: inside YAML's [ ] and { }",
	"c:\n\te: 1":                          "f.yaml:2: is indented with a tab",
	"c:\n  d: 1\n\te: 1":                  "f.yaml:3: is indented with a tab",
	"c:\n\u00a0 e: 1":                     "f.yaml:2: has U+00A0 where YAML needs a plain space",
	"c:\n  e:\u00a01":                     "f.yaml:2: has U+00A0 where",
	"```yaml\nc: 1\n```":                  "f.yaml:1: this is Markdown's fence",
	"c: 1\nd: \x00":                       "f.yaml:2: holds the invisible character U+0000",
	"c:\n  e: 1\n  f: 2\n  e: 3":          "f.yaml:4: c.e: the key is given twice, first on line 2",
	"c:\n    e: 1\n  f: 2":                "f.yaml:3: not valid YAML: did not find expected key; check the indentation",
	`c: "\d+"`:                            "f.yaml:1: not valid YAML: found unknown escape character; in double quotes",
	"a: 1\n---\nb: 2":                     "f.yaml:2: a second YAML document",
	"a: &a [*a]":                          "f.yaml:1: a[0]: the alias *a stands inside its own anchor",
	"a: 1\nb: caf\xe9":                    "f.yaml:2: line 2, column 7: the text is not UTF-8",
	"a: " + nested("[", "]"):              "f.yaml:1: nested more than 32",
	"a: " + strings.Repeat("[", 20_000):   "f.yaml:1: nested more than 32",
	aliasBomb():                           "the file's aliases expand to more than",
	"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 300) + "]": "the file's aliases expand to more than",
}

func nested(open, end string) string { return strings.Repeat(open, 40) + strings.Repeat(end, 40) }

// aliasBomb would expand to 9^20 values.
func aliasBomb() string {
	text := "a0: &a0 [x]\n"
	for i := range 20 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return text
}

func TestATrapIsNamedWithItsCure(t *testing.T) {
	for text, want := range traps {
		_, err := YAML.Parse([]byte(text))
		if err == nil {
			t.Errorf("%.80q is accepted", text)
			continue
		}
		r := Report{File: "f.yaml"}
		r.Add(err)
		if got := Refusal(&r).Error(); !strings.Contains(got, want) {
			t.Errorf("%.80q\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestNodesKnowTheirLines(t *testing.T) {
	for format, text := range map[Format]string{JSON: "{\n\"a\":\n{\"b\": [\n1,\n2]}}", YAML: "\na:\n  b:\n  - 1\n  - 2"} {
		a := mustParse(t, format, text).Get("a")
		last := a.Get("b").Children[1]
		if got := fmt.Sprint(a.Line, a.Get("b").Line, last.Line, last.Field()); got != "2 3 5a.b[1]" {
			t.Errorf("%q: %s", text, got)
		}
	}
}

// FuzzYAML holds that what is accepted can be written out and read back, and that no edit of it gives
// anything but what was asked for.
func FuzzYAML(f *testing.F) {
	for text := range readings {
		f.Add(text, "a: [1]")
	}
	for text := range traps {
		f.Add(text[:min(len(text), 500)], "c: {}")
	}
	for _, edit := range edits {
		f.Add(edit.before, edit.after)
	}
	f.Fuzz(func(t *testing.T, text, other string) {
		root, err := YAML.Parse([]byte(text))
		if err != nil || root.Kind != Object || len(text) > 900 { // YAML limits a key to 1,024 characters.
			return
		}
		wantSame(t, mustParse(t, YAML, string(YAML.Write(root))), root)
		wanted, err := YAML.Parse([]byte(other))
		if err != nil || wanted.Kind != Object {
			return
		}
		edited, err := YAML.Rewrite([]byte(text), wanted)
		if err == nil && !mustParse(t, YAML, string(edited)).satisfies(wanted) {
			t.Fatalf("got:\n%s", edited)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a\"\\": [1e3, -0.5, true, null, {}, "\u00e9\ud800"], ` + "\r\n" + `"": {"b": false}}`)
	f.Fuzz(func(t *testing.T, text string) {
		root, err := JSON.Parse([]byte(text))
		if err != nil {
			return
		}
		decode := func(text []byte) (v any) {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			if err := decoder.Decode(&v); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			return v
		}
		if got, want := decode(root.JSON()), decode([]byte(text)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
