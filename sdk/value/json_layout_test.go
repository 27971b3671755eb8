package value

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func readSignal(p *parser, text string) (Value, string) {
	p.begin([]byte(text), OmitNulls, true)
	v, err := p.document()
	return v.Clone(), fmt.Sprint(err)
}

// afterLearning reads text with a parser that has met the model often, checks the result against a new
// parser's, and reports whether a layout was used.
func afterLearning(t interface{ Fatalf(string, ...any) }, model string, texts ...string) (hits int) {
	p := new(parser)
	for range missesPerLayout {
		readSignal(p, model)
	}
	p.layouts.hits = 0
	for _, text := range texts {
		got, gotErr := readSignal(p, text)
		want, wantErr := readSignal(new(parser), text)
		if got != want || gotErr != wantErr {
			t.Fatalf("after %q, %q gave %v, %s; want %v, %s", model, text, got, gotErr, want, wantErr)
		}
	}
	return p.layouts.hits
}

// Each @ is a leaf.
var layoutForms = []string{
	`{"id":@,"t":@,"a":@}`, `{}`, `{"z":{"y":@,"x":[@,null,[],[@]]},"a key that is longer than two words":@}`,
	"{\r\n    \"température\" : @ ,\r\n    \"\\u0041\\n\" : [ @ , @ ]\r\n}", `{"":@,"b":{},"a":{"a":{"a":@}}}`,
}

// Each of these may keep a layout from being learnt, or from taking a null.
var oddForms = []string{`{"a":@,"a":@,"b":null,"c":,}`, `{"a":{},"a":@,"b":[,@,]}`, `{"l":[{"w":@},{"w":@}],"t":@}`}

var soundLeaves = rapid.OneOf(
	rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
	rapid.Map(rapid.Float64Range(-1e30, 1e30), func(f float64) string { return fmt.Sprint(f) }),
	rapid.StringMatching(`[-+]?[0-9]{1,22}(\.[0-9]{0,20})?`),
	rapid.StringMatching(`"([a-z0-9 :,}é]|\\n|\\"|\\u00e9){0,20}"`),
	rapid.StringMatching(`"[a-z]{120,140}"`),
	rapid.SampledFrom([]string{"true", "false", "True", "-0.0", "-0", " 7", "null", "nan", "1e999"}),
)

func fill(t *rapid.T, form string, leaves *rapid.Generator[string]) string {
	for strings.Contains(form, "@") {
		form = strings.Replace(form, "@", leaves.Draw(t, "leaf"), 1)
	}
	return form
}

func TestALayoutTakesAnyLeaves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		form := rapid.SampledFrom(layoutForms).Draw(t, "form")
		next := func() string { return fill(t, form, soundLeaves) }
		model := strings.ReplaceAll(form, "@", "1")
		if hits := afterLearning(t, model, next(), next(), "["+next()+","+next()+"]"); hits != 4 {
			t.Fatalf("the layout read %d of 4 maps", hits)
		}
	})
}

func TestALayoutChangesNoResult(t *testing.T) {
	anyLeaves := rapid.OneOf(soundLeaves, rapid.SampledFrom([]string{"null", "", " ", "1.#INF", "truest", "[1]", `{"a":1}`, `"open`, "1 2", "-"}))
	rapid.Check(t, func(t *rapid.T) {
		form := rapid.SampledFrom(slices.Concat(layoutForms, oddForms)).Draw(t, "form")
		text := fill(t, form, anyLeaves)
		cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
		deep := strings.Repeat("[", rapid.IntRange(MaxDepth-4, MaxDepth).Draw(t, "depth"))
		afterLearning(t, fill(t, form, anyLeaves), text, text[:cut], text+"x", deep+text+strings.Repeat("]", len(deep)))
	})
}

// A tab after each key keeps a field from counting as plain.
func TestPlainFieldsChangeNoResult(t *testing.T) {
	keys := rapid.StringMatching(`"([ab ]|é|\\n){0,17}"`)
	leaves := rapid.OneOf(soundLeaves, rapid.SampledFrom([]string{"", "-", "1.#INF", "1 2", "[1]"}))
	rapid.Check(t, func(t *rapid.T) {
		plain, spaced := "{", "{"
		for range rapid.IntRange(1, 8).Draw(t, "fields") {
			key := keys.Draw(t, "key")
			rest := leaves.Draw(t, "leaf") + rapid.SampledFrom([]string{",", ", ", " ,"}).Draw(t, "comma")
			plain += key + ": " + rest
			spaced += key + "\t:" + rest
		}
		end := rapid.SampledFrom([]string{"}", `"z":1}`, `"z":"`, `"z`, ""}).Draw(t, "end")
		got, gotErr := readSignal(new(parser), plain+end)
		want, wantErr := readSignal(new(parser), spaced+end)
		gotPlace, _, _ := strings.Cut(gotErr, ":")
		wantPlace, _, _ := strings.Cut(wantErr, ":")
		if got != want || gotPlace != wantPlace {
			t.Fatalf("%q gave %v, %s; want %v, %s", plain+end, got, gotErr, want, wantErr)
		}
	})
}

func TestLayoutsOfNoUseAreForgotten(t *testing.T) {
	p := new(parser)
	for i := range (maxLayouts + 2) * missesPerLayout {
		readSignal(p, fmt.Sprintf(`{"device %d":1}`, i))
	}
	if len(p.layouts.known) > 0 {
		t.Fatalf("%d layouts are still tried", len(p.layouts.known))
	}
	for range pauseMaps + missesPerLayout {
		readSignal(p, `{"a":1}`)
	}
	if p.layouts.hits == 0 {
		t.Error("no layout was learnt after the pause")
	}
}

func FuzzLayout(f *testing.F) {
	for _, form := range slices.Concat(layoutForms, oddForms) {
		f.Add(strings.ReplaceAll(form, "@", "1.5"), strings.ReplaceAll(form, "@", `"a\tb"`))
	}
	f.Add(`{"`+strings.Repeat("\x00", 40)+`":1}`, `{"`)
	f.Add(`{"a":{},"a":1}`, strings.Repeat("[", MaxDepth-1)+`{"a":{},"a":2}`+strings.Repeat("]", MaxDepth-1))
	f.Fuzz(func(t *testing.T, model, text string) { afterLearning(t, model, text, model) })
}
