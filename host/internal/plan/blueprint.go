package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
)

// File is a service's own file, or a blueprint's.
type File struct {
	Name string
	Root *document.Node
	// ETag is the same for files that say the same.
	ETag string
}

var serviceKeys = []string{"auto_start", "execution", "capsules", "keep_state", "description", "params", "blueprint"}

// CheckBlueprint reports what is wrong with a blueprint whichever service uses it. The rest depends on
// that service's parameters.
func (c *Compiler) CheckBlueprint(root *document.Node) {
	if root != nil && !IsOneFile(root) {
		c.At(root, "a blueprint has capsules, or names another blueprint")
	}
	c.filesOf(root)
}

// filesOf returns the file with the capsules, then each that builds on it, and last root's own. It
// returns nil if they cannot be followed.
func (c *Compiler) filesOf(root *document.Node) []File {
	if !c.IsObject(root, serviceKeys...) {
		return nil
	}
	field := root.Get("blueprint")
	if field != nil && (root.Get("capsules") != nil || root.Get("execution") != nil) {
		c.At(field, "a service made from a blueprint has no capsules of its own; edit the blueprint, or remove this key")
		return nil
	}
	files := []File{{Name: c.File, Root: root}}
	name, ok := c.text(field)
	if field != nil && !ok {
		return nil
	}
	var names []string
	for ok {
		blueprint, known := c.Blueprints[name]
		switch {
		case !known:
			c.At(field, "no blueprint %.64q; the blueprints are: %s", name, document.SortedChoices(name, maps.Keys(c.Blueprints)))
			return nil
		case slices.Contains(names, name):
			loop := names[slices.Index(names, name):]
			c.At(field, "the blueprints form a loop: %s -> %s", strings.Join(loop, " -> "), name)
			return nil
		}
		names, files = append(names, name), append(files, blueprint)
		name, ok = "", false
		if next := blueprint.Root.Get("blueprint"); next != nil {
			name, ok = next.AsText()
		}
	}
	slices.Reverse(files)
	return files
}

// inEach calls read for each file, and reports the problems there.
func (c *Compiler) inEach(files []File, read func(root *document.Node)) {
	own := c.File
	for _, f := range files {
		c.File = f.Name
		read(f.Root)
	}
	c.File = own
}

// checkParamsAreRead refuses a parameter that means nothing to the blueprint. It is most likely
// misspelled, and would leave the default in force.
func (c *Compiler) checkParamsAreRead(files []File) {
	declared := map[string]bool{}
	c.inEach(files, func(root *document.Node) {
		for _, entry := range root.Get("params").Entries() {
			if root != files[0].Root && !declared[entry.Key] && !c.expressions.HasRead(entry.Key) {
				c.At(entry, "the blueprint neither has nor reads this parameter; it has: %s", document.SortedChoices(entry.Key, maps.Keys(declared)))
			}
		}
		for _, entry := range root.Get("params").Entries() {
			declared[entry.Key] = true
		}
	})
}
