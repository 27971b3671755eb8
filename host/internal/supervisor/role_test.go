package supervisor

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
)

func drawRef(t *rapid.T, parts ...string) terminal.Ref {
	part := rapid.SampledFrom(parts)
	return terminal.Ref{Service: part.Draw(t, "service"), Instance: part.Draw(t, "instance"), Terminal: part.Draw(t, "terminal")}
}

func drawCaller(t *rapid.T, roles ...access.Role) access.Caller {
	caller := access.Caller{Role: rapid.SampledFrom(roles).Draw(t, "role")}
	if caller.Role == access.Read || caller.Role == access.Operator {
		for range rapid.IntRange(0, 3).Draw(t, "patterns") {
			caller.Patterns = append(caller.Patterns, drawRef(t, "a", "b", "*"))
		}
	}
	return caller
}

func TestALimitedCallerMayDoExactlyWhatBothMay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		caller, role := drawCaller(t, access.Public, access.Read, access.Operator, access.Admin), drawCaller(t, access.Read, access.Operator, access.Admin)
		limited, ref := limit(caller, role), drawRef(t, "a", "b", "c")
		for what, may := range map[string]func(access.Caller) bool{
			"watch":       func(c access.Caller) bool { return c.RequireTerminal(ref) == nil },
			"acknowledge": func(c access.Caller) bool { return c.Require(access.Operator) == nil && c.RequireTerminal(ref) == nil },
			"edit":        func(c access.Caller) bool { return c.Require(access.Admin) == nil },
		} {
			if may(limited) != (may(caller) && may(role)) {
				t.Fatalf("%s: %v through %v became %v", what, caller, role, limited)
			}
		}
	})
}

func FuzzParseRole(f *testing.F) {
	for _, seed := range []string{"", "admin", "read a/*/* b/c/d", "read,a/*/*", "admin a/*/*", "read a;b/*/*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		role, err := ParseRole(text)
		if err != nil {
			return
		}
		again, err := ParseRole(formatRole(role))
		if err != nil || again.String() != role.String() {
			t.Errorf("%v came back as %v, %v", role, again, err)
		}
		if _, err := access.ParseCaller(role.String()); err != nil || role.Role == access.Admin && len(role.Patterns) > 0 {
			t.Errorf("%q gave %v, %v", text, role, err)
		}
	})
}
