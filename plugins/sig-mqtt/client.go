package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// steadyTime is how long a connection must last for the backoff to begin anew.
	steadyTime = 5 * time.Second
	// takeoverNotice is how long the status tells of a takeover, and how often the log does.
	takeoverNotice = time.Minute
)

// client is what all of the module's connections share.
type client struct {
	settings *broker.Settings
	link     *broker.Link
	log      hclog.Logger
	// addressIndex names the URL to try next. It is shared, so that all connections go to one broker.
	addressIndex atomic.Int32
	open         sync.Map // of *connection
	takeover     atomic.Pointer[notice]
}

type notice struct {
	text string
	at   time.Time
}

// user is the owner of one connection after another, all with one client id.
type user interface {
	greeting() greeting
	// serve returns once the connection is over. provoked says that something which it sent may be why.
	serve(ctx context.Context, conn *connection) (provoked bool, cause error)
	// down is told why a connection ended or could not be made.
	down(cause error)
}

func (c *client) connect(ctx context.Context, g greeting) (*connection, *url.URL, error) {
	index := c.addressIndex.Load()
	address := c.settings.URLs[index]
	conn, err := connect(ctx, c.settings, address, g)
	if err != nil && ctx.Err() == nil {
		c.addressIndex.CompareAndSwap(index, (index+1)%int32(len(c.settings.URLs)))
	}
	return conn, address, err
}

// stayConnected connects again and again until ctx ends. hurry cuts a pause short, and may be nil.
func (c *client) stayConnected(ctx context.Context, u user, hurry wake.Bell) {
	failures := 0
	var closings closings
	for ctx.Err() == nil {
		g := u.greeting()
		conn, address, err := c.connect(ctx, g)
		if err != nil {
			closings.inARow = 0
		} else {
			if c.looksTakenOver(closings) {
				c.reportTakeover("the broker has closed a connection but is not away, as at a takeover by another client with the id " + g.clientID)
			}
			var provoked bool
			provoked, err = c.serve(ctx, u, conn)
			closings.record(errors.Is(err, errClosed) && !provoked)
			if provoked || time.Since(conn.began) > steadyTime {
				failures = 0
			}
		}
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errTakenOver) {
			c.reportTakeover("another client with the id " + g.clientID + " has taken over the session")
		}
		u.down(fmt.Errorf("%s: %w", address, err))
		select {
		case <-time.After(broker.Backoff(failures)):
		case <-hurry:
		case <-ctx.Done():
		}
		failures++
	}
}

func (c *client) serve(ctx context.Context, u user, conn *connection) (provoked bool, cause error) {
	c.open.Store(conn, true)
	defer c.open.Delete(conn)
	defer conn.close()
	return u.serve(ctx, conn)
}

// closings are the connections in a row that the broker closed without a word, and then accepted anew.
type closings struct {
	inARow int
	last   time.Time
}

func (c *closings) record(unexplained bool) {
	if !unexplained || time.Since(c.last) > takeoverNotice {
		c.inARow = 0
	}
	if unexplained {
		c.inARow++
		c.last = time.Now()
	}
}

// looksTakenOver is for brokers that do not announce a takeover, such as Mosquitto 2.0.11. One closing
// may also be a quick restart of the broker, but no other connection outlives that.
func (c *client) looksTakenOver(closed closings) bool {
	outlived := false
	for conn := range c.open.Range {
		outlived = outlived || conn.(*connection).began.Before(closed.last)
	}
	return closed.inARow > 1 || (closed.inARow == 1 && outlived)
}

func (c *client) reportTakeover(what string) {
	if c.recentTakeover() != "" {
		return
	}
	text := what + "; give each host its own mqtt.client_id"
	c.takeover.Store(&notice{text: text, at: time.Now()})
	c.log.Warn(text)
}

func (c *client) recentTakeover() string {
	last := c.takeover.Load()
	if last == nil || time.Since(last.at) > takeoverNotice {
		return ""
	}
	return last.text
}
