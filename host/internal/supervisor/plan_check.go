package supervisor

import (
	"context"
	"errors"
	"fmt"
)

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
	return pl.checkHandOver(scope)
}

func (pl *Plan) configure(ctx context.Context, st *step, scope Scope) error {
	if st.candidate == nil {
		if scope == Trial && st.after.GetGateway() && len(pl.set.ChangedFiles()) > 0 {
			return pl.set.tryOut(ctx, st.after)
		}
		return nil
	}
	p, err := pl.set.settleAndConfigure(ctx, st.candidate)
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

// settleAndConfigure is for a process whose description is new. After an error the process is gone.
func (s *Set) settleAndConfigure(ctx context.Context, p *process) (*process, error) {
	if err := p.settle(); err != nil {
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

// checkHandOver refuses what cannot pass from one running module to another.
func (pl *Plan) checkHandOver(scope Scope) error {
	gateway := pl.set.gateway()
	for _, st := range pl.steps {
		if gateway != nil && st.after.GetGateway() && st.module != gateway {
			return errors.New("another module would serve the port, which needs a new process of the host")
		}
		if scope == Afresh {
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
