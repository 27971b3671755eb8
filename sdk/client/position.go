package client

// feedPosition is where a feed subscription stands, so that it can go on after a broken connection.
type feedPosition struct {
	after     int64 // the index to resume after, or 0 if none is known
	begun     bool
	ofPastRun bool
}

// subscribed takes note of a confirmation, and reports whether the stream was interrupted before it.
func (p *feedPosition) subscribed() (interrupted bool) {
	interrupted, p.begun = p.begun && p.after == 0, true
	return interrupted
}

func (p *feedPosition) notRetained() { p.after = 0 }

func (p *feedPosition) advance(event *Event) {
	switch {
	case event.Gap == NoGap:
		p.after, p.ofPastRun = event.Index, false
	case event.Gap == Restarted:
		p.ofPastRun = true
	case p.after > 0 && !p.ofPastRun:
		p.after += int64(event.Count) // What was reported as lost must not come, or be counted, again.
	}
}

// pollPosition is where a long-poll subscription stands. 0 stands for what is not known yet.
type pollPosition struct {
	next, epoch int64
}

// advance moves past a message, and appends the gaps before it. skipping says that it answers a
// deliberate jump.
func (p *pollPosition) advance(gaps []Event, index, epoch int64, dropped uint64, skipping bool) []Event {
	expected := p.next
	if expected == 0 {
		expected = index
	}
	if (p.epoch == 0 && epoch > expected) || (p.epoch != 0 && epoch != p.epoch) {
		gaps, expected = append(gaps, Event{Gap: Restarted}), epoch
	}
	if jump := uint64(max(0, index-expected)); !skipping {
		dropped += jump
	} else if jump > 0 {
		gaps = append(gaps, Event{Gap: Skipped, Count: jump})
	}
	if dropped > 0 {
		gaps = append(gaps, Event{Gap: Lost, Count: dropped})
	}
	p.next, p.epoch = index+1, epoch
	return gaps
}
