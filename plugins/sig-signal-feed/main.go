// Command sig-signal-feed is the module that streams signals to WebSocket clients at /feed.
//
// A signal's way through it: its terminal's topic gets it from the host, and a view puts it into a
// chunk, once for all subscriptions with the same options. Each has a lane from that terminal into its
// connection's queue, which refers to the chunk. A writer sends the chunk as one packed frame, or adds
// the id and seq to each of its JSON messages, many frames in one write.
package main

import (
	"context"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

const moduleName = "signal_feed"

type settings struct {
	maxConnections, maxSubscriptions int
	queueLimits
	maxValueBytes int

	pingInterval, silenceTimeout, stallTimeout, closeTimeout time.Duration

	retain                     terminal.Patterns
	retainSignals, retainBytes int
}

func main() {
	m := module.New(module.Info{Name: moduleName, Version: version.Version, After: []string{"mgmt_http"}})
	f := newFeed(m, declareSettings(m))
	m.HandleFunc("GET /feed/{$}", access.Read, f.serve, module.Upgrade)
	m.OnStart(func(ctx context.Context) error { return f.topics.retain(ctx, m) })
	m.OnStop(f.stop)
	gctune.KeepHeadroom(gctune.Thrifty)
	m.Serve()
}

func declareSettings(m *module.Module) *settings {
	s := new(settings)
	count := func(target *int, name string, fallback int, description string) {
		*target = fallback
		module.Setting(m, target, name, description, module.Positive)
	}
	count(&s.maxConnections, "max_connections", 8, "Connections at a time")
	count(&s.maxSubscriptions, "max_subscriptions", 16, "Subscriptions on one connection")
	count(&s.queueSignals, "queue_signals", 256, "Signals that a subscription queues of each terminal while its connection is behind")
	count(&s.queueBytes, "queue_bytes", 256<<10, "Bytes that a subscription queues of each terminal while its connection is behind")
	count(&s.maxUnsentBytes, "max_unsent_bytes", 1<<20, "Unsent bytes from which a connection is behind")
	count(&s.maxValueBytes, "max_value_bytes", 64<<10, "Estimated size above which a value is dropped and counted")
	count(&s.retainSignals, "retain_signals", 1000, "Signals kept of each retained terminal")
	count(&s.retainBytes, "retain_bytes", 1<<20, "Bytes kept of each retained terminal")

	duration := func(target *time.Duration, name string, fallback time.Duration, description string) {
		*target = fallback
		module.Setting(m, target, name, description, module.Positive)
	}
	duration(&s.pingInterval, "ping_interval", 30*time.Second, "Time between the server's pings")
	duration(&s.silenceTimeout, "silence_timeout", 75*time.Second, "Time without a frame from a client after which it is dropped; it stands still while the client is behind")
	duration(&s.stallTimeout, "stall_timeout", 30*time.Second, "Time without progress in writing after which a client is dropped")
	duration(&s.closeTimeout, "close_timeout", 5*time.Second, "Time that a close may take")

	var patterns []string
	module.Setting(m, &patterns, "retain", "Terminals whose latest signals are kept, as SERVICE/INSTANCE/TERMINAL with * for a part")
	m.OnConfigure(func() (err error) {
		s.retain, err = terminal.ParsePatterns(patterns)
		return err
	})
	return s
}

// raise words the advice that goes with a limit.
func raise(setting string) string { return "raise it with --set " + moduleName + "." + setting + "=N" }
