package main

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

// route is a target, ready to be matched and reached.
type route struct {
	gateway.Target
	segments  []string
	transport *http.Transport // nil for an upgrade, and while the module is down
}

// healthRoute is the one route that the server answers itself.
var healthRoute = newRoute(gateway.Target{Route: gateway.Route{Method: http.MethodGet, Prefix: "/healthz", Exact: true, Role: access.Public}})

func newRoute(target gateway.Target) *route {
	return &route{Target: target, segments: strings.FieldsFunc(target.Prefix, func(r rune) bool { return r == '/' })}
}

// routeTable never changes once it is made.
type routeTable struct {
	running    bool
	routes     []*route                   // the most specific first
	transports map[string]*http.Transport // by socket
}

// newRouteTable takes over old's connections to the sockets that remain.
func newRouteTable(table gateway.Table, old *routeTable) *routeTable {
	t := &routeTable{running: table.Running, routes: []*route{healthRoute}, transports: map[string]*http.Transport{}}
	for _, target := range table.Targets {
		r := newRoute(target)
		if target.Socket != "" && !target.Upgrade {
			r.transport = cmp.Or(t.transports[target.Socket], old.transports[target.Socket])
			if r.transport == nil {
				r.transport = newTransport(target.Socket)
			}
			t.transports[target.Socket] = r.transport
		}
		t.routes = append(t.routes, r)
	}
	slices.SortStableFunc(t.routes, func(a, b *route) int {
		return cmp.Or(
			len(b.segments)-len(a.segments),
			strings.Count(a.Prefix, "*")-strings.Count(b.Prefix, "*"),
			trueFirst(a.Method != "", b.Method != ""),
			trueFirst(a.Exact, b.Exact),
			trueFirst(a.Method == http.MethodHead, b.Method == http.MethodHead))
	})
	return t
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// match returns the route for a request, or else the methods that its path takes. Where a prefix has
// a route for upgrades and one for requests, webSocket chooses.
func (t *routeTable) match(method, path string, webSocket bool) (best *route, allowed []string) {
	for _, r := range t.routes {
		switch {
		case !r.covers(path), best != nil && r.Prefix != best.Prefix:
		case !r.takes(method):
			allowed = append(allowed, r.Method)
			if r.Method == http.MethodGet {
				allowed = append(allowed, http.MethodHead)
			}
		case r.Upgrade == webSocket:
			return r, nil
		case best == nil:
			best = r
		}
	}
	if best != nil {
		return best, nil
	}
	slices.Sort(allowed)
	return nil, slices.Compact(allowed)
}

func (r *route) takes(method string) bool {
	return r.Method == "" || r.Method == method || (r.Method == http.MethodGet && method == http.MethodHead)
}

// covers takes a path that has passed checkPath. A slash at its end makes no difference.
func (r *route) covers(path string) bool {
	rest := path[1:]
	for _, want := range r.segments {
		var segment string
		segment, rest, _ = strings.Cut(rest, "/")
		if segment == "" || (segment != want && want != "*") {
			return false
		}
	}
	return rest == "" || !r.Exact
}

// checkPath refuses every path that a module, or a proxy in front, could split differently than we do.
func checkPath(u *url.URL) error {
	plain := strings.HasPrefix(u.Path, "/") && !strings.Contains(u.Path, "//") && !strings.Contains(u.Path, `\`) &&
		(u.RawPath == "" || strings.Count(u.RawPath, "/") == strings.Count(u.Path, "/"))
	for segment := range strings.SplitSeq(u.Path, "/") {
		plain = plain && segment != "." && segment != ".."
	}
	if !plain {
		return fault.New(fault.BadRequest, "a path starts with a slash, and has no empty segment, . or .., backslash or encoded slash")
	}
	return nil
}
