package plan

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
)

type object = map[string]any

func treeOf(t testing.TB, v any) *document.Node {
	text, err := json.Marshal(v)
	must(t, err)
	return parse(t, document.JSON, string(text))
}

// Convert knows no types, so this compares the two forms under real ones.
func TestAConvertedServiceHasTheSamePlan(t *testing.T) {
	names := []string{"a", "007", "true", "in"}
	text := rapid.StringOfN(rapid.RuneFrom([]rune("${}a1.: #\n'!")), 0, 6, -1)
	converted := 0
	rapid.Check(t, func(r *rapid.T) {
		configurations, compiled := map[string]*document.Node{}, instances{}
		var execution []object
		for _, name := range names {
			configurations[name] = treeOf(t, object{"type": "box", "attr_value": object{
				"text": text.Draw(r, "text"), "topic": text.Draw(r, "topic"), "type": text.Draw(r, "type"), "list": []string{text.Draw(r, "item")},
				"x":    rapid.SampledFrom([]any{1, 1e21, -0.5}).Draw(r, "x"),
				"when": rapid.SampledFrom([]string{"!input", "input == 'a: #${b}'", "true", "'a' == input"}).Draw(r, "when"),
			}})
			compiled[name] = NewCompiler(Scope{Types: types}, "").Configuration(name, configurations[name])
			receivers := object{}
			for _, output := range types["box"].Outputs {
				list := []object{}
				for _, receiver := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, 2, rapid.ID).Draw(r, "receivers") {
					list = append(list, object{"name": receiver, "input": rapid.SampledFrom(types["box"].Inputs).Draw(r, "input")})
				}
				receivers[output] = list
			}
			execution = append(execution, object{"name": name, "receivers": receivers})
		}
		service := treeOf(t, object{"auto_start": rapid.Bool().Draw(r, "auto"), "execution": execution})
		file, err := Convert("s", service, configurations)
		if err != nil && strings.Contains(err.Error(), "which one file cannot say") {
			return
		}
		if err != nil {
			r.Fatal(err)
		}
		converted++
		before := NewCompiler(Scope{Types: types}, "").Service("s", service, compiled)
		after, err := compileYAML(t, string(file))
		if err != nil || !before.normalized().Same(after.normalized()) {
			r.Fatalf("%v in:\n%s", err, file)
		}
	})
	if converted == 0 {
		t.Error("no service was converted")
	}
}

func TestConvertKeepsTheOrderOfReceiversOrRefuses(t *testing.T) {
	relay := parse(t, document.JSON, `{"type":"box"}`)
	configurations := map[string]*document.Node{"s": relay, "a": relay, "b": relay}
	service := func(outputs object) *document.Node {
		return treeOf(t, object{"auto_start": true, "execution": []object{{"name": "s", "receivers": outputs}, {"name": "a"}, {"name": "b"}}})
	}
	backwards, forwards := []object{{"name": "b"}, {"name": "a"}}, []object{{"name": "a"}, {"name": "b"}}
	file, err := Convert("s", service(object{capsule.Default: backwards}), configurations)
	must(t, err)
	wantEqual(t, string(file), "keep_state: false\ncapsules:\n  s:\n    type: box\n\n  b:\n    type: box\n    from: s\n\n  a:\n    type: box\n    from: s\n")

	_, err = Convert("s", service(object{capsule.Default: backwards, "error": forwards}), configurations)
	wantEqual(t, err != nil && strings.Contains(err.Error(), "list the receivers in one order"), true)
}
