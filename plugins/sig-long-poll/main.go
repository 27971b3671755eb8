// Command sig-long-poll is the module long_poll. It serves each signal of a terminal under a URL of
// its own, whose answer never changes, so that a caching proxy can serve any number of viewers.
package main

import (
	"runtime"
	"time"

	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/plugins/internal/recent"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

// Where an expired index is sent.
const (
	toOldest = "oldest"
	toNext   = "next"
)

type settings struct {
	memory             *budget.Budget
	buffer             recent.Limits
	idleTimeout, hold  time.Duration
	expired            string
	sharedCache        bool
	maxTopics, maxHeld int
}

func defaults(memory *budget.Budget) *settings {
	return &settings{
		memory:      memory,
		buffer:      recent.Limits{Signals: 100, Bytes: 4 << 20, ValueBytes: 1 << 20},
		idleTimeout: time.Minute, hold: 25 * time.Second, expired: toOldest, maxTopics: 1000, maxHeld: 10_000,
	}
}

func main() {
	gctune.KeepHeadroom(gctune.Thrifty)
	m := module.New(module.Info{Name: "long_poll", Version: version.Version})
	s := defaults(budget.Declare(m))
	module.Setting(m, &s.buffer.Signals, "capacity", "Messages that a topic keeps", module.Positive)
	module.Setting(m, &s.buffer.Bytes, "buffer_bytes", "Bytes of values that a topic keeps; large values make the buffer shorter than capacity", module.Positive)
	module.Setting(m, &s.buffer.ValueBytes, "max_value_bytes", "A larger value takes an index and is not served", module.Positive)
	module.Setting(m, &s.idleTimeout, "idle_timeout", "How long a topic and its tap last without a request", module.Positive)
	module.Setting(m, &s.hold, "hold", "How long a poll waits for its message", module.Positive)
	module.Setting(m, &s.expired, "expired", "Where an expired index is sent: to the oldest buffered message, or with next past the newest, as OpenCMW's server does", module.OneOf(toOldest, toNext))
	module.Setting(m, &s.sharedCache, "shared_cache", "With tokens, make answers public with Vary: Authorization, so that viewers with the same token share them; otherwise no proxy keeps them")
	module.Setting(m, &s.maxTopics, "max_topics", "Terminals that may be polled at once; 503 past it", module.Positive)
	module.Setting(m, &s.maxHeld, "max_held", "Polls that may wait at once; 503 past it", module.Positive)

	h := &handler{
		settings:  s,
		topics:    newTopics(s, m, m.Counter("lost_total", "Signals that were lost on the way here or too large to serve.")),
		sending:   newSending(s.memory),
		life:      m.Context(),
		requests:  m.Counter("requests_total", "Requests received."),
		messages:  m.Counter("messages_total", "Requests answered with a message."),
		states:    m.Counter("states_total", "Requests for State."),
		redirects: m.Counter("redirects_total", "Requests sent to another index."),
		timeouts:  m.Counter("timeouts_total", "Polls that waited in vain."),
	}
	m.Gauge("topics", "Terminals being buffered.", func() float64 { return float64(h.topics.count()) })
	m.Gauge("held", "Polls waiting for their message.", func() float64 { return float64(h.held.Load()) })
	m.Gauge("goroutines", "Goroutines in the module's process.", func() float64 { return float64(runtime.NumGoroutine()) })
	m.Handle("GET "+routePrefix, access.Read, h)
	m.Serve()
}
