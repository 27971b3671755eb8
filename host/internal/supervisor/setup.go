package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/child"
	"github.com/sighost/sighost/host/internal/sandbox"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
)

// setup is all that decides how a module runs: its binary, what that says of itself, and what the
// operator has given it. A crashed module, and one whose upgrade has failed, starts again from the
// same setup. It is not changed once a module has it.
type setup struct {
	*description
	spec    Spec
	options *Options
	// binary is nil for an optional module that has never started. Its description is then only a name.
	binary *child.Binary

	// Set by resolve.
	settings map[string]string
	secrets  []string
	role     access.Caller
	policy   *sandbox.Policy // nil for no sandbox
}

func newSetup(spec Spec, options *Options, name string) *setup {
	u := &setup{description: &description{Description: &pb.Description{Name: name}}, spec: spec, options: options}
	u.role, _ = ParseRole(spec.Role) // resolve reports a mistake.
	u.policy = u.basePolicy()
	return u
}

func (u *setup) pending() bool { return u.binary == nil }

// openBinary returns a setup of the spec's binary as it is on disk now.
func openBinary(spec Spec, options *Options) (*setup, error) {
	path, err := spec.locate(options.Dirs)
	if err != nil {
		return nil, err
	}
	pin, err := spec.pin()
	if err != nil {
		return nil, err
	}
	u := newSetup(spec, options, spec.Label())
	u.binary, err = child.OpenBinary(path, pin)
	if err != nil {
		return nil, err
	}
	return u, nil
}

// basePolicy is the sandbox of a module that has not yet said which of its settings are paths.
func (u *setup) basePolicy() *sandbox.Policy {
	if !u.spec.Sandbox {
		return nil
	}
	policy := new(sandbox.Policy)
	for _, path := range u.spec.AllowPaths {
		policy.Paths = append(policy.Paths, absolute(u.spec.Dir, path))
	}
	if u.options.Address != nil && (!u.options.HasTokens || u.options.portWasOpen) {
		policy.ClosedPort = u.options.Address.Port
	}
	return policy
}

// resolve works out the settings, the role and the sandbox, from the description and the spec.
func (u *setup) resolve() (err error) {
	u.settings, u.secrets, err = u.spec.resolveSettings(u.Description, u.options.Settings[u.GetName()])
	if err != nil {
		return err
	}
	u.role, err = u.grantedRole()
	if err != nil {
		return err
	}
	u.policy = u.basePolicy()
	if u.policy == nil {
		return nil
	}
	if u.GetGateway() && u.role.Role != access.Admin {
		return errors.New(`it serves the port, and so can act for any caller; a sandbox cannot hold it to less than "role": "admin"`)
	}
	u.policy.NoNamespace = u.GetGateway() // It tells local callers by their user ids.
	paths := u.pathSettings()
	for _, key := range slices.Sorted(maps.Keys(paths)) {
		u.policy.Paths = append(u.policy.Paths, paths[key])
	}
	return nil
}

// pathSettings returns the settings that name a file or a folder.
func (u *setup) pathSettings() map[string]string {
	paths := map[string]string{}
	for _, setting := range u.GetSettings() {
		path := u.settings[setting.GetName()]
		if setting.GetPath() && path != "" {
			paths[setting.GetName()] = path
		}
	}
	return paths
}

// confinement returns the sandbox to launch the module in, with its state folder.
func (u *setup) confinement() (*sandbox.Policy, error) {
	if u.policy == nil {
		return nil, nil
	}
	policy := *u.policy
	dir, _ := u.stateDir() // The start reports that there is none.
	if dir != "" {
		policy.Paths = append(slices.Clip(policy.Paths), dir)
	}
	private := append([]string{child.TempDir()}, u.options.PrivatePaths...)
	if u.GetGateway() {
		private = nil // The tokens are its own business.
	}
	return &policy, policy.CheckHides(private)
}

var errNoFolder = errors.New("it keeps files")

// stateDir returns the module's own folder, or "" if it keeps no files.
func (u *setup) stateDir() (string, error) {
	wanted := u.GetKeepsFiles() || u.GetMayKeepFiles()
	if !wanted || u.options.StateDir == nil {
		return "", nil
	}
	dir, err := u.options.StateDir(u.GetName())
	switch {
	case err == nil:
		return dir, nil
	case u.GetKeepsFiles():
		return "", fmt.Errorf("%w, but %w", errNoFolder, err)
	default:
		return "", nil
	}
}

// withSpec returns what the setup would be with the same binary, or nil if the spec names another.
func (u *setup) withSpec(spec Spec, options *Options) *setup {
	if u.pending() {
		return nil
	}
	path, err := spec.locate(options.Dirs)
	if err != nil || path != u.binary.Path() || !u.binary.IsOnDisk() {
		return nil
	}
	pin, err := spec.pin()
	if err != nil || !u.binary.IsPinnedTo(pin) {
		return nil
	}
	next := &setup{description: u.description, spec: spec, options: options, binary: u.binary}
	if err := next.resolve(); err != nil {
		return nil
	}
	return next
}

// differences names the settings and the keys of the module's entry that differ, never their values.
func (u *setup) differences(other *setup) []string {
	names := changedKeys(u.settings, other.settings)
	for _, key := range []struct {
		name string
		same bool
	}{
		{"role", u.role.String() == other.role.String()},
		{"sandbox", u.policy.Equal(other.policy)},
		{"max_memory", u.spec.MaxMemory == other.spec.MaxMemory},
	} {
		if !key.same {
			names = append(names, key.name)
		}
	}
	return names
}

func changedKeys[Value comparable](a, b map[string]Value) []string {
	both := map[string]Value{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	var changed []string
	for _, key := range slices.Sorted(maps.Keys(both)) {
		inA, isInA := a[key]
		inB, isInB := b[key]
		if inA != inB || isInA != isInB {
			changed = append(changed, key)
		}
	}
	return changed
}
