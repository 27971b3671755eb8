package control

import (
	"strings"
	"testing"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestWarnings(t *testing.T) {
	const stored = `{"capsules": {
		"sum": {"type": "accumulate", "from": "a", "key": "input.id", "initial": "0", "update": "state + 1"},
		"a": {"type": "relay"}, "b": {"type": "relay"},
		"both": {"type": "relay", "from": ["a", "b"]},
		"warm": {"type": "alarm", "from": "both", "key": "input.id", "raise": "input.t > 1"}}}`
	dir := moduletest.WriteProject(t, "", map[string]string{"services/cold.cfg": stored})
	p, err := project.Open(dir, project.Options{Types: capsules.Builtin()})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	before, err := p.Plan("cold")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ replace, want []string }{
		"a new limit":           {replace: []string{"> 1", "> 2"}},
		"renames":               {replace: []string{`"warm"`, `"hot"`, `"b"`, `"c"`}},
		"a key respelt":         {replace: []string{`"input.id"`, `"input.id\n"`}},
		"a rename and a change": {[]string{`"warm"`, `"hot"`, "> 1", "> 2"}, []string{"The alarm warm is removed, and what it has raised is forgotten. If hot is its new name"}},
		"new keys":              {[]string{"input.id", "input.name"}, []string{"The alarm warm begins afresh", "sum begins afresh"}},
		"no severity":           {[]string{`"raise"`, `"severity": "none", "raise"`}, []string{"warm is no longer on the alarm list"}},
		"one source cut off":    {[]string{`["a", "b"]`, `"a"`}, []string{"The alarm warm no longer gets the signals of b."}},
		"a loop":                {[]string{`["a", "b"]`, `["a", "b", "warm"]`}, []string{"The wire from warm to both closes a loop"}},
		"no state kept":         {[]string{`{"capsules"`, `{"keep_state": false, "capsules"`}, []string{"The service's state no longer"}},
	} {
		after, problems, err := p.CheckService(project.Edit{Name: "cold", Body: []byte(strings.NewReplacer(c.replace...).Replace(stored))})
		if after == nil {
			t.Fatalf("%s: %v, %v", name, problems, err)
		}
		got := warningsOf(before, after)
		if len(got) != len(c.want) {
			t.Fatalf("%s gave %v, want %q", name, got, c.want)
		}
		for i, want := range c.want {
			if !strings.HasPrefix(got[i].Message, want) {
				t.Errorf("%s gave %q, want %q", name, got[i].Message, want)
			}
		}
	}
}
