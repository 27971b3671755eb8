package main

import (
	"context"
	"errors"
	"slices"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
)

// outgoing is a message on its way to the broker.
type outgoing struct {
	sink.Item
	qos    byte
	retain bool
	round  *round
	index  int
	serial uint64

	packetID uint16
	resent   bool // the broker may have it, under packetID
	released bool // at QoS 2: the broker has it, and only the PUBREL is left
}

// round is the messages of one call of send.
type round struct {
	outcomes  []error
	open      int
	done      chan struct{}
	abandoned bool
}

func (m *outgoing) settle(outcome error) {
	if m.round.abandoned {
		return
	}
	m.round.outcomes[m.index] = outcome
	m.round.open--
	if m.round.open == 0 {
		close(m.round.done)
	}
}

// sender returns the Send of one instance. It waits through broken connections.
func (p *publisher) sender(properties capsule.Properties) broker.Send {
	qos, retain := byte(properties.Int("qos")), properties.Bool("retain")
	return func(ctx context.Context, items []sink.Item) []error {
		r := p.enqueue(items, qos, retain)
		select {
		case <-r.done:
		case <-ctx.Done():
			p.abandon(r)
		}
		if retain {
			repeatOvertakers(items, r.outcomes)
		}
		return r.outcomes
	}
}

// repeatOvertakers has what went past a message that is retried follow it again. Otherwise the older
// one would end up as the topic's retained message.
func repeatOvertakers(items []sink.Item, outcomes []error) {
	retried := map[string]bool{}
	for i, item := range items {
		if errors.Is(outcomes[i], sink.ErrRetry) {
			retried[item.Address] = true
		} else if outcomes[i] == nil && retried[item.Address] {
			outcomes[i] = sink.ErrRetry
		}
	}
}

func (p *publisher) enqueue(items []sink.Item, qos byte, retain bool) *round {
	r := &round{outcomes: slices.Repeat([]error{sink.ErrRetry}, len(items)), open: len(items), done: make(chan struct{})}
	messages := make([]outgoing, len(items))
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, item := range items {
		p.serial++
		messages[i] = outgoing{Item: item, qos: qos, retain: retain, round: r, index: i, serial: p.serial}
		p.waiting = append(p.waiting, &messages[i])
	}
	p.pump()
	return r
}

// abandon leaves what is not settled to the instance's successor, if it has one.
func (p *publisher) abandon(r *round) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.unpinged {
		if m.round == r {
			r.outcomes[m.index] = sink.ErrUnconfirmed
		}
	}
	r.abandoned = true
	p.waiting = slices.DeleteFunc(p.waiting, (*outgoing).obsolete)
}

// obsolete is false for a QoS 2 message that was begun, since the broker holds its packet id until it ends.
func (m *outgoing) obsolete() bool { return m.round.abandoned && (m.qos < 2 || !m.resent) }
