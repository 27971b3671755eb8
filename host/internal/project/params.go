package project

import (
	"errors"
	"fmt"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
)

const paramsName = "params"

var paramsExtensions = []string{yamlExtension, ".yml"}

// Overrides replace entries of the project's parameters.
type Overrides struct {
	// File, if set, is a YAML file with a map.
	File string
	// Values are each KEY=VALUE, and win over the file.
	Values []string
}

// readParams returns nil if the project's own file cannot be parsed.
func (d *disk) readParams(overrides Overrides) (plan.Params, []*document.Report) {
	params := plan.Params{}
	own, other, flags := &document.Report{}, &document.Report{File: overrides.File}, &document.Report{}
	reports := []*document.Report{own, other, flags}
	if f := d.readOneOf(place{Name: paramsName}, paramsExtensions); f != nil {
		own.File = f.String()
		if f.err != nil {
			own.Add(f.err)
			return nil, reports
		}
		params = plan.ReadParams(f.root, own)
	}
	if overrides.File != "" {
		root, err := d.readYAML(overrides.File)
		if err != nil {
			other.Add(err)
		}
		params = params.Overridden(root, other)
	}
	for _, assignment := range overrides.Values {
		if err := params.Set(assignment); err != nil {
			flags.Add(fmt.Errorf("--param %.80s: %w", assignment, err))
		}
	}
	return params, reports
}

func (d *disk) readYAML(path string) (*document.Node, error) {
	f := d.cache.read(path, fileName{Extension: yamlExtension})
	if f == nil {
		return nil, errors.New("there is no such file")
	}
	return f.root, f.err
}

// ReadYAML reads a file by the rules for a project's own.
func ReadYAML(path string) (*document.Node, error) { return newDisk("", nil).readYAML(path) }
