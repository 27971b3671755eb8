package main

import (
	"github.com/sighost/sighost/sdk/module"
)

// subscription is one id on one connection.
type subscription struct {
	id         string
	connection *connection
	options
	tap *module.Tap // owned by the session

	// The lock of the topics guards these.
	lanes map[*topic]*lane
	ended bool

	seq sequence // owned by the connection's writer
}

func newSubscription(id string, c *connection, o options) *subscription {
	return &subscription{id: id, connection: c, options: o, lanes: map[*topic]*lane{}, seq: newSequence(id)}
}

// lane is one terminal's way to one subscription. A wildcard has one for each terminal, so that each
// has its own queue and its own gaps.
type lane struct {
	*subscription
	topic *topic
	view  *view
	// label is the terminal's name in the messages of a wildcard, and otherwise empty.
	label string

	// See the view's overflowed. The topic's lock guards these.
	overflowed bool
	unreported gap

	backlog backlog // guarded by the connection's lock
}

// announce sends news of a wildcard's terminals, if the client has asked for it.
func (s *subscription) announce(frame []byte) {
	if s.announces {
		s.connection.send(frame)
	}
}
