package main

import (
	"cmp"
	"net/http"

	"github.com/sighost/sighost/sdk/manage"
)

// route is what HTTP adds to an operation. The handlers and /openapi.json both read it.
type route struct {
	summary string
	// answer is a value of the answer's type.
	answer any
	// status is that of a success, if it is not 200.
	status int
	// bodyTypes are the media types of the body, if there is one, and body is its schema.
	bodyTypes []string
	body      object
	// conditional says that If-Match is honoured.
	conditional bool
}

func (r route) success() int { return cmp.Or(r.status, http.StatusOK) }

var (
	whole = []string{jsonType}
	patch = []string{jsonType, patchType}
)

var routes = map[manage.Operation]route{
	manage.GetSystem:    {summary: "Describe the host", answer: manage.System{}},
	manage.Shutdown:     {summary: "Stop the host", answer: manage.Accepted{}, status: http.StatusAccepted},
	manage.Restart:      {summary: "Restart the runtime with the project on disk", answer: manage.Accepted{}, status: http.StatusAccepted},
	manage.ListCapsules: {summary: "List the capsule types", answer: manage.Capsules{}},

	manage.ListServices:     {summary: "List the services", answer: manage.Services{}},
	manage.GetService:       {summary: "Get a service's state and graph", answer: manage.Service{}},
	manage.GetInstance:      {summary: "Get an instance's properties", answer: manage.Instance{}},
	manage.GetServiceConfig: {summary: "Get a service's stored document", answer: manage.ServiceDocument{}},
	manage.StartService:     {summary: "Start a service", answer: manage.StateChange{}},
	manage.StopService:      {summary: "Stop a service", answer: manage.StateChange{}},
	manage.RestartService:   {summary: "Restart a service with its stored graph", answer: manage.StateChange{}},
	manage.PutService: {
		summary: "Create or replace a service", answer: manage.ServiceDocument{},
		bodyTypes: whole, body: serviceSchema, conditional: true,
	},
	manage.PatchService: {
		summary: "Change a service with a JSON merge patch", answer: manage.ServiceDocument{},
		bodyTypes: patch, body: patchSchema, conditional: true,
	},
	manage.DeleteService: {summary: "Stop and delete a service", answer: manage.Deleted{}, conditional: true},

	manage.ListConfigurations: {summary: "List the configurations", answer: manage.Configurations{}},
	manage.GetConfiguration:   {summary: "Get a configuration's stored document", answer: manage.Configuration{}},
	manage.PutConfiguration: {
		summary: "Create or replace a configuration", answer: manage.Document{},
		bodyTypes: whole, body: configurationSchema, conditional: true,
	},
	manage.PatchConfiguration: {
		summary: "Change a configuration with a JSON merge patch", answer: manage.Document{},
		bodyTypes: patch, body: patchSchema, conditional: true,
	},
	manage.DeleteConfiguration: {summary: "Delete a configuration that no service uses", answer: manage.Deleted{}, conditional: true},
	manage.RenameConfiguration: {
		summary: "Rename a configuration, also in the services that use it", answer: manage.Document{},
		bodyTypes: whole, body: renameSchema, conditional: true,
	},

	manage.ListModules:   {summary: "List the modules with their health", answer: manage.Modules{}},
	manage.RestartModule: {summary: "Start a module again from its binary on disk", answer: manage.StateChange{}},
	manage.Inject: {
		summary: "Inject one JSON value, or JSON Lines, at an input", answer: manage.Injected{}, status: http.StatusAccepted,
		bodyTypes: []string{jsonType, linesType, "application/jsonl"}, body: object{},
	},
	manage.GetMetrics: {summary: "Get the figures of the host and its modules, as Prometheus text"},
	getOpenAPI:        {summary: "Get this document", answer: object{}},
}
