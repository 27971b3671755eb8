package client

import (
	"maps"
	"math"
	"slices"
)

// patternPosition is the position of a wildcard subscription. After a broken connection the feed
// replays all that it has kept, and this tells what is new and what is missing.
type patternPosition struct {
	// filtered says that a condition leaves signals out, so that indices do not count the missing ones.
	filtered bool
	places   map[string]*place

	begun      bool
	listedOnce bool
	resuming   bool
}

// place is where one terminal stands. Indices are 0 if it has none.
type place struct {
	epoch int64
	// after is the last index that the consumer has, as a signal or in a gap.
	after int64
	// cursor is the last index that has come over this connection.
	cursor int64
	// present says that this connection has announced the terminal.
	present bool
}

func newPatternPosition(filtered bool) *patternPosition {
	return &patternPosition{filtered: filtered, places: map[string]*place{}}
}

func (p *patternPosition) resume(command *feedCommand) {
	if p.begun {
		command.Replay = new(math.MaxInt)
	}
}

func (p *patternPosition) has(terminal string) int64 {
	if at := p.places[terminal]; at != nil {
		return at.after
	}
	return 0
}

func (p *patternPosition) pass(terminal string, index int64) {
	if at := p.places[terminal]; at != nil {
		at.cursor = index
		at.after = max(at.after, index)
	}
}

func (p *patternPosition) advance(m *message) []Event {
	switch m.Op {
	case "subscribed":
		p.resuming = p.begun
		p.begun = true
		for _, at := range p.places {
			at.present = false
		}
	case "matched":
		return p.matched(m)
	case "listed":
		return p.listed()
	case "dropped":
		return p.dropped(m)
	case "gone":
		delete(p.places, m.Terminal)
	}
	return nil
}

func (p *patternPosition) matched(m *message) (gaps []Event) {
	before, known := p.places[m.Terminal]
	at := &place{epoch: m.Epoch, after: m.Index, cursor: m.Index, present: true}
	p.places[m.Terminal] = at
	if !p.resuming {
		return nil
	}
	had := m.Epoch - 1
	switch {
	case m.Epoch == 0, known && before.epoch == 0, !known && !p.listedOnce:
		return []Event{{Gap: Interrupted, Terminal: m.Terminal}}
	case known && before.epoch == m.Epoch:
		had = before.after
	case known:
		gaps = append(gaps, Event{Gap: Restarted, Terminal: m.Terminal})
	}
	if m.Index > had {
		inexact := p.filtered || had+1 < m.ExactFrom
		gaps = append(gaps, Event{Gap: Lost, Count: uint64(m.Index - had), Inexact: inexact, Terminal: m.Terminal})
	}
	at.after = max(had, m.Index)
	return gaps
}

// listed reports the terminals that were not announced again. They were deleted in the meantime,
// perhaps after more signals.
func (p *patternPosition) listed() (gaps []Event) {
	p.listedOnce, p.resuming = true, false
	for _, terminal := range slices.Sorted(maps.Keys(p.places)) {
		if !p.places[terminal].present {
			gaps = append(gaps, Event{Gap: Interrupted, Terminal: terminal})
			delete(p.places, terminal)
		}
	}
	return gaps
}

func (p *patternPosition) dropped(m *message) []Event {
	gap := m.loss()
	at := p.places[m.Terminal]
	if at != nil && at.cursor < at.after {
		unseen := max(m.Index-at.after, 0)
		gap.Count = min(gap.Count, uint64(unseen))
	}
	p.pass(m.Terminal, m.Index)
	if gap.Count == 0 {
		return nil
	}
	return []Event{gap}
}
