package tap

import (
	"slices"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/wire"
)

// maxWatches bounds what one module can make the host remember.
const maxWatches = 1 << 20

func (s *stream) handle(request *pb.WatchRequest) {
	if !s.greeted {
		s.greeted = true
		s.out.knowsGaps = slices.Contains(request.GetFeatures(), wire.FeatureGaps)
		s.out.knowsGone = slices.Contains(request.GetFeatures(), wire.FeatureGone)
		s.out.knowsTime = slices.Contains(request.GetFeatures(), wire.FeatureTime)
	}
	if request.GetOpen() == nil {
		s.closeWatch(request.GetWatch())
		return
	}
	err := s.openWatch(request.GetWatch(), request.GetOpen())
	if err != nil {
		s.out.add(&pb.WatchEvent{Watch: request.GetWatch(), Error: wire.EncodeError(err)})
	}
}

func (s *stream) openWatch(id uint64, target *pb.WatchTarget) error {
	ref := terminal.Ref{Service: target.GetService(), Instance: target.GetInstance(), Terminal: target.GetTerminal(), Dir: terminal.Dir(target.GetDir())}
	caller, err := wire.DecodeCaller(target.GetCaller())
	_, inUse := s.watches[id]
	switch {
	case err != nil:
		return err
	case id == 0 || inUse:
		return fault.New(fault.BadRequest, "the watch number %d is 0 or in use", id)
	case !ref.Dir.Valid():
		return fault.New(fault.BadRequest, `dir must be "in" or "out", not %.64q`, ref.Dir)
	case len(s.watches) >= maxWatches:
		return fault.New(fault.Unavailable, "the module has reached the limit of %d taps", maxWatches)
	case target.GetPattern():
		s.watchPattern(&matcher{watch: id, pattern: ref, caller: caller, held: map[terminal.Ref]bool{}})
		return nil
	default:
		return s.watchTerminal(id, ref, caller)
	}
}

// watchTerminal is where a token's patterns are enforced for every module. A terminal outside them
// is forbidden whether or not it exists.
func (s *stream) watchTerminal(id uint64, ref terminal.Ref, caller access.Caller) error {
	err := caller.RequireTerminal(ref)
	if err == nil {
		ref, err = s.hub.terminals.Resolve(ref)
	}
	if err != nil {
		return caller.Conceal(err)
	}
	s.registry.Lock()
	b := s.acquire(ref)
	s.registry.Unlock()
	s.watches[id] = ref
	s.sendChanges()
	s.out.addRuns(b, b.takeAll()...) // They are older than this watch.
	s.out.add(&pb.WatchEvent{Watch: id, Tap: b.id, Dir: string(ref.Dir)})
	return nil
}

func (s *stream) closeWatch(id uint64) {
	ref, open := s.watches[id]
	if !open {
		return
	}
	delete(s.watches, id)
	s.registry.Lock()
	defer s.registry.Unlock()
	m := s.matchers[id]
	if m == nil {
		s.release(ref)
		return
	}
	delete(s.matchers, id)
	for held := range m.held {
		s.release(held)
	}
}

// acquire counts one more watch of a terminal. The caller holds the registry lock.
func (s *stream) acquire(ref terminal.Ref) *buffer {
	b := s.buffers[ref]
	if b == nil {
		s.lastID++
		b = s.addBuffer(s.lastID, ref)
	}
	b.watches++
	return b
}

func (s *stream) addBuffer(id uint64, ref terminal.Ref) *buffer {
	b := &buffer{stream: s, id: id, ref: ref}
	s.buffers[ref] = b
	s.hub.attach(b)
	return b
}

// release is the reverse of acquire.
func (s *stream) release(ref terminal.Ref) {
	b := s.buffers[ref]
	b.watches--
	if b.watches == 0 {
		delete(s.buffers, ref)
		s.hub.detach(b)
		b.takeAll() // It gives back the room that it has borrowed.
	}
}

// retire closes the buffers of deleted terminals. Patterns let go of them. A watch by name gets a
// new buffer, so that the signals of a later terminal of that name follow the end.
func (s *stream) retire(terminals []terminal.Ref) {
	s.registry.Lock()
	defer s.registry.Unlock()
	for _, ref := range terminals {
		b := s.buffers[ref]
		if b == nil {
			continue
		}
		s.hub.detach(b)
		delete(s.buffers, ref)
		s.notify(terminalChange{retired: b})
		for _, m := range s.matchers {
			if m.held[ref] {
				delete(m.held, ref)
				b.watches--
			}
		}
		if b.watches > 0 {
			s.addBuffer(b.id, ref).watches = b.watches
		}
	}
}

// closeAll releases every tap, and then sends what they held if the module still listens.
func (s *stream) closeAll() {
	s.hub.removeStream(s)
	s.registry.Lock()
	buffers := s.buffers
	s.buffers, s.matchers = nil, nil
	for _, b := range buffers {
		s.hub.detach(b)
	}
	s.registry.Unlock()
	s.sendChanges()
	for _, b := range buffers {
		s.out.addRuns(b, b.takeAll()...)
	}
	s.out.flush()
}
