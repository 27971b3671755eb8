package tap

import (
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/wire"
)

// maxWatches bounds what one module can make the host remember.
const maxWatches = 1 << 20

func (s *stream) handle(request *pb.WatchRequest) {
	if request.GetOpen() == nil {
		s.release(request.GetWatch())
	} else if err := s.open(request.GetWatch(), request.GetOpen()); err != nil {
		s.out.add(&pb.WatchEvent{Watch: request.GetWatch(), Error: wire.EncodeError(err)})
	}
}

func (s *stream) open(id uint64, target *pb.WatchTarget) error {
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
		s.watches[id] = nil
		s.out.add(&pb.WatchEvent{Watch: id})
		s.hub.match(&matcher{stream: s, watch: id, pattern: ref, caller: caller, taken: map[terminal.Ref]bool{}})
		return nil
	default:
		return s.watch(id, ref, caller)
	}
}

// watch is where a token's patterns are enforced for every module. A terminal outside them is
// forbidden whether or not it exists.
func (s *stream) watch(id uint64, ref terminal.Ref, caller access.Caller) error {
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
	s.watches[id] = b
	s.sendMatched()
	s.out.addRuns(b, b.takeAll()...) // They are older than this watch.
	s.out.add(&pb.WatchEvent{Watch: id, Tap: b.id, Dir: string(ref.Dir)})
	return nil
}

// acquire counts one more watch of a terminal. The caller holds the registry lock.
func (s *stream) acquire(ref terminal.Ref) *buffer {
	b := s.buffers[ref]
	if b == nil {
		s.lastID++
		b = &buffer{stream: s, id: s.lastID, ref: ref}
		s.buffers[ref] = b
		s.hub.attach(b)
	}
	b.watches++
	return b
}

func (s *stream) release(id uint64) {
	b := s.watches[id]
	if b == nil {
		return
	}
	delete(s.watches, id)
	s.registry.Lock()
	defer s.registry.Unlock()
	if b.watches--; b.watches == 0 {
		delete(s.buffers, b.ref)
		b.close()
	}
}

// closeAll releases every tap, and then sends what they held if the module still listens.
func (s *stream) closeAll() {
	s.hub.unmatch(s)
	left := map[*buffer][]wire.Run{}
	s.registry.Lock()
	for _, b := range s.buffers {
		left[b] = b.close()
	}
	s.buffers = nil
	s.registry.Unlock()
	s.sendMatched()
	for b, runs := range left {
		s.out.addRuns(b, runs...)
	}
	s.out.flush()
}
