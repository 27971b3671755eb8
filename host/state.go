package host

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/sighost/sighost/host/internal/state"
)

func (c Config) stateDir() string {
	return cmp.Or(c.StateDir, filepath.Join(c.Project, state.DefaultName))
}

func (c Config) openState() (*state.Folder, error) {
	return state.Open(c.stateDir(), c.StateDir != "", c.Log)
}

// moduleDir makes a module's own folder. A sandbox asks for it before the project has been loaded.
func (r *runtime) moduleDir(name string) (string, error) {
	if _, err := os.Stat(r.first.Project); err != nil {
		return "", err // Or a misspelt project would be created, to hold the state folder.
	}
	return r.state.ModuleDir(name)
}

// projectID tells one project folder on one machine from all others. Modules name what they keep
// elsewhere by it, such as a broker's sessions, so it must never change for a given folder.
func projectID(project string) (string, error) {
	path, err := filepath.Abs(project)
	if err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	machine, err := machineID()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte("sighost\x00" + machine + "\x00" + path))
	return hex.EncodeToString(sum[:8]), nil
}

// machineID prefers the system's id to its name, which a network may change.
func machineID() (string, error) {
	content, _ := os.ReadFile("/etc/machine-id") // macOS and most containers have none.
	id := bytes.TrimSpace(content)
	if len(id) > 0 {
		return string(id), nil
	}
	return os.Hostname()
}
