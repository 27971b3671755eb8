package supervisor

import (
	"context"
	"errors"
	"slices"

	"github.com/sighost/sighost/sdk/fault"
)

// PrepareModule is [Set.Prepare] for one module, which gets a new process whether or not it has
// changed. All others, and the project, stay as they are.
func (s *Set) PrepareModule(ctx context.Context, options Options, name string) (*Plan, error) {
	m, err := s.require(name)
	if err != nil {
		return nil, err
	}
	plan := s.newPlan(options)
	p, err := plan.launchEntryOf(ctx, m)
	if err == nil {
		binary := p.binary
		p, err = s.checkAlone(ctx, m, p)
		if err != nil {
			binary.Close()
		}
	}
	if err != nil {
		return nil, fault.New(fault.InvalidConfig, "the module %s was left as it is, because its binary on disk cannot take over: %v", name, err)
	}
	plan.options = plan.oldOptions
	for _, other := range plan.oldModules {
		current := other.setup()
		st := &step{module: other, before: current, after: current}
		if other == m {
			st.after, st.candidate, st.replaces, st.forced, st.postponed = p.setup, p, true, true, m.carries(ctx)
		}
		plan.steps = append(plan.steps, st)
	}
	return plan, nil
}

// launchEntryOf runs the binary that the module's entry names now.
func (pl *Plan) launchEntryOf(ctx context.Context, m *module) (*process, error) {
	var unknown []Spec
	for _, spec := range pl.options.Specs {
		owner := pl.set.owner(spec)
		if owner == m {
			return pl.set.launchFromDisk(ctx, spec, pl.options, m.name())
		}
		if owner == nil && spec.Name == "" && !slices.Contains(pl.options.Disabled, spec.Label()) {
			unknown = append(unknown, spec)
		}
	}
	// An entry without a name may have been pointed at another binary.
	failures := []error{errors.New("no entry of the configuration gives this module any more")}
	for _, spec := range unknown {
		p, err := pl.set.launchFromDisk(ctx, spec, pl.options, m.name())
		if err == nil {
			return p, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// checkAlone configures a process, and checks that it can take a module's place among the running
// ones, under the loaded project. After an error the process is gone.
func (s *Set) checkAlone(ctx context.Context, m *module, p *process) (*process, error) {
	if err := s.checkAmongOthers(m, p); err != nil {
		p.close()
		return nil, err
	}
	p, err := s.resolveAndConfigure(ctx, p)
	if err != nil {
		return nil, err
	}
	catalog := s.newCatalog(s.options.Load())
	for _, other := range s.list() {
		if other == m {
			catalog.add(p.setup, p)
		} else {
			catalog.add(other.setup(), nil)
		}
	}
	if err := s.host.CheckTypes(catalog.all()); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (s *Set) checkAmongOthers(m *module, p *process) error {
	if m.setup().GetGateway() != p.GetGateway() {
		return errors.New("it differs in whether it serves the port")
	}
	var all []*description
	for _, other := range s.list() {
		if other == m {
			all = append(all, p.description)
		} else {
			all = append(all, other.setup().description)
		}
	}
	options := s.options.Load()
	return checkTogether(all, options.OwnTypes, options.Address != nil)
}
