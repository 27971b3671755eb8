// Package access says who is calling and what they may do.
//
// The HTTP server identifies the caller, and the SDK puts it in each request's context. Pass that
// context on to taps and management operations, and the host holds them to the caller's rights.
package access

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// Role is what a route needs, or what a caller has.
type Role string

// The roles. Each includes those before it.
const (
	Public Role = "public"
	Read   Role = "read"
	// Operator may also acknowledge and shelve alarms.
	Operator Role = "operator"
	Admin    Role = "admin"
)

var ranks = []Role{Public, Read, Operator, Admin}

// Valid reports whether r is one of the roles.
func (r Role) Valid() bool { return slices.Contains(ranks, r) }

// Caller is who made a request. It never holds a token.
type Caller struct {
	Role Role
	// Credential stands for the token that was used; it is empty if there was none.
	Credential string
	// Name is that of the token, if it has one. It says who has acknowledged or changed something.
	Name string
	// Patterns, if there are any, are the only terminals that the caller may see.
	Patterns terminal.Patterns
}

// Require returns a forbidden error unless c has the role. An unknown role is never met.
func (c Caller) Require(role Role) error {
	if needed := slices.Index(ranks, role); needed < 0 || slices.Index(ranks, c.Role) < needed {
		return fault.New(fault.Forbidden, "this needs the role %s; the caller has %s", role, c.Role)
	}
	return nil
}

// RequireTerminal returns a forbidden error unless c may watch ref.
func (c Caller) RequireTerminal(ref terminal.Ref) error {
	if len(c.Patterns) > 0 && !c.Patterns.Match(ref) {
		return fault.New(fault.Forbidden, "the token does not cover the terminal %q", ref.String())
	}
	return c.Require(Read)
}

// RequireService returns a forbidden error unless c may see the service.
func (c Caller) RequireService(service string) error {
	if len(c.Patterns) > 0 && !c.Patterns.MatchService(service) {
		return fault.New(fault.Forbidden, "the token does not cover the service %q", service)
	}
	return c.Require(Read)
}

// Conceal takes the choices, which follow a semicolon, out of a not_found error, unless c may see everything.
func (c Caller) Conceal(err error) error {
	if len(c.Patterns) == 0 || !errors.Is(err, fault.NotFound) {
		return err
	}
	missing, _, _ := strings.Cut(err.Error(), "; ")
	return fault.New(fault.NotFound, "%s", missing)
}

// String returns "ROLE;CREDENTIAL;PATTERN,PATTERN", the form in which a caller crosses between processes.
//
// The module protocol allows only public, read and admin as ROLE, and has modules pass CREDENTIAL on
// unread. So an operator is written as read, and what such a module has no use for follows the
// credential as a query: "read;5c1f?name=Night+shift&role=operator;".
func (c Caller) String() string {
	role, credential, query := c.Role, c.Credential, url.Values{}
	if c.Role == Operator {
		role = Read
		query.Set("role", string(Operator))
	}
	if c.Name != "" {
		query.Set("name", c.Name)
	}
	if len(query) > 0 {
		credential += "?" + query.Encode()
	}
	return string(role) + ";" + credential + ";" + strings.Join(c.Patterns.Strings(), ",")
}

// ParseCaller is the reverse of [Caller.String].
func ParseCaller(text string) (Caller, error) {
	parts := strings.Split(text, ";")
	if len(parts) != 3 || !Role(parts[0]).Valid() {
		return Caller{}, fmt.Errorf("the caller %.200q is not ROLE;CREDENTIAL;PATTERNS", text)
	}
	patterns, err := terminal.ParsePatterns(strings.FieldsFunc(parts[2], func(r rune) bool { return r == ',' }))
	if err != nil {
		return Caller{}, err
	}
	credential, rawQuery, _ := strings.Cut(parts[1], "?")
	query, err := url.ParseQuery(rawQuery)
	if err == nil && query.Has("name") {
		err = CheckName(query.Get("name"))
	}
	if err != nil {
		return Caller{}, fmt.Errorf("the caller %.200q: %w", text, err)
	}
	c := Caller{Role: Role(parts[0]), Credential: credential, Name: query.Get("name"), Patterns: patterns}
	if c.Role == Read && query.Get("role") == string(Operator) {
		c.Role = Operator
	}
	return c, nil
}

type callerKey struct{}

// WithCaller returns a context that acts for c.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns whom ctx acts for. A context that came from no request acts for the
// program itself, which is an admin.
func CallerOf(ctx context.Context) Caller {
	if c, ok := ctx.Value(callerKey{}).(Caller); ok {
		return c
	}
	return Caller{Role: Admin}
}
