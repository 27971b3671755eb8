package host

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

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

// idFile, in the state folder, has the folder's own project id and the one that it has from a cluster.
const idFile = "project_id"

// settleProjectID gives a new cluster the id of a first host that has run alone, so that its broker sessions
// go on, and lets a host that leaves a cluster keep that one's.
func (r *runtime) settleProjectID() error {
	own, err := projectID(r.first.Project)
	if err != nil {
		return err
	}
	text, _ := os.ReadFile(filepath.Join(r.state.Dir(), idFile)) // Most hosts have none.
	kept, isOurs := strings.CutPrefix(strings.TrimSpace(string(text)), own+" ")
	switch {
	case r.projectID != "":
	case isOurs && len(kept) == len(own):
		r.projectID = kept
	case r.member == nil || (len(text) == 0 && r.state.Used()):
		r.projectID = own
	default:
		r.projectID = hashID("cluster", r.cluster.Name)
	}
	if r.member == nil || (isOurs && kept == r.projectID) {
		return nil
	}
	if err := r.state.WriteFile(idFile, []byte(own+" "+r.projectID+"\n")); err != nil {
		r.log.Warn("the cluster's project id is not kept for a start without the cluster", "error", err)
	}
	return nil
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
	return hashID(machine, path), nil
}

func hashID(scope, name string) string {
	sum := sha256.Sum256([]byte("sighost\x00" + scope + "\x00" + name))
	return hex.EncodeToString(sum[:8])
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
