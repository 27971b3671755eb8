package gateway

import (
	"testing"

	"github.com/sighost/sighost/sdk/access"
)

func TestParseRoute(t *testing.T) {
	for pattern, want := range map[string]Route{
		"/":              {Prefix: "/"},
		"/{$}":           {Prefix: "/", Exact: true},
		"GET /ui/":       {Method: "GET", Prefix: "/ui"},
		"PUT /a/*/b/{$}": {Method: "PUT", Prefix: "/a/*/b", Exact: true},
		"/openapi.json":  {Prefix: "/openapi.json"},
	} {
		want.Role = access.Admin
		if got, err := ParseRoute(pattern, ""); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", pattern, got, err)
		}
	}
	for _, pattern := range []string{"", "a", "GET ", "get /a", "//", "/a//b", "/..", "/a*", "/{name}", "/{$}/a", "/a b"} {
		if got, err := ParseRoute(pattern, access.Read); err == nil {
			t.Errorf("%q is read as %+v", pattern, got)
		}
	}
	if _, err := ParseRoute("/a", "root"); err == nil {
		t.Error("an unknown role is accepted")
	}
}

func FuzzParseRoute(f *testing.F) {
	f.Add("GET /a/*/{$}")
	f.Add("/")
	f.Fuzz(func(t *testing.T, pattern string) {
		if route, err := ParseRoute(pattern, access.Read); err == nil {
			if again, err := ParseRoute(route.String(), access.Read); again != route || err != nil {
				t.Errorf("%q is written as %q, which reads as %+v, %v", pattern, route, again, err)
			}
		}
	})
}
