package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/x/wire"
)

// ErrNotFound marks a module whose binary is missing, or whose need is not registered before it.
var ErrNotFound = errors.New("NOT_FOUND")

// Spec is a module to register.
type Spec struct {
	// Name finds the binary, if there is no Path. Either way the module must describe itself by it, if it is set.
	Name string
	Path string
	// Pin, if set, returns the SHA-256 that the binary must have, or "". It is asked whenever the binary is read.
	Pin func() (string, error)
	// Relative paths and @FILEs, in Settings and AllowPaths, are below Dir.
	Settings map[string]string
	Dir      string

	// Role is as [ParseRole] reads it, or empty for the default.
	Role       string
	Sandbox    bool
	AllowPaths []string
	// MaxMemory is in bytes; 0 is no limit.
	MaxMemory uint64
	Optional  bool
}

const binaryPrefix = "sig-"

// Label is what the module is called until it has described itself.
func (s Spec) Label() string {
	if s.Name != "" {
		return s.Name
	}
	return strings.ReplaceAll(strings.TrimPrefix(filepath.Base(s.Path), binaryPrefix), "-", "_")
}

func (s Spec) pin() (string, error) {
	if s.Pin == nil {
		return "", nil
	}
	return s.Pin()
}

func (s Spec) locate(dirs []string) (string, error) {
	candidates := []string{s.Path}
	if s.Path == "" {
		if !wire.ValidName(s.Name) {
			return "", fmt.Errorf("%w: a module's name is %s, as in long_poll; a path needs a /, as in ./sig-acme", ErrNotFound, wire.NameRule)
		}
		candidates = nil
		for _, dir := range dirs {
			candidates = append(candidates, filepath.Join(dir, binaryPrefix+strings.ReplaceAll(s.Name, "_", "-")))
		}
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%w: there is no binary at %s; install it there, or name its folder with --module-dir",
		ErrNotFound, strings.Join(candidates, " or "))
}

// resolveSettings checks the keys of the spec's settings and of the overrides, reads secrets' files
// and completes paths.
func (s Spec) resolveSettings(d *pb.Description, overrides map[string]string) (settings map[string]string, secrets []string, err error) {
	declared := map[string]*pb.Setting{}
	for _, setting := range d.GetSettings() {
		declared[setting.GetName()] = setting
	}
	settings = map[string]string{}
	maps.Copy(settings, s.Settings)
	maps.Copy(settings, overrides)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		dir := s.Dir
		if _, overridden := overrides[key]; overridden {
			dir = ""
		}
		if declared[key] == nil {
			return nil, nil, fmt.Errorf("it has no setting %.80q; it has: %s", key, hint.List(slices.Sorted(maps.Keys(declared))))
		}
		settings[key], err = resolveSetting(declared[key], settings[key], dir)
		if err != nil {
			return nil, nil, fmt.Errorf("the setting %s: %w", key, err)
		}
		if declared[key].GetSecret() {
			secrets = append(secrets, settings[key])
		}
	}
	return settings, secrets, nil
}

func resolveSetting(declared *pb.Setting, given, dir string) (string, error) {
	file, fromFile := strings.CutPrefix(given, "@")
	switch {
	case fromFile && declared.GetSecret():
		content, err := text.ReadFile(Below(dir, file))
		if err != nil {
			return "", err
		}
		given = strings.TrimRight(string(content), "\r\n")
	case declared.GetPath() && given != "":
		return absolute(dir, given), nil
	}
	if !utf8.ValidString(given) {
		return "", errors.New("it is not UTF-8 text")
	}
	return given, nil
}

// Below returns a relative path as below dir, and an absolute one as it is.
func Below(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func absolute(dir, path string) string {
	path, _ = filepath.Abs(Below(dir, path)) // It fails only without a working directory.
	return path
}
