// Package manage is the management API: its operations, their answers, and a typed client.
//
// The same [Client] works inside a module, in a program that embeds the host, and over HTTP.
// Refusals are [*fault.Error] values.
package manage

import (
	"context"
	"net/url"
	"reflect"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
)

// Operation declares one thing that the host can be asked. Its route, the check of its role and its
// entry in /openapi.json all come from this.
type Operation struct {
	Name string
	// Method and Path are its HTTP route. The path's parameters are its arguments, in order.
	Method string
	Path   string
	// Role is checked by both the host and the HTTP server.
	Role    access.Role
	Summary string
	// Query is the query parameter that it takes, if any.
	Query QueryParameter
	// Queries are those of an operation that takes several. The pointer keeps operations comparable.
	Queries *[]QueryParameter
	// ChangesNothing marks an operation that only answers, though its method is not GET. The host logs all others.
	ChangesNothing bool
	// Conditional says that it honours If-Match and If-None-Match.
	Conditional bool
	// Body is the type that the request's JSON has, or nil if there is no body.
	Body reflect.Type
	// Answer is the type that the answer's JSON has.
	Answer reflect.Type
	// Status is the HTTP status of a success, if that is not 200.
	Status int
}

// QueryParameter is an optional argument of an operation.
type QueryParameter struct {
	Name        string
	Description string
	// Flag says that its value is true or false. A flag without a value is true.
	Flag bool
}

// The query parameters.
var (
	DryRun = QueryParameter{Name: "dry_run", Description: "List what would change, and change nothing", Flag: true}
	Key    = QueryParameter{Name: "key", Description: "Only this key"}
)

// Operations lists all operations.
var Operations []Operation

// declare adds an operation to [Operations].
func declare(op Operation) Operation {
	Operations = append(Operations, op)
	return op
}

// Parameters names the operation's arguments, in order.
func (op Operation) Parameters() []string {
	var names []string
	for segment := range strings.SplitSeq(op.Path, "/") {
		if name, ok := strings.CutPrefix(segment, "{"); ok {
			names = append(names, strings.TrimSuffix(name, "}"))
		}
	}
	return names
}

// QueryParameters returns all that the operation takes.
func (op Operation) QueryParameters() []QueryParameter {
	switch {
	case op.Queries != nil:
		return *op.Queries
	case op.Query.Name != "":
		return []QueryParameter{op.Query}
	default:
		return nil
	}
}

// Request is one call of an operation.
type Request struct {
	Operation Operation
	Arguments []string
	Query     url.Values
	Body      []byte
	// IfMatch and IfNoneMatch are the values of those HTTP headers, or empty.
	IfMatch     string
	IfNoneMatch string
	// MoreFollows has an injection answered once the service has taken it, and not only once it is committed.
	// A host in the same process then keeps Body, which must not be written to again. With the reply's
	// ETag as their IfMatch, further pieces are refused if a failure of the service has lost earlier ones.
	MoreFollows bool
}

// Pipeline carries calls that are sent without waiting for their replies, such as the pieces of a long
// injection. The host carries them out in order, and none after the first that fails. One goroutine
// may send while another receives.
type Pipeline interface {
	// Send blocks while the host is behind, and keeps none of the request's memory. After an error,
	// no reply comes for it.
	Send(Request) error
	// Receive waits for the next reply.
	Receive() (Reply, error)
}

// Flag reports whether the request sets a flag of its query, such as [DryRun].
func (r Request) Flag(flag QueryParameter) bool {
	return r.Query.Has(flag.Name) && r.Query.Get(flag.Name) != "false"
}

// ParseQuery reads a URL's query. It refuses one that it cannot read whole.
func ParseQuery(text string) (url.Values, error) {
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, fault.New(fault.BadRequest, "the query: %.200s", err)
	}
	return query, nil
}

// Reply is an operation's answer.
type Reply struct {
	JSON []byte
	// ETag is set, with its quotes, where the answer holds a stored document.
	ETag    string
	Created bool
}

// Transport carries a request to the host, for the caller that ctx holds.
type Transport func(ctx context.Context, r Request) (Reply, error)
