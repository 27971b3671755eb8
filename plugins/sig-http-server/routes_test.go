package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/x/gateway"
)

func TestMatch(t *testing.T) {
	var table gateway.Table
	for _, pattern := range []string{
		"/{$}", "/a", "GET /a", "/a/*", "/a/b", "GET /a/b/{$}", "POST /a/*/c", "GET /only/{$}", "PUT /only/{$}", "/both", "ws /both", "ws /a/ws",
	} {
		plain, upgrade := strings.CutPrefix(pattern, "ws ")
		added := target(plain, "", "")
		added.Upgrade, added.Module = upgrade, pattern
		table.Targets = append(table.Targets, added)
	}
	routes := newRouteTable(table, new(routeTable))
	for request, want := range map[string]string{
		"GET /": "/{$}", "GET /ab": "", "GET /A": "", "GET /a": "GET /a", "HEAD /a/": "GET /a", "PUT /a": "/a",
		"GET /a/x/y": "/a/*", "GET /a/b": "GET /a/b/{$}", "GET /a/b/": "GET /a/b/{$}", "GET /a/b/c": "/a/b",
		"POST /a/b/c/d": "POST /a/*/c", "POST /only": "GET,HEAD,PUT", "GET /only/x": "",
		"GET /both": "/both", "GET /both ws": "ws /both", "GET /a/ws": "ws /a/ws", "GET /a ws": "GET /a",
	} {
		words := strings.Fields(request)
		to, allowed := routes.match(words[0], words[1], len(words) == 3)
		got := strings.Join(allowed, ",")
		if to != nil {
			got = to.Module
		}
		if got != want {
			t.Errorf("%s matched %q, want %q", request, got, want)
		}
	}
}

func TestCheckPath(t *testing.T) {
	for uri, ok := range map[string]bool{
		"/": true, "/a/": true, "/a.b/..c": true, "/%61": true, "/a?x=/../": true,
		"*": false, "//a": false, "/a//": false, "/a/.": false, "/a/../b": false, "/a/%2e%2E/b": false, "/a%2Fb": false, "/a%5cb": false,
	} {
		if err := checkPath(must(url.ParseRequestURI(uri))); (err == nil) != ok {
			t.Errorf("%s: %v", uri, err)
		}
	}
}
