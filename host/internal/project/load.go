package project

import (
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/capsule"
)

// Check loads the project in dir, or reports every problem, one a line. What a start only warns of is
// a problem here. It takes no lock and writes nothing.
func Check(dir string, options Options) (*Loaded, error) {
	l, reports, err := newProject(dir, options).load(scopeOf(options.Types), options.Overrides)
	if err != nil {
		return nil, err
	}
	for i, r := range reports {
		reports[i] = strict(r)
	}
	return l, document.Refusal(reports...)
}

// CapsuleTypes returns the names of the types that the files in dir use, as far as they can be read.
func CapsuleTypes(dir string) []string {
	d := newDisk(dir, nil)
	found, _ := d.scan() // Loading reports what is wrong.
	blueprints, _, _ := d.listFolder(blueprintsFolder, commonExtensions[blueprintsFolder])
	files := d.readAll(&d.commonCache, blueprints)
	maps.Copy(files, found.files)
	var types []string
	for _, f := range files {
		types = append(types, plan.CapsuleTypes(f.root)...)
	}
	return types
}

// Prepare reads and checks the project on disk, and changes nothing. What has not changed since the
// last time is not read or compiled again, and no module is asked again about the same properties.
func (p *Project) Prepare(types []capsule.Type, overrides Overrides) (*Loaded, error) {
	return p.prepare(scopeOf(types), overrides)
}

func (p *Project) prepare(scope plan.Scope, overrides Overrides) (*Loaded, error) {
	l, reports, err := p.load(scope, overrides)
	if err == nil {
		err = document.Refusal(reports...)
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// load fails only if there is nothing to compile.
func (p *Project) load(scope plan.Scope, overrides Overrides) (*Loaded, []*document.Report, error) {
	p.editing.Lock() // Or it could see half of a rename.
	base := p.loaded.Load()
	found, err := p.disk.scan()
	p.editing.Unlock()
	if err != nil {
		return nil, nil, err
	}
	common := p.disk.readCommon(overrides)
	if common.Params == nil || len(common.broken) > 0 { // Each service that reads one would only repeat it.
		return nil, nil, document.Refusal(slices.Concat(common.paramReports, common.broken)...)
	}
	scope.Common = common.Common
	l := base.rebuilt(found.files, scope, p.checks.check)
	l.base, l.overrides, l.passedOver = base, overrides, slices.Concat(found.passedOver, common.passedOver)
	return l, slices.Concat(common.paramReports, []*document.Report{l.unknownAssignments()}, l.reports()), nil
}

// Commit takes what was prepared into use, with its capsule types. Edits that were saved meanwhile stay,
// unless they do not fit it: then their files count as changed on disk.
func (p *Project) Commit(prepared *Loaded) {
	p.editing.Lock()
	defer p.editing.Unlock()
	var edits map[place]*file
	if current := p.loaded.Load(); current != prepared.base {
		edits = prepared.base.changesTo(current.files())
	}
	next, reports := prepared.with(edits, nil)
	if document.Refusal(reports...) != nil {
		next, _ = prepared.with(nil, nil)
	}
	p.use(next)

	if len(next.passedOver) > 0 {
		p.disk.log.Warn("passed over " + next.passedOverText())
	}
	p.logWarnings(next.reports())
}

func (p *Project) logWarnings(reports []*document.Report) {
	for _, r := range reports {
		for _, warning := range r.Warnings {
			p.disk.log.Warn("a part of the project can never work", "problem", warning.Error())
		}
	}
}

// Reload reads the disk again, and keeps the old contents if that fails. Either way it ends a suspension.
func (p *Project) Reload() error {
	defer p.suspended.Store(false)
	p.claim()
	l := p.loaded.Load()
	next, err := p.prepare(l.scope, l.overrides)
	if err != nil {
		return err
	}
	if len(next.services) == 0 {
		p.disk.log.Warn(noServices, "project", p.disk.dir)
	}
	p.Commit(next)
	return nil
}

// claim takes the right to write if it can, and then repairs what a crash has left. Loading does without
// the repair, and reports a journal that cannot be followed.
func (p *Project) claim() {
	p.editing.Lock()
	defer p.editing.Unlock()
	p.lock.take(p.disk.dir)
	if p.lock.refusal != nil {
		return
	}
	err := p.disk.finishJournal()
	if err == nil {
		p.disk.sweep()
	}
}
