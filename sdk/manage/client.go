package manage

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Client calls the operations. Where a method takes ifMatch, an ETag makes the edit conditional
// and "" does not.
type Client struct {
	Call Transport
}

func send[Answer any](ctx context.Context, c Client, r Request) (Answer, error) {
	var answer Answer
	reply, err := c.Call(ctx, r)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(reply.JSON, &answer); err != nil {
		return answer, fmt.Errorf("the answer to %s: %w", r.Operation.Name, err)
	}
	if document, ok := any(&answer).(interface{ setETag(string) }); ok {
		document.setETag(reply.ETag)
	}
	return answer, nil
}

func ask[Answer any](ctx context.Context, c Client, op Operation, arguments ...string) (Answer, error) {
	return send[Answer](ctx, c, Request{Operation: op, Arguments: arguments})
}

func edit[Answer any](ctx context.Context, c Client, op Operation, name string, body []byte, ifMatch string) (Answer, error) {
	return send[Answer](ctx, c, Request{Operation: op, Arguments: []string{name}, Body: body, IfMatch: ifMatch})
}

// dryRunQuery is the query of an operation that takes [DryRun].
func dryRunQuery(dryRun bool) url.Values {
	return url.Values{DryRun.Name: {strconv.FormatBool(dryRun)}}
}

// System describes the host.
func (c Client) System(ctx context.Context) (System, error) { return ask[System](ctx, c, GetSystem) }

// Shutdown asks the host to stop, and does not wait for it.
func (c Client) Shutdown(ctx context.Context) error {
	_, err := ask[Accepted](ctx, c, Shutdown)
	return err
}

// Restart checks the project on disk and asks the runtime to restart with it, and does not wait for that.
func (c Client) Restart(ctx context.Context) error {
	_, err := ask[Accepted](ctx, c, Restart)
	return err
}

// Capsules lists the capsule types.
func (c Client) Capsules(ctx context.Context) ([]capsule.Type, error) {
	list, err := ask[Capsules](ctx, c, ListCapsules)
	return list.Capsules, err
}

// Services lists the services.
func (c Client) Services(ctx context.Context) ([]ServiceSummary, error) {
	list, err := ask[Services](ctx, c, ListServices)
	return list.Services, err
}

// Service returns a service with its graph.
func (c Client) Service(ctx context.Context, name string) (Service, error) {
	return ask[Service](ctx, c, GetService, name)
}

// Instance returns an instance with its properties.
func (c Client) Instance(ctx context.Context, service, name string) (Instance, error) {
	return ask[Instance](ctx, c, GetInstance, service, name)
}

// StartService starts a service that is not running.
func (c Client) StartService(ctx context.Context, name string) (StateChange, error) {
	return ask[StateChange](ctx, c, StartService, name)
}

// StopService stops a service, if it runs.
func (c Client) StopService(ctx context.Context, name string) (StateChange, error) {
	return ask[StateChange](ctx, c, StopService, name)
}

// RestartService stops a service and starts it with its stored graph.
func (c Client) RestartService(ctx context.Context, name string) (StateChange, error) {
	return ask[StateChange](ctx, c, RestartService, name)
}

// ServiceConfig returns a service's stored file.
func (c Client) ServiceConfig(ctx context.Context, name string) (ServiceDocument, error) {
	return ask[ServiceDocument](ctx, c, GetServiceConfig, name)
}

// PutService creates or replaces a service's file.
func (c Client) PutService(ctx context.Context, name string, document []byte, ifMatch string) (ServiceDocument, error) {
	return edit[ServiceDocument](ctx, c, PutService, name, document, ifMatch)
}

// PatchService applies a JSON merge patch to a service's file.
func (c Client) PatchService(ctx context.Context, name string, patch []byte, ifMatch string) (ServiceDocument, error) {
	return edit[ServiceDocument](ctx, c, PatchService, name, patch, ifMatch)
}

// DeleteService stops a service and deletes its file.
func (c Client) DeleteService(ctx context.Context, name, ifMatch string) error {
	_, err := edit[Deleted](ctx, c, DeleteService, name, nil, ifMatch)
	return err
}

// Configurations lists the configurations.
func (c Client) Configurations(ctx context.Context) ([]ConfigurationSummary, error) {
	list, err := ask[Configurations](ctx, c, ListConfigurations)
	return list.Configurations, err
}

// Configuration returns a configuration's stored file.
func (c Client) Configuration(ctx context.Context, name string) (Configuration, error) {
	return ask[Configuration](ctx, c, GetConfiguration, name)
}

// PutConfiguration creates or replaces a configuration's file.
func (c Client) PutConfiguration(ctx context.Context, name string, document []byte, ifMatch string) (Document, error) {
	return edit[Document](ctx, c, PutConfiguration, name, document, ifMatch)
}

// PatchConfiguration applies a JSON merge patch to a configuration's file.
func (c Client) PatchConfiguration(ctx context.Context, name string, patch []byte, ifMatch string) (Document, error) {
	return edit[Document](ctx, c, PatchConfiguration, name, patch, ifMatch)
}

// DeleteConfiguration deletes a configuration that no service uses.
func (c Client) DeleteConfiguration(ctx context.Context, name, ifMatch string) error {
	_, err := edit[Deleted](ctx, c, DeleteConfiguration, name, nil, ifMatch)
	return err
}

// RenameConfiguration renames a configuration, also in the services that use it.
func (c Client) RenameConfiguration(ctx context.Context, name, newName, ifMatch string) (Document, error) {
	body := value.Map(map[string]value.Value{"name": value.String(newName)}).AppendJSON(nil)
	return edit[Document](ctx, c, RenameConfiguration, name, body, ifMatch)
}

// Modules lists the modules with their health.
func (c Client) Modules(ctx context.Context) ([]Module, error) {
	list, err := ask[Modules](ctx, c, ListModules)
	return list.Modules, err
}

// RestartModule starts a module again from its binary on disk.
func (c Client) RestartModule(ctx context.Context, name string) (StateChange, error) {
	return ask[StateChange](ctx, c, RestartModule, name)
}

// Inject delivers values at an input, and waits for room. Up to [InjectSliceSignals] go all or none;
// if more are cut short, the error says how many were accepted. Inside a module, one call takes at
// most [value.MaxWireSize] bytes.
func (c Client) Inject(ctx context.Context, input terminal.Ref, values value.Batch) error {
	arguments := []string{input.Service, input.Instance, input.Terminal}
	_, err := c.Call(ctx, Request{Operation: Inject, Arguments: arguments, Body: values.Packed()})
	return err
}

// Metrics returns the metrics of the host and its modules. Over HTTP, read /metrics instead.
func (c Client) Metrics(ctx context.Context) ([]Metric, error) {
	list, err := ask[Metrics](ctx, c, GetMetrics)
	return list.Metrics, err
}
