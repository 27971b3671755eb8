package project

import (
	"errors"
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/expr"
)

// This file reads what all services have in common: parameters, tables and blueprints. The API does
// not edit them, and when one changes, every service is compiled again.

const (
	paramsName       = "params"
	tablesFolder     = "tables"
	blueprintsFolder = "blueprints"
)

var (
	paramsExtensions = []string{yamlExtension, ".yml"}
	commonExtensions = map[string][]string{
		tablesFolder:     {".csv", ".CSV"},
		blueprintsFolder: {yamlExtension, ".yml"},
	}
)

// Overrides replace entries of the parameters.
type Overrides struct {
	// File, if set, is a YAML file with a map. It stands over params.yaml.
	File string
	// Values are each KEY=VALUE. They win over the file, and over a service's own.
	Values []string
}

// common is what was read, with its problems.
type common struct {
	plan.Common
	paramReports []*document.Report
	// broken are the reports of the tables and blueprints that have been left out.
	broken     []*document.Report
	passedOver []string
}

func (d *disk) readCommon(overrides Overrides) common {
	var unlisted []*document.Report
	var allPassedOver []string
	files := map[place]*file{}
	for _, folder := range slices.Sorted(maps.Keys(commonExtensions)) {
		names, passedOver, err := d.listFolder(folder, commonExtensions[folder])
		if err != nil {
			unlisted = append(unlisted, &document.Report{Problems: []*document.Problem{{Message: err.Error()}}})
		}
		maps.Copy(files, d.readAll(&d.commonCache, names))
		allPassedOver = append(allPassedOver, passedOver...)
	}
	d.commonCache.keepOnly(files)

	c := d.commonOf(d.readOneOf(place{Name: paramsName}, paramsExtensions), files, overrides)
	c.broken, c.passedOver = append(unlisted, c.broken...), allPassedOver
	return c
}

// commonOf takes the project's parameters, or nil, and its tables and blueprints.
func (d *disk) commonOf(params *file, files map[place]*file, overrides Overrides) common {
	c := common{Common: plan.Common{
		Assignments: overrides.Values, Tables: map[string]*expr.Constant{}, Blueprints: map[string]plan.File{}, Texts: textsOf(files),
	}}
	c.Params, c.paramReports = d.readParams(params, overrides)
	if params != nil {
		c.Texts[params.String()] = params.data
	}
	for at, f := range files {
		if at.Folder == blueprintsFolder {
			c.Blueprints[f.Name] = plan.File{Name: f.String(), Root: f.root, ETag: f.etag}
		} else {
			c.Tables[f.Name] = f.table
		}
	}
	c.leaveOutBroken(files)
	return c
}

func (c *common) leaveOutBroken(files map[place]*file) {
	var broken []place
	for at, f := range files {
		compiler := newCompiler(f, plan.Scope{Common: c.Common})
		compiler.CheckBlueprint(f.root) // A table has none.
		if len(compiler.Problems) > 0 {
			c.broken, broken = append(c.broken, compiler.Report), append(broken, at)
		}
	}
	sortedByFile(c.broken)
	for _, at := range broken {
		if at.Folder == blueprintsFolder {
			delete(c.Blueprints, at.Name)
		} else {
			delete(c.Tables, at.Name)
		}
	}
}

// readParams returns nil if the project's own file cannot be parsed.
func (d *disk) readParams(f *file, overrides Overrides) (plan.Params, []*document.Report) {
	params := plan.Params{}
	own, other, flags := &document.Report{}, &document.Report{File: overrides.File}, &document.Report{}
	reports := []*document.Report{own, other, flags}
	if f != nil {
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
		params = params.Overridden(root, plan.InProject, other)
	}
	for _, assignment := range overrides.Values {
		if !params.HasKeyOf(assignment) {
			continue // A service may have it.
		}
		if err := params.Set(assignment, plan.InProject); err != nil {
			flags.Add(err)
		}
	}
	return params, reports
}

// unknownAssignments reports each KEY=VALUE whose key neither the project nor a service has.
func (l *Loaded) unknownAssignments() *document.Report {
	r := new(document.Report)
	if len(l.scope.Assignments) == 0 {
		return r
	}
	all := maps.Clone(l.scope.Params)
	for _, s := range l.services {
		maps.Copy(all, s.plan.Params)
	}
	for _, assignment := range l.scope.Assignments {
		if !all.HasKeyOf(assignment) {
			r.Add(all.Set(assignment, "the project"))
		}
	}
	return r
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
