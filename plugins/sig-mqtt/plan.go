package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/eclipse/paho.golang/packets"
)

// subscription is one filter at the broker, and the listeners that it serves.
type subscription struct {
	filter    string
	listeners []*listener
}

// plan returns the subscriptions that serve the listeners. Where copies of a message cannot be told
// apart, for want of identifiers, filters that overlap are replaced by one that covers both.
func plan(listeners []*listener, identifiers bool) (planned []subscription) {
	byFilter := func(a, b *listener) int { return strings.Compare(a.filter, b.filter) }
	for _, l := range slices.SortedFunc(slices.Values(listeners), byFilter) {
		next := subscription{filter: l.filter, listeners: []*listener{l}}
		for i := len(planned) - 1; i >= 0; i-- {
			filter, joined := next.filter, next.filter == planned[i].filter
			if !joined && !identifiers {
				filter, joined = cover(next.filter, planned[i].filter)
			}
			if joined {
				next = subscription{filter: filter, listeners: append(planned[i].listeners, next.listeners...)}
				planned = slices.Delete(planned, i, i+1)
				i = len(planned) // A wider filter may overlap more.
			}
		}
		planned = append(planned, next)
	}
	return planned
}

// retainHandling asks for the retained messages for an instance that begins afresh, and with a new
// session, since they may have changed meanwhile.
func retainHandling(listeners []*listener, robbed bool) byte {
	handling := byte(packets.RetainDoNotSend)
	for _, l := range listeners {
		if l.retained && !l.subscribed.Load() {
			handling = packets.RetainSendOnSubscribe
		} else if l.retained {
			handling = min(handling, packets.RetainSendOnSubscribeIfNew)
		}
	}
	for _, l := range listeners {
		// One that was continued does not remember which it has had.
		l.skipRetained = !robbed && (l.skipRetained || (l.continued && handling == packets.RetainSendOnSubscribe))
	}
	return handling
}

// checkFilter refuses what the broker would answer by closing the connection.
func (a abilities) checkFilter(filter string) error {
	switch {
	case isShared(filter) && !a.shares:
		return errors.New("it has no shared subscriptions")
	case strings.ContainsAny(filter, "+#") && !a.wildcards:
		return errors.New("it has no wildcards")
	default:
		return nil
	}
}
