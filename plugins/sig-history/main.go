// Command sig-history is the module that keeps signals on disk, and answers for them at /history.
package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

type history struct {
	module  *module.Module
	options store.Options
	// store is nil until the start. Routes are served only after it, but status and metrics may be read before.
	store atomic.Pointer[store.Store]
	// queries has an entry for each query in progress.
	queries chan struct{}
}

func main() {
	m := module.New(module.Info{Name: "history", Version: version.Version, KeepsFiles: true, After: []string{"mgmt_http"}})
	h := &history{module: m, queries: make(chan struct{}, maxQueries)}
	h.options = store.Options{
		Log: m.Log(), Now: time.Now,
		Received: m.Counter("received_total", "Signals that have reached the history"),
		Saved:    m.Counter("saved_total", "Signals written to disk"),
		Dropped:  m.Counter("dropped_total", "Signals that became gaps because the disk was full or too slow"),
	}
	declareSettings(m, &h.options)
	m.Gauge("bytes", "Size of the history on disk", h.measure(func(s *store.Store) float64 { return float64(s.Size()) }))
	m.Gauge("buffer_bytes", "Size of the newest signals, which are held in memory", h.measure(func(s *store.Store) float64 { return float64(s.Held()) }))
	m.Gauge("failing", "1 while the history cannot be written", h.measure(failing))
	m.Status(h.status)
	m.HandleFunc("GET /history", access.Read, h.serve)
	m.OnStart(h.start)
	gctune.KeepHeadroom(gctune.Thrifty)
	m.Serve()
}

func (h *history) start(ctx context.Context) error {
	s, err := store.Open(h.module.StateDir(), h.options)
	if err != nil {
		return err
	}
	h.store.Store(s)
	err = h.module.TapMatching(ctx, h.options.Terminals, terminal.Out, func(ref terminal.Ref) module.Sink { return s.Series(ref) })
	if err != nil {
		return err
	}
	// A tap by pattern is answered before its terminals are attached. The host takes requests in order,
	// so they are once it has answered another.
	_ = h.catchUp(ctx, terminal.Ref{Service: "*"})
	s.Begin()
	h.module.Go(func(ctx context.Context) {
		s.Run(ctx) // It ends after the taps have delivered what was left.
		if err := s.Close(); err != nil {
			h.module.Log().Error("cannot close the history", "error", err)
		}
	})
	return nil
}

func (h *history) measure(read func(*store.Store) float64) func() float64 {
	return func() float64 {
		if s := h.store.Load(); s != nil {
			return read(s)
		}
		return 0
	}
}

func failing(s *store.Store) float64 {
	if s.Problem() != nil {
		return 1
	}
	return 0
}

func (h *history) status() string {
	s := h.store.Load()
	if s == nil {
		return ""
	}
	if err := s.Problem(); err != nil {
		return "not saving: " + err.Error()
	}
	return fmt.Sprintf("%.1f MiB kept", float64(s.Size())/(1<<20))
}
