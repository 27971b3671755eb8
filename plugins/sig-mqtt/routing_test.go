package main

import (
	"slices"
	"testing"

	"github.com/sighost/sighost/plugins/internal/broker"
)

func messageFor(serial uint64, topic, payload string, filters ...string) *incoming {
	m := &incoming{Message: broker.Message{Topic: []byte(topic), Payload: []byte(payload)}, serial: serial}
	for _, filter := range filters {
		m.subscriptions = append(m.subscriptions, subscriptionID(filter))
	}
	return m
}

// The filter a/x is edited to a/#. The new subscription is in force after message 2, and the old one
// ends after message 4.
func TestAnEditedFilterGetsEachMessageOnce(t *testing.T) {
	old := func(serial uint64, payload string) *incoming { return messageFor(serial, "a/x", payload, "a/x") }
	own := func(serial uint64, payload string) *incoming { return messageFor(serial, "a/x", payload, "a/#") }
	for name, c := range map[string]struct {
		messages []*incoming
		want     []uint64
	}{
		"equal messages across the edit": {[]*incoming{old(1, "on"), old(2, "on"), own(5, "on")}, []uint64{1, 2, 5}},
		"the old copy first":             {[]*incoming{old(3, "on"), own(4, "on"), own(5, "on")}, []uint64{3, 5}},
		"the new copy first":             {[]*incoming{own(3, "on"), old(4, "on"), own(5, "on")}, []uint64{3, 5}},
		"one copy for both":              {[]*incoming{messageFor(3, "a/x", "on", "a/x", "a/#"), own(5, "on")}, []uint64{3, 5}},
		"a long queue":                   {[]*incoming{old(3, "on"), old(6, "on"), own(7, "on")}, []uint64{3, 6, 7}},
		"another filter's queue":         {[]*incoming{messageFor(1, "b", "on", "b")}, nil},
	} {
		l := &listener{filter: "a/#", heir: heir{inherits: true, since: 2}}
		r := router{staleUntil: 4}
		r.set([]*listener{l})
		var got []uint64
		for _, m := range c.messages {
			for range r.route(m) {
				got = append(got, m.serial)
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
			steady, before := &listener{filter: "+/x"}, &listener{filter: "a/#"}
			after := &listener{filter: "+/x", heir: heir{formerID: subscriptionID("a/#"), switched: true}}
			var r router
			r.set([]*listener{steady, before})
			got := map[*listener]int{}
			for i := range 6 {
				if i == split {
					r.set([]*listener{steady, after})
				}
				for _, l := range r.route(messageFor(uint64(i), "a/x", "on", filters[i%2])) {
					got[l]++
				}
			}
			if got[steady] != 3 || got[before]+got[after] != 3 {
				t.Errorf("%v, edited before copy %d: %d and %d, and %d beside them", filters, split, got[before], got[after], got[steady])
			}
		}
	}
}

func TestOnlyAnUnchangedCopyAfterAReconnectIsARepeat(t *testing.T) {
	numbered := func(packetID uint16, payload string, duplicate bool) *incoming {
		m := messageFor(0, "t", payload)
		m.packetID, m.duplicate = packetID, duplicate
		return m
	}
	var r recent
	for packetID := range uint16(3 * recentSize) {
		r.add(numbered(packetID+1, "on", false))
	}
	const last = 3 * recentSize
	r.forget(last - 3)
	r.reconnect(true)
	for _, c := range []struct {
		m      *incoming
		repeat bool
	}{
		{numbered(last-maxUnacknowledged, "on", true), true},
		{numbered(last-3, "on", true), false},
		{numbered(last-2, "off", true), false},
		{numbered(last-1, "on", false), false},
		{numbered(last, "on", true), true},
		{numbered(last+1, "on", true), false},
	} {
		repeat := r.add(c.m)
		if repeat != c.repeat {
			t.Errorf("packet %d: repeat is %v", c.m.packetID, repeat)
		}
	}
}
