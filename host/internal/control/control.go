// Package control carries out the management operations, for modules and for a program that
// embeds the host, and holds each caller to its rights.
package control

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/sighost/sighost/host/internal/engine"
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
	Modules() []manage.Module
	RestartModule(ctx context.Context, name string) (manage.StateChange, error)
	// Metrics returns the figures of the modules and the taps.
	Metrics(ctx context.Context) []manage.Metric
}

// call is one request on its way.
type call struct {
	manage.Request
	engine  *engine.Engine
	runtime Runtime
	caller  access.Caller
	reply   manage.Reply
}

// handlers return the answer to encode.
var handlers = map[manage.Operation]func(*call, context.Context) (any, error){
	manage.GetSystem:     (*call).getSystem,
	manage.Shutdown:      (*call).shutdown,
	manage.Restart:       (*call).restart,
	manage.ListCapsules:  (*call).listCapsules,
	manage.ListModules:   (*call).listModules,
	manage.RestartModule: (*call).restartModule,
	manage.GetMetrics:    (*call).getMetrics,

	manage.ListServices:   (*call).listServices,
	manage.GetService:     (*call).getService,
	manage.GetInstance:    (*call).getInstance,
	manage.StartService:   changeState((*engine.Engine).Start),
	manage.StopService:    changeState((*engine.Engine).Stop),
	manage.RestartService: changeState((*engine.Engine).Restart),
	manage.Inject:         (*call).inject,

	manage.GetServiceConfig:    (*call).getServiceConfig,
	manage.PutService:          (*call).putService,
	manage.PatchService:        (*call).putService,
	manage.DeleteService:       (*call).deleteService,
	manage.ListConfigurations:  (*call).listConfigurations,
	manage.GetConfiguration:    (*call).getConfiguration,
	manage.PutConfiguration:    (*call).putConfiguration,
	manage.PatchConfiguration:  (*call).putConfiguration,
	manage.DeleteConfiguration: (*call).deleteConfiguration,
	manage.RenameConfiguration: (*call).renameConfiguration,
}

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
	if len(parameters) > 0 && parameters[0] == "service" {
		return c.caller.RequireService(c.Arguments[0])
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
