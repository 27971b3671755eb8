package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/wake"
)

// subscriptions shares the session among the instances of mqtt_in.
//
// A session has one subscription for each filter, and a broker may send a message once for each
// subscription that matches. So a message is routed by its subscription identifier, and by topic only
// if it has none or several. Each instance subscribes with an identifier of its own, which gets it,
// and it alone, the retained messages.
type subscriptions struct {
	changed wake.Bell

	mu     sync.Mutex
	groups map[string]*group
	byID   map[int]*seat
	seated int
}

// group is the instances that have the same filter.
type group struct {
	filter string
	seats  []*seat
}

// seat outlasts its listener, because the broker may go on using its identifier.
type seat struct {
	id       int
	group    *group
	listener *listener
}

type listener struct {
	qos        byte
	put        func(broker.Message)
	refused    func(error)
	answered   func()
	subscribed bool // Only the goroutine that serves the connection uses it.
}

func newSubscriptions() *subscriptions {
	return &subscriptions{changed: wake.New(), groups: map[string]*group{}, byID: map[int]*seat{}}
}

func (c *client) subscriber(ctx capsule.Context, p capsule.Properties) broker.Subscribe {
	return func(put func(broker.Message)) (func(), error) {
		wait, answered := context.WithTimeout(context.Background(), broker.Patience)
		defer answered()
		remove := c.subscriptions.add(p.String("topic"), &listener{qos: byte(p.Int("qos")), put: put, refused: ctx.Fail, answered: answered})
		if c.link.IsUp() {
			<-wait.Done()
		}
		return remove, nil
	}
}

func (s *subscriptions) add(filter string, l *listener) (remove func()) {
	var taken *seat
	s.change(func() {
		g := s.groups[filter]
		if g == nil {
			g = &group{filter: filter}
			s.groups[filter] = g
		}
		if free := slices.IndexFunc(g.seats, func(st *seat) bool { return st.listener == nil }); free >= 0 {
			taken = g.seats[free]
		} else {
			s.seated++
			taken = &seat{id: firstID + s.seated%(severalIDs-firstID), group: g}
			g.seats, s.byID[taken.id] = append(g.seats, taken), taken
		}
		taken.listener = l
	})
	return func() { s.change(func() { taken.listener = nil }) }
}

func (s *subscriptions) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.changed.Ring()
}

func (s *subscriptions) forgetSession() {
	s.change(func() {
		for _, st := range s.byID {
			if st.listener != nil {
				st.listener.subscribed = false
			}
		}
	})
}

func (s *subscriptions) route(received paho.PublishReceived) (bool, error) {
	packet := received.Packet
	message := broker.Message{Topic: packet.Topic, Payload: packet.Payload}
	s.mu.Lock()
	defer s.mu.Unlock()
	if id := packet.Properties.SubscriptionIdentifier; id == nil || *id == severalIDs {
		for _, g := range s.groups {
			if matches(g.filter, packet.Topic) {
				g.put(message)
			}
		}
	} else if st := s.byID[*id]; st != nil && packet.Retain {
		st.put(message)
	} else if st != nil {
		st.group.put(message)
	}
	return true, nil
}

func (g *group) put(m broker.Message) {
	for _, st := range g.seats {
		st.put(m)
	}
}

func (st *seat) put(m broker.Message) {
	if st.listener != nil {
		st.listener.put(m)
	}
}

// demand returns the highest QoS that a listener wants, and whether there is any.
func (g *group) demand() (qos byte, wanted bool) {
	for _, st := range g.seats {
		if st.listener != nil {
			qos, wanted = max(qos, st.listener.qos), true
		}
	}
	return qos, wanted
}

// update tells the broker what has changed. An error means that the connection is of no more use.
func (s *subscriptions) update(ctx context.Context, conn *connection) error {
	var requests []func(context.Context) error
	s.mu.Lock()
	for _, g := range s.groups {
		qos, wanted := g.demand()
		if !wanted {
			requests = append(requests, func(ctx context.Context) error { return s.unsubscribe(ctx, conn, g) })
		}
		for _, st := range g.seats {
			if l := st.listener; l != nil && !l.subscribed {
				options := paho.SubscribeOptions{Topic: g.filter, QoS: qos}
				requests = append(requests, func(ctx context.Context) error { return l.subscribe(ctx, conn, options, st.id) })
			}
		}
	}
	s.mu.Unlock()
	for _, request := range requests {
		if err := request(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *listener) subscribe(ctx context.Context, conn *connection, options paho.SubscribeOptions, id int) error {
	request := &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}}
	if conn.abilities.SubIDAvailable {
		request.Properties = &paho.SubscribeProperties{SubscriptionIdentifier: &id}
	}
	answer, err := conn.Subscribe(ctx, request)
	switch {
	case err == nil:
	case answer != nil:
		l.refused(fmt.Errorf("the broker refused the subscription to %q: %s", options.Topic, answer.Packet().Reason(0)))
	case errors.Is(err, paho.ErrInvalidArguments):
		l.refused(err)
	default:
		return fmt.Errorf("subscribing to %q: %w", options.Topic, err)
	}
	l.subscribed = true
	l.answered()
	return nil
}

func (s *subscriptions) unsubscribe(ctx context.Context, conn *connection, g *group) error {
	if answer, err := conn.Unsubscribe(ctx, &paho.Unsubscribe{Topics: []string{g.filter}}); err != nil && answer == nil {
		return fmt.Errorf("unsubscribing from %q: %w", g.filter, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, wanted := g.demand(); !wanted {
		delete(s.groups, g.filter)
		for _, st := range g.seats {
			delete(s.byID, st.id)
		}
	}
	return nil
}
