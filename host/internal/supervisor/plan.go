package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
)

// Scope says what a plan is for.
type Scope int

const (
	// Changed keeps each running module whose binary and entry are as they were.
	Changed Scope = iota
	// DryRun is Changed for a plan that will not start. It also has the gateway's files checked.
	DryRun
	// Restart gives every module a new process, but for an unchanged gateway.
	Restart
	// TypesOnly has the modules describe themselves, and checks nothing.
	TypesOnly
)

// Plan is a set of modules that has been launched and checked, and has not yet taken the place of the
// running one. Close it, whether or not it was carried out.
type Plan struct {
	set     *Set
	options *Options
	steps   []*step   // in the new order
	removed []*module // in the old order

	// What Undo goes back to.
	oldModules []*module
	oldOptions *Options
}

// step is one module's part in a plan.
type step struct {
	module *module
	// before is nil for a module that the plan adds.
	before, after *setup
	// candidate is the process that is to run. It is nil if the module needs no new one, and once it has been used.
	candidate *process
	// failure is why an optional module has no candidate.
	failure error
	// outdated names what has changed on disk under the running process.
	outdated []string
	// replaces says that a new process is to take over, and done that it has.
	replaces, done bool
	// forced says that the module is to run even if it had been stopped.
	forced bool
	// postponed says that the answer to the request has to pass through the module first.
	postponed bool
}

