package project

import (
	"maps"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// ChangedOnDisk reports whether the files say something else of a service than what is loaded.
// While they have not changed, it costs a stat for each.
func (p *Project) ChangedOnDisk(name string) bool {
	l := p.loaded.Load()
	s := l.services[name]
	if s == nil {
		return false
	}
	for _, f := range l.filesOf(s) {
		if p.disk.read(f.fileName).tag() != f.etag {
			return true
		}
	}
	if !s.readsCommon {
		return false
	}
	common := p.disk.readCommon(l.overrides)
	switch {
	case document.Refusal(common.paramReports...) != nil:
		return true
	case common.Same(l.scope.Common):
		return false
	}
	next, err := l.replanned(s, common.Common, nil)
	return err != nil || !next.Same(s.plan)
}

// Refresh loads a service from disk, with its configurations and what all have in common. If they are
// invalid, nothing changes. Other services' files count only where they share what has changed.
func (p *Project) Refresh(name string) error {
	_, err := p.update(false, func(base *Loaded) (draft, error) {
		next, err := p.refreshed(base, name)
		return draft{next: next}, err
	})
	if err != nil {
		return err
	}
	l := p.loaded.Load()
	if s := l.services[name]; s != nil {
		for at := range l.filesOf(s) {
			p.logWarnings([]*document.Report{l.document(at).report})
		}
		p.logWarnings([]*document.Report{l.checkPatterns(s)})
	}
	return nil
}

// Preview returns the plan that [Project.Refresh] would load, and changes nothing.
func (p *Project) Preview(name string) (*Plan, error) {
	next, err := p.refreshed(p.loaded.Load(), name)
	if err != nil {
		return nil, err
	}
	return next.Plan(name)
}

// refreshed returns base with one service as it is on disk.
func (p *Project) refreshed(base *Loaded, name string) (*Loaded, error) {
	changed, err := p.changesOf(base, name)
	if err != nil {
		return nil, err
	}
	common := p.disk.readCommon(base.overrides)
	if err := document.Refusal(common.paramReports...); err != nil {
		if s := base.services[name]; s == nil || s.readsCommon || len(changed) > 0 {
			return nil, err
		}
		common.Common = base.scope.Common
	}
	next, err := p.compileChanges(base, changed, common.Common)
	if err != nil && len(common.broken) > 0 {
		return nil, document.Refusal(common.broken...)
	}
	if err == nil {
		return next, nil
	}
	// A service that shares a changed configuration or parameter may have been adapted on disk too.
	found, scanErr := p.disk.scan()
	if scanErr != nil {
		return nil, scanErr
	}
	maps.Copy(changed, found.files)
	wider, widerErr := p.compileChanges(base, changed, common.Common)
	if widerErr != nil {
		return nil, err
	}
	return wider, nil
}

func (p *Project) compileChanges(base *Loaded, changed map[place]*file, common plan.Common) (*Loaded, error) {
	if common.Same(base.scope.Common) {
		if len(changed) == 0 {
			return base, nil
		}
		next, reports := base.with(changed, p.checks.check)
		return next, document.Refusal(reports...)
	}
	files := base.files()
	maps.Copy(files, changed)
	maps.DeleteFunc(files, func(_ place, f *file) bool { return f == nil })
	scope := base.scope
	scope.Common = common
	next := base.rebuilt(files, scope, p.checks.check)
	return next, document.Refusal(next.reports()...)
}

// changesOf returns the files of a service that differ from base's.
func (p *Project) changesOf(base *Loaded, name string) (map[place]*file, error) {
	at := place{servicesFolder, name}
	if !terminal.ValidName(name) {
		return nil, base.missing(at)
	}
	own := p.disk.find(at)
	switch {
	case own == nil && base.services[name] == nil:
		return nil, base.missing(at)
	case own == nil:
		return nil, fault.New(fault.NotFound, "%s has been removed from the disk; put it back, or apply the project to remove the service", base.services[name].file)
	}
	files := map[place]*file{at: own}
	for _, listed := range plan.Listed(own.root) {
		if terminal.ValidName(listed) {
			configuration := place{configurationsFolder, listed}
			files[configuration] = p.disk.find(configuration)
		}
	}
	if err := p.disk.overlayJournal(files); err != nil {
		return nil, fault.New(fault.InvalidConfig, "%v", err)
	}
	maps.DeleteFunc(files, func(at place, f *file) bool { return base.document(at).file == f })
	return files, nil
}
