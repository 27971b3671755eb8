package main

import (
	"cmp"
	"context"
	"crypto/sha256"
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
	// takeoverTime is how long the status tells of a takeover, and how often the log does.
	takeoverTime = time.Minute
	// Every broker must accept an id of 23 letters and digits: this, and 16 hex digits.
	clientIDPrefix = "sighost"
)

// client is what all of the module's connections share.
type client struct {
	settings *broker.Settings
	link     *broker.Link
	log      hclog.Logger
	// These are set by the start.
	version version // 0 for either
	ids     clientIDs
	records records

	// addressIndex names the URL to try next. It is shared, so that all connections go to one broker.
	addressIndex atomic.Int32
	spoken       atomic.Int32 // the version of the last connection
	expiry       atomic.Int64 // for how long the broker keeps a session, if that is less than we ask for
	open         sync.Map     // of *connection
	takeover     atomic.Pointer[takeover]
}

type takeover struct {
	text string
	at   time.Time
}

// clientIDs are stable, so that a new process finds the sessions again, and differ for a copied project.
type clientIDs struct{ setting, project string }

func (c clientIDs) ofPublisher() string { return cmp.Or(c.setting, clientIDPrefix+c.project) }

// ofService also names the other connections, by names that no service can have.
func (c clientIDs) ofService(service string) string {
	if c.setting != "" {
		return c.setting + "-" + service
	}
	digest := sha256.Sum256([]byte(c.project + "/" + service))
	return fmt.Sprintf("%s%x", clientIDPrefix, digest[:8])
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
	conn, err := c.negotiate(ctx, address, g)
	if err != nil {
		if ctx.Err() == nil {
			c.addressIndex.CompareAndSwap(index, (index+1)%int32(len(c.settings.URLs)))
		}
		return nil, address, err
	}
	c.spoken.Store(int32(conn.version))
	if g.keep {
		before := c.expiry.Swap(int64(conn.expiry))
		if before != int64(conn.expiry) && conn.expiry < sessionExpiry {
			c.log.Warn(c.shortExpiry() + "; a service that is stopped for longer loses what has waited")
		}
	}
	return conn, address, nil
}

// negotiate falls back to 3.1.1 for a broker that refuses 5. Some do that by closing the connection, which
// means no such thing from one that has spoken 5 before.
func (c *client) negotiate(ctx context.Context, address *url.URL, g greeting) (*connection, error) {
	spoken := version(c.spoken.Load())
	first := cmp.Or(c.version, spoken, mqtt5)
	conn, err := connect(ctx, c.settings, address, first, g)
	refused := errors.Is(err, errVersion) || (spoken == 0 && errors.Is(err, errClosed))
	if c.version == 0 && first == mqtt5 && refused {
		return connect(ctx, c.settings, address, mqtt311, g)
	}
	return conn, err
}

func (c *client) shortExpiry() string {
	expiry := time.Duration(c.expiry.Load())
	if expiry >= sessionExpiry {
		return ""
	}
	return fmt.Sprintf("the broker keeps a session for only %v", expiry)
}

// stayConnected connects again and again until ctx ends. retry cuts a pause short, and may be nil.
func (c *client) stayConnected(ctx context.Context, u user, retry wake.Bell) {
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
		wake.Sleep(ctx, broker.Backoff(failures), retry)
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
	if !unexplained || time.Since(c.last) > takeoverTime {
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
	c.takeover.Store(&takeover{text: text, at: time.Now()})
	c.log.Warn(text)
}

func (c *client) recentTakeover() string {
	last := c.takeover.Load()
	if last == nil || time.Since(last.at) > takeoverTime {
		return ""
	}
	return last.text
}
