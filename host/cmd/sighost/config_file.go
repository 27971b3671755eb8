package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/x/text"
)

// moduleEntry is one of a --config file's modules.
type moduleEntry struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	SHA256   string            `json:"sha256"`
	Settings map[string]scalar `json:"settings"`
}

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

var sha256Hex = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

// readConfigFile lays a file's choices over the defaults. Its paths are relative to it.
func readConfigFile(path string, defaults choices) (choices, error) {
	c := defaults
	c.Project = ""
	if err := decodeConfigFile(path, &c); err != nil {
		return c, fmt.Errorf("--config %s: %w", path, err)
	}
	paths := []*string{&c.Project, &c.StateDir, &c.TokenFile, &c.TLSCert, &c.TLSKey}
	for i := range c.ModuleDirs {
		paths = append(paths, &c.ModuleDirs[i])
	}
	for i, m := range c.Modules {
		switch {
		case m.Name == "" && m.Path == "":
			return c, fmt.Errorf(`--config %s: modules[%d] needs a "name" or a "path"`, path, i)
		case m.SHA256 != "" && !sha256Hex.MatchString(m.SHA256):
			return c, fmt.Errorf("--config %s: modules[%d].sha256 is not 64 hex digits", path, i)
		}
		paths = append(paths, &c.Modules[i].Path)
	}
	for _, p := range paths {
		if *p != "" {
			*p = supervisor.Below(filepath.Dir(path), *p)
		}
	}
	if c.Project == "" {
		c.Project = defaults.Project
	}
	return c, nil
}

func decodeConfigFile(path string, into *choices) error {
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

func (e moduleEntry) module(configFile string) host.Module {
	m := host.Module{Name: e.Name, Path: e.Path, Dir: filepath.Dir(configFile), Settings: map[string]string{}}
	for key, setting := range e.Settings {
		m.Settings[key] = string(setting)
	}
	if e.SHA256 != "" {
		m.Pin = func() (string, error) { return e.currentPin(configFile) }
	}
	return m
}

// currentPin reads the file again, so that an upgrade can bring a new pin with its binary.
func (e moduleEntry) currentPin(configFile string) (string, error) {
	now, err := readConfigFile(configFile, choices{})
	if err != nil {
		return "", err
	}
	for _, entry := range now.Modules {
		if entry.Name == e.Name && entry.Path == e.Path {
			return entry.SHA256, nil
		}
	}
	return e.SHA256, nil
}
