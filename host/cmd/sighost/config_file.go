package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/base/text"
)

// scalar is a JSON string, number or bool, or a list of them, as it would be typed in a flag.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case '[':
		var items []scalar
		err := json.Unmarshal(data, &items)
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = string(item)
		}
		*s = scalar(strings.Join(texts, ","))
		return err
	case '{', 'n':
		return errors.New("a setting or port must be a string, a number, a bool or a list, not an object or null")
	default:
		*s = scalar(data)
		return nil
	}
}

// readConfigFile lays a file's choices over the defaults. Its paths are relative to it.
func readConfigFile(path string, defaults choices) (choices, error) {
	c, dir := defaults, filepath.Dir(path)
	c.Project = ""
	if err := decodeFile(path, &c); err != nil {
		return c, fmt.Errorf("--config %s: %w", path, err)
	}
	paths := []*string{&c.Project, &c.ParamsFile, &c.StateDir, &c.TokenFile, &c.TLSCert, &c.TLSKey}
	for i := range c.ModuleDirs {
		paths = append(paths, &c.ModuleDirs[i])
	}
	for _, p := range paths {
		if *p != "" {
			*p = supervisor.Below(dir, *p)
		}
	}
	c.Project = cmp.Or(c.Project, defaults.Project)

	for i, entry := range c.Modules {
		m, err := entry.module(dir)
		if err != nil {
			return c, fmt.Errorf("--config %s: modules[%d]: %w", path, i, err)
		}
		c.listed = append(c.listed, m)
	}
	modulesDir := filepath.Join(dir, "modules.d")
	installed, files, err := readModulesDir(modulesDir)
	c.installed = installed
	c.files = append([]string{path, modulesDir}, files...)
	return c, err
}

func decodeFile(path string, into any) error {
	content, err := text.ReadFile(path)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(content[:syntax.Offset], []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file ends before its JSON object does")
	case err == nil && len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0:
		return errors.New("there is more text after the JSON object")
	}
	return err
}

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
