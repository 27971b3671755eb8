package main

import (
	"hash/crc32"
	"math"
	"slices"
)

// router finds the listeners that a message is for.
//
// Where filters overlap, a broker may send a copy for each subscription, or one for several. Each copy
// names its subscriptions by their identifiers, so only a message without any is routed by its topic.
type router struct {
	listeners []*listener
	byID      map[int][]*listener
	// collision says that two filters have one identifier, so that topics are compared too.
	collision bool
	// edited says that a listener has a formerID.
	edited bool
	// staleUntil is the serial of the last message that came while the broker had filters that we no longer want.
	staleUntil uint64
	found      []*listener
	copies     copies
}

// copies are those of the latest message, which a broker sends one after another. An apply may fall
// between two of them.
type copies struct {
	fingerprint uint64
	ids         []int
	// split says that the listeners have changed since the first of them.
	split bool
}

// follow records a copy, and returns the subscriptions of the same message's earlier ones.
func (c *copies) follow(m *incoming) (earlier []int) {
	sum := fingerprint(m)
	if sum != c.fingerprint || slices.Contains(c.ids, m.subscriptions[0]) {
		*c = copies{fingerprint: sum, ids: c.ids[:0]}
	}
	earlier = c.ids
	c.ids = append(c.ids, m.subscriptions...)
	return earlier
}

// heir is the part of a listener whose filter is new to the session. Messages that the broker had
// queued for the filters before it are its own, if they match: so none is lost when a filter is edited.
type heir struct {
	inherits bool
	// formerID is that of the last instance of its name, whose filter another instance may still have.
	formerID int
	// switched says that both filters were in force, so it goes on in the middle of a message's copies.
	switched bool
	// since is the serial of the last message that came before its subscription was in force.
	since uint64
	// twin is the fingerprint of the last inherited message, if a copy of that for the new filter may follow.
	twin uint64
}

func newHeir(inherits bool, formerID int) heir {
	return heir{inherits: inherits, formerID: formerID, since: math.MaxUint64}
}

// subscriptionID is the same in every process, since the broker's queue outlasts them.
func subscriptionID(filter string) int {
	const maxID = 1<<28 - 1
	return int(crc32.ChecksumIEEE([]byte(filter))%maxID) + 1
}

func (r *router) set(listeners []*listener) {
	*r = router{listeners: listeners, byID: map[int][]*listener{}, staleUntil: r.staleUntil, copies: r.copies}
	r.copies.split = true
	for _, l := range listeners {
		id := subscriptionID(l.filter)
		r.byID[id] = append(r.byID[id], l)
		r.collision = r.collision || r.byID[id][0].filter != l.filter
		r.edited = r.edited || (l.inherits && l.formerID != 0)
	}
}

// route's answer is good until the next call.
func (r *router) route(m *incoming) []*listener {
	r.found = r.found[:0]
	if len(m.subscriptions) == 0 {
		r.routeByTopic(m)
		return r.found
	}
	for _, id := range m.subscriptions {
		r.routeToOwners(m, r.byID[id])
	}
	for _, id := range m.subscriptions {
		r.routeToHeirs(m, id)
	}
	if len(r.byID) > 1 || r.copies.split {
		r.mendSplit(m)
	}
	return r.found
}

// mendSplit gives a listener that has switched to another's filter each message once: its
// predecessor may have had the other copy, or the copy that it would have had may have passed.
func (r *router) mendSplit(m *incoming) {
	wasSplit := r.copies.split
	earlier := r.copies.follow(m)
	if !wasSplit {
		return
	}
	for _, l := range r.listeners {
		switch {
		case !l.switched:
		case !r.copies.split:
			l.switched = false
		case slices.Contains(earlier, l.formerID):
			r.found = slices.DeleteFunc(r.found, func(other *listener) bool { return other == l })
		case slices.Contains(earlier, subscriptionID(l.filter)) && slices.Contains(m.subscriptions, l.formerID):
			r.offer(l, m)
		}
	}
}

func (r *router) routeByTopic(m *incoming) {
	for _, l := range r.listeners {
		if matches(l.filter, m.Topic) {
			r.offer(l, m)
		}
	}
}

func (r *router) routeToOwners(m *incoming, owners []*listener) {
	for _, l := range owners {
		if r.collision && !matches(l.filter, m.Topic) {
			continue
		}
		if l.inherits && !m.Retained {
			l.inherits = false
			if l.twin == fingerprint(m) {
				continue
			}
		}
		r.offer(l, m)
	}
}

func (r *router) routeToHeirs(m *incoming, id int) {
	stale := r.byID[id] == nil
	if m.Retained || (!stale && !r.edited) {
		return
	}
	for _, l := range r.listeners {
		if !l.inherits || (!stale && id != l.formerID) || !matches(l.filter, m.Topic) {
			continue
		}
		l.twin = 0
		if m.serial > l.since && (!stale || m.serial <= r.staleUntil) {
			l.twin = fingerprint(m)
		}
		r.offer(l, m)
	}
}

func (r *router) offer(l *listener, m *incoming) {
	if slices.Contains(r.found, l) {
		return
	}
	wanted := l.admit(m)
	if wanted {
		r.found = append(r.found, l)
	}
}
