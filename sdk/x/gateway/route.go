// Package gateway is what the module that owns the port shares with the modules behind it: the route
// table, two headers and the hand-over of upgraded sockets. Other modules need none of it.
package gateway

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sighost/sighost/sdk/access"
)

// The gateway sets these on every request that it passes on, whatever the client sent.
const (
	// RouteHeader holds the matched route's [Target.Index].
	RouteHeader = "Sig-Route"
	// CallerHeader holds an [access.Caller].
	CallerHeader = "Sig-Caller"
)

// FeatureOperator is the feature of a gateway that knows the role operator.
const FeatureOperator = "operator"

// CredentialOf returns the whole middle field of a [CallerHeader]. The gateway lists the valid tokens by it.
func CredentialOf(header string) string {
	_, rest, _ := strings.Cut(header, ";")
	credential, _, _ := strings.Cut(rest, ";")
	return credential
}

// Route is a path prefix that a module serves. Of all that match a request on whole segments, the
// longest wins; then the one with fewer *; then the one with a method.
type Route struct {
	// Method is empty for all. GET includes HEAD.
	Method string
	// Prefix starts with a slash, and ends with none. A * stands for any one segment.
	Prefix string
	// Exact says that nothing below the prefix matches.
	Exact bool
	Role  access.Role
	// Upgrade routes take WebSocket upgrades and no other requests.
	Upgrade bool
	// Streaming lifts the limit on the size of bodies.
	Streaming bool
}

const exactMark = "{$}"

var routePattern = regexp.MustCompile(`^(?:([A-Z]+) )?((?:/(?:\*|[\w~-][\w.~-]*))*)(/|/\{\$\})?$`)

// ParseRoute reads "[METHOD ]/PREFIX". An ending of /{$} makes the route exact.
func ParseRoute(pattern string, role access.Role) (Route, error) {
	parts := routePattern.FindStringSubmatch(pattern)
	if parts == nil || parts[2]+parts[3] == "" {
		return Route{}, fmt.Errorf(`the route %.200q is not "[METHOD ]/PREFIX", with segments that are names or *`, pattern)
	}
	if role == "" {
		role = access.Admin
	}
	if !role.Valid() {
		return Route{}, fmt.Errorf("the route %q needs the role %.64q; use public, read, operator or admin", pattern, role)
	}
	prefix := "/" + strings.TrimPrefix(parts[2], "/")
	return Route{Method: parts[1], Prefix: prefix, Exact: parts[3] == "/"+exactMark, Role: role}, nil
}

// String returns the pattern that [ParseRoute] reads.
func (r Route) String() string {
	pattern := r.Prefix
	if r.Exact {
		pattern = strings.TrimSuffix(pattern, "/") + "/" + exactMark
	}
	return strings.TrimPrefix(r.Method+" "+pattern, " ")
}

// Target is a route and where it leads now.
type Target struct {
	Route
	Module string
	// Index is the route's position among its module's.
	Index int
	// Socket is the unix socket that takes the route: HTTP/2 by prior knowledge, or [HandOver] for
	// an upgrade. It is empty while the module is down, and differs for each of its processes.
	Socket string
}

// Table is the routes of all modules.
type Table struct {
	// Running is false while the runtime starts, restarts or stops.
	Running bool
	Targets []Target
}
