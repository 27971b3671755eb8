package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/manage"
)

// sessions are those of all services that have an mqtt_in, or had one. Acknowledgements go in order,
// so with a shared session one slow service would hold up the others.
type sessions struct {
	client *client
	// spawn runs work until the module stops.
	spawn    func(work func(context.Context))
	describe func(ctx context.Context, service string) (manage.Service, error)
	// These are set at the start.
	names   clientIDs
	records records

	mu        sync.Mutex // taken before a session's
	byService map[string]*session
}

// clientIDs are stable, so that a new process finds the sessions again, and differ for a copied project.
type clientIDs struct{ setting, project string }

// Every broker must accept an id of 23 letters and digits: this, and 16 hex digits.
const clientIDPrefix = "sighost"

func (c clientIDs) ofPublisher() string {
	if c.setting != "" {
		return c.setting
	}
	return clientIDPrefix + c.project
}

func (c clientIDs) ofService(service string) string {
	if c.setting != "" {
		return c.setting + "-" + service
	}
	digest := sha256.Sum256([]byte(c.project + "/" + service))
	return fmt.Sprintf("%s%x", clientIDPrefix, digest[:8])
}

// resume takes up the recorded sessions, so that those of deleted services are ended.
func (all *sessions) resume() {
	loaded, err := all.records.load()
	if err != nil {
		all.client.log.Warn("cannot read the record of a session; filters that were removed meanwhile stay at the broker", "error", err)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for service, r := range loaded {
		// Another id is that of the project that this one was copied from, or may be in use elsewhere by now.
		if r.ClientID == all.names.ofService(service) {
			all.add(service, r.Filters)
		}
	}
}

// add needs the lock.
func (all *sessions) add(service string, filters []string) *session {
	s := newSession(all, service, filters)
	all.byService[service] = s
	all.spawn(s.tend)
	return s
}

func (all *sessions) join(service string, l *listener, peers []string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byService[service]
	if s == nil {
		s = all.add(service, nil)
	}
	s.join(l, peers)
	return s
}

// remove forgets a session, unless a listener has joined it meanwhile.
func (all *sessions) remove(s *session) (removed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	state, _ := s.state()
	if state == gone {
		delete(all.byService, s.service)
	}
	return state == gone
}

func (all *sessions) list() []*session {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.byService))
}

// catchUp gives the sessions a moment to subscribe at a broker that is back, so that they get what
// this host publishes next.
func (all *sessions) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, broker.StartWait)
	defer cancel()
	list := all.list()
	for _, s := range list {
		s.hurry.Ring()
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
