package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/backoff"
)

// Patience is how long a start waits for the broker, so that what is published right after it is
// not missed. A broker that takes longer is waited for in the background.
const Patience = 2 * time.Second

// Link is the state of a module's connection to its broker, and its metrics. Any goroutine may use it.
type Link struct {
	Received, Published, Unusable, Lost *atomic.Uint64

	log      hclog.Logger
	connects *atomic.Uint64

	mu      sync.Mutex
	up      bool
	status  string
	changed chan struct{}
}

const connecting = "connecting"

// DeclareLink gives a module its status and metrics.
func DeclareLink(m *module.Module) *Link {
	l := &Link{
		Received:  m.Counter("received_total", "Messages that reached a capsule."),
		Published: m.Counter("published_total", "Messages handed to the broker."),
		Unusable:  m.Counter("unusable_total", "Payloads and values that went to an error output."),
		Lost:      m.Counter("lost_total", "Signals known to be lost on the way to or from the broker."),
		connects:  m.Counter("connects_total", "Connections made to the broker."),
		log:       m.Log(), status: connecting, changed: make(chan struct{}),
	}
	m.Gauge("connected", "1 while the broker is connected.", func() float64 {
		if l.IsUp() {
			return 1
		}
		return 0
	})
	m.Status(l.describe)
	return l
}

// Up records a connection.
func (l *Link) Up(address string) {
	l.connects.Add(1)
	l.set(true, "connected to "+address)
	l.log.Info("connected to the broker", "url", address)
}

// Down records a lost connection or a failed attempt. Only the first of a series is a warning.
func (l *Link) Down(cause error) {
	level := hclog.Debug
	if news := l.set(false, "not connected, retrying: "+cause.Error()); news {
		level = hclog.Warn
	}
	l.log.Log(level, "no connection to the broker; retrying", "error", cause)
}

func (l *Link) set(up bool, status string) (news bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	news = up != l.up || l.status == connecting
	l.up, l.status = up, status
	close(l.changed)
	l.changed = make(chan struct{})
	return news
}

func (l *Link) describe() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// watch returns the state, and a channel that is closed at the next report.
func (l *Link) watch() (up bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up, l.changed
}

// IsUp reports whether the broker is connected.
func (l *Link) IsUp() bool {
	up, _ := l.watch()
	return up
}

// AwaitAttempt waits, at most for [Patience], until the first attempt to connect has an outcome.
func (l *Link) AwaitAttempt(ctx context.Context) {
	if _, changed := l.watch(); l.describe() == connecting {
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(Patience):
		}
	}
}

// Backoff is the wait after that many failures in a row: from about 0.1 s up to 2 s, with jitter.
func Backoff(failures int) time.Duration {
	return backoff.Wait(100*time.Millisecond, 2*time.Second, failures)
}
