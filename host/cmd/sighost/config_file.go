package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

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
