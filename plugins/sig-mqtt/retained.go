package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// retainedPrefix and a topic name the part of the state that holds its last message.
	retainedPrefix = "retained:"
	renewPause     = 2 * time.Second
)

// retainer is an instance of mqtt_out with retain. It keeps each topic's last message, and publishes it
// again to a broker that has lost the session, and so most likely the message.
type retainer struct {
	*sink.Sink
	ctx       capsule.Context
	publisher *publisher
	config    sink.Config
	template  value.Value // a checksum of the property topic
	// sending keeps an older message from overtaking a newer one.
	sending sync.Mutex

	// These belong to the service's goroutine.
	last    map[string]retained // by topic
	changed map[string]bool
	bytes   int
}

type retained struct {
	sink.Item
	session int64 // see [publisher.session]
}

func (r retained) size() int { return len(r.Address) + len(r.Body) + broker.MessageOverhead }

func newRetainer(ctx capsule.Context, p *publisher, template string, config sink.Config) *retainer {
	r := &retainer{
		ctx: ctx, publisher: p, config: config, template: value.Int(int64(crc32.ChecksumIEEE([]byte(template)))),
		last: map[string]retained{}, changed: map[string]bool{},
	}
	config.Send = func(running context.Context, items []sink.Item) []error {
		r.sending.Lock()
		defer r.sending.Unlock()
		return r.send(running, items)
	}
	r.Sink = sink.New(ctx, config)
	ctx.Go(r.followSessions)
	return r
}

func (r *retainer) send(running context.Context, items []sink.Item) []error {
	session := r.publisher.session.Load()
	outcomes := r.config.Send(running, items)
	repeatOvertakers(items, outcomes)
	r.ctx.Do(func() {
		for i, item := range items {
			if outcomes[i] == nil || errors.Is(outcomes[i], sink.ErrUnconfirmed) {
				r.remember(retained{item, session})
			}
		}
		r.ctx.AfterCommit(func() {}) // So the host gets the state before the sink confirms the signals.
	})
	return outcomes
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

// remember takes an empty message for the topic's end, as the broker does.
func (r *retainer) remember(m retained) {
	r.forget(m.Address)
	switch {
	case len(m.Body) == 0:
	case r.bytes+m.size() > broker.BufferLimit:
		r.ctx.Reject(fmt.Errorf("the message at %.200q is published, but not kept for a broker that loses it: the limit is %d MiB", m.Address, broker.BufferLimit>>20))
	default:
		r.last[m.Address], r.changed[m.Address] = m, true
		r.bytes += m.size()
	}
}

func (r *retainer) forget(topic string) {
	if m, known := r.last[topic]; known {
		r.bytes -= m.size()
		r.changed[topic] = true
		delete(r.last, topic)
	}
}

func (r *retainer) followSessions(running context.Context) {
	for running.Err() == nil {
		var retry <-chan time.Time
		up, changed := r.config.Reachable()
		if up {
			done := r.renew(running)
			if !done {
				retry = time.After(renewPause)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-running.Done():
		}
	}
}

// renew publishes the messages of earlier sessions, and reports whether it is done with them.
func (r *retainer) renew(running context.Context) (done bool) {
	r.sending.Lock()
	defer r.sending.Unlock()
	var items []sink.Item
	r.ctx.Do(func() { items = r.lost() })
	if len(items) == 0 {
		return true
	}
	r.ctx.Log().Info("the broker has lost its session, so retained messages are published again", "count", len(items))
	outcomes := r.send(running, items)
	r.ctx.Do(func() {
		done = true
		for i, outcome := range outcomes {
			switch {
			case errors.Is(outcome, sink.ErrRetry):
				done = false
			case outcome != nil && !errors.Is(outcome, sink.ErrUnconfirmed):
				r.forget(items[i].Address)
				r.config.Refused(items[i], outcome)
			}
		}
	})
	return done
}

func (r *retainer) lost() (items []sink.Item) {
	session := r.publisher.session.Load()
	for _, topic := range slices.Sorted(maps.Keys(r.last)) {
		switch m := r.last[topic]; {
		case session == 0 || m.session == session:
		case !m.Expires.IsZero() && r.ctx.Now().After(m.Expires):
			r.forget(topic)
		default:
			items = append(items, m.Item)
		}
	}
	return items
}

func (r *retainer) part(topic string) capsule.Part {
	m, known := r.last[topic]
	fields := []value.Entry{value.Pair("body", value.Bytes(m.Body)), value.Pair("session", value.Int(m.session)), value.Pair("template", r.template)}
	if !m.Expires.IsZero() {
		fields = append(fields, value.Pair("expires", value.Int(m.Expires.UnixMilli())))
	}
	return capsule.Part{Name: retainedPrefix + topic, Value: value.MapOf(fields...), Gone: !known}
}

func (r *retainer) TakeChanges(limit int) (changed []capsule.Part, more bool) {
	changed, more = r.Sink.TakeChanges(limit)
	for topic := range r.changed {
		changed = append(changed, r.part(topic))
	}
	clear(r.changed)
	return changed, more
}

func (r *retainer) Parts() []capsule.Part {
	parts := r.Sink.Parts()
	for topic := range r.last {
		parts = append(parts, r.part(topic))
	}
	return parts
}

// RestoreParts drops the messages of topics that the instance no longer publishes to.
func (r *retainer) RestoreParts(parts []capsule.Part) error {
	var others []capsule.Part
	for _, part := range parts {
		topic, isRetained := strings.CutPrefix(part.Name, retainedPrefix)
		field := func(name string) value.Value {
			v, _ := part.Value.Field(name)
			return v
		}
		switch {
		case !isRetained:
			others = append(others, part)
		case field("template") != r.template:
			r.changed[topic] = true
		default:
			m := retained{Item: sink.Item{Address: topic}}
			m.Body, _ = field("body").AsBytes()
			m.session, _ = field("session").AsInt()
			if expires, _ := field("expires").AsInt(); expires != 0 {
				m.Expires = time.UnixMilli(expires)
			}
			r.last[topic] = m
			r.bytes += m.size()
		}
	}
	return r.Sink.RestoreParts(others)
}
