// Package manage is the management API: its operations, their answers, and a typed client.
//
// The same [Client] works inside a module, in a program that embeds the host, and over HTTP.
// Refusals are [*fault.Error] values.
package manage

import (
	"context"
	"net/http"
	"strings"

	"github.com/sighost/sighost/sdk/access"
)

// Operation is one thing that the host can be asked.
type Operation struct {
	Name string
	// Method and Path are its HTTP route. The path's parameters are its arguments, in order.
	Method string
	Path   string
	Role   access.Role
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

// An injection within both limits is delivered all or none. A larger one goes in slices of this size.
const (
	InjectSliceSignals = 4096
	InjectSliceBytes   = 4 << 20
)

// The operations. The host and the HTTP server both hold callers to their roles.
var (
	GetSystem    = Operation{"getSystem", http.MethodGet, "/system", access.Read}
	Shutdown     = Operation{"shutdown", http.MethodPost, "/system/shutdown", access.Admin}
	Restart      = Operation{"restart", http.MethodPost, "/system/restart", access.Admin}
	ListCapsules = Operation{"listCapsules", http.MethodGet, "/capsules", access.Read}

	ListServices     = Operation{"listServices", http.MethodGet, "/services", access.Read}
	GetService       = Operation{"getService", http.MethodGet, "/services/{service}", access.Read}
	GetInstance      = Operation{"getInstance", http.MethodGet, "/services/{service}/instances/{instance}", access.Admin}
	GetServiceConfig = Operation{"getServiceConfig", http.MethodGet, "/services/{service}/config", access.Admin}
	StartService     = Operation{"startService", http.MethodPost, "/services/{service}/start", access.Admin}
	StopService      = Operation{"stopService", http.MethodPost, "/services/{service}/stop", access.Admin}
	RestartService   = Operation{"restartService", http.MethodPost, "/services/{service}/restart", access.Admin}
	PutService       = Operation{"putService", http.MethodPut, "/services/{service}", access.Admin}
	PatchService     = Operation{"patchService", http.MethodPatch, "/services/{service}", access.Admin}
	DeleteService    = Operation{"deleteService", http.MethodDelete, "/services/{service}", access.Admin}

	ListConfigurations  = Operation{"listConfigurations", http.MethodGet, "/configurations", access.Admin}
	GetConfiguration    = Operation{"getConfiguration", http.MethodGet, "/configurations/{configuration}", access.Admin}
	PutConfiguration    = Operation{"putConfiguration", http.MethodPut, "/configurations/{configuration}", access.Admin}
	PatchConfiguration  = Operation{"patchConfiguration", http.MethodPatch, "/configurations/{configuration}", access.Admin}
	DeleteConfiguration = Operation{"deleteConfiguration", http.MethodDelete, "/configurations/{configuration}", access.Admin}
	RenameConfiguration = Operation{"renameConfiguration", http.MethodPost, "/configurations/{configuration}/rename", access.Admin}

	ListModules   = Operation{"listModules", http.MethodGet, "/modules", access.Read}
	RestartModule = Operation{"restartModule", http.MethodPost, "/modules/{module}/restart", access.Admin}

	// Inject's body is packed signals; over HTTP it is JSON or JSON Lines.
	Inject = Operation{"inject", http.MethodPost, "/services/{service}/instances/{instance}/inputs/{input}", access.Admin}
	// GetMetrics answers with [Metrics]; over HTTP, with Prometheus text.
	GetMetrics = Operation{"getMetrics", http.MethodGet, "/metrics", access.Read}
)

// Operations lists them all.
var Operations = []Operation{
	GetSystem, Shutdown, Restart, ListCapsules,
	ListServices, GetService, GetInstance, GetServiceConfig, StartService, StopService, RestartService,
	PutService, PatchService, DeleteService,
	ListConfigurations, GetConfiguration, PutConfiguration, PatchConfiguration, DeleteConfiguration, RenameConfiguration,
	ListModules, RestartModule, Inject, GetMetrics,
}

// Request is one call of an operation.
type Request struct {
	Operation Operation
	Arguments []string
	Body      []byte
	// IfMatch is an If-Match header's value, or empty.
	IfMatch string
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
