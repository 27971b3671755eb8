package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/host/internal/supervisor"
)

// moduleEntry is one of a --config file's modules, or a file in modules.d.
type moduleEntry struct {
	Name       string            `json:"name"`
	Path       string            `json:"path"`
	SHA256     string            `json:"sha256"`
	Settings   map[string]scalar `json:"settings"`
	Role       scalar            `json:"role"`
	Sandbox    bool              `json:"sandbox"`
	AllowPaths []string          `json:"allow_paths"`
	MaxMemory  scalar            `json:"max_memory"`
	Optional   bool              `json:"optional"`
}

var sha256Hex = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

// minMemory is less than any module needs. A limit below it lacks its unit.
const minMemory = 1 << 20

// module checks the entry. Its paths are relative to dir.
func (e moduleEntry) module(dir string) (host.Module, error) {
	m := host.Module{
		Name: e.Name, Dir: dir, Settings: map[string]string{},
		Role: string(e.Role), Sandbox: e.Sandbox, AllowPaths: e.AllowPaths, Optional: e.Optional,
	}
	switch {
	case e.Name == "" && e.Path == "":
		return m, errors.New(`it needs a "name" or a "path"`)
	case e.SHA256 != "" && !sha256Hex.MatchString(e.SHA256):
		return m, errors.New("sha256 is not 64 hex digits")
	case len(e.AllowPaths) > 0 && !e.Sandbox:
		return m, errors.New(`allow_paths confines nothing without "sandbox": true`)
	}
	if _, err := supervisor.ParseRole(m.Role); err != nil {
		return m, err
	}
	if e.MaxMemory != "" {
		limit, err := humanize.ParseBytes(string(e.MaxMemory))
		if err != nil || limit < minMemory {
			return m, fmt.Errorf(`max_memory is %.40q; give a size of at least 1MiB, such as "256MiB"`, e.MaxMemory)
		}
		m.MaxMemory = limit
	}
	if e.Path != "" {
		m.Path = supervisor.Below(dir, e.Path)
	}
	if e.SHA256 != "" {
		m.Pin = func() (string, error) { return e.SHA256, nil }
	}
	for key, setting := range e.Settings {
		m.Settings[key] = string(setting)
	}
	return m, nil
}

// readModulesDir returns the modules of a modules.d, and the files that they came from, in the order of the files' names.
func readModulesDir(dir string) (modules []host.Module, files []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, file := range entries {
		// Editors and archivers leave hidden files beside the real ones.
		if !strings.HasSuffix(file.Name(), ".json") || strings.HasPrefix(file.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, file.Name())
		var entry moduleEntry
		if err := decodeFile(path, &entry); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		m, err := entry.module(dir)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		modules, files = append(modules, m), append(files, path)
	}
	return modules, files, nil
}
