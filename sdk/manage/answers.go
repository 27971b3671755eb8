package manage

import (
	"encoding/json"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// State is that of a service or a module.
type State string

// A service is running, stopped or failed. A module is running while it is healthy, restarting
// while the host brings it back, and stopped on request or while the runtime is.
const (
	Running    State = "running"
	Stopped    State = "stopped"
	Failed     State = "failed"
	Restarting State = "restarting"
)

// System describes the host.
type System struct {
	Version       string `json:"version"`
	UptimeSeconds int64  `json:"uptime_seconds"`
	// Modules are in the order of registration.
	Modules []string `json:"modules"`
	// State says whether state is kept.
	State StateFolder `json:"state"`
	// Cluster is nil on a single host.
	Cluster *Cluster `json:"cluster,omitempty"`
}

// Accepted answers a request that the host carries out afterwards.
type Accepted struct {
	Status string `json:"status"`
}

// Capsules lists the capsule types.
type Capsules struct {
	Capsules []capsule.Type `json:"capsules"`
}

// Services lists the services.
type Services struct {
	Services []ServiceSummary `json:"services"`
}

// ServiceSummary is a service in a list.
type ServiceSummary struct {
	Name      string `json:"name"`
	State     State  `json:"state"`
	Dirty     bool   `json:"dirty"`
	Instances int    `json:"instances"`
	// Failed sums that of its instances.
	Failed uint64 `json:"failed"`
	// LastFailed is when the last of those was, in Unix milliseconds.
	LastFailed int64 `json:"last_failed,omitempty"`
	// Backlog sums that of its sinks, and BacklogAgeMs is the highest of theirs.
	Backlog      uint64 `json:"backlog,omitempty"`
	BacklogAgeMs int64  `json:"backlog_age_ms,omitempty"`
}

// Service is a service with its graph: the one that runs, or else the stored one.
type Service struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Dirty says that the service runs a graph that has been edited since, through the API or on disk.
	Dirty bool   `json:"dirty"`
	Error string `json:"error,omitempty"`
	// Discarded counts the signals of the current or last run that were not delivered.
	Discarded uint64          `json:"discarded,omitempty"`
	Instances []Node          `json:"instances"`
	Links     []terminal.Link `json:"links"`
	// KeepState says that its state outlasts a stop.
	KeepState bool `json:"keep_state"`
}

// Node is an instance in a graph.
type Node struct {
	Name          string   `json:"name"`
	Configuration string   `json:"configuration"`
	Type          string   `json:"type"`
	Inputs        []string `json:"inputs"`
	Outputs       []string `json:"outputs"`
	Description   string   `json:"description,omitempty"`
	// At is its position in the editor.
	At *[2]float64 `json:"at,omitempty"`
	// Failed counts the signals that it could not use since it was built.
	Failed uint64 `json:"failed"`
	// LastFailure is there only for a caller who may watch all of its terminals.
	LastFailure *Failure `json:"last_failure,omitempty"`
	// Backlog counts the signals that wait for a sink or an import that has run, and BacklogAgeMs says
	// for how long the oldest has.
	Backlog      *uint64 `json:"backlog,omitempty"`
	BacklogAgeMs *int64  `json:"backlog_age_ms,omitempty"`
	// Keys counts those of a running instance, and RefusedKeys the signals for whose keys it had no room.
	Keys        int    `json:"keys,omitempty"`
	RefusedKeys uint64 `json:"refused_keys,omitempty"`
	// Alarm is there if it is on the alarm list.
	Alarm *AlarmInput `json:"alarm,omitempty"`
}

// AlarmInput says where in its input an alarm finds what it judges, so that its readings can be shown.
// A nested field is named a.b.
type AlarmInput struct {
	// KeyField is empty unless its key is one field as it is.
	KeyField string `json:"key_field,omitempty"`
	// Fields are those that its conditions name.
	Fields []string `json:"fields,omitempty"`
}

// Failure is a signal that an instance could not use.
type Failure struct {
	// T is when, in Unix milliseconds.
	T      int64  `json:"t"`
	Reason string `json:"reason"`
}

// Instance is an instance with its properties, defaults included.
type Instance struct {
	Name          string             `json:"name"`
	Service       string             `json:"service"`
	Configuration string             `json:"configuration"`
	Type          string             `json:"type"`
	Properties    capsule.Properties `json:"properties"`
}

// StateChange answers a start, stop or restart.
type StateChange struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
}

// Document is a stored file.
type Document struct {
	Name   string          `json:"name"`
	Config json.RawMessage `json:"config"`
	// ETag is filled in by the [Client].
	ETag string `json:"-"`
}

func (d *Document) setETag(tag string) { d.ETag = tag }

// ServiceDocument is a service's stored file.
type ServiceDocument struct {
	Document
	Dirty bool `json:"dirty"`
}

// Configurations lists the configurations.
type Configurations struct {
	Configurations []ConfigurationSummary `json:"configurations"`
}

// ConfigurationSummary is a configuration in a list.
type ConfigurationSummary struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Configuration is a configuration's stored file, with the services that use it.
type Configuration struct {
	Document
	Type   string   `json:"type"`
	UsedBy []string `json:"used_by"`
}

// Deleted answers a deletion.
type Deleted struct {
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}

// Injected answers an injection.
type Injected struct {
	Accepted int `json:"accepted"`
}

// Modules lists the modules.
type Modules struct {
	Modules []Module `json:"modules"`
}

// Module is a module's health.
type Module struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	State   State  `json:"state"`
	// Since is when it got this state or process, in Unix milliseconds.
	Since int64 `json:"since"`
	// PID is 0 while the module is down.
	PID int `json:"pid"`
	// Restarts counts the times that it came back from a crash or was restarted on request.
	Restarts int `json:"restarts"`
	// LastError is why it last went down, with the last lines that it wrote.
	LastError string `json:"last_error,omitempty"`
	// Status is the module's own word on its state, such as that of a broker.
	Status string `json:"status,omitempty"`
	// MemoryBytes and CPUSeconds are those of its process group, on Linux. They are 0 while it is down.
	MemoryBytes uint64  `json:"memory_bytes"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	// Role is the most that it may do through the host, such as "admin" or "read plant/*/*".
	Role      string `json:"role"`
	Sandboxed bool   `json:"sandboxed"`
	// SandboxGaps says what the kernel cannot enforce of the sandbox that the module is to have.
	SandboxGaps string `json:"sandbox_gaps,omitempty"`
	// Path, SHA256 and Settings are for admins. A secret setting shows as "[secret]".
	Path     string            `json:"path,omitempty"`
	SHA256   string            `json:"sha256,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
}

// Metrics are those of the host and its modules.
type Metrics struct {
	Metrics []Metric `json:"metrics"`
}

// Metric is one series and its value.
type Metric struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Counter says that it only rises; anything else is a gauge.
	Counter bool              `json:"counter"`
	Labels  map[string]string `json:"labels,omitempty"`
	Value   float64           `json:"value"`
}
