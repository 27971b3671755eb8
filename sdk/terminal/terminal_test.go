package terminal_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/terminal"
)

const name = `[A-Za-z0-9_-]{1,63}`

func TestValidName(t *testing.T) {
	rule := regexp.MustCompile("^" + name + "$")
	names := []string{"", strings.Repeat("a", 63), strings.Repeat("a", 64), "é", "a b"}
	for c := range 256 {
		names = append(names, string([]byte{byte(c)}))
	}
	for _, n := range names {
		if got := terminal.ValidName(n); got != rule.MatchString(n) {
			t.Errorf("%q gave %v", n, got)
		}
	}
}

func TestPatternsMatchWholeParts(t *testing.T) {
	patterns, err := terminal.ParsePatterns([]string{"plant/*/*", "pump/*/true"})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"plant/a": true, "pump/a/true": true, "pump/a": false, "plants/a": false, "Plant/a": false} {
		ref, _ := terminal.Parse(path)
		if patterns.Match(ref.With(terminal.In)) != want || patterns.Match(ref.With(terminal.Out)) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
	if !patterns.MatchService("pump") || patterns.MatchService("*") || terminal.Patterns(nil).MatchService("pump") {
		t.Error("MatchService is wrong")
	}
}

func TestDirValid(t *testing.T) {
	for dir, want := range map[terminal.Dir]bool{"": true, "in": true, "out": true, "IN": false} {
		if dir.Valid() != want {
			t.Errorf("%q: want %v", dir, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a/b", "a/b/c", "a", "a//c", "a/b/", "a/b/c/d", "../b/c", "*/b/*", "a*/b/c", "a/b/c\n"} {
		f.Add(seed)
	}
	path := regexp.MustCompile("^" + name + "(/" + name + "){1,2}$")
	pattern := regexp.MustCompile(`^(\*|` + name + `)(/(\*|` + name + ")){2}$")
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := terminal.Parse(text)
		if (err == nil) != path.MatchString(text) || (err == nil && ref.String() != text && ref.String() != text+"/"+terminal.Default) {
			t.Errorf("Parse gave %v, %v", ref, err)
		}
		patterns, err := terminal.ParsePatterns([]string{text})
		if (err == nil) != pattern.MatchString(text) || (err == nil && !slices.Equal(patterns.Strings(), []string{text})) {
			t.Errorf("ParsePatterns gave %v, %v", patterns, err)
		}
	})
}
