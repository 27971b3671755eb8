package supervisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/hint"
)

// handOverLimit is longer than any one step that a module's supervisor may be busy with.
const handOverLimit = 15 * time.Second

// Restart starts a module again from its binary on disk, if that still fits. The old process serves
// until then. A module that the answer must pass through is restarted after the answer.
func (s *Set) Restart(ctx context.Context, name string) (manage.StateChange, error) {
	answer := manage.StateChange{Name: name, State: manage.Restarting}
	at := slices.Index(s.Names(), name)
	if at < 0 {
		return answer, fault.New(fault.NotFound, "no module %.80q; the modules are: %s", name, hint.List(s.Names()))
	}
	m := s.modules[at]
	p, err := s.candidate(ctx, m, true)
	if err != nil {
		return answer, fault.New(fault.InvalidConfig, "the module %s was left as it is, because its binary on disk cannot take over: %v", name, err)
	}
	wanted := upgrade{process: p, done: make(chan error, 1)}
	waiting, cancel := context.WithTimeout(ctx, handOverLimit)
	defer cancel()
	select {
	case m.upgrades <- wanted:
	case <-waiting.Done():
		p.close()
		return answer, fault.New(fault.Unavailable, "the module %s is being started or stopped; try again", name)
	}
	if p.GetGateway() || ctx.Value(callingModule{}) == m {
		return answer, nil
	}
	if err := <-wanted.done; err != nil {
		return answer, fault.New(fault.Unavailable, "the module %s did not start, and will be tried again: %v", name, err)
	}
	answer.State = manage.Running
	return answer, nil
}

// candidate launches a module's binary and checks that it can take the module's place. Unless
// thorough, it trusts a binary that describes itself as before.
func (s *Set) candidate(ctx context.Context, m *module, thorough bool) (*process, error) {
	p, err := s.launch(ctx, m.spec)
	if err != nil {
		return nil, err
	}
	err = s.configure(ctx, m.spec, p)
	if before, _ := m.view(); err == nil && (thorough || !proto.Equal(before.Description, p.Description)) {
		err = s.checkFit(m, p)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (s *Set) checkFit(m *module, p *process) error {
	all, types := make([]*description, len(s.modules)), slices.Clone(s.options.OwnTypes)
	for i, other := range s.modules {
		var provider remote.Provider = other
		if all[i], _ = other.view(); other == m {
			if all[i].GetGateway() != p.GetGateway() {
				return errors.New("it differs in whether it serves the port")
			}
			all[i], provider = p.description, onTrial{m, p}
		}
		types = append(types, bind(all[i], provider)...)
	}
	if err := checkTogether(all, s.options.OwnTypes); err != nil {
		return err
	}
	return s.host.CheckTypes(types)
}

// onTrial has a candidate, not the running process, check the project's properties.
type onTrial struct {
	*module
	candidate *process
}

func (t onTrial) Checker() *remote.Process { return t.candidate.remote() }

// adopt makes a new description the module's.
func (s *Set) adopt(m *module, d *description) {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	before, _ := m.view()
	m.change(func() { m.description = d })
	if !proto.Equal(before.Description, d.Description) {
		s.host.SetTypes(s.Types())
	}
}
