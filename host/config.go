package host

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/capsule"
)

// DefaultHealthTimeout is how long a module may be silent before it is killed and started again.
const DefaultHealthTimeout = 5 * time.Second

// ErrNotFound is in the error of a start that lacks a module's binary, or a module that another needs
// registered before it.
var ErrNotFound = supervisor.ErrNotFound

// Config says what a host runs.
type Config struct {
	// Project is the project's folder.
	Project string
	// StateDir holds kept state and the modules' files. The default is .state in the project, made on first need.
	StateDir string
	// Listen is [ADDR:]PORT, or empty for no HTTP. ADDR defaults to 127.0.0.1, and port 0 picks one.
	Listen string

	// Modules are registered in this order. See [DefaultModules].
	Modules []Module
	// ModuleDirs are searched for modules' binaries, before the folder of the running executable.
	ModuleDirs []string
	// Settings, by module name and key, win over a [Module]'s own.
	Settings map[string]map[string]string
	// Disabled names modules to leave out.
	Disabled []string

	// Capsules are the program's own types, beside the built-in ones.
	Capsules []capsule.Type
	// NoAutoStart loads the project but starts no service.
	NoAutoStart bool
	// HealthTimeout replaces [DefaultHealthTimeout].
	HealthTimeout time.Duration
	// Log may be nil.
	Log hclog.Logger
}

// Module is a module to register.
type Module struct {
	// Name finds the binary, "sig-" + Name with _ as -, unless Path gives it.
	Name string
	Path string
	// Pin, if set, returns the SHA-256, in hex, that the binary must have, or "" for any.
	// It is asked at each launch.
	Pin func() (string, error)
	// Settings' relative paths and @FILEs are below Dir.
	Settings map[string]string
	Dir      string
}

// DefaultModules returns what sighost registers when it serves HTTP.
func DefaultModules() []Module {
	return []Module{{Name: "http_server"}, {Name: "mgmt_http"}, {Name: "signal_feed"}, {Name: "console"}}
}

func (c Config) supervisorOptions() (supervisor.Options, error) {
	options := supervisor.Options{
		Settings: c.Settings, Disabled: c.Disabled, OwnTypes: capsules.Builtin(),
		HealthTimeout: cmp.Or(c.HealthTimeout, DefaultHealthTimeout), Log: c.Log,
	}
	if options.HealthTimeout < 10*time.Millisecond {
		return options, fmt.Errorf("the health time-out must be at least 10ms, not %v", c.HealthTimeout)
	}
	for _, m := range c.Modules {
		options.Specs = append(options.Specs, supervisor.Spec(m))
	}
	for _, t := range c.Capsules {
		if err := t.Validate(); err != nil {
			return options, err
		}
		if slices.ContainsFunc(options.OwnTypes, func(other capsule.Type) bool { return other.Name == t.Name }) {
			return options, fmt.Errorf("there is already a capsule type %s", t.Name)
		}
		options.OwnTypes = append(options.OwnTypes, t)
	}
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	options.Dirs = append(slices.Clone(c.ModuleDirs), filepath.Dir(executable))
	return options, err
}
