package manage

import (
	"context"
	"net/http"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// Changing a running host.
var (
	Apply = declare(Operation{
		Name: "apply", Method: http.MethodPost, Path: "/system/apply", Role: access.Admin,
		Summary: "Read the configuration, tokens, certificates and project again, and change only what differs",
		Query:   DryRun, Answer: reflect.TypeFor[Applied](),
	})
	StopModule = declare(Operation{
		Name: "stopModule", Method: http.MethodPost, Path: "/modules/{module}/stop", Role: access.Admin,
		Summary: "Stop a module",
		Answer:  reflect.TypeFor[StateChange](),
	})
	StartModule = declare(Operation{
		Name: "startModule", Method: http.MethodPost, Path: "/modules/{module}/start", Role: access.Admin,
		Summary: "Start a stopped module as it last ran",
		Answer:  reflect.TypeFor[StateChange](),
	})
)

// The further actions of a [Change] to a module.
const (
	ActionUpgraded     = "upgraded"
	ActionReconfigured = "reconfigured"
)

// Apply has the host read its configuration and project again, and change what differs. With dryRun
// it only lists the changes.
func (c Client) Apply(ctx context.Context, dryRun bool) (Applied, error) {
	return send[Applied](ctx, c, Request{Operation: Apply, Query: dryRunQuery(dryRun)})
}

// StopModule stops a module until it is started, or the runtime restarts.
func (c Client) StopModule(ctx context.Context, name string) (StateChange, error) {
	return ask[StateChange](ctx, c, StopModule, name)
}

// StartModule starts a stopped module, with the binary and the settings that it last had.
func (c Client) StartModule(ctx context.Context, name string) (StateChange, error) {
	return ask[StateChange](ctx, c, StartModule, name)
}
