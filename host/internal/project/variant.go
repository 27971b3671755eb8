package project

import (
	"maps"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/fault"
)

// Variant returns the plan of a service with a draft for its document, or without one with its files on
// disk, and with each KEY=VALUE over its parameters. It changes nothing.
func (p *Project) Variant(name string, draft []byte, assignments []string) (*Plan, error) {
	l, err := p.withDraft(name, draft)
	if err != nil {
		return nil, err
	}
	base, err := l.Plan(name)
	if err != nil || len(assignments) == 0 {
		return base, err
	}
	common := l.scope.Common
	common.Forced = maps.Clone(base.Params)
	for _, assignment := range assignments {
		err = common.Forced.Set(assignment, plan.InService)
		if err != nil {
			return nil, fault.New(fault.BadRequest, "%v", err)
		}
	}
	return l.replanned(l.services[name], common, p.checks.check)
}

func (p *Project) withDraft(name string, draft []byte) (*Loaded, error) {
	if draft == nil {
		return p.refreshed(p.loaded.Load(), name)
	}
	d, reports, err := p.draftPut(p.loaded.Load(), servicesFolder, Edit{Name: name, Body: draft})
	if err != nil {
		return nil, err
	}
	return d.next, document.Refusal(reports[0])
}

// PlanWith returns the plan that a service has if the entries of each object, unless it is nil, replace
// the parameters in turn. The objects' problems go to r, and those that they cause in the service are the error.
func (l *Loaded) PlanWith(name string, overrides []*document.Node, r *document.Report) (*Plan, error) {
	stored, err := l.Plan(name)
	if err != nil {
		return nil, err
	}
	common := l.scope.Common
	common.Forced = stored.Params
	for _, object := range overrides {
		common.Forced = common.Forced.Overridden(object, plan.InService, r)
	}
	if maps.Equal(common.Forced, stored.Params) {
		return stored, nil
	}
	return l.replanned(l.services[name], common, new(passedChecks).check)
}

func (l *Loaded) replanned(s *service, common plan.Common, check checker) (*Plan, error) {
	scope := l.scope
	scope.Common = common
	alone := l.emptied().rebuilt(l.filesOf(s), scope, check)
	return alone.services[s.Name].plan, document.Refusal(alone.reports()...)
}
