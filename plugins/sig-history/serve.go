package main

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxQueries run at a time, which bounds their memory. A further one waits for up to queueLimit.
	maxQueries = 16
	queueLimit = 20 * time.Second
	// stampLag covers the rest of a millisecond, and the age of the reading of the clock with which the host stamps a flood.
	stampLag = 3 * time.Millisecond
)

func (h *history) serve(w http.ResponseWriter, r *http.Request) {
	select {
	case h.queries <- struct{}{}:
		defer func() { <-h.queries }()
	case <-r.Context().Done():
		return
	case <-time.After(queueLimit):
		fault.Write(w, fault.New(fault.Unavailable, "the history is busy with %d other queries; try again", maxQueries))
		return
	}
	out := &output{writer: w}
	var err error
	if path := strings.Trim(strings.TrimPrefix(r.URL.Path, "/history"), "/"); path == "" {
		err = h.list(r.Context(), w)
	} else {
		err = h.answer(r.Context(), out, path, r.URL.RawQuery)
	}
	if err != nil {
		out.fail(err)
	}
}

func (h *history) answer(ctx context.Context, out *output, path, rawQuery string) error {
	ref, err := terminal.Parse(path)
	if err != nil {
		return fault.New(fault.BadRequest, "%v", err)
	}
	// "now" is the end of the present millisecond. Once that has passed, no further signal can be before it.
	now := time.Now().UnixMilli() + 1
	q, err := parseQuery(rawQuery, now)
	if err != nil {
		return err
	}
	if q.To == now {
		time.Sleep(stampLag)
	}
	view, err := h.view(ctx, ref)
	if err != nil && strings.Count(path, "/") == 1 {
		if only, found := h.onlyOutput(ctx, ref); found {
			ref = only
			view, err = h.view(ctx, ref)
		}
	}
	if err != nil {
		return err
	}
	read, err := q.plan(ctx, view)
	if err != nil {
		return err
	}
	header := out.writer.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("History-From", strconv.FormatInt(q.From, 10))
	if q.To == store.Forever {
		header.Set("History-To", strconv.FormatInt(now, 10))
	} else {
		header.Set("History-To", strconv.FormatInt(q.To, 10))
	}
	if q.csv {
		return writeCSV(out, ref, q, read)
	}
	return writeLines(out, ref, read)
}

// view returns the history of an output, with all that it has emitted until now.
func (h *history) view(ctx context.Context, ref terminal.Ref) (*store.View, error) {
	if err := access.CallerOf(ctx).RequireTerminal(ref); err != nil {
		return nil, err
	}
	err := h.catchUp(ctx, ref)
	view, known := h.store.Load().View(ref)
	switch {
	case known && errors.Is(err, fault.NotFound):
		return view, nil // The history outlives its service.
	case err != nil:
		return nil, err
	case !known && !h.options.Terminals.Match(ref):
		refusal := fault.New(fault.NotFound, "%v is not recorded; add it to the setting history.terminals", ref)
		refusal.Field = "terminals"
		return nil, refusal
	default:
		return view, nil
	}
}

// catchUp waits until the store has all that an output has emitted. The host answers a further tap
// only after it has sent that.
func (h *history) catchUp(ctx context.Context, ref terminal.Ref) error {
	tap, err := h.module.TapShared(ctx, ref.With(terminal.Out), func(terminal.Ref) module.Sink { return module.SinkFunc(func(value.Batch) {}) })
	if err == nil {
		tap.Close()
	}
	return err
}

// onlyOutput finds the one output of an instance that has records which the caller may see.
func (h *history) onlyOutput(ctx context.Context, instance terminal.Ref) (only terminal.Ref, found bool) {
	count := 0
	for _, ref := range h.visible(ctx) {
		if ref.Service == instance.Service && ref.Instance == instance.Instance {
			only = ref
			count++
		}
	}
	return only, count == 1
}

func (h *history) visible(ctx context.Context) (refs []terminal.Ref) {
	caller := access.CallerOf(ctx)
	for _, ref := range h.store.Load().Terminals() {
		if caller.RequireTerminal(ref) == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (h *history) list(ctx context.Context, w http.ResponseWriter) error {
	s, caller := h.store.Load(), access.CallerOf(ctx)
	l := manage.HistoryList{
		Now: time.Now().UnixMilli(), KeepMs: h.options.Keep.Milliseconds(), MaxBytes: h.options.MaxBytes,
		Recording: intersect(h.options.Terminals, caller.Patterns).Strings(), Terminals: []manage.KeptTerminal{},
	}
	if err := s.Problem(); err != nil {
		l.Problem = err.Error()
	}
	for _, ref := range h.visible(ctx) {
		view, _ := s.View(ref)
		e, err := view.Extent(ctx)
		if err != nil {
			return err
		}
		l.Terminals = append(l.Terminals, manage.KeptTerminal{
			Terminal: ref.String(), From: e.From, To: e.To, Signals: e.Signals, Keys: e.Keys, Bytes: e.Bytes,
		})
		l.Bytes += e.Bytes
	}
	if len(caller.Patterns) == 0 {
		l.Bytes = s.Size()
	}
	fault.WriteJSON(w, http.StatusOK, l)
	return nil
}

// intersect narrows patterns to what a token allows, so that they name nothing beyond it.
func intersect(patterns, allowed terminal.Patterns) terminal.Patterns {
	if len(allowed) == 0 {
		return patterns
	}
	narrower := func(a, b string) string {
		if a == "*" {
			return b
		}
		return a
	}
	var both terminal.Patterns
	for _, p := range patterns {
		for _, a := range allowed {
			ref := terminal.Ref{Service: narrower(p.Service, a.Service), Instance: narrower(p.Instance, a.Instance), Terminal: narrower(p.Terminal, a.Terminal)}
			if (terminal.Patterns{a}).Match(ref) && !both.Match(ref) {
				both = append(both, ref)
			}
		}
	}
	return both
}
