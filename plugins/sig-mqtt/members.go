package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// The pauses between the questions to the host about a service whose instances are not all there.
const (
	firstInquiry = 50 * time.Millisecond
	lastInquiry  = 5 * time.Second
)

// members is the part of a session that knows the service's instances of mqtt_in. They come and go one
// by one, and a message that is routed while one is missing would be lost to it.
type members struct {
	listeners map[string]*listener
	expected  []string // sorted
	complete  bool     // the listeners are just those expected
	unwanted  bool     // the host has no such service, or it has no mqtt_in
	formerIDs map[string]int
	lastJoin  time.Time
	lastLeave time.Time
	inquire   wake.Bell
}

type serviceState int

const (
	running  serviceState = iota
	changing              // some of its listeners are there
	stopped
	gone
)

func newMembers() members {
	return members{listeners: map[string]*listener{}, formerIDs: map[string]int{}, lastJoin: time.Now(), inquire: wake.New()}
}

func (s *session) state() (state serviceState, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.complete:
		return running, s.lastJoin
	case len(s.listeners) > 0:
		return changing, s.lastLeave
	case s.unwanted:
		return gone, s.lastLeave
	default:
		return stopped, s.lastLeave
	}
}

// join adds a listener. peers are the names of all that the service has now.
func (s *session) join(l *listener, peers []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.heir = newHeir(!s.atBroker[l.filter], s.formerIDs[l.name])
	l.switched = s.atBroker[l.filter] && l.formerID != 0 && l.formerID != subscriptionID(l.filter)
	l.interrupted = l.continued && s.conn == nil
	s.listeners[l.name], s.lastJoin, s.unwanted = l, time.Now(), false
	if s.conn == nil && !s.all.client.link.IsUp() {
		l.inbox.SetConnected(false)
	}
	s.expect(peers)
}

func (s *session) leave(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listeners[l.name] != l {
		return
	}
	delete(s.listeners, l.name)
	s.formerIDs[l.name], s.lastLeave = subscriptionID(l.filter), time.Now()
	s.expect(s.expected)
}

// expect needs the lock.
func (s *session) expect(names []string) {
	s.expected = slices.Sorted(slices.Values(names))
	s.complete = len(names) > 0 && slices.Equal(s.expected, slices.Sorted(maps.Keys(s.listeners)))
	if s.complete {
		s.router.set(slices.Collect(maps.Values(s.listeners)))
		clear(s.formerIDs)
		s.advance()
	} else {
		s.router.set(nil)
		s.inquire.Ring()
	}
	s.changed.Ring()
}

// followService asks the host what has become of instances that are missing: nothing else tells a
// removed instance or a deleted service from one that will be back.
func (s *session) followService(ctx context.Context) {
	for inquiries := 0; ctx.Err() == nil; inquiries++ {
		var due <-chan time.Time
		s.mu.Lock()
		complete, lastJoin := s.complete, s.lastJoin
		s.mu.Unlock()
		if !complete {
			// Right after a join the host may still describe the service as it was before an apply.
			due = time.After(max(backoff.Wait(firstInquiry, lastInquiry, inquiries), broker.StartWait-time.Since(lastJoin)))
		}
		select {
		case <-due:
			service, err := s.all.describe(ctx, s.service)
			s.learn(service, err, lastJoin)
		case <-s.inquire:
			inquiries = -1
		case <-ctx.Done():
		}
	}
}

// learn takes in the host's answer, unless a listener has joined since lastJoin and knows better.
func (s *session) learn(service manage.Service, err error, lastJoin time.Time) {
	deleted := errors.Is(err, fault.NotFound)
	if !deleted && len(service.Instances) == 0 { // No answer, or a service that waits for another module.
		return
	}
	var names []string
	for _, instance := range service.Instances {
		if instance.Type == inType {
			names = append(names, instance.Name)
		}
	}
	slices.Sort(names)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.lastJoin.Equal(lastJoin):
	case len(names) == 0 && len(s.listeners) == 0:
		s.unwanted = true
		s.changed.Ring()
	case service.State == manage.Running && !slices.Equal(names, s.expected):
		s.expect(names)
	}
}
