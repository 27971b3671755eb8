package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/sdk/base/wake"
)

// denials passes on the server's word that a publish or a subscription is not allowed. It answers
// no particular request, and the library reports it later, on a goroutine of its own.
type denials struct {
	// onPublish is told of the subject of each denied publish. It is set before the connection is made.
	onPublish func(subject string)

	mu          sync.Mutex
	last        error
	collectors  map[*denied]bool
	subscribers map[*subscription]bool
}

// denied is what the server has denied during one exchange.
type denied struct {
	publishes map[string]bool
	// tooManySubscriptions names no subject, so it is taken for a subscription that was made meanwhile.
	tooManySubscriptions bool

	reported map[error]bool
	news     wake.Bell
}

func newDenials() *denials {
	return &denials{onPublish: func(string) {}, collectors: map[*denied]bool{}, subscribers: map[*subscription]bool{}}
}

func isDenial(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrMaxSubscriptionsExceeded)
}

// deniedSubject reads a text such as: Permissions Violation for Publish to "a.b".
func deniedSubject(err error, action string) (subject string, found bool) {
	_, rest, found := strings.Cut(err.Error(), "Violation for "+action+" to ")
	quoted, _ := strconv.QuotedPrefix(rest)
	subject, _ = strconv.Unquote(quoted)
	return subject, found && subject != ""
}

func (d *denials) record(err error) {
	published, isPublish := deniedSubject(err, "Publish")
	subscribed, isSubscription := deniedSubject(err, "Subscription")
	if isPublish {
		d.onPublish(published)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = err
	if isSubscription {
		for s := range d.subscribers {
			if s.subject == subscribed {
				s.denied.Ring()
			}
		}
	}
	for c := range d.collectors {
		if isPublish {
			c.publishes[published] = true
		}
		c.tooManySubscriptions = c.tooManySubscriptions || errors.Is(err, nats.ErrMaxSubscriptionsExceeded)
		c.reported[err] = true
		c.news.Ring()
	}
}

// collect's answer may be read once it has been released.
func (d *denials) collect() *denied {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := &denied{publishes: map[string]bool{}, reported: map[error]bool{d.last: true}, news: wake.New()}
	d.collectors[c] = true
	return c
}

func (d *denials) release(c *denied) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.collectors, c)
}

// catchUp waits until the library has reported the last error that it has read, and so all before it.
func (d *denials) catchUp(ctx context.Context, c *denied, last error) error {
	for isDenial(last) {
		d.mu.Lock()
		reported := c.reported[last]
		d.mu.Unlock()
		if reported {
			break
		}
		select {
		case <-c.news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// follow rings a subscription's bell at each denial of its subject, until stop.
func (d *denials) follow(s *subscription) (stop func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.subscribers[s] = true
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.subscribers, s)
	}
}
