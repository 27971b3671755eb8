package tap

import (
	"iter"
	"slices"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
)

// matcher is a watch of every terminal that fits a pattern, now or later.
type matcher struct {
	stream  *stream
	watch   uint64
	pattern terminal.Ref
	caller  access.Caller
	taken   map[terminal.Ref]bool // guarded by the stream's registry lock
}

// match lists the matcher before it looks at what has run, so that no start slips between the two.
func (h *Hub) match(m *matcher) {
	h.mu.Lock()
	h.matchers = append(slices.Clip(h.matchers), m)
	h.mu.Unlock()
	m.consider(slices.Values(h.terminals.Terminals()))
}

func (h *Hub) unmatch(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.matchers = slices.DeleteFunc(slices.Clone(h.matchers), func(m *matcher) bool { return m.stream == s })
}

// offer runs in a service's start, and never waits for a module.
func (h *Hub) offer(terminals iter.Seq[terminal.Ref]) {
	h.mu.Lock()
	matchers := h.matchers
	h.mu.Unlock()
	for _, m := range matchers {
		m.consider(terminals)
	}
}

func (m *matcher) consider(terminals iter.Seq[terminal.Ref]) {
	s, pattern := m.stream, terminal.Patterns{m.pattern}
	s.registry.Lock()
	defer s.registry.Unlock()
	for ref := range terminals {
		fits := pattern.Match(ref) && (m.pattern.Dir == "" || m.pattern.Dir == ref.Dir)
		if fits && s.buffers != nil && !m.taken[ref] && m.caller.RequireTerminal(ref) == nil {
			m.taken[ref] = true
			s.matched = append(s.matched, &pb.WatchEvent{Watch: m.watch, Tap: s.acquire(ref).id, Dir: string(ref.Dir), Terminal: ref.String()})
			s.wake.Ring()
		}
	}
}

func (s *stream) sendMatched() {
	s.registry.Lock()
	matched := s.matched
	s.matched = nil
	s.registry.Unlock()
	for _, event := range matched {
		s.out.add(event)
	}
}
