package main

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
)

func messageFor(topic, payload string, filters ...string) *incoming {
	m := &incoming{Message: broker.Message{Topic: []byte(topic), Payload: []byte(payload)}}
	for _, filter := range filters {
		m.subscriptions = append(m.subscriptions, subscriptionID(filter))
	}
	return m
}

func listenerOf(filter, former string) *listener {
	return &listener{filter: filter, id: subscriptionID(filter), formerID: subscriptionID(former), switching: true}
}

// routeOnce returns the listeners that a message is for.
func (s *session) routeOnce(m *incoming) []*listener {
	m.earlier = s.earlierCopies(m)
	return slices.DeleteFunc(slices.Clone(s.listeners), func(l *listener) bool { return !s.isFor(l, m) })
}

// The filter a/x is edited to a/#.
func TestAnEditedFilterGetsEachMessageOnce(t *testing.T) {
	old, own := messageFor("a/x", "on", "a/x"), messageFor("a/x", "on", "a/#")
	subscribed, unsubscribed := new(incoming), new(incoming) // They stand for the broker's answers.
	for name, c := range map[string]struct {
		events []*incoming
		want   []int
	}{
		"equal messages across the edit": {[]*incoming{old, old, subscribed, unsubscribed, own}, []int{0, 1, 4}},
		"the old copy first":             {[]*incoming{subscribed, old, own, unsubscribed, own}, []int{1, 4}},
		"the new copy first":             {[]*incoming{subscribed, own, old, unsubscribed, own}, []int{1, 4}},
		"one copy for both":              {[]*incoming{subscribed, messageFor("a/x", "on", "a/x", "a/#"), unsubscribed, own}, []int{1, 3}},
		"a long queue":                   {[]*incoming{subscribed, old, unsubscribed, old, own}, []int{1, 3, 4}},
		"another filter's queue":         {[]*incoming{messageFor("b", "on", "b")}, nil},
	} {
		s := &session{subscriptions: newSubscriptions([]string{"a/x", "a/#", "other"}), listeners: []*listener{listenerOf("a/#", "a/x")}, backlog: &backlog{}}
		s.requests = map[uint16]func(byte){1: func(byte) {}, 2: func(byte) { delete(s.atBroker, "a/x") }}
		var got []int
		for i, m := range c.events {
			switch {
			case m == subscribed:
				s.answer(1, 0)
			case m == unsubscribed:
				s.answer(2, 0)
			case len(s.routeOnce(m)) > 0:
				got = append(got, i)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// The filter a/# is edited to +/x, which another instance has, between any two copies of equal messages.
func TestAListenerThatSwitchesToAnothersFilterGetsEachMessageOnce(t *testing.T) {
	for _, filters := range [][]string{{"a/#", "+/x"}, {"+/x", "a/#"}} {
		for split := range 6 {
			steady, before, after := listenerOf("+/x", ""), listenerOf("a/#", ""), listenerOf("+/x", "a/#")
			steady.switching = false
			s := &session{subscriptions: newSubscriptions(filters), listeners: []*listener{steady, before}}
			got := map[*listener]int{}
			for i := range 6 {
				if i == split {
					s.listeners = []*listener{steady, after}
				}
				for _, l := range s.routeOnce(messageFor("a/x", "on", filters[i%2])) {
					got[l]++
				}
			}
			if got[steady] != 3 || got[before]+got[after] != 3 {
				t.Errorf("%v, edited before copy %d: %d and %d, and %d beside them", filters, split, got[before], got[after], got[steady])
			}
		}
	}
}

type countingReader struct {
	broker.Reader
	count int
}

func (r *countingReader) Read(*broker.Message) { r.count++ }

func TestOnlyAnUnchangedCopyOfWhatIsNotSettledIsARepeat(t *testing.T) {
	numbered := func(packetID uint16, payload string, settled uint64) *delivery {
		d := &delivery{incoming: *messageFor("t", payload), serial: uint64(packetID), settled: settled}
		d.packetID = packetID
		return d
	}
	const last = 3000
	first, kept := newOffset(), map[string]capsule.Part{}
	for id := uint16(1); id <= last; id++ {
		first.advance(numbered(id, "on", uint64(max(int(id)-maxUnacknowledged-1, 0))), false)
		for _, part := range first.takeChanges() {
			kept[part.Name] = part
		}
	}
	first.remove(last - 3)
	for _, part := range first.takeChanges() {
		kept[part.Name] = part
	}

	reader := &countingReader{}
	next := &listener{Reader: reader, offset: newOffset(), received: new(atomic.Uint64)}
	for _, part := range kept {
		if !part.Gone {
			if err := next.RestoreParts([]capsule.Part{part}); err != nil {
				t.Fatal(err)
			}
		}
	}
	next.offset.date(1)
	for _, c := range []struct {
		d                 *delivery
		duplicate, repeat bool
	}{
		{numbered(last-maxUnacknowledged-1, "on", 0), true, false},
		{numbered(last-maxUnacknowledged, "on", 0), true, true},
		{numbered(last-3, "on", 0), true, false},
		{numbered(last-2, "off", 0), true, false},
		{numbered(last-1, "on", 0), false, false},
		{numbered(last-1, "on", 0), true, false}, // This broker gives equal messages the same id.
		{numbered(last, "on", 0), true, true},
		{numbered(last+1, "on", 0), true, false},
		{numbered(last-4, "on", 1), true, false}, // The broker has lost the session.
	} {
		before := reader.count
		next.take(c.d, c.duplicate)
		if repeat := reader.count == before; repeat != c.repeat {
			t.Errorf("packet %d: repeat is %v", c.d.packetID, repeat)
		}
	}
}
