package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/module"
)

// sessions are those of all services that have an mqtt_in, or had one. Acknowledgements go in order,
// so with a shared session one slow service would hold up the others.
type sessions struct {
	client *client
	// spawn runs work until the module stops.
	spawn func(work func(context.Context))
	// brokerQueue is how many messages the broker queues for a session; 0 for no limit.
	brokerQueue int

	mu        sync.Mutex          // taken before a session's
	expected  map[string][]string // the sorted names of the instances of mqtt_in, by service
	byService map[string]*session
}

// follow takes in what the host says of the project. Nothing else tells a removed instance, or a deleted
// service, from one that will be back.
func (all *sessions) follow(instances []module.Instance) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.expected = map[string][]string{}
	for _, in := range instances {
		if in.Type == inType {
			all.expected[in.Service] = append(all.expected[in.Service], in.Name)
		}
	}
	for service, s := range all.byService {
		s.expect(all.expected[service])
	}
}

// resume takes up the recorded sessions, so that those of deleted services are ended.
func (all *sessions) resume() {
	loaded, err := all.client.records.load()
	if err != nil {
		all.client.log.Warn("cannot read the record of a session; filters that were removed meanwhile stay at the broker", "error", err)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for service, r := range loaded {
		// Another id is that of the project that this one was copied from, or may be in use elsewhere by now.
		if r.ClientID == all.client.ids.ofService(service) {
			all.add(newSession(all, service, r.Filters))
		}
	}
}

// add needs the lock.
func (all *sessions) add(s *session) {
	all.byService[s.service] = s
	all.spawn(s.maintain)
}

func (all *sessions) join(l *listener) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	service := l.ctx.Service()
	s := all.byService[service]
	if s == nil {
		s = newSession(all, service, nil)
		defer all.add(s) // With the listener, or it might be taken for gone.
	}
	s.join(l)
	return s
}

// remove forgets a session, unless a listener has joined it meanwhile.
func (all *sessions) remove(s *session) (removed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	phase, _ := s.phase()
	if phase == gone {
		delete(all.byService, s.service)
	}
	return phase == gone
}

func (all *sessions) list() []*session {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.byService))
}

// awaitSubscriptions gives the sessions a moment to subscribe at a broker that is back, so that they get what
// this host publishes next.
func (all *sessions) awaitSubscriptions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, broker.StartWait)
	defer cancel()
	list := all.list()
	for _, s := range list {
		s.retry.Ring()
	}
	for _, s := range list {
		s.awaitSubscriptions(ctx)
	}
}

// trouble tells of a service that cannot connect, if there is one.
func (all *sessions) trouble() string {
	var troubles []string
	for _, s := range all.list() {
		s.mu.Lock()
		if s.trouble != nil {
			troubles = append(troubles, fmt.Sprintf("the service %s is not connected, retrying: %v", s.service, s.trouble))
		}
		s.mu.Unlock()
	}
	if len(troubles) == 0 {
		return ""
	}
	return slices.Min(troubles)
}
