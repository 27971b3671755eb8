package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/base/text"
)

// moduleEntry is a file in modules.d, with whatever the operator has added to it.
type moduleEntry map[string]any

// readEntry returns a new entry if there is no file.
func readEntry(path string) (moduleEntry, error) {
	entry := moduleEntry{"sandbox": true}
	content, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return entry, nil
	}
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	err = decoder.Decode(&entry)
	if err != nil || entry == nil {
		return entry, fmt.Errorf("%s is not a JSON object; mend or delete it", path)
	}
	return entry, nil
}

func (e moduleEntry) encode() []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(e) // All of it came from JSON, or is text.
	return encoded.Bytes()
}

func (e moduleEntry) settings() map[string]any {
	settings, _ := e["settings"].(map[string]any)
	if settings == nil {
		return map[string]any{}
	}
	return settings
}

// set adds settings. A path that is typed is below the working directory, and one in the entry below modules.d.
func (e moduleEntry) set(assignments []string, description *pb.Description) error {
	var names []string
	for _, declared := range description.GetSettings() {
		names = append(names, declared.GetName())
	}
	settings := e.settings()
	for _, assignment := range assignments {
		key, value, hasValue := strings.Cut(assignment, "=")
		key = strings.TrimPrefix(key, description.GetName()+".")
		at := slices.Index(names, key)
		if !hasValue || at < 0 {
			return usageError("--set %.80q is not KEY=VALUE with a setting of %s; it has: %s", key, description.GetName(), hint.List(names))
		}
		declared := description.GetSettings()[at]
		file, fromFile := strings.CutPrefix(value, "@")
		switch {
		case declared.GetSecret() && fromFile:
			value = "@" + absolute(file)
		case declared.GetSecret():
			return usageError("%s is a secret, and the entry is a file that others can read; put it in a file, and give %[1]s=@FILE", key)
		case declared.GetPath() && value != "":
			value = absolute(value)
		}
		settings[key] = value
		e["settings"] = settings
	}
	return nil
}

func absolute(path string) string {
	path, _ = filepath.Abs(path) // It fails only without a working directory.
	return path
}

// advise returns lines that say what was installed, and what is left for the operator to do.
func (e moduleEntry) advise(description *pb.Description, path string) []string {
	lines := []string{fmt.Sprintf("Installed %s %s. Its entry is %s.", description.GetName(), description.GetVersion(), path)}
	var missing []string
	for _, declared := range description.GetSettings() {
		_, given := e.settings()[declared.GetName()]
		if declared.GetRequired() && !given {
			missing = append(missing, "  "+declared.GetName()+": "+declared.GetDescription())
		}
	}
	if len(missing) > 0 {
		lines = append(lines, "", `It needs these under "settings" there:`)
		lines = append(lines, missing...)
	}
	if description.GetRole() == string(access.Admin) && e["role"] == nil {
		lines = append(lines, "", `It asks for the role admin, and has read. If you trust it, add "role": "admin" there.`)
	}
	return append(lines, "", "To take it into use: sigctl apply")
}
