package client

// position is where a feed subscription stands, so that it can go on after a broken connection.
type position interface {
	// resume says in a command where to begin, if the feed has accepted the subscription before.
	resume(command *feedCommand)
	// has returns the index up to which the consumer has a terminal's signals already.
	has(terminal string) int64
	// pass moves past a terminal's signals up to an index, which is 0 if they have none.
	pass(terminal string, index int64)
	// advance moves past any other message, and returns the gaps that it shows. The error not_retained
	// counts as an op.
	advance(m *message) []Event
}

// feedPosition is the position of a subscription to one terminal.
type feedPosition struct {
	after int64 // the index to resume after, or 0 if none is known
	begun bool
}

func (p *feedPosition) resume(command *feedCommand) {
	if p.after > 0 {
		command.After, command.Replay = p.after, nil
	}
}

func (p *feedPosition) has(string) int64 { return 0 }

func (p *feedPosition) pass(_ string, index int64) { p.after = index }

func (p *feedPosition) advance(m *message) []Event {
	switch m.Op {
	case "subscribed":
		interrupted := p.begun && p.after == 0
		p.begun = true
		if m.Index > 0 {
			p.after = m.Index
		}
		if interrupted {
			return []Event{{Gap: Interrupted}}
		}
	case "dropped":
		p.after = m.Index
		return []Event{m.loss()}
	case "reset":
		p.after = m.Index
		return []Event{{Gap: Restarted}}
	case string(NotRetained):
		p.after = 0
	}
	return nil
}

// pollPosition is where a long-poll subscription stands. 0 stands for what is not known yet.
type pollPosition struct {
	next, epoch int64
}

// enter takes note of the server's run of indices. If that is a new one, it moves to its start and appends a gap.
func (p *pollPosition) enter(gaps []Event, epoch int64) []Event {
	restarted := epoch != p.epoch
	if p.epoch == 0 {
		restarted = p.next > 0 && epoch > p.next
	}
	p.epoch = epoch
	if !restarted {
		return gaps
	}
	p.next = epoch
	return append(gaps, Event{Gap: Restarted})
}

// polled is what a message and its headers say of its place.
type polled struct {
	index, epoch int64
	dropped      uint64
	inexact      bool
	// Below exactFrom, indices do not count the signals exactly.
	exactFrom int64
}

// advance moves past a message, and appends the gaps before it. skipping says that it answers a
// deliberate jump.
func (p *pollPosition) advance(gaps []Event, m polled, skipping bool) []Event {
	gaps = p.enter(gaps, m.epoch)
	var jump uint64
	if p.next > 0 && m.index > p.next {
		jump = uint64(m.index - p.next)
	}
	inexact := m.inexact || (jump > 0 && p.next < m.exactFrom)
	lost := m.dropped
	switch {
	case !skipping:
		lost += jump
	case jump > 0:
		gaps = append(gaps, Event{Gap: Skipped, Count: jump, Inexact: inexact})
	}
	if lost > 0 {
		gaps = append(gaps, Event{Gap: Lost, Count: lost, Inexact: inexact})
	}
	p.next = m.index + 1
	return gaps
}
