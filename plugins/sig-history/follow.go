package main

import (
	"context"
	"errors"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// catchUpLimit is how long a query waits for what the host holds. While the file cannot be
	// written the host soon sends no more, and stalledLimit applies, as it does at the start.
	catchUpLimit = 20 * time.Second
	stalledLimit = 2 * time.Second
)

// start opens the store, and has it follow the host's log from where the file ends.
func (h *history) start(ctx context.Context) error {
	s, err := store.Open(h.module.StateDir(), h.options)
	if err != nil {
		return err
	}
	h.store.Store(s)
	reached := s.Reached()
	h.signals, err = h.module.Follow(ctx, module.FollowOptions{Outputs: h.options.Terminals, After: module.Position(reached.Signals)}, h.takeSignals)
	if err == nil {
		h.events, err = h.module.Follow(ctx, module.FollowOptions{Journal: true, After: module.Position(reached.Events)}, h.takeEvents)
	}
	if err != nil {
		return errors.Join(err, s.Close())
	}
	h.module.Go(func(ctx context.Context) {
		s.Run(ctx, h.confirm)
		if err := s.Close(); err != nil {
			h.module.Log().Error("cannot close the history; the host keeps what is not saved", "error", err)
		}
	})
	_ = syncWithin(ctx, h.signals, stalledLimit) // The rest of a long backlog follows.
	s.Begin()
	return nil
}

func (h *history) takeSignals(e module.Entry) {
	s := h.store.Load()
	switch {
	case e.Missed:
		s.Missed()
	case e.Outage != nil:
		reason := store.Stopped
		if e.Outage.Crashed {
			reason = store.Crashed
		}
		s.Outage(e.Outage.From.UnixMilli(), e.Outage.To.UnixMilli(), reason, store.Position(e.Position))
	default:
		s.Append(e.Terminal, e.Signals, store.Position(e.Position))
	}
}

func (h *history) takeEvents(e module.Entry) {
	s := h.store.Load()
	if !e.Missed {
		s.AppendEvents(e.Signals, store.Position(e.Position))
		return
	}
	var unknown value.Batch
	unknown.AddGap(value.Gap{Count: 1, Inexact: true})
	s.AppendEvents(unknown, s.Reached().Events)
}

func (h *history) confirm(saved store.Positions) {
	h.signals.Confirm(module.Position(saved.Signals))
	h.events.Confirm(module.Position(saved.Events))
}

// catchUp waits until the store has all that was emitted before the call, and reports whether it has.
func (h *history) catchUp(ctx context.Context, follower *module.Follower) bool {
	limit := catchUpLimit
	if h.store.Load().Problem() != nil {
		limit = stalledLimit
	}
	return syncWithin(ctx, follower, limit) == nil
}

func syncWithin(ctx context.Context, follower *module.Follower, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return follower.Sync(ctx)
}
