package moduletest_test

import (
	"testing"

	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

var t *testing.T // In a test, its own.

// The body of a test beside the main package of the module "shout", which has the capsule "upper".
func Example() {
	h := moduletest.Start(t, moduletest.Options{
		Modules: []string{moduletest.Build(t, ".")},
		Files: map[string]string{
			"configurations/loud.cfg": `{"type": "upper"}`,
			"services/main.cfg":       `{"auto_start": true, "execution": [{"name": "loud"}]}`,
		},
	})
	out := h.Watch("main/loud")

	h.Kill("shout")
	h.WaitForRecovery("shout")

	h.Inject("main/loud", value.String("back"))
	out.Expect(value.String("BACK"))
}
