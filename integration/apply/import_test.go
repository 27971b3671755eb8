package apply_test

import (
	"testing"

	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestAnImportThatIsStartedByHandMissesNothingAfterACrash(t *testing.T) {
	t.Parallel()
	t.Run("it ran before", func(t *testing.T) { importAcrossACrash(t, true) })
	t.Run("it never ran", func(t *testing.T) { importAcrossACrash(t, false) })
}

func importAcrossACrash(t *testing.T, ranBefore bool) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", map[string]string{
		"services/site.yaml": "capsules:\n  in: {type: relay}\n",
		"services/main.yaml": `
auto_start: false
capsules:
  copy: {type: import, terminal: site/in}
  total: {type: accumulate, from: copy, initial: 0, update: state + input}
`,
	})
	h := startIn(t, dir)
	if ranBefore {
		sigctl(t, h, "start", "main")
	}
	h.Inject("site/in", value.Int(1))

	h = crash(t, h, dir)
	h.Inject("site/in", value.Int(10))
	sigctl(t, h, "start", "main")
	h.Inject("site/in", value.Int(100))
	var total string
	moduletest.Eventually(t, "the last signal to be imported", func() bool {
		total = string(stateOf(t, h, "total", "").State)
		return len(total) == len("100")
	})
	if total != "111" {
		t.Errorf("the total is %s", total)
	}
}
