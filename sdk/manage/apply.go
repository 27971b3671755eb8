package manage

import (
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/sighost/sighost/sdk/access"
)

// ApplyService changes one running service into what its files say.
var ApplyService = declare(Operation{
	Name: "applyService", Method: http.MethodPost, Path: "/services/{service}/apply", Role: access.Admin,
	Summary: "Change a running service into what its files say, without losing a signal",
	Query:   DryRun, Answer: reflect.TypeFor[Applied](),
})

// Applied answers an apply.
type Applied struct {
	// DryRun says that the changes were only listed.
	DryRun  bool     `json:"dry_run"`
	Changes []Change `json:"changes"`
}

// The actions of a [Change].
const (
	ActionAdded   = "added"
	ActionRemoved = "removed"
	ActionChanged = "changed"
	ActionRenamed = "renamed"
	ActionStarted = "started"
	// ActionFailed follows the changes of a service that then failed. Its detail says why.
	ActionFailed = "failed"
)

// Change is one thing that an apply does.
type Change struct {
	Action string `json:"action"`
	// Kind is what it is done to, such as a service, an instance, a link or a module.
	Kind string `json:"kind"`
	// Service is that of an instance or a link.
	Service string `json:"service,omitempty"`
	Name    string `json:"name"`
	Detail  string `json:"detail,omitempty"`
}

// String returns a line such as "changed instance cold/warm: raise".
func (c Change) String() string {
	var line strings.Builder
	line.WriteString(c.Action + " " + c.Kind + " ")
	if c.Service != "" {
		line.WriteString(c.Service + "/")
	}
	line.WriteString(c.Name)
	if c.Detail != "" {
		line.WriteString(": " + c.Detail)
	}
	return line.String()
}

// ApplyService changes a running service into what its files say. With dryRun it only lists the changes.
func (c Client) ApplyService(ctx context.Context, name string, dryRun bool) (Applied, error) {
	return send[Applied](ctx, c, Request{Operation: ApplyService, Arguments: []string{name}, Query: dryRunQuery(dryRun)})
}
