package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/module"
)

// StartWait is how long a start waits for the broker, so that what is published right after it is
// not missed. A broker that takes longer is waited for in the background.
const StartWait = 2 * time.Second

// Link is the state of a module's connection to its broker, and its metrics. Any goroutine may use it.
type Link struct {
	Received, Published, Unusable, Lost *atomic.Uint64

	log      hclog.Logger
	connects *atomic.Uint64

	mu        sync.Mutex
	connected bool
	stalled   bool
	address   string
	cause     error // of the last failure
	changed   wake.News
}

// DeclareLink gives a module its status and metrics.
func DeclareLink(m *module.Module) *Link {
	l := &Link{
		Received:  m.Counter("received_total", "Messages that reached a capsule."),
		Published: m.Counter("published_total", "Messages that the broker has taken."),
		Unusable:  m.Counter("unusable_total", "Payloads and values that went to an error output."),
		Lost:      m.Counter("lost_total", "Signals known to be lost on the way to or from the broker."),
		connects:  m.Counter("connects_total", "Connections made to the broker."),
		log:       m.Log(),
	}
	m.Gauge("connected", "1 while the broker is connected.", func() float64 {
		if l.IsUp() {
			return 1
		}
		return 0
	})
	m.Status(l.Status)
	return l
}

// Up records a connection.
func (l *Link) Up(address string) {
	l.connects.Add(1)
	l.log.Info("connected to the broker", "url", address)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connected, l.stalled, l.address = true, false, address
	l.changed.Announce()
}

// Down records a lost connection or a failed attempt. Only the first of a series is a warning.
func (l *Link) Down(cause error) {
	l.mu.Lock()
	level := hclog.Debug
	standingBy := errors.Is(cause, module.ErrNotActive)
	if !standingBy && (l.connected || l.cause == nil || errors.Is(l.cause, module.ErrNotActive)) {
		level = hclog.Warn
	}
	l.connected, l.cause = false, cause
	l.changed.Announce()
	l.mu.Unlock()
	l.log.Log(level, "no connection to the broker; retrying", "error", cause)
}

// SetStalled records whether the broker has stopped moving bytes. Meanwhile it is away, though connected.
func (l *Link) SetStalled(stalled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stalled = stalled
	l.changed.Announce()
}

// Status is the line that /modules shows.
func (l *Link) Status() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.connected && l.stalled:
		return "no answer from " + l.address
	case l.connected:
		return "connected to " + l.address
	case l.cause != nil:
		return "not connected, retrying: " + l.cause.Error()
	default:
		return "connecting"
	}
}

// Watch returns [Link.IsUp], and a channel that is closed at the next report.
func (l *Link) Watch() (up bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connected && !l.stalled, l.changed.Next()
}

// IsUp reports whether the broker is connected, and not stalled.
func (l *Link) IsUp() bool {
	up, _ := l.Watch()
	return up
}

// Connection returns a number that is another for each connection, or 0 while there is none.
func (l *Link) Connection() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.connected {
		return 0
	}
	return l.connects.Load()
}

// AwaitAttempt waits, at most for [StartWait], until the first attempt to connect has an outcome.
func (l *Link) AwaitAttempt(ctx context.Context) {
	l.mu.Lock()
	known, changed := l.connected || l.cause != nil, l.changed.Next()
	l.mu.Unlock()
	if known {
		return
	}
	wake.Sleep(ctx, StartWait, changed)
}

// Backoff is the wait after that many failures in a row: from about 0.1 s up to 2 s, with jitter.
// On a standby it stays short, so that a takeover does not wait for it.
func Backoff(failures int) time.Duration {
	if !module.Active() {
		failures = 0
	}
	return backoff.Wait(100*time.Millisecond, 2*time.Second, failures)
}
