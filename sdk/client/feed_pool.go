package client

import (
	"slices"
	"strconv"
	"sync"
)

// feedPool shares connections among subscriptions. It opens another when the server says that one
// is full, and closes one when its last subscription leaves.
type feedPool struct {
	client  *Client
	retrier retrier

	mu          sync.Mutex
	connections []*feedConnection
	lastID      uint64
}

// seat is a subscription's place on one connection.
type seat struct {
	id           string
	connection   *feedConnection
	subscription *feedSubscription
	replies      chan message
}

// seat finds a place for s, on a connection that may still be opening.
func (p *feedPool) seat(s *feedSubscription) (*seat, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections = slices.DeleteFunc(p.connections, func(c *feedConnection) bool { return c.life.Err() != nil })
	at := slices.IndexFunc(p.connections, func(c *feedConnection) bool { return !c.full })
	if at < 0 {
		c := newFeedConnection(p)
		err := p.client.spawn(c.run)
		if err != nil {
			return nil, err
		}
		at = len(p.connections)
		p.connections = append(p.connections, c)
	}
	p.lastID++
	place := &seat{id: strconv.FormatUint(p.lastID, 10), connection: p.connections[at], subscription: s, replies: make(chan message, 1)}
	place.connection.seats[place.id] = place
	return place, nil
}

// leave gives a seat up, and says whether the server had found the connection full.
func (p *feedPool) leave(place *seat, full bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := place.connection
	delete(c.seats, place.id)
	c.full = full
	if len(c.seats) == 0 {
		c.end(ErrClosed)
	}
}

// find returns nil for a subscription that has left.
func (p *feedPool) find(c *feedConnection, id []byte) *seat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return c.seats[string(id)]
}
