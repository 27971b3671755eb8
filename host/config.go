package host

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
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
	// Project is the project's folder. It is required.
	Project string
	// ParamsFile is a YAML file, and Params are each KEY=VALUE. Both override the project's parameters.
	ParamsFile string
	Params     []string
	// StateDir holds kept state and the modules' files. The default is .state in the project, made on first need.
	StateDir string
	// Listen is [ADDR:]PORT, or empty for no HTTP. ADDR defaults to 127.0.0.1, and port 0 picks one.
	Listen string
	// PublicURL is where people reach the host, such as https://plant.example.com/sig. Notices link to
	// the console below it. It may be empty, and may end in a slash.
	PublicURL string

	// Modules are registered in this order. See [DefaultModules].
	Modules []Module
	// ModuleDirs are searched for modules' binaries, before the folder of the running executable.
	ModuleDirs []string
	// Settings, by module name and key, win over a [Module]'s own.
	Settings map[string]map[string]string
	// Disabled names modules to leave out.
	Disabled []string
	// PrivatePaths are files and folders that no module's sandbox may open, besides the project, the
	// state folder, the token file and the certificate's key.
	PrivatePaths []string

	// Capsules are the program's own types, beside the built-in ones.
	Capsules []capsule.Type
	// NoAutoStart loads the project but starts no service.
	NoAutoStart bool
	// HealthTimeout replaces [DefaultHealthTimeout].
	HealthTimeout time.Duration
	// Log may be nil. The host waits for each line that it logs.
	Log hclog.Logger

	// Reload, if set, returns the configuration as it is now. It is asked at each apply, and at each
	// restart of the runtime or of a module. Project, StateDir and Listen must be as they were.
	// Capsules and Reload are ignored, and of Log only the level counts.
	Reload func() (Config, error)
}

// Module is a module to register.
type Module struct {
	// Name finds the binary, "sig-" + Name with _ as -, unless Path gives it.
	Name string
	Path string
	// Pin, if set, returns the SHA-256, in hex, that the binary must have, or "" for any.
	// It is asked whenever the binary is read from disk.
	Pin func() (string, error)
	// Relative paths and @FILEs, in Settings and AllowPaths, are below Dir.
	Settings map[string]string
	Dir      string

	// Role is the most that it may do through the host: "admin", "operator" or "read", the last two also with
	// patterns, as in "read plant/*/*". The default is "read", or what a module that came with sighost needs.
	Role string
	// Sandbox confines it, on Linux. AllowPaths are further files and folders that it may read and write.
	Sandbox    bool
	AllowPaths []string
	// MaxMemory, in bytes, is where its processes are killed and started again, on Linux. 0 is no limit.
	MaxMemory uint64
	// Optional lets the host run without it. It is tried again, and services that need it wait.
	Optional bool
}

const httpServer = "http_server"

// DefaultModules returns what sighost registers when it serves HTTP.
func DefaultModules() []Module {
	return []Module{{Name: httpServer}, {Name: "mgmt_http"}, {Name: "signal_feed"}, {Name: "console"}}
}

// check finds the mistakes that need no module to be found.
func (c Config) check() error {
	if c.Project == "" {
		return errors.New("there is no project; name its folder with --project")
	}
	if c.HealthTimeout != 0 && c.HealthTimeout < 10*time.Millisecond {
		return fmt.Errorf("--health-timeout must be at least 10ms, not %v", c.HealthTimeout)
	}
	if c.PublicURL != "" && !isBaseURL(c.PublicURL) {
		// It is not quoted, since it may hold a password.
		return errors.New("--public-url must be http:// or https://, a host and perhaps a path, as in https://plant.example.com/sig")
	}
	for _, m := range c.Modules {
		if _, err := supervisor.ParseRole(m.Role); err != nil {
			return fmt.Errorf("module %s: %w", cmp.Or(m.Name, m.Path), err)
		}
	}
	types := builtinTypes()
	for _, t := range c.Capsules {
		if err := t.Validate(); err != nil {
			return err
		}
		if slices.ContainsFunc(types, func(other capsule.Type) bool { return other.Name == t.Name }) {
			return fmt.Errorf("there is already a capsule type %s", t.Name)
		}
		types = append(types, t)
	}
	return nil
}

func builtinTypes() []capsule.Type { return append(capsules.Builtin(), alarms.NoticesType()) }

// ownTypes are those whose capsules run in the host's process.
func (c Config) ownTypes() []capsule.Type {
	types := builtinTypes()
	for _, t := range c.Capsules {
		types = append(types, t.WithAlarmProperties())
	}
	return types
}

// isBaseURL reports whether a path can be added to the text, to give a link that is fit to pass on.
func isBaseURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?# ") {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}

func (c Config) overrides() project.Overrides {
	return project.Overrides{File: c.ParamsFile, Values: c.Params}
}

func (c Config) projectOptions(types []capsule.Type) project.Options {
	return project.Options{Types: types, Overrides: c.overrides(), Log: c.Log}
}

// supervisorOptions leaves out the state folder. address is nil if there is none.
func (c Config) supervisorOptions(address *net.TCPAddr) (supervisor.Options, error) {
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return supervisor.Options{}, err
	}
	ownDir := filepath.Dir(executable)
	options := supervisor.Options{
		Dirs: append(slices.Clone(c.ModuleDirs), ownDir), BundledDirs: c.bundledDirs(ownDir),
		Settings: c.Settings, Disabled: c.Disabled,
		OwnTypes:      c.ownTypes(),
		HealthTimeout: cmp.Or(c.HealthTimeout, DefaultHealthTimeout),
		Address:       address, HasTokens: c.serverPath("token_file") != "", PrivatePaths: c.privatePaths(),
	}
	for _, m := range c.Modules {
		options.Specs = append(options.Specs, supervisor.Spec(m))
	}
	return options, nil
}

// bundledDirs are the running program's folder and, if that program embeds the host, those of its
// ModuleDirs where sighost is installed.
func (c Config) bundledDirs(ownDir string) []string {
	dirs := []string{ownDir}
	if hasSighost(ownDir) {
		return dirs
	}
	for _, dir := range c.ModuleDirs {
		if hasSighost(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func hasSighost(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "sighost"))
	return err == nil && info.Mode().IsRegular()
}

// serverPath returns one of the HTTP server's path settings, or "".
func (c Config) serverPath(key string) string {
	if path, overridden := c.Settings[httpServer][key]; overridden {
		return path
	}
	for _, m := range c.Modules {
		if supervisor.Spec(m).Label() == httpServer && m.Settings[key] != "" {
			return supervisor.Below(m.Dir, m.Settings[key])
		}
	}
	return ""
}

func (c Config) privatePaths() []string {
	paths := append([]string{c.stateDir(), c.ParamsFile, c.serverPath("token_file"), c.serverPath("tls_key")}, c.PrivatePaths...)
	for _, part := range []string{"", "services", "configurations", "params.yaml"} {
		paths = append(paths, filepath.Join(c.Project, part))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
