// Package field is what the modules for field devices share: settings that name the devices, the
// state of each link, an instance's outputs, and the rules for a device's numbers.
package field

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

// NewModule begins the declaration of a module that is released with the host.
func NewModule(info module.Info) *module.Module {
	gctune.KeepHeadroom(gctune.Fast)
	info.Version = version.Version
	return module.New(info)
}

// ParseNamed reads a setting whose entries are NAME=TEXT. Its errors leave out the text, in which
// somebody may have put a password.
func ParseNamed[T any](setting string, entries []string, parse func(name, text string) (T, error)) (map[string]T, error) {
	named := map[string]T{}
	for i, entry := range entries {
		name, text, _ := strings.Cut(entry, "=")
		name, text = strings.TrimSpace(name), strings.TrimSpace(text)
		if name == "" || text == "" || strings.ContainsAny(name, ":/") {
			return nil, fmt.Errorf("%s: entry %d must begin with a name and =", setting, i+1)
		}
		if _, twice := named[name]; twice {
			return nil, fmt.Errorf("%s: the name %.64q is there twice", setting, name)
		}
		parsed, err := parse(name, text)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", setting, name, err)
		}
		named[name] = parsed
	}
	return named, nil
}

// Find returns what a name stands for. Its error lists the names that there are. among says what they
// are, such as "the types".
func Find[T any](named map[string]T, name, among string) (T, error) {
	found, ok := named[name]
	if !ok {
		names := slices.Sorted(maps.Keys(named))
		return found, fmt.Errorf("%.64q is not one of %s: %s%s", name, among, hint.List(names), hint.Near(name, names))
	}
	return found, nil
}
