package tap

import (
	"iter"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
)

// matcher is a watch of every terminal that fits a pattern, now or later. The stream's registry lock guards it.
type matcher struct {
	watch   uint64
	pattern terminal.Ref
	caller  access.Caller
	held    map[terminal.Ref]bool
}

// wants reports whether a terminal fits the pattern, may be seen by the caller, and is not held yet.
func (m *matcher) wants(ref terminal.Ref) bool {
	fits := terminal.Patterns{m.pattern}.Match(ref) && (m.pattern.Dir == "" || m.pattern.Dir == ref.Dir)
	return fits && !m.held[ref] && m.caller.RequireTerminal(ref) == nil
}

// watchPattern taps the terminals before it answers, so that nothing emitted after the answer is missed.
func (s *stream) watchPattern(m *matcher) {
	s.sendOlderThan(m)
	s.watches[m.watch] = m.pattern
	s.registry.Lock()
	s.matchers[m.watch] = m
	for _, ref := range s.hub.terminals.Terminals() { // Under the lock, so that no start or deletion slips past.
		s.match(m, ref)
	}
	matches := len(m.held)
	s.registry.Unlock()
	s.out.add(&pb.WatchEvent{Watch: m.watch, Matches: uint64(matches)})
	s.sendChanges()
}

// sendOlderThan sends what other watches have gathered of the terminals that m is about to get.
func (s *stream) sendOlderThan(m *matcher) {
	var shared []*buffer
	s.registry.Lock()
	for ref, b := range s.buffers {
		if m.wants(ref) {
			shared = append(shared, b)
		}
	}
	s.registry.Unlock()
	s.sendChanges()
	for _, b := range shared {
		s.out.addRuns(b, b.takeAll()...)
	}
}

// offer shows the patterns terminals that are about to start.
func (s *stream) offer(terminals iter.Seq[terminal.Ref]) {
	s.registry.Lock()
	defer s.registry.Unlock()
	for _, m := range s.matchers {
		for ref := range terminals {
			s.match(m, ref)
		}
	}
}

// match taps a terminal if m wants it. The caller holds the registry lock.
func (s *stream) match(m *matcher, ref terminal.Ref) {
	if !m.wants(ref) {
		return
	}
	m.held[ref] = true
	b := s.acquire(ref)
	s.notify(terminalChange{matched: &pb.WatchEvent{Watch: m.watch, Tap: b.id, Dir: string(ref.Dir), Terminal: ref.String()}})
}
