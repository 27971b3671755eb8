package expr_test

import (
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/expr"
)

func TestAHabitFromAnotherLanguageGetsItsCure(t *testing.T) {
	for text, cure := range map[string]string{
		"temp > 5":            "input.temp",
		"input.flow-rate > 5": "['flow-rate']",
		"not input.ok":        "write !",
		"input.s in ['a']":    "list ~ item",
		"avg(input)":          "write mean",
	} {
		_, err := expr.Compile(text, expr.Options{})
		if err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%s: got %v, want the advice %q", text, err, cure)
		}
	}
}
