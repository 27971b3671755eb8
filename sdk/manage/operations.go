package manage

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// The host.
var (
	GetSystem = declare(Operation{
		Name: "getSystem", Method: http.MethodGet, Path: "/system", Role: access.Read,
		Summary: "Describe the host",
		Answer:  reflect.TypeFor[System](),
	})
	Shutdown = declare(Operation{
		Name: "shutdown", Method: http.MethodPost, Path: "/system/shutdown", Role: access.Admin,
		Summary: "Stop the host",
		Answer:  reflect.TypeFor[Accepted](), Status: http.StatusAccepted,
	})
	Restart = declare(Operation{
		Name: "restart", Method: http.MethodPost, Path: "/system/restart", Role: access.Admin,
		Summary: "Restart the runtime with the project on disk",
		Answer:  reflect.TypeFor[Accepted](), Status: http.StatusAccepted,
	})
	ListCapsules = declare(Operation{
		Name: "listCapsules", Method: http.MethodGet, Path: "/capsules", Role: access.Read,
		Summary: "List the capsule types",
		Answer:  reflect.TypeFor[Capsules](),
	})
	ListModules = declare(Operation{
		Name: "listModules", Method: http.MethodGet, Path: "/modules", Role: access.Read,
		Summary: "List the modules with their health",
		Answer:  reflect.TypeFor[Modules](),
	})
	RestartModule = declare(Operation{
		Name: "restartModule", Method: http.MethodPost, Path: "/modules/{module}/restart", Role: access.Admin,
		Summary: "Start a module again from its binary on disk",
		Answer:  reflect.TypeFor[StateChange](),
	})
	GetMetrics = declare(Operation{
		Name: "getMetrics", Method: http.MethodGet, Path: "/metrics", Role: access.Read,
		Summary: "Get the metrics of the host and its modules, as Prometheus text",
		Answer:  reflect.TypeFor[Metrics](),
	})
)

// Running services.
var (
	ListServices = declare(Operation{
		Name: "listServices", Method: http.MethodGet, Path: "/services", Role: access.Read,
		Summary: "List the services",
		Answer:  reflect.TypeFor[Services](),
	})
	GetService = declare(Operation{
		Name: "getService", Method: http.MethodGet, Path: "/services/{service}", Role: access.Read,
		Summary: "Get a service's state and graph",
		Answer:  reflect.TypeFor[Service](),
	})
	GetInstance = declare(Operation{
		Name: "getInstance", Method: http.MethodGet, Path: "/services/{service}/instances/{instance}", Role: access.Admin,
		Summary: "Get an instance's properties",
		Answer:  reflect.TypeFor[Instance](),
	})
	StartService = declare(Operation{
		Name: "startService", Method: http.MethodPost, Path: "/services/{service}/start", Role: access.Admin,
		Summary: "Start a service",
		Answer:  reflect.TypeFor[StateChange](),
	})
	StopService = declare(Operation{
		Name: "stopService", Method: http.MethodPost, Path: "/services/{service}/stop", Role: access.Admin,
		Summary: "Stop a service",
		Answer:  reflect.TypeFor[StateChange](),
	})
	RestartService = declare(Operation{
		Name: "restartService", Method: http.MethodPost, Path: "/services/{service}/restart", Role: access.Admin,
		Summary: "Restart a service with its stored graph",
		Answer:  reflect.TypeFor[StateChange](),
	})
	Inject = declare(Operation{
		Name: "inject", Method: http.MethodPost, Path: "/services/{service}/instances/{instance}/inputs/{input}", Role: access.Admin,
		Summary: "Inject one JSON value, or JSON Lines, at an input",
		Body:    reflect.TypeFor[Signals](), Answer: reflect.TypeFor[Injected](), Status: http.StatusAccepted,
	})
)

// The project's documents.
var (
	GetServiceConfig = declare(Operation{
		Name: "getServiceConfig", Method: http.MethodGet, Path: "/services/{service}/config", Role: access.Admin,
		Summary: "Get a service's stored document",
		Answer:  reflect.TypeFor[ServiceDocument](),
	})
	PutService = declare(Operation{
		Name: "putService", Method: http.MethodPut, Path: "/services/{service}", Role: access.Admin,
		Summary: "Create or replace a service",
		Body:    reflect.TypeFor[ServiceFile](), Answer: reflect.TypeFor[ServiceDocument](), Conditional: true,
	})
	PatchService = declare(Operation{
		Name: "patchService", Method: http.MethodPatch, Path: "/services/{service}", Role: access.Admin,
		Summary: "Change a service with a JSON merge patch",
		Body:    reflect.TypeFor[MergePatch](), Answer: reflect.TypeFor[ServiceDocument](), Conditional: true,
	})
	DeleteService = declare(Operation{
		Name: "deleteService", Method: http.MethodDelete, Path: "/services/{service}", Role: access.Admin,
		Summary: "Stop and delete a service",
		Answer:  reflect.TypeFor[Deleted](), Conditional: true,
	})
	ListConfigurations = declare(Operation{
		Name: "listConfigurations", Method: http.MethodGet, Path: "/configurations", Role: access.Admin,
		Summary: "List the configurations",
		Answer:  reflect.TypeFor[Configurations](),
	})
	GetConfiguration = declare(Operation{
		Name: "getConfiguration", Method: http.MethodGet, Path: "/configurations/{configuration}", Role: access.Admin,
		Summary: "Get a configuration's stored document",
		Answer:  reflect.TypeFor[Configuration](),
	})
	PutConfiguration = declare(Operation{
		Name: "putConfiguration", Method: http.MethodPut, Path: "/configurations/{configuration}", Role: access.Admin,
		Summary: "Create or replace a configuration",
		Body:    reflect.TypeFor[ConfigurationFile](), Answer: reflect.TypeFor[Document](), Conditional: true,
	})
	PatchConfiguration = declare(Operation{
		Name: "patchConfiguration", Method: http.MethodPatch, Path: "/configurations/{configuration}", Role: access.Admin,
		Summary: "Change a configuration with a JSON merge patch",
		Body:    reflect.TypeFor[MergePatch](), Answer: reflect.TypeFor[Document](), Conditional: true,
	})
	DeleteConfiguration = declare(Operation{
		Name: "deleteConfiguration", Method: http.MethodDelete, Path: "/configurations/{configuration}", Role: access.Admin,
		Summary: "Delete a configuration that no service uses",
		Answer:  reflect.TypeFor[Deleted](), Conditional: true,
	})
	RenameConfiguration = declare(Operation{
		Name: "renameConfiguration", Method: http.MethodPost, Path: "/configurations/{configuration}/rename", Role: access.Admin,
		Summary: "Rename a configuration, also in the services that use it",
		Body:    reflect.TypeFor[Rename](), Answer: reflect.TypeFor[Document](), Conditional: true,
	})
)

// The bodies of requests.
type (
	// ServiceFile is a service's document, in either form.
	ServiceFile json.RawMessage
	// ConfigurationFile is a configuration's document.
	ConfigurationFile json.RawMessage
	// MergePatch is a JSON merge patch (RFC 7386).
	MergePatch json.RawMessage
	// Signals are packed signals; over HTTP they are JSON or JSON Lines.
	Signals []byte
	// Rename gives a configuration's new name.
	Rename struct {
		Name string `json:"name"`
	}
)

// An injection within both limits is delivered all or none. A larger one goes in slices of this size.
const (
	InjectSliceSignals = 4096
	InjectSliceBytes   = 4 << 20
)
