package expr_test

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func TestSpellingsShareACanonicalText(t *testing.T) {
	for want, spellings := range map[string][]string{
		"input.k":                       {"(input.k)", "input['k']", " input . k\n", "(input)[concat('', 'k')]"},
		`input["a-b"][0]`:               {"input['a-b'][1 - 1]"},
		"((input.a - input.b) - 1)":     {"input.a-input.b-1"},
		"(input.a - (input.b - 1))":     {"input.a-(input.b-1)"},
		"(- input)":                     {"-input"},
		`{"a": [input, 1.0], "b": "x"}`: {"{b: 'x', a: [input, 1e0,]}"},
		"concat(input.a, time())":       {"concat( input.a,time( ) )"},
	} {
		for _, text := range append(spellings, want) {
			if got := compile(t, text).Canonical(); got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestTimeIsTheSignalsOwnOrElseNow(t *testing.T) {
	env := &expr.Env{Now: func() time.Time { return time.UnixMilli(5000) }}
	age := compile(t, "now() - time()")
	if got, err := age.Value(env); got != value.Int(0) || err != nil {
		t.Errorf("without a time: %v, %v", got, err)
	}
	env.Time = func() time.Time { return time.UnixMilli(3000) }
	if got, err := age.Value(env); got != value.Int(2000) || err != nil {
		t.Errorf("with a time: %v, %v", got, err)
	}
}
