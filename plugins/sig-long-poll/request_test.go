package main

import (
	"net/url"
	"reflect"
	"strings"
	"testing"
)

// FuzzRequest checks that the Location made from any request asks for the same topic.
func FuzzRequest(f *testing.F) {
	f.Add("/signals/a/b/c", "LongPollingIdx=Next")
	f.Add("/signals/a/b", "x=a+b%2B&LongPollingIdx=12&dir=in&&flag&=%0d%0a")
	f.Fuzz(func(t *testing.T, path, query string) {
		q, err := parseRequest(routePrefix+strings.TrimPrefix(path, routePrefix), query)
		if err != nil {
			return
		}
		location := q.location(7)
		target, err := (&url.URL{Path: q.path}).Parse(location)
		if err != nil || strings.ContainsAny(location, "+ #") || !strings.HasSuffix(location, "LongPollingIdx=7") {
			t.Fatalf("Location: %q, %v", location, err)
		}
		q.word, q.index, q.query.Indices = "", 7, []string{"7"}
		again, err := parseRequest(target.Path, target.RawQuery)
		if !reflect.DeepEqual(again, q) || err != nil {
			t.Fatalf("%q reads as %+v, %v; want %+v", location, again, err, q)
		}
	})
}