// differences names the settings, files and keys of the entry that call for a new process.
func (st *step) differences() []string {
	names := st.before.differences(st.after)
	for _, name := range st.outdated {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// mayWait reports whether the plan goes on without the module. One that has run is upgraded like any other.
func (st *step) mayWait() bool {
	return st.after.spec.Optional && (st.before == nil || st.before.pending())
}

// wait makes the step that of an optional module which is not there yet.
func (st *step) wait(failure error) {
	st.after.binary.Close()
	st.after = newSetup(st.after.spec, st.after.options, st.after.GetName())
	st.candidate, st.failure, st.replaces = nil, failure, false
}

// Prepare launches the binaries that the options call for, has them describe themselves, and checks
// them and their settings. It touches no running module. After an error no new process is left.
func (s *Set) Prepare(ctx context.Context, options Options, scope Scope) (*Plan, error) {
	plan := s.newPlan(options)
	err := plan.launchAll(ctx, scope)
	if err == nil && scope != TypesOnly {
		err = plan.check(ctx, scope)
	}
	if err != nil {
		plan.Close()
		return nil, err
	}
	return plan, nil
}

func (s *Set) newPlan(options Options) *Plan {
	// The port stays closed to sandboxes for as long as the running gateway asks for no tokens.
	if gateway := s.gateway(); gateway != nil && !gateway.setup().options.HasTokens {
		options.portWasOpen = true
	}
	return &Plan{set: s, options: &options, oldModules: s.list(), oldOptions: s.options.Load()}
}

// owner returns the running module that a spec stands for, if that can be told without a launch.
func (s *Set) owner(spec Spec) *module {
	if spec.Name != "" {
		return s.named(spec.Name)
	}
	return s.find(func(u *setup) bool { return u.spec.Path == spec.Path })
}

func (pl *Plan) launchAll(ctx context.Context, scope Scope) error {
	specs := pl.options.Specs
	steps, errs := make([]*step, len(specs)), make([]error, len(specs))
	var launches sync.WaitGroup
	for i, spec := range specs {
		if !slices.Contains(pl.options.Disabled, spec.Label()) {
			launches.Go(func() { steps[i], errs[i] = pl.launch(ctx, spec, scope) })
		}
	}
	launches.Wait()

	names := make([]string, len(specs))
	for i, st := range steps {
		names[i] = specs[i].Label()
		if st == nil {
			continue
		}
		names[i] = st.after.GetName()
		if slices.Contains(pl.options.Disabled, names[i]) {
			st.close(false)
			continue
		}
		pl.steps = append(pl.steps, st)
	}
	for _, m := range pl.oldModules {
		if !slices.ContainsFunc(pl.steps, func(st *step) bool { return st.module == m }) {
			pl.removed = append(pl.removed, m)
		}
	}
	for i, err := range errs {
		if err != nil {
			return fmt.Errorf("module %s: %w", names[i], err)
		}
	}
	return pl.checkNames(names)
}

// launch returns a spec's step, with a candidate unless the running process will do.
func (pl *Plan) launch(ctx context.Context, spec Spec, scope Scope) (*step, error) {
	st := &step{module: pl.set.owner(spec)}
	if st.module != nil {
		current, running := st.module.view()
		st.before, st.after, st.outdated = current, current.withSpec(spec, pl.options), running.outdated()
		unchanged := st.after != nil && len(st.differences()) == 0
		if unchanged && (scope != Restart || st.before.GetGateway()) {
			return st, nil
		}
	}
	p, err := pl.set.launchFromDisk(ctx, spec, pl.options, spec.Name)
	if err != nil {
		st.after = newSetup(spec, pl.options, spec.Label())
		if !st.mayWait() {
			return nil, err
		}
		st.failure = err
	} else {
		st.after, st.candidate, st.replaces = p.setup, p, true
		st.module, st.before = pl.set.named(p.GetName()), nil
	}
	if st.module == nil {
		st.module = newModule(pl.set, st.after)
	} else {
		st.before = st.module.setup()
	}
	return st, nil
}

func (pl *Plan) checkNames(known []string) error {
	for _, name := range pl.options.Disabled {
		if !slices.Contains(known, name) {
			return fmt.Errorf("cannot disable %.80q, which is not registered; the modules are: %s", name, hint.List(known))
		}
		hasOwn := func(spec Spec) bool { return spec.Label() == name && len(spec.Settings) > 0 }
		if len(pl.options.Settings[name]) > 0 || slices.ContainsFunc(pl.options.Specs, hasOwn) {
			pl.set.log.Info("the settings of a disabled module are ignored", "module", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pl.options.Settings)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there are settings for %.80q, which is not registered; the modules are: %s", name, hint.List(known))
		}
	}
	return nil
}

// Types returns the capsule types that the host would have. Candidates check their own properties, so
// these are of no use once the plan is closed.
func (pl *Plan) Types() []capsule.Type {
	catalog := pl.set.newCatalog(pl.options)
	for _, st := range pl.steps {
		catalog.add(st.after, st.candidate)
	}
	return catalog.all()
}

// Close ends the candidates that were not used, and lets go of the binaries that no module has.
func (pl *Plan) Close() {
	for _, st := range pl.steps {
		st.close(slices.Contains(pl.set.list(), st.module))
	}
}

func (st *step) close(registered bool) {
	if st.candidate != nil {
		st.candidate.close()
	}
	if !registered && st.before == nil {
		st.after.binary.Close()
		return
	}
	inUse := st.module.setup().binary
	for _, u := range []*setup{st.before, st.after} {
		if u != nil && u.binary != inUse {
			u.binary.Close()
		}
	}
}

// check checks the modules against each other, and has each candidate check its settings.
func (pl *Plan) check(ctx context.Context, scope Scope) error {
	hasPort := pl.options.Address != nil
	all := make([]*description, len(pl.steps))
	for i, st := range pl.steps {
		all[i] = st.after.description
	}
	if err := checkTogether(all, pl.options.OwnTypes, hasPort); err != nil {
		return err
	}
	for _, st := range pl.steps {
		st.postponed = st.module.carries(ctx)
		if err := pl.configure(ctx, st, scope); err != nil {
			return fmt.Errorf("module %s: %w", st.after.GetName(), err)
		}
	}
	if err := checkPort(all, hasPort); err != nil {
		return err
	}
	return pl.checkMoves(scope)
}

func (pl *Plan) configure(ctx context.Context, st *step, scope Scope) error {
	if st.candidate == nil {
		if scope == DryRun && st.after.GetGateway() && len(pl.set.ChangedFiles()) > 0 {
			return pl.set.tryOut(ctx, st.after)
		}
		return nil
	}
	p, err := pl.set.resolveAndConfigure(ctx, st.candidate)
	st.candidate = p
	switch {
	case err == nil:
		st.after = p.setup
	case st.mayWait():
		st.wait(err)
	default:
		return err
	}
	return nil
}

// resolveAndConfigure is for a process whose description is new. After an error the process is gone.
func (s *Set) resolveAndConfigure(ctx context.Context, p *process) (*process, error) {
	if err := p.resolve(); err != nil {
		p.close()
		return nil, err
	}
	return s.configure(ctx, p)
}

// tryOut reports whether a new process would accept the setup.
func (s *Set) tryOut(ctx context.Context, u *setup) error {
	p, err := s.launch(ctx, u, u.GetName())
	if err != nil {
		return err
	}
	p, err = s.configure(ctx, p)
	if err != nil {
		return err
	}
	p.close()
	return nil
}

// checkMoves refuses what cannot pass from one running module to another.
func (pl *Plan) checkMoves(scope Scope) error {
	gateway := pl.set.gateway()
	for _, st := range pl.steps {
		if gateway != nil && st.after.GetGateway() && st.module != gateway {
			return errors.New("another module would serve the port, which needs a new process of the host")
		}
		if scope == Restart {
			continue
		}
		for _, t := range st.after.types {
			owner := pl.set.find(func(u *setup) bool { return u.hasType(t.Name) })
			if owner != nil && owner != st.module {
				return fmt.Errorf("the capsule type %s would move from the module %s to %s, which needs a restart of the runtime",
					t.Name, owner.name(), st.after.GetName())
			}
		}
	}
	return nil
}
