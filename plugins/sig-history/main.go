// Command sig-history is the module that keeps signals and the alarms' journal on disk, and answers
// for them at /history, /alarms/journal and /alarms/report.
package main

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/journal"
	"github.com/sighost/sighost/sdk/x/version"
)

type history struct {
	module  *module.Module
	options store.Options
	// store is nil until the start. Routes are served only after it, but status and metrics may be read before.
	store atomic.Pointer[store.Store]
	// signals and events follow the host's log, from the start on.
	signals, events *module.Follower
	// queries has an entry for each query in progress.
	queries chan struct{}
}

func main() {
	m := module.New(module.Info{Name: "history", Version: version.Version, KeepsFiles: true, After: []string{"mgmt_http"}})
	h := &history{module: m, queries: make(chan struct{}, maxQueries)}
	h.options = store.Options{
		Log: m.Log(), Now: time.Now,
		Received: m.Counter("received_total", "Signals that have reached the history"),
		Saved:    m.Counter("saved_total", "Signals written to the history's file"),
	}
	declareSettings(m, &h.options)
	m.Gauge("bytes", "Size of the history on disk", h.measure(func(s *store.Store) float64 { return float64(s.Size()) }))
	m.Gauge("buffer_bytes", "Size of the newest signals, which are held in memory", h.measure(func(s *store.Store) float64 { return float64(s.Held()) }))
	m.Gauge("failing", "1 while the history cannot be written", h.measure(failing))
	m.Status(h.status)
	m.Problem(h.problem)
	m.HandleFunc("GET /history", access.Read, h.inTurn(h.serve))
	m.HandleFunc("GET /alarms/journal/{$}", access.Read, h.inTurn(h.fromEvents(journal.ServeEvents)))
	m.HandleFunc("GET /alarms/report/{$}", access.Read, h.inTurn(h.fromEvents(journal.ServeReport)))
	m.OnStart(h.start)
	gctune.KeepHeadroom(gctune.Thrifty)
	m.Serve()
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

func (h *history) problem() error {
	s := h.store.Load()
	if s == nil {
		return nil
	}
	if err := s.Problem(); err != nil {
		return fmt.Errorf("not saving: %w", err)
	}
	return nil
}

func (h *history) status() string {
	s := h.store.Load()
	if s == nil {
		return ""
	}
	if err := h.problem(); err != nil {
		return err.Error()
	}
	status := fmt.Sprintf("%.1f MiB kept", float64(s.Size())/(1<<20))
	if aside := s.SetAside(); aside != "" {
		status += "; a damaged history was set aside as " + filepath.Base(aside)
	}
	return status
}
