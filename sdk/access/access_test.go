package access_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

func TestEachRoleIncludesThoseBeforeIt(t *testing.T) {
	ranks := map[access.Role]int{access.Public: 1, access.Read: 2, access.Operator: 3, access.Admin: 4, "": 0, "root": 0}
	for has, rank := range ranks {
		for needs, needed := range ranks {
			err := access.Caller{Role: has}.Require(needs)
			if allowed := needed > 0 && rank >= needed; (err == nil) != allowed || (err != nil && fault.From(err).Code != fault.Forbidden) {
				t.Errorf("%q asking for %q gave %v", has, needs, err)
			}
		}
	}
}

func TestPatternsLimitWhatACallerSees(t *testing.T) {
	ref := terminal.Ref{Service: "plant", Instance: "level", Terminal: terminal.Default}
	for text, want := range map[string][2]bool{
		"read;;":                     {true, true},
		"read;id;pump/*/*,*/level/*": {true, true},
		"read;id;plant/heater/*":     {true, false},
		"admin;id;pump/*/*":          {false, false},
		"public;;*/*/*":              {false, false},
	} {
		c, err := access.ParseCaller(text)
		if err != nil || c.String() != text {
			t.Fatalf("%s came back as %v, %v", text, c, err)
		}
		if got := [2]bool{c.RequireService(ref.Service) == nil, c.RequireTerminal(ref) == nil}; got != want {
			t.Errorf("%s sees the service and the terminal: %v", text, got)
		}
	}
}

func TestParseCallerRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", "admin", ";;", "root;;", "read;;;", "read;;plant", "read;id?name=a%0Ab;", "read;id?name=%;"} {
		if c, err := access.ParseCaller(text); err == nil || c.Require(access.Public) == nil {
			t.Errorf("%q gave %v, %v", text, c, err)
		}
	}
}

func TestAContextActsForItsCallerOrElseTheProgram(t *testing.T) {
	own, reader := access.CallerOf(t.Context()), access.CallerOf(access.WithCaller(t.Context(), access.Caller{Role: access.Read}))
	if own.Role != access.Admin || reader.Role != access.Read {
		t.Errorf("got %v and %v", own, reader)
	}
}

func TestAnOperatorCrossesAsAReaderWithALongerCredential(t *testing.T) {
	caller := access.Caller{Role: access.Operator, Credential: "id", Name: "Süd; night&day"}
	parts := strings.Split(caller.String(), ";")
	if len(parts) != 3 || parts[0] != "read" {
		t.Fatalf("it crosses as %s", caller)
	}
	crossed, err := access.ParseCaller(caller.String())
	crossed.Patterns = nil
	if err != nil || !reflect.DeepEqual(crossed, caller) {
		t.Errorf("it came back as %#v, %v", crossed, err)
	}
	lowered, err := access.ParseCaller("public;" + parts[1] + ";")
	if err != nil || lowered.Role != access.Public {
		t.Errorf("lowered by a module, it is %#v, %v", lowered, err)
	}
}
