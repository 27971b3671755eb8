package main

import (
	"context"
	"slices"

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

// newInstance builds an instance of mqtt_out. Its Send waits through broken connections.
func (p *publisher) newInstance(ctx capsule.Context, properties capsule.Properties, config sink.Config) capsule.Capsule {
	qos, retain := byte(properties.Int("qos")), properties.Bool("retain")
	config.Send = func(running context.Context, items []sink.Item) []error {
		r := p.enqueue(items, qos, retain)
		select {
		case <-r.done:
		case <-running.Done():
			p.abandon(r)
		}
		return r.outcomes
	}
	if retain {
		return newRetainer(ctx, p, properties.String("topic"), config)
	}
	return sink.New(ctx, config)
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

// begun is true of a QoS 2 message that must be seen through, since the broker may hold its packet id.
func (m *outgoing) begun() bool { return m.qos == 2 && m.resent }

func (m *outgoing) obsolete() bool { return m.round.abandoned && !m.begun() }
