// Package lease is the time until which a host is the active one of its cluster.
package lease

import (
	"context"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
)

// Lease is held until a time, by both of the system's clocks: the monotonic one may stand still while the
// machine sleeps, and the other may be set back. Any goroutine may use it.
type Lease struct {
	mu      sync.Mutex
	until   time.Time
	changed wake.News
	// term ends when the lease runs out.
	term    context.Context
	endTerm context.CancelFunc
	expiry  *time.Timer
}

// New returns a lease that is not held.
func New() *Lease {
	l := new(Lease)
	l.term, l.endTerm = context.WithCancel(context.Background())
	return l
}

// Set renews the lease, or ends it with a time that has passed.
func (l *Lease) Set(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.check()
	l.until = until
	if l.expiry != nil {
		l.expiry.Stop()
	}
	held := l.check()
	if held {
		if l.term.Err() != nil {
			l.term, l.endTerm = context.WithCancel(context.Background())
		}
		l.expiry = time.AfterFunc(time.Until(until), func() { l.Held() })
	}
	l.changed.Announce()
}

// SetUnixNano is [Lease.Set] for a time from another process.
func (l *Lease) SetUnixNano(until int64) {
	now := time.Now()
	l.Set(now.Add(time.Unix(0, until).Sub(now)))
}

// UnixNano returns the end of a lease that is held, or else 0, and a channel that is closed at the next Set.
func (l *Lease) UnixNano() (until int64, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.check()
	if !held {
		return 0, l.changed.Next()
	}
	return l.until.UnixNano(), l.changed.Next()
}

// Held looks at the clocks.
func (l *Lease) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.check()
}

// check ends the term of a lease that is not held. It needs the lock.
func (l *Lease) check() (held bool) {
	now := time.Now()
	held = now.Before(l.until) && now.Round(0).Before(l.until)
	if !held {
		l.endTerm()
	}
	return held
}

// After calls fn once the lease is not held, which may be at once.
func (l *Lease) After(fn func()) (cancel func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.check()
	stop := context.AfterFunc(l.term, fn)
	return func() { stop() }
}

// While waits until the lease is held, and returns a context that ends with it, or with ctx.
func (l *Lease) While(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	for ctx.Err() == nil {
		l.mu.Lock()
		held, term, changed := l.check(), l.term, l.changed.Next()
		l.mu.Unlock()
		if held {
			stop := context.AfterFunc(term, cancel)
			return leased{ctx, l, term, cancel}, func() {
				stop()
				cancel()
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx, cancel
}

// leased looks at the clocks whenever it is asked. A process that wakes might else get to send before its timers fire.
type leased struct {
	context.Context
	lease  *Lease
	term   context.Context
	cancel context.CancelFunc
}

func (c leased) Done() <-chan struct{} {
	c.update()
	return c.Context.Done()
}

func (c leased) Err() error {
	c.update()
	return c.Context.Err()
}

func (c leased) update() {
	if !c.lease.Held() || c.term.Err() != nil {
		c.cancel()
	}
}
