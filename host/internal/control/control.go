// Package control carries out the management operations, for modules and for a program that
// embeds the host, and holds each caller to its rights.
package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/replay"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// Runtime is the host around the engine.
type Runtime interface {
	System() manage.System
	// Shutdown stops the host in the background.
	Shutdown()
	// Restart checks the project on disk, and then restarts the runtime in the background.
	Restart(ctx context.Context) error
	// Apply reads the configuration and the project again, and changes what differs.
	Apply(ctx context.Context, dryRun bool) ([]manage.Change, error)
	// Modules describes the modules, as far as the caller may know them.
	Modules(caller access.Caller) []manage.Module
	// ModuleProblems lists the ways in which they are not doing their job. It is cheap.
	ModuleProblems(caller access.Caller) []manage.HealthProblem
	StopModule(ctx context.Context, name string) (manage.StateChange, error)
	StartModule(ctx context.Context, name string) (manage.StateChange, error)
	RestartModule(ctx context.Context, name string) (manage.StateChange, error)
	// Metrics returns the metrics of the modules and the taps.
	Metrics(ctx context.Context) []manage.Metric
	Alarms() *alarms.List
	Replays() *replay.Jobs
}

// call is one request on its way.
type call struct {
	manage.Request
	engine  *engine.Engine
	runtime Runtime
	caller  access.Caller
	reply   manage.Reply
}

// handler carries out an operation for a caller who has been admitted. It returns the answer to encode.
type handler func(*call, context.Context) (any, error)

// handlers is filled by handle, before main begins.
var handlers = map[manage.Operation]handler{}

func handle(op manage.Operation, h handler) { handlers[op] = h }

// New returns the transport that ends in this host. Of a request's operation it trusts only the name.
func New(e *engine.Engine, r Runtime) manage.Transport {
	byName := map[string]manage.Operation{}
	for _, op := range manage.Operations {
		byName[op.Name] = op
	}
	return func(ctx context.Context, request manage.Request) (manage.Reply, error) {
		op, known := byName[request.Operation.Name]
		if !known {
			return manage.Reply{}, fault.New(fault.NotFound, "no operation %.64q", request.Operation.Name)
		}
		request.Operation = op
		c := &call{Request: request, engine: e, runtime: r, caller: access.CallerOf(ctx)}
		if err := c.admit(); err != nil {
			return manage.Reply{}, err
		}
		answer, err := handlers[op](c, ctx)
		if err != nil {
			return manage.Reply{}, c.caller.Conceal(err)
		}
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(answer)
		c.reply.JSON = encoded.Bytes()
		return c.reply, err
	}
}

func (c *call) admit() error {
	if err := c.caller.Require(c.Operation.Role); err != nil {
		return err
	}
	parameters := c.Operation.Parameters()
	if len(c.Arguments) != len(parameters) {
		return fault.New(fault.BadRequest, "%s takes %d arguments, not %d", c.Operation.Name, len(parameters), len(c.Arguments))
	}
	if err := c.checkQuery(); err != nil {
		return err
	}
	if len(parameters) > 0 && parameters[0] == "service" {
		return c.caller.RequireService(c.Arguments[0])
	}
	return nil
}

// checkQuery refuses what the operation does not take, or a misspelt dry_run would make a real change.
// A plain GET ignores its query, which clients use to get past caches.
func (c *call) checkQuery() error {
	op, taken := c.Operation, c.Operation.QueryParameters()
	if op.Method == http.MethodGet && len(taken) == 0 {
		return nil
	}
	var names []string
	for _, parameter := range taken {
		names = append(names, parameter.Name)
	}
	for name, values := range c.Query {
		at := slices.Index(names, name)
		switch {
		case at < 0:
			return fault.New(fault.BadRequest, "%s %s has no parameter %.64q; it takes %s", op.Method, op.Path, name, cmp.Or(strings.Join(names, ", "), "none"))
		case len(values) != 1:
			return fault.New(fault.BadRequest, "the parameter %s is given %d times", name, len(values))
		case taken[at].Flag && !slices.Contains([]string{"", "true", "false"}, values[0]):
			return fault.New(fault.BadRequest, "the parameter %s is %.64q; use true or false", name, values[0])
		}
	}
	return nil
}

// orEmpty makes a list that JSON shows as [], not null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
